import pytest
from msgspec.structs import replace

from pointsman import policy
from pointsman.catalog.quirks import Quirks
from pointsman.money import Usage
from pointsman.policy.decision import Decision
from pointsman.signals.model import Signals
from pointsman.state.values import ConversationState, Warmth
from tests.policy.fleet import FOUR, changed, decide, gateway, judged, model, registry, said

CHAT, CODE = judged("chat", "lookup"), judged("code", "deep")
LONG = 100_000


def after(name, tokens=LONG, **facts):
    return ConversationState(name, **{"at": 0, "warm": {name: Warmth(tokens, 300)}, "output": 300, **facts})


def then(conversation, verdict=CHAT, fleet=FOUR, rules="adaptive", **call):
    return decide(fleet, verdict, rules, **{"conversation": conversation, "tokens": LONG, "now": 10, **call})


def test_a_short_follow_up_stays_on_the_warm_model():
    decision = then(after("p@s"), tools=10)
    assert (decision.model, decision.tier, decision.fallbacks) == ("p@s", "S", ("p@a", "p@b", "p@c"))
    assert "warm cache" in said(decision)
    assert then(after("p@s"), rules="ladder").model == "p@b"


@pytest.mark.parametrize(
    ("conversation", "call"),
    [
        (after("p@s"), {"now": 301}),
        (after("p@s"), {"just_compacted": True, "steps": 3}),
        (after("p@s"), {"cooling": {"p@s": 5}, "steps": 3, "sealed": True}),
        (after("p@s", rescued=True), {"steps": 3}),
        (after("p@s", 2_000), {"tokens": 2_000}),
        (after("p@s", output=20_000), {}),
        (after("p@removed"), {"steps": 3}),
    ],
    ids=["expired", "compacted", "failed", "rescued", "short", "wordy", "unregistered"],
)
def test_it_moves_down_when_little_is_lost(conversation, call):
    assert then(conversation, **call).model == "p@b"


def test_a_cache_on_the_cheaper_model_tips_the_balance():
    both = dict.fromkeys(["p@s", "p@b"], Warmth(20_000, 300))
    assert then(after("p@s", 20_000), tokens=20_000, tools=10).model == "p@s"
    assert then(after("p@s", warm=both), tokens=20_000, tools=10).model == "p@b"


def test_a_tool_loop_keeps_its_model_even_with_no_cache():
    assert then(after("p@s", warm={}), steps=2).model == "p@s"


@pytest.mark.parametrize(
    ("verdict", "call"), [(CODE, {}), (CHAT, {"risks": {"room_replan"}, "steps": 9}), (CHAT, {"mode": "plan"})]
)
def test_it_goes_up_at_once(verdict, call):
    assert then(after("p@b"), verdict, **call).model == "p@s"


def test_the_planner_role_is_a_step_up_whatever_its_tier():
    assert then(after("gw@standard"), CODE, gateway(roles=True), tokens=9_000).model == "gw@planner"


@pytest.mark.parametrize("rescued", [False, True])
def test_nothing_but_failure_moves_a_signed_continuation(rescued):
    assert then(after("p@b", rescued=rescued), CODE, steps=9, sealed=True, risks={"room_replan"}).model == "p@b"


@pytest.mark.parametrize("unpriced", ["p@s", "p@b"])
def test_with_a_price_unknown_it_stays_while_warm_and_says_so(unpriced):
    fleet = changed(FOUR, unpriced, prices=None)
    decision = then(after("p@s", 2_000), fleet=fleet, tokens=2_000)
    assert decision.model == "p@s"
    assert f"price of {unpriced} is unknown" in said(decision)
    assert then(after("p@s"), fleet=fleet, now=301).model == "p@b"


def test_a_warm_cache_holds_against_neither_the_users_choice_nor_their_keys():
    assert then(after("gw@ash-frontier"), fleet=gateway(), vendor="oak").model == "gw@oak-cheap"
    assert then(after("gw@ash-frontier"), fleet=gateway(keys={"oak"})).model == "gw@oak-cheap"
    assert then(after("p@s"), replace(CHAT, names=("p@b",), asked_for=True)).model == "p@b"


