"""Fences, budgets and costs hold on the less usual ways in: stored responses, explanations, checks and hang-ups."""

import asyncio
import json

import pytest

from pointsman import AsyncRouter, PointsmanError, Router
from pointsman.catalog.steering import Steering
from pointsman.dialects.messages.writer import Writer
from pointsman.launch_api import LaunchOptions
from pointsman.live_settings import LiveSettings
from pointsman.money import Usage, nanos
from pointsman.terms import KINDS, LAUNCH_HEADER
from pointsman.testing import Fail, Say, Verbatim
from tests.support.rig import configure, eventually, wire_request

MODELS = {"cloud@big": "S", "other@small": "B", "home@llama": "C"}
PRICES = {"price_in": 5, "price_out": 25, "price_cache_read": 0.5}
ASK = {"messages": [{"role": "user", "content": "Fix the bug in parse()"}]}
SESSION = {"x-pointsman-session": "private"}


@pytest.fixture
def load(fake):
    routers = []

    def load(**settings):
        providers = {"cloud": {"local": False}, "other": {"local": False, "dialect": "messages"}}
        info = dict.fromkeys(MODELS, PRICES) | {"other@small": {"price_in": 1, "price_out": 5}}
        routers.append(Router.load(configure(fake, MODELS, providers=providers, model_info=info, **settings)))
        return routers[-1]

    yield load
    for router in routers:
        router.close()


@pytest.mark.parametrize("name", ["x" * 300, "ann ", "a\tb"])
def test_a_pin_holds_for_any_name_of_a_session(load, name):
    router = load()
    router.set_session(name, model="home@llama")
    assert router.decide(ASK, headers={"x-pointsman-session": name}).model == "home@llama"


@pytest.mark.parametrize("headers", [SESSION, {}])
def test_a_local_response_is_continued_locally_or_not_at_all(load, fake, headers):
    router = load()
    first = {"input": "A secret", "instructions": "Be brief.", "pointsman": {"pin": "home@llama"}}
    made = router.complete(first, dialect="responses", headers=headers)
    following = {"input": "Go on", "previous_response_id": made.body["id"]}
    router.complete(following, dialect="responses")
    with pytest.raises(PointsmanError, match="fenced session"):
        router.complete(following, dialect="responses", headers={"x-pointsman-session": "another"})
    assert fake.models_called == ["llama", "llama"]


@pytest.mark.parametrize("fence", [{"allow": ["other@*"]}, {"deny": ["cloud@*", "local"]}, {"vendor": "other"}])
def test_a_requests_fence_holds_for_all_that_continue_its_response(load, fake, fence):
    router = load()
    made = router.complete({"input": "A secret", "pointsman": fence}, dialect="responses")
    for _ in range(2):
        following = {"input": "Fix the race in parse()", "previous_response_id": made.body["id"]}
        made = router.complete(following, dialect="responses")
    with pytest.raises(PointsmanError, match="Nothing was sent"):
        router.complete(following | {"model": "cloud@big"}, dialect="responses")
    router.complete({"input": following["input"]}, dialect="responses")
    assert fake.models_called == ["small", "small", "small", "big"]


def test_a_projects_fence_holds_for_its_response_outside_the_launch(rig, fake):
    router = rig(MODELS, providers={"cloud": {"local": False}, "other": {"local": False}})
    options = LaunchOptions(projects={"/project/.pointsman.json": Steering(allow="local")})
    launch = {LAUNCH_HEADER: router.engine.launches.open(options)}
    made = router.http.post("/v1/responses", json={"input": "A secret"}, headers=launch).json()
    following = {"input": "Fix the race in parse()", "previous_response_id": made["id"]}
    assert router.http.post("/v1/responses", json=following).status_code == 200
    refused = router.http.post("/v1/responses", json=following | {"model": "cloud@big"})
    assert "`allow` in earlier fence 1 of this conversation" in refused.text
    assert fake.models_called == ["llama", "llama"]


def test_a_crash_at_the_end_of_a_stream_is_not_recorded_as_a_success(rig, fake, monkeypatch):
    monkeypatch.setattr(Writer, "end", lambda *_: 1 / 0)
    router = rig()
    rows = []
    router.engine.observers.append(rows.append)
    path, body = wire_request("messages", stream=True)
    fake.default = Say("One two three", pace=0.01)
    with pytest.raises(Exception, match="incomplete"):
        router.http.post(path, json=body)
    eventually(lambda: rows)
    assert (rows[0].outcome, rows[0].status) == ("error", 500)


async def test_a_hang_up_while_facts_are_fetched_gets_its_row(fake, monkeypatch):
    rows = []
    async with AsyncRouter.load(configure(fake, MODELS)) as router:
        router.observe(rows.append)
        monkeypatch.setattr(LiveSettings, "stale", lambda *_: True)
        monkeypatch.setattr(LiveSettings, "refresh", lambda _: asyncio.Event().wait())
        with pytest.raises(TimeoutError):
            await asyncio.wait_for(router.complete(ASK), 0.01)
    assert [row.outcome for row in rows] == ["cancelled"]


