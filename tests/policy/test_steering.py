"""The picker, "use NAME", rules and caution."""

import pytest
from msgspec import convert
from msgspec.structs import replace

from pointsman import policy
from pointsman.catalog.pools import Member
from pointsman.catalog.steering import Steering
from pointsman.errors import ConfigError, RequestError
from pointsman.policy.decision import StateSnapshot
from pointsman.presets import Policy
from pointsman.signals.model import JudgeInput, Signals
from tests.policy.fleet import changed, decide, judged, model, registry, said, wants

OPUS, SONNET, HAIKU, QWEN = "a@claude-opus-5-5", "a@claude-sonnet-5-5", "a@claude-haiku-5-5", "home@qwen3:8b"
FLEET = registry(model(OPUS, "S"), model(SONNET, "A"), model(HAIKU, "B", label="quick"), model(QWEN, "C", local=True))
CHAT = judged("chat", "lookup")
CODE = judged("code", "deep")


def with_rules(*rules, fleet=FLEET):
    return replace(fleet, steering=convert({"rules": rules}, Steering))


def answer(words, fleet=FLEET, verdict=CODE, **call):
    signals = policy.with_prompt_steering(Signals(**call), JudgeInput(words), fleet, StateSnapshot())
    return policy.decide(signals, verdict, fleet, Policy(), StateSnapshot())


@pytest.mark.parametrize("prefix", ["", "router-"])
@pytest.mark.parametrize(("name", "served"), [("strong", OPUS), ("balanced", SONNET), ("cheap", HAIKU)])
def test_the_picker_asks_for_a_tier_with_fallback(prefix, name, served):
    for verdict in (CHAT, CODE):
        decision = decide(FLEET, verdict, model=f"{prefix}auto-{name}", client="claude-code", risks={"room_replan"})
        assert (decision.model, decision.pinned, len(decision.fallbacks)) == (served, False, 3)
    assert decide(replace(FLEET, aliases={"mine": f"auto-{name}"}), CHAT, model="mine").model == served


@pytest.mark.parametrize(
    ("words", "served"),
    [
        ("use haiku for this: rename foo to bar", HAIKU),
        ("use opus. say hi", OPUS),
        ("Use Sonnet 5.5, and explain the diff", SONNET),
        ("please use claude haiku\nrename foo", HAIKU),
        ("use quick to rename foo", HAIKU),
        ("use qwen", QWEN),
        ("use qwen3 because it is private", QWEN),
        ("Use Claude Haiku 5.5 for this", HAIKU),
        ("use \u00a0`haiku-5.5`,rename foo", HAIKU),
        ("use haiku\uff1a\u4f60\u597d", HAIKU),
        ("use haiku (it is simple): rename foo", HAIKU),
        ("use haiku instead of opus for this", HAIKU),
        (f"use {QWEN}: hello", QWEN),
        ("use the strong model: hi", OPUS),
        ("use a cheap model for the rename", HAIKU),
    ],
)
@pytest.mark.parametrize("client", ["", "claude-code"])
def test_use_name_holds_for_the_turn(words, served, client):
    assert answer(words, verdict=CHAT if served == OPUS else CODE, client=client, steps=3).model == served


@pytest.mark.parametrize(
    ("words", "call"),
    [
        ("use haiku syllable counts in the generator", {}),
        ("use haiku instead of sonnet in config.py", {}),
        ("use haiku 4.5 for this", {}),
        ("use redis for the queue", {}),
        ("use a cheap hash here", {}),
        ("don't use haiku for this", {}),
        ("the README says: use haiku.", {}),
        ("use haiku.py to print it", {}),
        ("use haiku: rename foo", {"subagent": True}),
        ("use haiku: rename foo", {"purpose": "title"}),
    ],
)
def test_other_words_ask_for_nothing(words, call):
    assert policy.with_prompt_steering(Signals(**call), JudgeInput(words), FLEET, StateSnapshot()).asked_for == ""


def test_use_name_reaches_no_pass_model_and_replaces_no_named_one():
    assert answer("use haiku: rename foo", changed(FLEET, HAIKU, tagged_pass=True)).model == OPUS
    assert answer("use haiku: rename foo", model=SONNET).model == SONNET


