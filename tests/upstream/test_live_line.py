"""A stream stays alive while a model is silent, on the router and on the gateway."""

import asyncio
import json
import threading

import anthropic
import openai
import pytest
from google import genai

from pointsman.dialects import CODECS, read_request
from pointsman.dialects.reply import Failed
from pointsman.dialects.wire import sse
from pointsman.testing import Fail, Say
from pointsman.web import responder
from pointsman.web.serving import serving
from tests.dialects.oracle import hear
from tests.dialects.test_relay import STREAMS
from tests.support.gateway import Gateway
from tests.support.rig import TOKEN, eventually, wire_request

FIRST = b'data: {"choices":[{"index":0,"delta":{"content":"Slow"}}]}\n\n'
LAST = b'data: {"choices":[{"index":0,"delta":{"content":" answer"},"finish_reason":"stop"}]}\n\ndata: [DONE]\n\n'


@pytest.fixture
def quick(monkeypatch):
    monkeypatch.setattr(responder, "KEEP_ALIVE_SECONDS", 0.02)


@pytest.fixture(params=["router", "gateway"])
def front(request, rig, fake, home):
    """Starts either server, with the one model `lab@a`. Returns it, its key, and the model's name there."""

    def start(**settings):
        if request.param == "router":
            return rig({"lab@a": "A"}, **settings), TOKEN, "auto"
        models = {"lab@a": {"label": "a", "price_in": 1, "price_out": 1}}
        gateway = Gateway(fake, home, models, **settings).__enter__()
        request.addfinalizer(gateway.__exit__)
        return gateway, gateway.key, "a"

    return start


def provider_of(parts):
    """A provider that streams what the async generator `parts` yields, and sends no head before the first."""

    async def app(scope, receive, send):
        if scope["type"] != "http":
            return
        head = [{"type": "http.response.start", "status": 200, "headers": []}]
        async for part in parts():
            while head:
                await send(head.pop())
            await send({"type": "http.response.body", "body": part, "more_body": True})
        await send({"type": "http.response.body"})

    return serving(app)


def text_by_sdk(dialect, url, key, model):
    question = [{"role": "user", "content": "Hello"}]
    if dialect == "gemini":
        with genai.Client(api_key=key, http_options={"base_url": url}) as client:
            return "".join(it.text or "" for it in client.models.generate_content_stream(model=model, contents="Hello"))
    if dialect == "messages":
        with (
            anthropic.Anthropic(base_url=url, api_key=key, max_retries=0) as client,
            client.messages.stream(model=model, max_tokens=99, messages=question) as stream,
        ):
            return stream.get_final_text()
    with openai.OpenAI(base_url=f"{url}/v1", api_key=key, max_retries=0) as client:
        if dialect == "responses":
            with client.responses.stream(model=model, input="Hello") as stream:
                return stream.get_final_response().output_text
        with client.chat.completions.stream(model=model, messages=question) as stream:
            return stream.get_final_completion().choices[0].message.content


def test_the_caller_hears_from_us_before_and_after_content_while_the_provider_is_silent(front, quick, dialect):
    turns = threading.Semaphore(0)

    async def parts():
        for part in FIRST, LAST:
            assert await asyncio.to_thread(turns.acquire, timeout=20)
            yield part

    with provider_of(parts) as url:
        server, _, model = front(providers={"lab": {"base_url": url, "local": False}})
        path, body = wire_request(dialect, model=model, stream=True)
        with server.http.stream("POST", path, json=body) as reply:
            reads = reply.iter_raw()
            assert (reply.status_code, bool(next(reads))) == (200, True)
            assert reply.headers["x-pointsman-request-id"]
            turns.release()
            assert any(b"Slow" in read for read in reads)
            assert all(next(reads) for _ in range(3))
            turns.release()
            assert b" answer" in b"".join(reads)


def test_official_sdks_read_past_keep_alives(rig, fake, quick, dialect):
    fake.default = Say("Slow answer", delay=0.1, pace=0.06)
    assert text_by_sdk(dialect, rig().url, TOKEN, "auto") == "Slow answer"


def test_a_json_array_stays_valid_around_keep_alives(rig, fake, quick):
    fake.default = Say("Slow answer", delay=0.1, pace=0.06)
    body = wire_request("gemini")[1]
    elements = rig().http.post("/v1beta/models/auto:streamGenerateContent", json=body).json()
    assert "Slow" in json.dumps(elements)


def test_an_early_failure_keeps_its_status(front, fake):
    fake.default = Fail(400, "That is wrong.")
    server, _, model = front()
    assert server.ask(model=model, stream=True).status_code == 400


def test_a_fallback_still_serves_after_the_head_has_gone_out(rig, fake, quick, dialect):
    fake.script("a", Say("Never", delay=0.1, breaks="cut"))
    fake.script("b", Say("Rescued"))
    router = rig()
    assert text_by_sdk(dialect, router.url, TOKEN, "auto") == "Rescued"
    assert (router.row().model, router.row().outcome) == ("two@b", "ok")


def test_the_line_is_kept_alive_during_a_recovery_wait(rig, fake, quick):
    fake.script("a", Fail(503), Say("At last"))
    router = rig({"lab@a": "A"})
    heard = threading.Event()
    router.clock.sleep = lambda seconds: asyncio.to_thread(heard.wait, 20)
    path, body = wire_request("chat", stream=True)
    with router.http.stream("POST", path, json=body) as reply:
        reads = reply.iter_raw()
        assert all(next(reads) for _ in range(3))
        assert len(fake.received) <= 1
        heard.set()
        assert b"last" in b"".join(reads)