def test_a_call_that_a_rule_on_its_kind_sends_to_a_local_model_is_summarised_nowhere_else(load, fake):
    rules = [{"when": {"kind": list(KINDS)}, "model": "home@llama"}]
    router = load(rules=rules, policy={"overflow": "summarise"})
    fake.script("llama", Fail(400, "This model's maximum context length is 4000 tokens."), Say("Done."))
    turns = [{"role": role, "content": "A secret. " * 300} for role in ("user", "assistant") * 8]
    router.complete({"messages": [*turns, *ASK["messages"]]})
    assert set(fake.models_called) == {"llama"}


def test_an_explanation_keeps_to_the_session_and_the_budget(load, fake):
    router = load(dispatcher_model="cloud@big", budget={"daily_usd": 0.5})
    fake.default = Say("It lists files.", usage=Usage(fresh=100_000))
    router.set_session("private", model="home@llama")
    assert router.explain_command("Look", "shell", "ls", headers=SESSION) is None
    assert [router.explain_command("Look", "shell", "ls") for _ in range(2)] == ["It lists files.", None]
    assert fake.models_called == ["big"]


@pytest.mark.parametrize("dialect", ["chat", "responses", "messages", "gemini"])
def test_a_blocked_answer_that_fails_its_check_goes_nowhere_else(load, fake, dialect):
    refusal = {"type": "message", "content": [], "stop_reason": "refusal", "usage": {"input_tokens": 9}}
    fake.script("small", Verbatim(json.dumps(refusal)))
    request = wire_request(dialect, "Fix the bug in parse()")[1]
    assert load(deny=["local"]).complete(request, dialect=dialect, check=lambda _: False).passed is False
    assert fake.models_called == ["small"]


def test_a_checked_call_counts_a_failed_request(load, fake):
    failed = {"type": "message", "content": [], "stop_reason": "schema_enforcement_failed"}
    fake.script("small", Verbatim(json.dumps(failed | {"usage": {"input_tokens": 100_000}})))
    fake.script("big", Say("Done.", usage=Usage(fresh=1000)))
    router = load(deny=["local"], policy={"max_attempts": 1})
    assert router.complete(ASK, check=bool).cost == nanos("0.105")


def test_what_a_dispatcher_blocked_goes_to_no_substitute(load, fake):
    fake.script("small", Fail(400, "Output blocked by content filtering policy"))
    load(dispatcher_model="other@small", decision_model="off").decide(ASK)
    assert fake.models_called == ["small"]


def test_leaving_at_the_finish_reason_still_records_the_usage(load, fake):
    fake.default = Say("Yes", usage=Usage(fresh=10, output=30_000), pace=0.02)
    stream = load().stream({**ASK, "model": "cloud@big"})
    next(event for event in stream if event["choices"][0].get("finish_reason"))
    stream.close()
    assert stream.cost == nanos("0.75005")


def test_leaving_early_is_not_charged_afresh_for_a_warm_prompt(load, fake):
    router = load()
    request = {"model": "cloud@big", "messages": [{"role": "user", "content": "word " * 20_000}]}
    first = router.complete(request, headers=SESSION)
    fake.default = Say("One two", breaks="stall", after=1)
    stream = router.stream(request, headers=SESSION)
    next(stream)
    stream.close()
    assert (stream.usage.fresh, stream.usage.cache_read) == (0, first.usage.input)


def test_billed_retries_stop_at_the_budget(load, fake):
    failed = {"type": "message", "content": [], "stop_reason": "schema_enforcement_failed"}
    fake.script("small", Verbatim(json.dumps(failed | {"usage": {"input_tokens": 100_000}})))
    router = load(budget={"daily_usd": 0.2}, policy={"overloaded_waits": [0, 0, 0]})
    with pytest.raises(PointsmanError, match="daily budget"):
        router.complete({**ASK, "model": "other@small"})
    assert fake.models_called == ["small", "small"]


def test_a_subagent_of_an_opencode_subagent_stays_in_the_first_session_s_fence(load, fake):
    router = load()
    router.set_session("first", model="home@llama")
    for parent, own in (("first", "second"), ("second", "third")):
        router.complete(ASK, headers={"x-opencode-session-id": own, "x-parent-session-id": parent})
    assert fake.models_called == ["llama", "llama"]


def test_a_session_s_name_outside_ascii_is_the_same_over_http(load, rig):
    load().set_session("größe-私", model="home@llama")
    reply = rig(MODELS).ask(headers={"x-pointsman-session": "größe-私".encode()})
    assert reply.headers["x-pointsman-model"] == "home@llama"


@pytest.mark.parametrize("preset", ["adaptive", "tiers", "ladder"])
def test_a_safety_block_goes_to_no_other_provider_under_any_preset(rig, fake, preset):
    fake.default = Fail(400, "The response was filtered due to the content management policy.", code="content_filter")
    assert rig(policy=preset).ask().headers["x-pointsman-error"] == "content_filter"
    assert len(fake.received) == 1
