"""Embeddings in the router: never chosen, never replaced, and fenced, budgeted and recorded like any call."""

import asyncio
import json

import openai
import pytest
from click.testing import CliRunner

from pointsman import AsyncRouter, ConfigError, PointsmanError, RequestError, Router, UpstreamError
from pointsman.cli import main
from pointsman.launch_api import TICKET_HEADER, ticket
from pointsman.sdk import http_client
from pointsman.terms import LAUNCH_HEADER
from pointsman.testing import FakeProvider
from tests.nonchat.conftest import EMBEDDING
from tests.support.embedder import HANG, TOKENS, Reply, failing, vector_of, vectors_in
from tests.support.rig import TOKEN, eventually

CHAT = {"price_in": 1, "price_out": 1, "window": 100_000}
BOTH = {"one@vec": EMBEDDING, "two@other": EMBEDDING, "one@talk": CHAT}
POOL = {"east@vec": EMBEDDING, "west@vec": EMBEDDING, "other@vec2": EMBEDDING}
HELLO = {"messages": [{"role": "user", "content": "Use vec. Hello"}]}
TITAN = "aws@amazon.titan-embed-text-v2:0"


@pytest.fixture
def served(rig):
    return rig({"one@vec": "S", "one@talk": "C"}, model_info={"one@vec": EMBEDDING})


def test_the_openai_sdk_and_langchain_over_http(served, fake):
    from langchain_openai import OpenAIEmbeddings

    client = openai.OpenAI(base_url=f"{served.url}/v1", api_key=TOKEN)
    reply = client.embeddings.with_raw_response.create(model="vec", input=["a", "b"], dimensions=3)
    assert [item.embedding for item in reply.parse().data] == [vector_of("a", 3), vector_of("b", 3)]
    assert (reply.headers["x-pointsman-model"], reply.headers["x-pointsman-cost"]) == ("one@vec", "0.000028")
    row = served.row()
    assert (row.model, row.signals.purpose, row.usage.fresh, row.cost) == ("one@vec", "embedding", 14, 28_000)
    chain = OpenAIEmbeddings(model="vec", base_url=f"{served.url}/v1", api_key=TOKEN, check_embedding_ctx_length=False)
    assert chain.embed_documents(["c", "d"]) == [vector_of("c"), vector_of("d")]
    assert "one@vec" in [model.id for model in client.models.list()]


def test_the_fake_provider_embeds():
    with (
        FakeProvider() as fake,
        Router.load({"providers": {"fake": fake.provider()}, "models": ["fake@embed"]}) as router,
    ):
        first, other, same = vectors_in(
            router.embed({"model": "embed", "input": ["a", "b", "a"], "dimensions": 5}).body
        )
    assert (len(first), first == same, first == other) == (5, True, False)


def test_in_process(library, fake):
    router = library(BOTH, aliases={"text-embedding-*": "one@vec", "*": "auto"})
    client = openai.OpenAI(api_key="unused", http_client=http_client(router))
    assert client.embeddings.create(model="text-embedding-ada-002", input="a").data[0].embedding == vector_of("a")

    async def embed():
        config = {"providers": {"one": fake.provider()}, "models": ["one@nomic-embed-text"]}
        async with AsyncRouter.load(config) as router:
            return await router.embed({"model": "nomic-embed-text", "input": "b"})

    assert vectors_in(asyncio.run(embed()).body) == [vector_of("b")]


@pytest.mark.parametrize("policy", ["adaptive", "tiers", "ladder"])
def test_chat_never_meets_an_embedding_model(library, fake, policy):
    models = {**BOTH, "one@talk": {**CHAT, "fallback": ["two@other"]}}
    router = library(models, policy=policy, model_tag={"one@vec": "S", "two@other": "C"}, aliases={"*": "auto"})
    fake.script = lambda call: failing(503, "Overloaded.")
    with pytest.raises(UpstreamError):
        router.complete(HELLO)
    assert {call.body["model"] for call in fake.seen} == {"talk"}
    with pytest.raises(RequestError, match=r"one@vec is an embedding model.*/v1/embeddings"):
        router.complete({**HELLO, "model": "vec"})


@pytest.mark.parametrize(
    "settings",
    [
        {"dispatcher_model": "vec"},
        {"roles": {"classify": "one@vec"}},
        {"pools": {"mixed": ["one@vec", "one@talk"]}},
        {"pools": {"mixed": ["one@text-embedding-3-small", "two@text-embedding-3-large"]}},
    ],
)
def test_a_configuration_cannot_make_one_chat_or_mix_vectors(library, settings):
    with pytest.raises(ConfigError, match="embedding model"):
        library({**BOTH, "one@text-embedding-3-small": {}, "two@text-embedding-3-large": {}}, **settings)


@pytest.mark.parametrize(
    ("model", "said"), [("auto", "never chooses"), ("talk", '"embedding": true'), ("one@vex", "Did you mean one@vec")]
)
def test_any_other_name_gets_the_list_of_embedding_models(library, fake, model, said):
    with pytest.raises(RequestError, match=f"{said}.* Name one of: one@vec, two@other.$"):
        library(BOTH).embed({"model": model, "input": "a"})
    assert fake.seen == []


@pytest.mark.parametrize("policy", ["adaptive", "tiers", "ladder"])
@pytest.mark.parametrize(
    "failure", [failing(503, "Overloaded."), failing(400, "maximum context length is 8192 tokens")]
)
def test_it_never_moves_to_another_model(library, fake, policy, failure):
    router = library({**BOTH, "one@vec": {**EMBEDDING, "fallback": ["two@other"]}}, policy=policy)
    fake.script = lambda call: failure
    with pytest.raises(UpstreamError):
        router.embed({"model": "vec", "input": "a"})
    assert {(call.path, call.body["model"]) for call in fake.seen} == {("/v1/embeddings", "vec")}
    assert (router.rows[0].outcome, router.rows[0].cost) == ("error", 0)


