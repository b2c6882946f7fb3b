import pytest
from msgspec.structs import replace

from pointsman.errors import RequestError
from pointsman.presets import PRESETS
from pointsman.state.values import Session
from tests.policy.fleet import FOUR, changed, decide, judged, model, registry, said, wants

CODE = judged("code", "deep")
NAMES = registry(
    model("p@one", "S", label="two"),
    model("p@two", "A"),
    model("q@three", "B"),
    aliases={"three": "p@one", "fast": "q@three", "gemini-*": "auto", "lost": "p@gone"},
)


@pytest.mark.parametrize(
    ("name", "served"), [("p@two", "p@two"), ("two", "p@one"), ("three", "q@three"), ("fast", "q@three")]
)
def test_a_name_is_a_full_name_then_a_label_then_an_id_then_an_alias(name, served):
    decision = decide(NAMES, CODE, model=name)
    assert (decision.model, decision.pinned, decision.fallbacks) == (served, True, ())


@pytest.mark.parametrize("name", ["auto", "router-auto", "", "gemini-3-flash"])
def test_these_names_ask_the_router_to_choose(name):
    decision = decide(NAMES, CODE, model=name)
    assert (decision.model, decision.pinned) == ("p@one", False)


@pytest.mark.parametrize("name", ["thre", "lost", "x\r\n\x1b[2J" + "y" * 10_000], ids=["typo", "dead alias", "junk"])
def test_an_unknown_name_is_refused_with_the_ways_to_fix_it(name):
    with pytest.raises(RequestError, match=r"`models`.*`aliases`") as refusal:
        decide(NAMES, model=name)
    assert (refusal.value.status, refusal.value.code) == (400, "unknown_model")
    assert refusal.value.message.isprintable()
    assert len(refusal.value.message) < 400
    assert not wants(NAMES, model=name)


def test_a_typo_is_offered_the_nearest_name():
    with pytest.raises(RequestError, match="Did you mean q@three"):
        decide(NAMES, model="thre")


@pytest.mark.parametrize(
    ("fleet", "advice"), [(registry(), "OPENAI_API_KEY"), (registry(model("p@x", tagged_pass=True)), "model_tag")]
)
def test_with_nothing_to_choose_the_error_says_what_to_do(fleet, advice):
    with pytest.raises(RequestError, match=advice) as refusal:
        decide(fleet)
    assert refusal.value.code == "no_models"


@pytest.mark.parametrize("preset", PRESETS)
@pytest.mark.parametrize("choice", [{"model": "c"}, {"pin": "c"}, {"session": Session("p@c")}])
def test_an_explicit_choice_holds_against_every_filter(preset, choice):
    fleet = changed(FOUR, "p@c", tagged_pass=True, lacks=frozenset({"vision"}), window=10, payer="credits")
    fleet = replace(fleet, credits_exhausted=True)
    decision = decide(fleet, CODE, preset, needs={"vision"}, tokens=99, cooling={"p@c": 9}, **choice)
    assert (decision.model, decision.tier, decision.pinned, decision.fallbacks) == ("p@c", "C", True, ())


def test_a_name_beats_the_calls_pin_which_beats_the_sessions():
    assert decide(FOUR, model="a", pin="b", session=Session("c")).model == "p@a"
    assert decide(FOUR, pin="b", session=Session("c")).model == "p@b"
    assert not decide(FOUR, pin="auto", session=Session("c")).pinned


@pytest.mark.parametrize("purpose", ["classify", "compact", "shrinkwrap"])
def test_utility_calls_ignore_a_pin_but_not_a_name(purpose):
    decision = decide(FOUR, pin="s", purpose=purpose)
    assert (decision.model != "p@s", decision.pinned) == (True, False)
    assert "ignores the session's pin" in said(decision)
    assert decide(FOUR, model="s", purpose=purpose).model == "p@s"


@pytest.mark.parametrize(("pin", "why"), [("gone", "'gone' is not registered"), ("c", "p@c cannot be pinned")])
def test_a_pin_that_cannot_hold_falls_through_with_a_reason(pin, why):
    decision = decide(changed(FOUR, "p@c", pinnable=False), CODE, pin=pin)
    assert (decision.model, decision.pinned) == ("p@s", False)
    assert why in said(decision)


def test_a_session_pinned_to_a_local_model_keeps_its_utility_calls_local():
    fleet = registry(model("cloud@a"), model("lab@big", "S", local=True), model("lab@small", "C", local=True))
    decision = decide(fleet, pin="small", purpose="compact")
    assert (decision.model, decision.fallbacks) == ("lab@big", ("lab@small",))
    alone = registry(model("cloud@a"), model("lab@only", local=True, tagged_pass=True))
    assert decide(alone, pin="only", purpose="compact").model == "lab@only"


@pytest.mark.parametrize("preset", PRESETS)
def test_one_selectable_model_serves_everything(preset):
    fleet = registry(model("p@kept", "S", tagged_pass=True), model("p@only", "C", lacks={"vision"}))
    decision = decide(fleet, CODE, preset, needs={"vision"}, purpose="review")
    assert (decision.model, decision.effort, decision.fallbacks) == ("p@only", None, ())


@pytest.mark.parametrize("call", [{}, {"purpose": "classify"}, {"purpose": "review"}, {"risks": {"self_heal"}}])
def test_an_endpoints_model_serves_every_lane_and_only_a_known_chain_backs_it(call):
    known = registry(model("e@first", "C", catalog_fallback=("e@next",)), model("e@next", "S"), endpoint_mode=True)
    decision = decide(known, CODE, "ladder", **call)
    assert (decision.model, decision.fallbacks) == ("e@first", ("e@next",))
    assert decide(changed(known, "e@first", catalog_fallback=()), CODE, **call).fallbacks == ()
    assert decide(known, pin="next", **call).model == "e@next"


@pytest.mark.parametrize("preset", PRESETS)
@pytest.mark.parametrize(
    ("fleet", "choice"), [(FOUR, {"model": "a"}), (FOUR, {"pin": "a"}), (registry(model("p@a")), {})]
)
def test_when_the_model_is_settled_the_judge_runs_only_for_an_automatic_effort(preset, fleet, choice):
    assert not wants(fleet, preset, **choice)
    assert wants(fleet, preset, effort_auto=True, **choice)
    assert wants(fleet, preset, session=Session(effort="auto"), **choice)
    assert not wants(fleet, preset, session=Session(effort="auto"), effort="low", **choice)


def test_the_registrys_notes_are_in_every_decision():
    fleet = replace(FOUR, notes=("The gateway's facts are stale.",))
    assert all("stale" in said(decide(fleet, model=name)) for name in ("auto", "a"))
