import pytest
from msgspec.structs import replace

from pointsman.policy.ranking import subagent_guide
from pointsman.presets import PRESETS
from pointsman.state.values import Session
from tests.policy.fleet import FOUR, changed, decide, gateway, judged, model, registry, said, wants

LADDER = [
    ({"purpose": "review", "mode": "plan", "risks": {"self_heal"}}, "reviewer", "frontier"),
    ({"purpose": "classify", "mode": "plan"}, "classify", "balanced"),
    ({"purpose": "explore", "mode": "plan", "risks": {"self_heal"}}, "standard", "balanced"),
    ({"mode": "plan", "risks": {"plan_review_escalate"}}, None, "frontier"),
    ({"mode": "plan", "risks": {"plan_synth_incomplete"}}, None, "frontier"),
    ({"mode": "plan", "risks": {"high_risk_surface", "user_friction_high"}}, None, "frontier"),
    ({"mode": "plan", "purpose": "compact"}, "planner", "frontier"),
    ({"purpose": "classify"}, "classify", "cheap"),
    *(({"purpose": purpose}, "standard", "cheap") for purpose in ("explore", "route")),
    *(({"purpose": purpose}, "planner", "frontier") for purpose in ("reflect", "synth")),
    *(({"purpose": p}, "standard", "balanced") for p in ("predict", "learn", "compact", "shrinkwrap", "overview")),
    *(({"risks": {risk, "agent_strong"}}, None, "frontier") for risk in ("self_heal", "agent_frontier")),
    *(({"risks": {risk}, "difficulty": "deep"}, None, "balanced") for risk in ("agent_strong", "agent_strong_tier")),
]
MAIN_LOOP = [
    ({"effort": "high"}, "planner", "frontier"),
    ({"session": Session(effort="max")}, "planner", "frontier"),
    ({"default_effort": "high"}, "standard", "balanced"),
    ({"effort": "high", "difficulty": "standard"}, "standard", "balanced"),
    ({"difficulty": "deep"}, "planner", "frontier"),
    ({"difficulty": "lookup", "effort": "high"}, "standard", "cheap"),
    ({"difficulty": "lookup", "risks": {"room_repair"}}, "standard", "balanced"),
    ({"purpose": "anything else", "risks": {"high_risk_surface"}}, "standard", "balanced"),
]


@pytest.mark.parametrize(
    ("preset", "call", "role", "altitude"),
    [("ladder", *row) for row in LADDER + MAIN_LOOP] + [("adaptive", *row) for row in LADDER],
)
def test_the_ladder_with_four_roles_with_none_and_without_a_gateway(preset, call, role, altitude):
    assert decide(gateway(roles=True), None, preset, **call).model == f"gw@{role or f'ash-{altitude}'}"
    assert decide(gateway(), None, preset, **call).model == f"gw@ash-{altitude}"
    assert decide(FOUR, None, preset, **call).tier == {"frontier": "S", "balanced": "A", "cheap": "B"}[altitude]


def test_classifying_takes_the_standard_role_when_it_has_none_of_its_own():
    assert decide(gateway(roles={"standard": "gw@standard"}), None, "ladder", purpose="classify").model == "gw@standard"


@pytest.mark.parametrize(
    ("verdict", "call", "tier", "effort"),
    [
        (judged(None, "deep", effort="none"), {}, "S", "none"),
        (judged(None, "lookup", effort="high"), {}, "B", "high"),
        (judged(None, "lookup", effort="none", correcting=True), {}, "A", "medium"),
        (judged(None, "lookup", effort="none"), {"risks": {"room_replan"}}, "S", "high"),
        (judged(None, "deep", effort="none"), {"difficulty": "lookup"}, "B", "none"),
    ],
)
def test_under_ladder_the_judge_gives_difficulty_and_effort_apart(verdict, call, tier, effort):
    decision = decide(FOUR, verdict, "ladder", **call)
    assert (decision.tier, decision.effort) == (tier, effort)


@pytest.mark.parametrize(
    ("call", "asked"),
    [
        ({}, {"adaptive", "tiers", "ladder"}),
        ({"effort": "high"}, {"adaptive", "tiers"}),
        ({"difficulty": "deep"}, {"adaptive", "tiers"}),
        ({"mode": "plan"}, {"adaptive", "tiers"}),
        ({"purpose": "classify"}, {"tiers"}),
        ({"purpose": "title"}, set()),
    ],
)
def test_a_judge_is_asked_only_when_its_answer_matters(call, asked):
    assert {preset for preset in PRESETS if wants(FOUR, preset, **call)} == asked


@pytest.mark.parametrize(
    ("kind", "order", "effort", "subagent_order"),
    [
        ("code", "SABC", "xhigh", "ABCS"),
        ("research", "SABC", "high", "ABCS"),
        ("work", "ASBC", "medium", "BACS"),
        ("chat", "BCAS", "none", "CBAS"),
        ("fetch", "CBAS", "low", "CBAS"),
    ],
)
def test_each_kind_walks_its_tier_order(kind, order, effort, subagent_order):
    def walk(preset, **call):
        tiers, fleet = "", FOUR
        for _ in range(4):
            decision = decide(fleet, judged(kind), preset, **call)
            tiers, fleet = tiers + decision.tier, changed(fleet, decision.model, tagged_pass=True)
        return tiers

    assert walk("tiers") == walk("adaptive") == walk("tiers", subagent=True) == order
    assert walk("adaptive", subagent=True) == subagent_order
    assert decide(FOUR, judged(kind, "deep"), "tiers", risks={"self_heal"}).effort == effort
    assert f"): {' > '.join(subagent_order)}" in next(x for x in subagent_guide(FOUR).split("\n") if f"- {kind} " in x)