def test_a_pool_spreads_its_calls_and_survives_a_member_and_a_key(library, fake):
    providers = {"east": {"key": "key-of-east"}, "west": {"key": "", "keys": ["spent-key", "key-of-west"]}}
    router = library(POOL, providers=providers, pools={"vectors": ["east@vec", "west@vec"]})

    def members():
        return {router.embed({"model": "vectors", "input": str(number)}).decision.model for number in range(16)}

    fake.script = lambda call: failing(429, "Slow down.") if "spent" in call.headers["authorization"] else None
    assert members() == {"east@vec", "west@vec"}
    fake.script = lambda call: None if "west" in call.headers["authorization"] else failing(503, "Overloaded.")
    assert members() == {"west@vec"}


def test_a_throttled_batch_goes_on_where_it_was_and_pays_once(library, fake):
    answered = []

    def throttle(call):
        if len(fake.seen) % 3 == 0:
            return Reply({"message": "Too many requests."}, 429, {"x-amzn-errortype": "ThrottlingException"})
        return answered.append(call.body["inputText"])

    fake.script = throttle
    texts = list(map(str, range(60)))
    router = library({TITAN: EMBEDDING}, "bedrock")
    result = router.embed({"model": TITAN, "input": texts})
    assert vectors_in(result.body) == list(map(vector_of, texts))
    assert sorted(answered) == sorted(texts)
    assert (result.usage.fresh, result.cost) == (60 * TOKENS, 60 * TOKENS * 2000)
    assert len(router.rows[0].attempts) > 4  # More than a call that does not advance is given.


def test_what_a_failed_call_was_billed_is_recorded(library, fake):
    fake.script = lambda call: Reply({"message": "Malformed."}, 400) if call.body["inputText"] == "c" else None
    router = library({TITAN: EMBEDDING}, "bedrock")
    with pytest.raises(UpstreamError):
        router.embed({"model": TITAN, "input": ["a", "b", "c"]})
    assert router.rows[0].cost == 2 * TOKENS * 2000


def test_fences_hold(library, fake):
    request = {"model": "one@vec", "input": "a"}
    remote = {"one": {"local": False}}
    becomes_local = library({**BOTH, "two@small": CHAT}, providers=remote | {"two": {"local": True}})
    becomes_local.set_session("private", model="two@small")
    calls = [
        lambda: library(BOTH, deny=["one@*"]).embed(request),
        lambda: library(BOTH, providers=remote, allow=["local"]).embed(request),
        lambda: library(BOTH).embed({**request, "pointsman": {"allow": "two@*"}}),
        lambda: becomes_local.embed(request, headers={"X-Pointsman-Session": "private"}),
    ]
    for call in calls:
        with pytest.raises(RequestError, match="Nothing was sent"):
            call()
    assert fake.seen == []
    assert becomes_local.embed(request).usage.fresh == TOKENS


def test_the_budget_holds(library, fake):
    router = library(BOTH, budget={"daily_usd": 0.00002}, ledger={})
    router.embed({"model": "vec", "input": ["a", "b"]})
    with pytest.raises(PointsmanError) as caught:
        router.embed({"model": "vec", "input": "c"})
    assert (caught.value.status, len(fake.seen)) == (402, 1)


def test_an_agents_ticket_admits_neither_route(served, fake):
    headers = {"authorization": "Bearer a-login", LAUNCH_HEADER: "run", TICKET_HEADER: ticket(TOKEN, "run")}
    for path, body in (
        ("embeddings", {"model": "vec", "input": "a"}),
        ("completions", {"model": "talk", "prompt": "a"}),
    ):
        reply = served.http.post(f"/v1/{path}", json=body, headers=headers)
        assert (reply.status_code, "router's token" in reply.text) == (401, True)
    assert fake.seen == []


def test_a_body_as_programs_really_send_it(served, fake):
    def post(body):
        return served.http.post("/v1/embeddings", content=body, headers={"content-type": "application/json"})

    reply = post(b'\xef\xbb\xbf{"model": "vec", "input": "cut \\ud83d", "dimensions": null, "encoding_format": null}')
    assert vectors_in(reply.json()) == [vector_of("cut \ufffd")]
    bad = [b"[]", b"{", b'{"model": "vec", "input": "a", "x": "\xff"}', b'{"input": "a", "x": ' + b"[" * 100_000]
    assert [post(body).status_code for body in bad] == [400] * 4


def test_a_hang_up_stops_the_provider_and_is_recorded(served, fake):
    fake.script = lambda call: Reply((b" ", HANG))
    with pytest.raises(Exception, match="timed out"):
        served.http.post("/v1/embeddings", json={"model": "vec", "input": "word " * 80}, timeout=2)
    eventually(lambda: fake.left)
    assert (served.row().outcome, served.row().cost) == ("cancelled", 100 * 2000)


def test_the_command_line_lists_and_removes_one(fake, home):
    home.mkdir()
    config = {"providers": {"one": fake.provider()}, "models": ["one@vec", "one@talk"], "aliases": {"v": "one@vec"}}
    (home / "config.json").write_text(json.dumps({**config, "model_info": {"one@vec": EMBEDDING}}))
    listed = CliRunner().invoke(main, ["model", "list"])
    assert ("embedding" in listed.stdout, listed.stderr) == (True, "")
    assert CliRunner().invoke(main, ["model", "remove", "one@vec"]).exit_code == 0
    assert "vec" not in (home / "config.json").read_text()