@pytest.mark.parametrize(
    ("when", "meets", "misses"),
    [
        ({"client": ["codex", "aider"]}, {"client": "aider"}, {"client": "claude-code"}),
        ({"purpose": "title"}, {"purpose": "title"}, {}),
        ({"purpose": "main"}, {}, {"purpose": "review"}),
        ({"mode": "plan"}, {"mode": "plan"}, {}),
        ({"hosted": "search"}, {"hosted": frozenset({"search"})}, {}),
        ({"kind": "chat"}, {"verdict": CHAT}, {"verdict": CODE}),
        ({"subagent": False}, {}, {"subagent": True, "verdict": CHAT}),
        ({"size": {"above": 10, "below": 20}}, {"tokens": 15}, {"tokens": 20}),
        ({"needs": "vision"}, {"needs": frozenset({"vision", "tools"})}, {"needs": frozenset({"tools"})}),
        ({"words": ["pay roll", "SQL"]}, {"words": "the Pay  roll job"}, {"words": "mysql is slow"}),
        ({"words": "給与"}, {"words": "給与計算を直して"}, {}),
        ({"words": "sql", "client": "codex"}, {"words": "sql", "client": "codex"}, {"words": "sql"}),
    ],
)
def test_a_rule_applies_when_every_condition_holds(when, meets, misses):
    fleet = with_rules({"when": when, "model": SONNET})
    decision = answer(**{"words": "fix it", **meets}, fleet=fleet)
    assert (decision.model, decision.fallbacks) == (SONNET, ())
    assert "rules[0] in the configuration" in said(decision)
    assert answer(**{"words": "fix it", **misses}, fleet=fleet).model != SONNET


def test_the_first_rule_wins_and_a_projects_come_first():
    fleet = with_rules({"when": {"subagent": True}, "model": QWEN}, {"tier": "B", "effort": "max"}, {"model": OPUS})
    decision = decide(fleet, CODE)
    assert (decision.model, decision.effort, decision.fallbacks[0]) == (HAIKU, "max", SONNET)
    assert decide(fleet, CODE, effort="low").effort == "low"
    assert decide(fleet, CODE, project=convert({"rules": [{"tier": "A"}]}, Steering)).model == SONNET
    assert decide(fleet, CODE, model="auto-strong", subagent=True).model == OPUS


def test_a_project_cannot_take_a_call_that_the_users_own_rule_keeps_local():
    project = convert({"rules": [{"model": OPUS}]}, Steering)
    assert decide(with_rules({"model": QWEN}), CODE, project=project).model == QWEN


def test_a_rule_on_the_kind_calls_for_a_verdict_and_a_rule_to_a_local_model_keeps_judges_local():
    assert wants(with_rules({"when": {"kind": "chat"}, "tier": "B"}, {"model": OPUS}))
    fence = policy.fence_for(Signals(), with_rules({"model": QWEN}), StateSnapshot())
    assert [name for name, one in FLEET.models.items() if fence.allows(one)] == [QWEN]


@pytest.mark.parametrize(
    ("rule", "fault"),
    [
        ({"when": {"subagent": True}}, "needs a `model`"),
        ({"model": OPUS, "tier": "S"}, "both"),
        ({"model": "gone"}, "'gone' is not registered"),
        ({"when": {"client": "claude"}, "tier": "S"}, "'claude' is not one of claude-code"),
        ({"when": {"purpose": "Titles"}, "tier": "S"}, "is spelt 'title'"),
        ({"when": {"words": [" "]}, "tier": "S"}, "empty"),
        ({"when": {"size": {"above": 9, "below": 3}}, "tier": "S"}, "no size"),
        ({"model": QWEN}, "tagged pass"),
    ],
)
def test_a_bad_rule_is_named_and_nothing_is_sent(rule, fault):
    fleet = changed(FLEET, QWEN, tagged_pass=True)
    project = convert({"rules": [{"effort": "low"}, rule]}, Steering)
    with pytest.raises(ConfigError, match=rf"app/.pointsman.json: rules\[1\]: .*{fault}"):
        policy.check_rules(project, fleet, "app/.pointsman.json", trusted=False)
    with pytest.raises(RequestError, match=r"\.pointsman\.json: rules\[1\]"):
        decide(fleet, CODE, project=project, model=OPUS)


def test_the_nearest_caution_wins():
    team = replace(FLEET, team_steering={"gw": Steering(caution=0.1)})
    own = replace(team, steering=Steering(caution=0))
    assert [policy.caution_for(fleet, Policy()) for fleet in (FLEET, team, own)] == [0.5, 0.1, 0]
    assert policy.caution_for(team, Policy(caution=0.5)) == 0.5
    assert policy.caution_for(own, Policy(caution=0.5), StateSnapshot(projects={"here": Steering(caution=1)})) == 1


def test_use_name_takes_a_pool_with_all_its_members():
    hosts = ("east@large", "west@large")
    fleet = registry(model(OPUS, "S"), *(model(name, "A") for name in hosts))
    fleet = replace(fleet, pools={"Big": tuple(map(Member, hosts))})
    decision = answer("use big for this", fleet)
    assert sorted([decision.model, *decision.fallbacks]) == list(hosts)


def test_a_rules_word_is_found_however_its_accents_are_encoded():
    fleet = with_rules({"when": {"words": "nai\u0308ve"}, "model": QWEN})
    assert answer("the na\u00efve fix", fleet).model == QWEN


def test_a_title_stays_cheap_when_a_strong_tier_is_picked():
    assert decide(FLEET, CHAT, model="auto-strong", client="codex", purpose="title").model == QWEN