def test_the_guide_offers_no_pass_model():
    guide = subagent_guide(changed(FOUR, "p@s", tagged_pass=True))
    assert "- A: p@a" in guide
    assert "p@s" not in guide


def test_under_tiers_the_order_of_models_decides_when_no_judge_answers():
    assert decide(FOUR, None, "tiers").model == "p@c"
    assert decide(gateway(roles=True), None, "tiers").model == "gw@zed-frontier"


@pytest.mark.parametrize(("kind", "role"), [("code", "planner"), ("work", "standard"), ("fetch", "standard")])
def test_a_tier_order_implies_a_role(kind, role):
    assert decide(gateway(roles=True), judged(kind), "tiers").model == f"gw@{role}"


@pytest.mark.parametrize("preset", PRESETS)
def test_a_title_is_cheap_even_in_plan_mode_at_the_clients_default_effort(preset):
    decision = decide(FOUR, None, preset, purpose="title", mode="plan", default_effort="high")
    assert (decision.tier, decision.effort) == ("C", "none")


EASY = (0.9, 0.95, 0.99)


@pytest.mark.parametrize(
    ("verdict", "call", "tier"),
    [
        (None, {}, "A"),
        (None, {"difficulty": "lookup"}, "B"),
        (judged("code", "lookup"), {}, "S"),
        (judged("code", suffices=(0.3, 0.5, 0.79)), {}, "S"),
        (judged("code", suffices=(0.3, 0.5, 0.81)), {}, "A"),
        (judged("code", suffices=EASY), {"tokens": 300_000, "tools": 20, "default_effort": "high"}, "C"),
        (judged("code", suffices=EASY, confidence=0.2), {}, "C"),
        (judged("chat", "deep", suffices=EASY), {}, "S"),
        (judged("chat", confidence=0.4), {}, "A"),
        (judged("chat", confidence=0.4, suffices=(0.5, 0.85, 0.9)), {}, "B"),
        (judged("chat", confidence=0.4, suffices=(0.5, 0.7, 0.9)), {}, "A"),
        (judged("fetch", suffices=(0.1, 0.3, 0.6)), {}, "A"),
        (judged("chat", suffices=EASY, high_risk=True), {}, "S"),
        (judged("chat", suffices=EASY, correcting=True), {}, "A"),
        (judged("fetch", suffices=EASY), {"risks": {"room_replan"}, "subagent": True}, "S"),
        (judged("work", suffices=EASY), {"risks": {"of the caller's own"}}, "S"),
        (judged("code", "deep"), {"subagent": True}, "A"),
        (judged("code"), {"subagent": True, "risks": {"agent_frontier"}}, "S"),
        (judged("chat"), {"subagent": True, "risks": {"agent_strong"}}, "A"),
    ],
)
def test_adaptive_goes_up_on_depth_risk_or_doubt_and_down_only_when_sure(verdict, call, tier):
    assert decide(FOUR, verdict, **call).tier == tier


def test_a_risky_plan_is_one_whether_the_signals_or_the_judge_say_so():
    assert decide(gateway(roles=True), judged("code", high_risk=True), mode="plan").model == "gw@ash-frontier"


def test_the_dial_moves_the_bar():
    verdict = judged("code", suffices=(0.65, 0.85, 0.95))
    tiers = [decide(FOUR, verdict, replace(PRESETS["adaptive"], caution=dial)).tier for dial in (0, 0.5, 0.8, 1)]
    assert tiers == ["C", "B", "A", "S"]


@pytest.mark.parametrize("kind", ["code", "chat"])
def test_when_only_an_empty_tier_is_enough_the_call_goes_up(kind):
    decision = decide(changed(FOUR, "p@b", tagged_pass=True), judged(kind, suffices=(0.2, 0.9, 0.95)))
    assert decision.tier == "A"
    assert "No model of tier B" in said(decision)


def test_a_decision_repeats_the_verdict_and_owns_up_to_a_guessed_tier():
    fleet = registry(model("p@new", tier_source="guess"), model("p@b", "B"))
    decision = decide(fleet, judged("work", "standard", need=0.4, confidence=0.9))
    assert (decision.kind, decision.difficulty, decision.need, decision.confidence) == ("work", "standard", 0.4, 0.9)
    assert "guess" in said(decision)
    assert "guess" not in said(decide(fleet, judged("chat")))


DEEP = judged("code", "deep")


@pytest.mark.parametrize(
    ("verdict", "call", "effort"),
    [
        (DEEP, {"effort": "low", "session": Session(effort="max")}, "low"),
        (DEEP, {"session": Session(effort="max"), "default_effort": "low"}, "max"),
        (DEEP, {"session": Session(effort="low"), "effort_auto": True}, "high"),
        (DEEP, {}, "high"),
        (judged("code", "standard"), {}, "medium"),
        (judged("code", "lookup"), {}, "low"),
        (judged("chat", "lookup"), {"default_effort": "high"}, "none"),
        (judged("research"), {}, "high"),
        (DEEP, {"default_effort": "medium"}, "medium"),
        (None, {"default_effort": "high"}, None),
        (None, {"effort_auto": True}, "medium"),
        (DEEP, {"model": "a"}, None),
        (DEEP, {"model": "a", "default_effort": "xhigh"}, "xhigh"),
        (DEEP, {"model": "a", "effort_auto": True}, "high"),
        (DEEP, {"pin": "a", "default_effort": "high"}, None),
    ],
)
def test_effort_comes_from_the_request_then_the_session_then_the_verdict(verdict, call, effort):
    assert decide(FOUR, verdict, **call).effort == effort