@pytest.mark.parametrize("purpose", ["compact", "predict"])
def test_only_a_side_call_that_repeats_the_prefix_stays_on_the_warm_model(purpose):
    assert then(after("p@s"), None, purpose=purpose, tools=10).model == "p@s"
    assert then(after("p@s"), None, purpose=purpose).model == "p@a"
    assert then(after("p@s"), None, purpose="title").model == "p@c"


@pytest.mark.parametrize("seconds", [60, 300, 3600])
def test_under_tiers_the_same_topic_keeps_model_and_effort_while_the_cache_lasts(seconds):
    name = "q@s"
    fleet, last, same = (
        registry(model("p@b", "B"), model(name, "S", cache_seconds=seconds)),
        after(name, effort="xhigh"),
        judged("chat"),
    )
    same = replace(same, same_topic=True)

    def served(verdict, now, conversation=last):
        decision = then(conversation, verdict, fleet, "tiers", now=now)
        return decision.model, decision.effort

    assert served(same, seconds) == (name, "xhigh")
    assert served(same, seconds + 1) == served(CHAT, 1) == ("p@b", "none")
    assert served(same, 1, replace(last, rescued=True)) == ("p@b", "none")


def serve(previous, name, usage, now, fleet=FOUR, **signals):
    decision = Decision(model="p@s", tier="S", effort="high")
    return policy.remember(
        previous, Signals(user_turn_digest="t", **signals), CODE, decision, fleet.models[name], usage, now
    )


def test_warmth_is_remembered_for_each_model_until_it_expires():
    first = serve(None, "p@s", Usage(fresh=5_000, output=70), 0)
    assert first == ConversationState(
        "p@s", 0, "t", CODE, "high", False, {"p@s": Warmth(5_000, 300, "high", 300)}, 70, "own_key"
    )
    second = serve(first, "p@a", Usage(cache_write=6_000, cache_write_hour=6_000), 100)
    assert (second.rescued, second.warm) == (True, {**first.warm, "p@a": Warmth(6_000, 3_700, "high", 3_600)})
    assert set(serve(second, "p@b", Usage(fresh=7_000), 400).warm) == {"p@a", "p@b"}
    assert set(serve(second, "p@b", Usage(fresh=7_000), 101, just_compacted=True).warm) == {"p@b"}
    assert set(serve(second, "p@b", Usage(fresh=2_000), 101).warm) == {"p@b"}
    assert serve(first, "p@c", Usage(fresh=9_000), 5, purpose="title") is first


def test_a_prompt_that_the_provider_did_not_cache_is_not_warm():
    assert serve(None, "p@s", Usage(fresh=500), 0).warm == {}
    assert serve(None, "p@s", Usage(fresh=LONG), 0, changed(FOUR, "p@s", quirks=Quirks(cache_markers=True))).warm == {}


@pytest.mark.parametrize(
    ("previous", "signals", "now", "microdollars"),
    [
        (None, {}, 10, 11_000 * 5 + 100 * 25),
        (after("p@b", 10_000), {}, 10, 10_000 // 2 + 1_000 * 5 + 100 * 25),
        (after("p@b", 10_000), {}, 301, 11_000 * 5 + 100 * 25),
        (after("p@b", 10_000), {"purpose": "title"}, 10, 11_000 * 5 + 100 * 25),
    ],
)
def test_the_top_model_is_billed_with_the_cache_it_would_have_had(previous, signals, now, microdollars):
    usage = Usage(fresh=11_000, output=100)
    assert policy.top_cost(FOUR, Signals(**signals), previous, usage, now) == microdollars * 1_000


def test_the_top_model_is_billed_at_the_prices_in_force_when_the_call_began():
    listed = FOUR.models["p@s"].prices
    fleet = changed(FOUR, "p@s", prices=replace(listed, changes=((100, listed.scaled(2)),)))
    usage = Usage(fresh=11_000, output=100)
    for started in (99, 101):
        own_bill = fleet.models["p@s"].cost(usage, started)
        assert policy.top_cost(fleet, Signals(), None, usage, 102, "p@s", started) == own_bill


def test_the_top_model_is_never_a_pass_model_and_its_unknown_price_stays_unknown():
    assert policy.top_model(changed(FOUR, "p@s", tagged_pass=True)).name == "p@a"
    assert policy.top_model(registry()) is None
    assert policy.top_cost(changed(FOUR, "p@s", prices=None), Signals(), None, Usage(fresh=9), 0) is None
