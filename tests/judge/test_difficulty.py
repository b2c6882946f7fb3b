import pytest

from pointsman.testing import Call, Fail, Say
from tests.support.talk import assistant, chat, step

ROLES = {"classify": "side@judge", "planner": "lab@top", "standard": "lab@mid"}


def rating(**arguments):
    return Say(calls=[Call("record_turn_intent", arguments)])


@pytest.fixture
def router(load):
    return load("ladder", roles=ROLES)


def test_one_forced_call_on_the_newest_words_without_their_secrets(router, fake):
    fake.script("judge", rating(difficulty="deep", thinking="high"))
    decision = router.decide(chat("Old news", assistant("Hm"), "Audit it with password=hunter22 today"))
    assert (decision.model, decision.difficulty, decision.effort) == ("lab@top", "deep", "high")
    (call,) = fake.received
    assert (call.request.tool_choice.names, call.request.max_output) == (("record_turn_intent",), None)
    assert call.body["messages"][1]["content"] == "<message>\nAudit it with password=[redacted] today\n</message>"


@pytest.mark.parametrize(
    ("answer", "difficulty", "effort"),
    [
        (Say('Sure: {"difficulty": "Lookup", "thinking": "medium"} there.'), "lookup", "medium"),
        (rating(difficulty="deep", thinking="off"), "deep", "none"),
        (rating(difficulty="brutal", thinking=[3]), "standard", "none"),
        (Say("No idea."), "standard", "none"),
        (Fail(500), "standard", "none"),
    ],
)
def test_doubt_and_failure_are_standard_with_no_thinking(router, fake, answer, difficulty, effort):
    fake.script("judge", answer)
    decision = router.complete(chat("Tidy the notes")).decision
    assert (decision.difficulty, decision.effort) == (difficulty, effort)


def test_a_continuation_reuses_the_verdict_before(router, fake):
    fake.script("judge", rating(difficulty="deep", thinking="high"), rating(difficulty="lookup", continuation=True))
    router.complete(chat("Redesign the store"))
    talk = ["Redesign the store", assistant("Two ways: ..."), "Write a poem about the first of those"]
    assert router.complete(chat(*talk)).decision.model == "lab@top"
    assert router.complete(chat(*talk, *step("a"))).decision.model == "lab@top"
    assert fake.models_called.count("judge") == 2


@pytest.mark.parametrize(
    "intent", [{"difficulty": "deep"}, {"purpose": "compact"}, {"mode": "plan"}, {"effort": "low"}]
)
def test_it_is_not_asked_what_is_already_settled(router, fake, intent):
    router.decide(chat("Go", pointsman=intent))
    assert not fake.received
