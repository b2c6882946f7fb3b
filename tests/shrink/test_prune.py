import pytest

from pointsman import Router
from pointsman.testing import Fail, Say
from tests.support.hosted import FakeHost
from tests.support.rig import configure
from tests.support.talk import chat, step

OVERFLOW = Fail(400, "Please reduce the length of the messages.", "context_length_exceeded")


@pytest.fixture
def fake():
    with FakeHost() as host:
        yield host


@pytest.fixture
def resend(fake):
    """The ids of the steps that are sent again after one overflow, and the reasons."""

    def resend(steps, decide, **settings):
        fake.decide = decide
        fake.script("m", OVERFLOW, Say("Done"))
        config = configure(fake, {"lab@m": "A"}, **{"policy": "tiers", "decision_model": "lab@oracle"} | settings)
        with Router.load(config) as router:
            decision = router.complete(chat("Fix it", *(m for pair in steps for m in pair), model="lab@m")).decision
        kept = [message["tool_call_id"] for message in fake.received[-1].body["messages"] if message["role"] == "tool"]
        return "".join(kept), "; ".join(decision.reasons)

    return resend


def judged(**by_result):
    def decide(body):
        steps = body["state"]["steps"]
        return {name: by_result.get(steps[name]["result"][0]) for name in body["questions"]}

    return decide


def unneeded(confidence):
    return {"choice": "unneeded", "confidence": confidence}


def steps(names, size=400):
    return [step(name, name * size) for name in names]


def test_only_steps_that_are_surely_unneeded_go_and_that_may_be_enough(resend):
    answers = judged(a={"choice": "needed", "confidence": 1}, b=unneeded(0.69), c=unneeded(0.7), d=unneeded(None))
    kept, reasons = resend([*steps("ab"), *steps("c", 2000), *steps("de")], answers)
    assert kept == "abde"
    assert "pruned 1 tool step no longer needed (" in reasons


def test_what_pruning_leaves_over_is_trimmed(resend):
    kept, reasons = resend(steps("abcdefgh"), judged(e=unneeded(1)))
    assert kept == "bcdfgh"
    assert "pruned 1 tool step no longer needed and trimmed the oldest 1 tool step" in reasons


def test_the_last_step_and_lists_of_things_to_do_are_never_offered(resend, fake):
    resend([step("a", "token=hunter22"), step("b", name="write_todo"), step("c")], judged())
    (body,) = fake.consulted
    offered = {"g0": {"call": 'bash {"command": "cat a"}', "result": "token=[redacted]"}}
    assert body["state"] == {"request": "Fix it", "steps": offered}
    assert list(body["questions"]["g0"]["criteria"]) == ["needed", "unneeded"]


def test_a_judge_that_fails_keeps_its_steps_for_the_trim(resend):
    assert resend(steps("abcd"), lambda body: b"<html>")[0] == "bcd"


@pytest.mark.parametrize(("count", "size", "batches"), [(30, 9000, 4), (200, 1, 2)])
def test_batches_are_bounded(resend, fake, count, size, batches):
    resend([step(f"s{n}", "r " * size) for n in range(count)], judged())
    assert len(fake.consulted) == batches
    assert sum(len(body["questions"]) for body in fake.consulted) == count - 1
    for body in fake.consulted:
        assert len(body["questions"]) <= 120
        assert sum(len(text) for shown in body["state"]["steps"].values() for text in shown.values()) <= 20_000
