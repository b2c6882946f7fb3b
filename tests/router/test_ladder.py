"""Recovery under the `ladder` preset, and the rules about who pays."""

import pytest

from pointsman.testing import Fail, Say
from tests.router.test_tiers import history

MODELS = {"one@a": "A", "two@b": "A", "three@c": "A", "four@d": "A"}
CHAIN = {
    "policy": "ladder",
    "roles": {"standard": "one@a", "planner": "one@a"},
    "model_info": {"one@a": {"fallback": ["four@d", "three@c", "two@b"]}},
}


def test_the_chain_is_walked_for_two_hops_after_the_transports_retries(rig, fake, dialect):
    fake.default = Fail(503)
    router = rig(MODELS, **CHAIN)
    assert router.ask(dialect).status_code == 502
    assert fake.models_called == [*"aaaa", *"dddd", *"cccc"]
    assert router.clock.waits == [0.5, 1, 2] * 3


def test_a_rescue_is_visible_and_the_next_call_tries_the_primary_again(rig, fake):
    fake.script("a", Fail(400), Say("Back"))
    router = rig(MODELS, **CHAIN)
    assert "model_error: one@a" in router.ask().headers["x-pointsman-reason"]
    router.ask()
    assert fake.models_called == ["a", "d", "a"]


def test_retry_after_is_obeyed_up_to_ten_seconds(rig, fake):
    fake.script("a", Fail(429, retry_after=3), Fail(429, retry_after=60), Say("Now"))
    router = rig(MODELS, **CHAIN)
    router.ask()
    assert router.clock.waits == [3, 10]


@pytest.mark.parametrize(
    "fault", [Fail(401), Fail(402), Say("Never seen", breaks="cut")], ids=["auth", "billing", "cut"]
)
def test_terminal_classes_never_enter_the_chain(rig, fake, fault):
    fake.script("a", fault)
    assert rig(MODELS, **CHAIN).ask(stream=True).status_code != 200
    assert set(fake.models_called) == {"a"}


def test_an_overflow_is_summarised_and_resent_twice_at_most(rig, fake):
    def model(call):
        is_work = call.body["messages"][-1]["content"] == "The newest question"
        return Fail(400, "The prompt is too long.", "context_length_exceeded") if is_work else Say("What went before.")

    fake.default = model
    router = rig(MODELS, **CHAIN)
    assert router.ask(messages=history(10)).headers["x-pointsman-error"] == "overflow"
    work = [attempt for attempt in router.row().attempts if attempt.job == "work"]
    assert 2 <= len(work) <= 3
    assert {attempt.model for attempt in work} == {"one@a"}
    assert any("What went before." in str(call.body) for call in fake.received)


def listing(*labels):
    return {
        "object": "list",
        "data": [{"id": label, "pointsman": {"vendor": "acme", "window": 100_000}} for label in labels],
        "pointsman": {"credits_exhausted": False},
    }


@pytest.mark.parametrize("policy", ["adaptive", "tiers", "ladder"])
@pytest.mark.parametrize(
    ("status", "code"), [(401, "invalid_api_key"), (402, "insufficient_credits"), (422, "byok_key_failed")]
)
def test_a_gateways_refusal_ends_the_call_as_it_is(rig, fake, policy, status, code):
    fake.listing = listing("a", "b")
    fake.default = Fail(status, code=code)
    reply = rig(
        {"team@a": "A", "team@b": "A", "own@c": "C"},
        policy=policy,
        providers={"team": {"gateway": True}},
        roles={"standard": "team@a"},
    ).ask()
    assert (reply.status_code, reply.json()["error"]["code"], fake.models_called) == (status, code, ["a"])


@pytest.mark.parametrize(("intent", "status"), [({}, 502), ({"billing": "credits"}, 200)])
def test_a_call_moves_onto_credits_only_with_consent(rig, fake, intent, status):
    fake.listing = listing("b")
    fake.script("a", Fail(500))
    router = rig({"own@a": "A", "team@b": "A"}, providers={"team": {"gateway": True}}, roles={"standard": "own@a"})
    assert router.ask(pointsman=intent).status_code == status
    assert [call.body.get("pointsman_billing") for call in fake.received if call.model == "b"] == list(intent.values())
    assert not any(name.startswith("pointsman") for call in fake.received if call.model == "a" for name in call.body)