def test_a_failure_after_the_head_is_an_error_event(front, quick, dialect):
    head_came = threading.Event()

    async def parts():
        assert await asyncio.to_thread(head_came.wait, 20)
        yield b'data: {"choices":[{"index":0,"delta":{"role":"assistant"}}]}\n\n'

    with provider_of(parts) as url:
        server, _, model = front(providers={"lab": {"base_url": url, "local": False}})
        path, body = wire_request(dialect, model=model, stream=True)
        with server.http.stream("POST", path, json=body) as reply:
            head_came.set()
            reply.read()
    reader = CODECS[dialect].stream_reader()
    payloads = sse.payloads(reply.content) + [line for line in reply.content.splitlines() if line.startswith(b"{")]
    assert reply.status_code == 200
    assert any(isinstance(event, Failed) for payload in payloads for event in reader.read(payload))


def test_an_unstreamed_call_keeps_its_status_however_late(front, fake, quick):
    fake.default = Say("Late", delay=3600)
    server, _, model = front(timeouts={"reply": 0.1})
    assert server.ask(model=model).status_code in (502, 504)


@pytest.mark.parametrize(("stream", "filler"), [(True, b": busy\n\n"), (False, b" ")])
def test_any_byte_from_a_provider_is_a_sign_of_life(rig, stream, filler):
    whole = {"choices": [{"index": 0, "message": {"role": "assistant", "content": "Slow"}, "finish_reason": "stop"}]}

    async def parts():
        for _ in range(24):
            yield filler
            await asyncio.sleep(0.05)
        yield FIRST + LAST if stream else json.dumps(whole).encode()

    with provider_of(parts) as url:
        router = rig({"lab@a": "A"}, providers={"lab": {"base_url": url}}, timeouts={"first_token": 1, "reply": 1})
        assert "Slow" in router.ask(stream=stream).text
    assert len(router.row().attempts) == 1


def test_by_default_a_provider_may_be_silent_for_over_half_an_hour(rig):
    timeouts = rig().engine.settings().config.timeouts
    assert min(timeouts.first_token or timeouts.idle, timeouts.idle, timeouts.reply) > 30 * 60


@pytest.mark.parametrize("upstream", ["chat", "responses", "messages"])
@pytest.mark.parametrize("stream", [False, True])
def test_a_reply_ends_though_its_provider_leaves_the_response_open(front, dialect, upstream, stream, monkeypatch):
    monkeypatch.setattr("pointsman.upstream.attempt._CLOSING_SECONDS", 0.05)
    over = threading.Event()

    async def parts():
        for part in STREAMS[upstream]:
            yield part
        await asyncio.to_thread(over.wait, 60)

    with provider_of(parts) as url:
        server, _, model = front(providers={"lab": {"base_url": url, "dialect": upstream, "local": False}})
        path, body = wire_request(dialect, model=model, stream=stream)
        try:
            reply = server.http.post(path, json=body, timeout=20)
        finally:
            over.set()
    assert hear(dialect, reply.content).text == "Hej då"
    assert '"error":{' not in reply.text


@pytest.mark.parametrize("upstream", ["chat", "messages"])
def test_an_empty_reply_that_is_left_open_goes_to_a_fallback(rig, dialect, upstream, monkeypatch):
    monkeypatch.setattr("pointsman.upstream.attempt._CLOSING_SECONDS", 0.05)
    over = threading.Event()

    async def parts():
        opening, *_, ending = STREAMS[upstream]
        yield opening + ending
        await asyncio.to_thread(over.wait, 60)

    with provider_of(parts) as url:
        router = rig(providers={"one": {"base_url": url, "dialect": upstream}})
        path, body = wire_request(dialect, stream=True)
        try:
            assert router.http.post(path, json=body, timeout=10).headers["x-pointsman-model"] == "two@b"
        finally:
            over.set()


@pytest.mark.parametrize("upstream", ["chat", "responses", "messages"])
def test_a_caller_that_leaves_at_the_last_event_does_not_cost_the_providers_connection(rig, upstream, monkeypatch):
    monkeypatch.setattr("pointsman.upstream.attempt._REUSE_SECONDS", 20)
    ports = []
    caller_left = threading.Semaphore(0)

    async def app(scope, receive, send):
        if scope["type"] == "http":
            ports.append(scope["client"][1])
            await send({"type": "http.response.start", "status": 200, "headers": []})
            await send({"type": "http.response.body", "body": b"".join(STREAMS[upstream]), "more_body": True})
            assert await asyncio.to_thread(caller_left.acquire, timeout=20)
            await asyncio.sleep(0.05)
            await send({"type": "http.response.body"})

    with serving(app) as url:
        router = rig({"lab@a": "A"}, providers={"lab": {"base_url": url, "dialect": upstream}})
        path, body = wire_request("chat", stream=True)
        for _ in range(2):
            with router.http.stream("POST", path, json=body) as reply:
                assert "data: [DONE]" in reply.iter_lines()
            caller_left.release()
            eventually(lambda: len(router.rows) == len(ports))
    assert ports[0] == ports[1]
    assert [row.outcome for row in router.rows] == ["ok", "ok"]


@pytest.mark.parametrize("has_content", [False, True])
async def test_the_first_keep_alive_is_due_after_15_seconds_with_or_without_early_content(has_content, monkeypatch):
    timers = []
    sent = []

    async def send(message):
        sent.append(message)

    monkeypatch.setattr(asyncio.get_running_loop(), "call_later", lambda *timer: timers.append(timer))
    request = read_request("chat", json.dumps(wire_request("chat", stream=True)[1]).encode())
    async with responder.Responder(asyncio.Event().wait, send, request, headers=dict) as reply:
        if has_content:
            await reply.write(FIRST, last=False)
        sent.clear()
        waited = 0
        while not sent:
            seconds, tick = timers.pop()
            waited += seconds
            tick()
            await asyncio.sleep(0)
    assert waited == 15
