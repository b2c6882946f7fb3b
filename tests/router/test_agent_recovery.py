"""An agent whose call the router sent to a lower model fares no worse than on the top model alone."""

import pytest

from pointsman.money import Usage
from pointsman.testing import Fail, Say
from tests.router.test_renewals import AGENT, BODY, OPUS, SONNET

HAIKU = "claude-haiku-5-5"
SUBAGENT = {"x-claude-code-agent-id": "helper"}
UNKNOWN = Fail(400, "Error 7731: the frobnicator is displeased")


@pytest.fixture
def ask(rig, fake):
    """Sends Claude Code's next message, to a router that has the three Claude models."""
    fake.default = Say("Done.", usage=Usage(cache_write=60_000, output=300))
    router = rig({}, providers={"anthropic": fake.provider("messages", key="k", local=False)})
    router.config["models"] = [f"anthropic@{name}" for name in (OPUS, SONNET, HAIKU)]
    router.save()
    history = []

    def send(words, headers=()):
        history.append({"role": "user", "content": words})
        body = BODY | {"system": BODY["system"] + " pad" * 60_000, "messages": history}
        reply = router.http.post("/v1/messages", json=body, headers=AGENT | dict(headers))
        history.append({"role": "assistant", "content": "Done."})
        return reply.status_code

    return send


@pytest.mark.parametrize(("words", "headers"), [("git status", {}), ("Find the callers of parse", SUBAGENT)])
def test_what_a_lower_model_refuses_goes_back_up_to_the_top_model(ask, fake, words, headers):
    fake.script(HAIKU, UNKNOWN)
    assert (ask(words, headers), fake.models_called) == (200, [HAIKU, OPUS])


def test_the_top_model_then_still_gets_the_plainer_forms(ask, fake):
    fake.script(HAIKU, UNKNOWN)
    fake.script(OPUS, UNKNOWN, Say("Done."))
    assert (ask("git status"), fake.models_called) == (200, [HAIKU, OPUS, OPUS])


def test_a_safety_block_does_not_go_up(ask, fake):
    fake.script(HAIKU, Fail(400, "Output blocked by content filtering policy"))
    assert (ask("git status"), fake.models_called) == (400, [HAIKU])


def test_a_key_that_may_not_use_the_small_model_still_serves_the_others(ask, fake):
    fake.script(HAIKU, Fail(403, "Your API key does not have permission to use the specified resource."))
    assert [ask("git status"), ask("Add a --verbose flag to the importer")] == [200, 200]
    assert fake.models_called == [HAIKU, OPUS, OPUS]


def test_a_chore_falls_back_on_the_model_whose_cache_is_warm(ask, fake):
    fake.script(HAIKU, Fail(529, "Overloaded"))
    assert [ask("Add a --verbose flag to the importer"), ask("commit and push")] == [200, 200]
    assert fake.models_called == [OPUS, HAIKU, OPUS]


def test_a_short_limit_is_waited_out_before_the_work_goes_to_a_small_model(ask, fake):
    limited = Fail(429, "Rate limit exceeded", retry_after=1)
    fake.script(OPUS, limited)
    fake.script(SONNET, limited, Say("Done."))
    assert (ask("Add a --verbose flag to the importer"), fake.models_called) == (200, [OPUS, SONNET, SONNET])


def test_a_model_that_hangs_is_not_waited_for_twice(rig, fake):
    fake.script("top", Say("Never", delay=3600))
    router = rig({"lab@top": "S", "lab@small": "B"}, timeouts={"reply": 2})
    assert router.http.post("/v1/messages", json=BODY, headers=AGENT).status_code == 200
    assert fake.models_called == ["top", "small"]


@pytest.mark.parametrize("estimate_fits", [False, True])
@pytest.mark.parametrize(
    ("headers", "fields"),
    [
        (AGENT | {"x-claude-code-request-class": "compaction"}, {}),
        ({}, {"model": "auto-working"}),
        ({}, {"tools": [{"name": name, "input_schema": {"type": "object"}} for name in ("bash", "edit")]}),
    ],
    ids=["the compaction itself", "a checked call", "an unknown agent"],
)
def test_a_call_that_cannot_compact_gets_any_larger_window(rig, fake, headers, fields, estimate_fits):
    windows = {"lab@top": {"window": 100_000 if estimate_fits else 20_000}, "lab@roomy": {"window": 1_000_000}}
    router = rig({"lab@top": "S", "lab@roomy": "C"}, model_info=windows, caution=1)
    fake.windows["top"] = 20_000
    reply = router.http.post("/v1/messages", json=BODY | {"system": " pad" * 30_000} | fields, headers=headers)
    assert (reply.status_code, fake.models_called[-1]) == (200, "roomy")


@pytest.mark.parametrize("estimate_fits", [False, True])
@pytest.mark.parametrize(("tier", "status", "called"), [("A", 200, "roomy"), ("C", 400, "top")])
def test_an_agent_that_outgrows_its_window_compacts_rather_than_go_to_a_small_model(
    rig, fake, tier, status, called, estimate_fits
):
    windows = {"lab@top": {"window": 100_000 if estimate_fits else 20_000}, "lab@roomy": {"window": 1_000_000}}
    router = rig({"lab@top": "S", "lab@roomy": tier}, model_info=windows)
    fake.windows["top"] = 20_000
    reply = router.http.post("/v1/messages", json=BODY | {"system": " pad" * 30_000}, headers=AGENT)
    assert (reply.status_code, fake.models_called[-1]) == (status, called)
