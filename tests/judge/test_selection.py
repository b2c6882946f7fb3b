"""Who is asked, with the built-in judge's opinion fixed."""

import pytest
from msgspec.structs import replace

from pointsman import judge
from pointsman.catalog.model import Model, Provider
from pointsman.catalog.registry import Registry
from pointsman.dialects.reply import Reply
from pointsman.dialects.request import Text
from pointsman.judge import selection
from pointsman.judge.eligible import eligible_judges
from pointsman.policy.decision import StateSnapshot
from pointsman.presets import PRESETS
from pointsman.signals.model import JudgeInput, Signals
from pointsman.state.values import ConversationState, Session
from pointsman.verdict import Verdict

CLOUD, HOME = Provider("cloud", "https://cloud.test"), Provider("home", "http://localhost", local=True)
MODELS = {
    "cloud@a": Model("cloud@a", CLOUD, "a"),
    "cloud@paid": Model("cloud@paid", CLOUD, "paid", payer="credits"),
    "home@b": Model("home@b", HOME, "b", payer="local"),
}
SURE = Verdict("builtin", "chat", "lookup", "none", need=0.1, confidence=0.95, high_risk=True, correcting=True)
UNSURE = replace(SURE, confidence=0.4)
DISPATCHER, CLASSIFIER, OFF = {"dispatcher": "cloud@a"}, {"roles": {"classify": "cloud@a"}}, {"builtin_judge": False}
HOSTED = {"decision_model": Model("cloud@oracle", CLOUD, "oracle")}
WORDING, FRESH = JudgeInput("Words"), StateSnapshot()


class Answering:
    def __init__(self, text):
        self.text = text

    async def ask(self, model, request, timeout):
        assert timeout == 30
        return Reply([Text(self.text)])


@pytest.fixture
def local(monkeypatch):
    def local(preset, settings, opinion=SURE, wording=WORDING, snapshot=FRESH, **signals):
        monkeypatch.setattr(selection, "_builtin", lambda: lambda *_: opinion)
        registry = Registry(MODELS, **settings)
        return judge.verdict_without_call(Signals(**signals), wording, registry, PRESETS[preset], snapshot)

    return local


async def remote(preset, settings, calls, opinion=UNSURE):
    registry = Registry(MODELS, **settings)
    return await judge.remote_verdict(Signals(), WORDING, registry, PRESETS[preset], FRESH, calls, opinion)


@pytest.mark.parametrize(
    ("preset", "settings", "opinion", "asks"),
    [
        ("adaptive", {}, UNSURE, False),
        ("adaptive", DISPATCHER, SURE, False),
        ("adaptive", DISPATCHER, UNSURE, True),
        ("adaptive", HOSTED, UNSURE, True),
        ("adaptive", DISPATCHER | OFF, None, True),
        ("tiers", CLASSIFIER, UNSURE, False),
        ("tiers", DISPATCHER, SURE, True),
        ("tiers", HOSTED, SURE, True),
        ("ladder", DISPATCHER, UNSURE, False),
        ("ladder", CLASSIFIER, SURE, True),
    ],
)
def test_each_policy_has_its_judge(local, preset, settings, opinion, asks):
    assert local(preset, settings, opinion) == (opinion, asks)


@pytest.mark.parametrize("preset", PRESETS)
def test_with_off_and_no_dispatcher_no_judge_runs(local, preset):
    assert local(preset, CLASSIFIER | OFF) == (None, False)


def test_a_stated_difficulty_needs_no_second_opinion(local):
    assert local("adaptive", DISPATCHER, UNSURE, difficulty="deep") == (UNSURE, False)


def test_silence_is_not_an_easy_task(local):
    assert local("adaptive", DISPATCHER, wording=JudgeInput()) == (None, False)


def test_a_turn_keeps_its_verdict_through_a_compaction_that_removed_its_words(local):
    before = Verdict("builtin", "code", "deep")
    snapshot = StateSnapshot(conversation=ConversationState("cloud@a", 0, "old", before))
    assert local("adaptive", {}, wording=JudgeInput(), snapshot=snapshot, just_compacted=True) == (before, False)


def asked(preset, settings, snapshot=FRESH, **signals):
    judges = eligible_judges(Signals(**signals), Registry(MODELS, **settings), PRESETS[preset], snapshot)
    return [model.name for model in (*judges.dispatchers, judges.decision_model, judges.difficulty_judge) if model]


def test_a_session_pinned_to_a_local_model_keeps_its_judges_local():
    pinned = StateSnapshot(session=Session("home@b"))
    assert asked("tiers", DISPATCHER | HOSTED, pinned) == ["home@b"]
    assert asked("tiers", DISPATCHER | HOSTED, model="home@b") == ["home@b"]
    assert asked("ladder", CLASSIFIER, pinned, purpose="compact") == []


def test_no_substitute_spends_credits_unasked():
    assert asked("tiers", DISPATCHER) == ["cloud@a", "home@b"]
    assert asked("tiers", DISPATCHER, billing="credits") == ["cloud@a", "cloud@paid", "home@b"]


def test_a_judge_that_nobody_may_pay_for_is_not_asked():
    paid = {"roles": {"classify": "cloud@paid"}}
    assert asked("ladder", paid) == ["cloud@paid"]
    assert asked("ladder", paid | {"credits_exhausted": True}) == asked("ladder", paid, billing="byok_only") == []


@pytest.mark.parametrize(("preset", "settings"), [("tiers", DISPATCHER), ("ladder", CLASSIFIER)])
async def test_the_built_in_judge_still_reports_risk_and_correction(preset, settings):
    verdict = await remote(preset, settings, Answering("code\ncloud@a"))
    assert (verdict.judge, verdict.high_risk, verdict.correcting) == ("cloud@a", True, True)


async def test_an_unsure_rating_stands_only_if_the_dispatcher_agrees_on_the_kind():
    assert (await remote("adaptive", DISPATCHER, Answering("chat"))).difficulty == "lookup"
    assert (await remote("adaptive", DISPATCHER, Answering("code"))).difficulty is None


async def test_an_unforeseen_fault_in_a_judge_is_logged_and_survived(caplog):
    assert await remote("adaptive", DISPATCHER, calls=None) == UNSURE
    assert "not foreseen" in caplog.text
