"""What holds for every registry, request and state. Seeded, so a failure repeats."""

import random

import pytest
from msgspec.structs import replace

from pointsman.errors import RequestError
from pointsman.policy.ranking import STRENGTH
from pointsman.presets import PRESETS
from pointsman.state.values import ConversationState, Warmth
from pointsman.terms import ALTITUDES, DIFFICULTIES, KINDS, ROLES, TIERS
from tests.policy.fleet import decide, judged, model, prices, registry

CAPABILITIES = ("vision", "pdf", "tools")
VENDORS = ("ash", "oak", "zed")
RISKS = ("self_heal", "agent_strong", "room_replan", "high_risk_surface", "user_correcting")


def some(rng, items, odds=0.2):
    return [item for item in items if rng.random() < odds]


def any_registry(rng):
    names = [f"{rng.choice(VENDORS)}@m{number}" for number in range(rng.randint(1, 8))]
    models = [
        model(
            name,
            rng.choice(TIERS),
            tagged_pass=rng.random() < 0.2,
            payer=rng.choice(["subscription", "own_key", "credits", "credits"]),
            window=rng.choice([None, 8_000, 200_000]),
            lacks=some(rng, CAPABILITIES),
            prices=rng.choice([None, prices(1, 5), prices(5, 25)]),
            fallback=rng.choice([None, tuple(some(rng, names, 0.5))]),
            open_weights=rng.random() < 0.2,
        )
        for name in names
    ]
    owned = {vendor: [name for name in names if name.startswith(vendor)] for vendor in VENDORS}
    return registry(
        *models,
        roles={role: rng.choice(names) for role in some(rng, ROLES, 0.4)},
        vendor_tiers={v: {a: rng.choice(own) for a in some(rng, ALTITUDES, 0.8)} for v, own in owned.items() if own},
        default_vendor=rng.choice(["", *VENDORS]),
        credits_exhausted=rng.random() < 0.5,
    )


def any_verdict(rng, names=()):
    return judged(
        rng.choice(KINDS),
        rng.choice([None, *DIFFICULTIES]),
        confidence=rng.random(),
        suffices=rng.choice([None, tuple(sorted(rng.random() ** 0.5 for _ in range(3)))]),
        names=tuple(some(rng, names)),
        asked_for=rng.random() < 0.2,
        same_topic=rng.random() < 0.5,
    )


def any_call(rng, names):
    last = rng.choice(names)
    return {
        "purpose": rng.choice(["", "", "", "review", "compact", "title"]),
        "mode": rng.choice(["", "exec", "plan"]),
        "risks": some(rng, RISKS, 0.1),
        "needs": some(rng, CAPABILITIES),
        "tokens": rng.choice([10, 20_000, 900_000]),
        "steps": rng.choice([0, 3]),
        "sealed": rng.random() < 0.2,
        "subagent": rng.random() < 0.2,
        "vendor": rng.choice(["", "", "", *VENDORS]),
        "billing": rng.choice([None, None, "credits"]),
        "cooling": dict.fromkeys(some(rng, names, 0.3), 5),
        "conversation": rng.choice([None, ConversationState(last, 0, warm={last: Warmth(20_000, 300)})]),
    }


@pytest.fixture(scope="module", params=PRESETS)
def cases(request):
    rng, found = random.Random(request.param), []
    for _ in range(2_000):
        fleet = any_registry(rng)
        verdict, call = rng.choice([None, any_verdict(rng, fleet.models)]), any_call(rng, list(fleet.models))
        try:
            found.append((fleet, call, decide(fleet, verdict, request.param, **call)))
        except RequestError as refusal:
            assert refusal.code in ("no_models", "model_capability", "model_not_allowed")
    assert len(found) > 1_300
    return found


def lineup(fleet, decision):
    return [fleet.models[name] for name in (decision.model, *decision.fallbacks)]


def test_no_pass_model_is_chosen_automatically(cases):
    for fleet, _, decision in cases:
        assert not any(one.tagged_pass for one in lineup(fleet, decision))


def test_at_zero_credits_no_unfunded_model_is_chosen(cases):
    for fleet, call, decision in cases:
        funded = any(one.payer != "credits" and not one.tagged_pass for one in fleet.models.values())
        if fleet.credits_exhausted and funded and not call["vendor"]:
            assert all(one.payer != "credits" for one in lineup(fleet, decision))


def test_fallbacks_are_distinct_able_and_keep_the_payer_with_cooling_ones_last(cases):
    for fleet, call, decision in cases:
        first, *rest = lineup(fleet, decision)
        assert len({decision.model, *decision.fallbacks}) == 1 + len(rest)
        assert all(one.lacks.isdisjoint(call["needs"]) for one in rest)
        if first.payer != "credits" and call["billing"] != "credits":
            assert all(one.payer != "credits" for one in rest)
        cooling = [one.name in call["cooling"] for one in rest]
        assert cooling == sorted(cooling)


def test_every_decision_explains_itself_in_words_fit_for_a_header(cases):
    for fleet, _, decision in cases:
        assert decision.reasons
        assert all(reason.isascii() and reason.isprintable() and reason.endswith(".") for reason in decision.reasons)
        assert decision.tier == fleet.models[decision.model].tier
        assert decision.model not in {one.model for one in decision.rejected}


def test_no_named_model_is_replaced(cases):
    rng = random.Random(0)
    for fleet, call, _ in cases:
        name, preset = rng.choice(list(fleet.models)), rng.choice(list(PRESETS))
        decision = decide(fleet, any_verdict(rng, fleet.models), preset, model=name, **{**call, "vendor": ""})
        assert (decision.model, decision.pinned, decision.fallbacks) == (name, True, ())


def test_more_caution_never_gives_a_lower_tier():
    rng = random.Random(0)
    dials = [replace(PRESETS["adaptive"], caution=step / 10) for step in range(11)]
    for _ in range(2_000):
        fleet = registry(*(model(f"p@{tier}", tier) for tier in rng.sample(TIERS, rng.randint(2, 4))))
        verdict, subagent = any_verdict(rng), rng.random() < 0.3
        strengths = [STRENGTH[decide(fleet, verdict, dial, subagent=subagent).tier] for dial in dials]
        assert strengths == sorted(strengths), (verdict, subagent, list(fleet.models))
