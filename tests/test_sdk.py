"""The official SDKs, and another web app, with the router in their own process."""

import anthropic
import httpx2
import openai
import pytest
from google import genai
from starlette.applications import Starlette
from starlette.routing import Mount

from pointsman import AsyncRouter, Router
from pointsman.sdk import async_http_client, http_client
from pointsman.server import create_app
from pointsman.testing import Fail, Say
from pointsman.web.serving import serving
from tests.support.rig import configure, eventually

HELLO = [{"role": "user", "content": "Hello"}]
ANSWER = "Hello from the fake provider."


@pytest.fixture
def router(fake):
    with Router.load(configure(fake)) as router:
        yield router


def local(sdk, router, path=""):
    """The address is never connected to. It is one that cannot exist, in case this code is wrong."""
    return sdk(
        base_url=f"http://router.invalid{path}", api_key="unused", http_client=http_client(router), max_retries=0
    )


def test_each_sdk_is_answered(router):
    gpt, claude = local(openai.OpenAI, router, "/v1"), local(anthropic.Anthropic, router)
    options = {"base_url": "http://router.invalid", "httpx_client": http_client(router)}
    gemini = genai.Client(api_key="unused", http_options=options)
    assert gpt.chat.completions.create(model="auto", messages=HELLO).choices[0].message.content == ANSWER
    assert claude.messages.create(model="auto", max_tokens=99, messages=HELLO).content[0].text == ANSWER
    assert gemini.models.generate_content(model="auto", contents="Hello").text == ANSWER
    assert gpt.models.list().data[0].id == "auto"


def test_a_stream_arrives_before_it_ends_and_closing_it_hangs_up(router, fake):
    fake.script("a", Say("First words", breaks="stall", after=1))
    with local(openai.OpenAI, router, "/v1").chat.completions.create(
        model="auto", messages=HELLO, stream=True
    ) as stream:
        assert next(text for chunk in stream if (text := chunk.choices[0].delta.content)) == "First"
    eventually(lambda: fake.received[0].hung_up)


def test_errors_are_the_sdks_own(router, fake):
    fake.default = Fail(429, retry_after=3600)
    with pytest.raises(anthropic.RateLimitError):
        local(anthropic.Anthropic, router).messages.create(model="auto", max_tokens=99, messages=HELLO)


async def test_an_async_sdk_streams(fake):
    async with AsyncRouter.load(configure(fake)) as router:
        client = openai.AsyncOpenAI(
            base_url="http://router.invalid/v1", api_key="unused", http_client=async_http_client(router)
        )
        stream = await client.chat.completions.create(model="auto", messages=HELLO, stream=True)
        assert "".join([chunk.choices[0].delta.content or "" async for chunk in stream]) == ANSWER


def test_the_router_mounts_in_another_app(fake):
    with serving(Starlette(routes=[Mount("/llm", create_app(configure(fake), token="secret"))])) as url:
        client = openai.OpenAI(base_url=f"{url}/llm/v1", api_key="secret")
        assert client.responses.create(model="auto", input="Hello").output_text == ANSWER
        assert client.models.list().data[0].id == "auto"
        assert httpx2.get(f"{url}/llm/v1/models").status_code == 401
