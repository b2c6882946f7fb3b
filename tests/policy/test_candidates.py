import pytest
from msgspec.structs import replace

from pointsman.catalog.quirks import Quirks
from pointsman.errors import RequestError
from pointsman.presets import PRESETS
from pointsman.state.values import Session
from tests.policy.fleet import FOUR, changed, decide, gateway, judged, model, registry, rejections, said

CODE = judged("code")
AT = {"frontier": {"difficulty": "deep"}, "balanced": {}, "cheap": {"difficulty": "lookup"}}
every_altitude = pytest.mark.parametrize("altitude", AT)
BLIND = frozenset({"vision", "pdf"})


def climb(fleet, altitude="balanced", **call):
    return decide(fleet, None, "ladder", **AT[altitude], **call)


def order(*models):
    by_kind = replace(PRESETS["adaptive"], lane="kind")  # The adaptive lane would spread calls over twins.
    decision = decide(registry(*models), judged("work"), by_kind, billing="credits")
    return [decision.model, *decision.fallbacks]


def test_inside_a_tier_payer_comes_first_then_provider_then_the_order_of_models():
    assert order(
        model("gw@one", payer="credits"),
        model("openrouter@two"),
        model("lab@three", local=True),
        model("direct@four"),
        model("flat@five", payer="subscription"),
        model("codex@six", payer="subscription"),
        model("claude-code@seven", payer="subscription"),
    ) == ["claude-code@seven", "codex@six", "flat@five", "openrouter@two", "lab@three", "direct@four", "gw@one"]


def test_providers_of_one_base_model_refill_its_places_by_rank():
    names = ["openrouter@maker/M", "x@other", "direct@m", "copilot@m", "grok-oauth@m"]
    assert order(*map(model, names)) == ["grok-oauth@m", "x@other", "copilot@m", "direct@m", "openrouter@maker/M"]


def test_the_judges_first_usable_name_is_the_primary_and_the_rest_decide_nothing():
    fleet = registry(*FOUR.models.values(), model("p@kept", tagged_pass=True))
    verdict = judged("code", names=("p@invented", "p@kept", "p@a", "p@b", "p@s"))
    decision = decide(fleet, verdict, "tiers", cooling={"p@a": 60})
    assert (decision.model, decision.fallbacks) == ("p@b", ("p@c", "p@s", "p@a"))
    assert set(rejections(decision)) == {"p@kept", "p@a"}
    assert decide(fleet, judged("code", names=("p@kept",), asked_for=True), "tiers").model == "p@s"


def test_a_proposed_model_comes_from_its_best_provider_unless_the_user_asked_for_it():
    fleet = registry(model("openrouter@maker/m"), model("direct@m"), model("copilot@m", "C"))
    verdict = judged("code", names=("openrouter@maker/m",))
    assert decide(fleet, verdict, "tiers").model == "direct@m"
    assert decide(fleet, replace(verdict, asked_for=True), "tiers").model == "openrouter@maker/m"


def test_a_proposal_does_not_undercut_a_risk_or_a_rule():
    verdict = judged("chat", names=("p@c",))
    assert decide(FOUR, verdict).model == "p@c"
    assert decide(FOUR, verdict, risks={"high_risk_surface"}).model == "p@s"
    assert decide(FOUR, verdict, mode="plan").model == "p@s"


@every_altitude
def test_steering_keeps_the_altitude_and_prefers_the_default_vendor_then_catalog_order(altitude):
    assert climb(gateway(keys={"oak", "zed"}), altitude).model == f"gw@zed-{altitude}"
    assert climb(gateway(keys={"ash", "zed"}), altitude).model == f"gw@ash-{altitude}"
    assert climb(gateway(keys={"oak"}), altitude, billing="credits").model == f"gw@ash-{altitude}"


@pytest.mark.parametrize(("vendor", "call"), [("ash", {}), ("oak", {}), ("oak", {"vendor": "oak"})])
def test_a_vendors_own_api_comes_before_the_same_vendor_on_credits(vendor, call):
    fleet = gateway()
    fleet = replace(fleet, models={**fleet.models, "api@m": model("api@m", "A", vendor=vendor)})
    assert climb(fleet, "balanced", **call).model == "api@m"
    assert climb(fleet, "balanced", billing="credits", **call).model.startswith("gw@")


def test_a_vendor_with_one_model_for_everything_is_steered_at_the_requested_altitude():
    fleet = gateway(keys={"oak"})
    fleet = replace(fleet, vendor_tiers={**fleet.vendor_tiers, "ash": dict.fromkeys(AT, "gw@ash-frontier")})
    assert climb(fleet, "cheap").model == "gw@oak-cheap"


def test_a_role_is_steered_from_its_own_altitude_unless_it_runs_on_open_weights():
    decision = climb(gateway(keys={"oak"}, roles={"reviewer": "gw@ash-cheap"}), purpose="review")
    assert decision.model == "gw@oak-cheap"
    assert "steered from gw@ash-cheap" in said(decision)
    assert climb(gateway(keys={"oak"}, roles=True), purpose="review").model == "gw@reviewer"


def test_work_is_not_steered_to_a_keyless_local_server():
    fleet = gateway()
    fleet = replace(
        fleet,
        models={**fleet.models, "lab@m": model("lab@m", local=True)},
        vendor_tiers={**fleet.vendor_tiers, "lab": {"balanced": "lab@m"}},
    )
    assert climb(fleet).model == "gw@ash-balanced"


def test_a_chosen_vendor_is_never_steered_but_naming_the_default_chooses_nothing():
    fleet = gateway(keys={"oak"})
    assert climb(fleet, vendor="zed").model == climb(fleet, session=Session(vendor="zed")).model == "gw@zed-balanced"
    assert climb(fleet, vendor="ash").model == "gw@oak-balanced"
    assert climb(gateway(roles=True), vendor="zed").model == "gw@standard"
    with pytest.raises(RequestError, match="not from 'elm'"):
        climb(fleet, vendor="elm")


def test_a_call_that_depends_on_a_hosted_tool_goes_to_a_model_that_has_it_or_fails():
    search = {"hosted": frozenset({"search"}), "hosted_dialect": "messages"}
    decision = decide(changed(FOUR, "p@b", quirks=Quirks(hosted=("search",))), CODE, **search)
    assert (decision.model, decision.fallbacks) == ("p@b", ())
    with pytest.raises(RequestError, match="hosted web search"):
        decide(FOUR, CODE, **search)


def test_an_image_in_an_earlier_turn_prefers_a_model_that_sees_but_needs_none():
    old_image = {"needs": {"vision"}, "optional_needs": frozenset({"vision"})}
    blind = model("p@s", "S", lacks={"vision"})
    assert decide(registry(blind, model("p@a")), CODE, **old_image).model == "p@a"
    assert decide(registry(blind, model("p@a", lacks={"vision"})), CODE, **old_image).model == "p@s"


def test_a_chosen_vendor_needs_no_gateway_and_no_triple():
    assert decide(registry(*FOUR.models.values(), model("q@b", "B")), CODE, vendor="q").model == "q@b"


@every_altitude
@pytest.mark.parametrize(
    ("call", "why"), [({"needs": {"vision"}}, "vision"), ({"needs": {"pdf"}}, "PDF"), ({"tokens": 60_000}, "window")]
)
def test_a_remap_keeps_the_altitude_and_says_why(altitude, call, why):
    decision = climb(gateway(roles=True), altitude, **call)
    assert decision.model == f"gw@ash-{altitude}"
    assert why in said(decision)
    assert why in rejections(decision)["gw@standard"]
    assert climb(gateway(roles=True, keys={"oak"}), altitude, **call).model == f"gw@oak-{altitude}"
    assert climb(gateway(roles=True, keys={"oak"}), altitude, vendor="zed", **call).model == f"gw@zed-{altitude}"


def test_a_remap_takes_another_vendors_peer_but_climbs_on_own_keys_before_it_spends_credits():
    assert climb(changed(gateway(), "gw@ash-cheap", lacks=BLIND), "cheap", needs={"pdf"}).model == "gw@zed-cheap"
    keyed = changed(gateway(keys={"ash"}), "gw@ash-cheap", lacks=BLIND)
    assert climb(keyed, "cheap", needs={"pdf"}).model == "gw@ash-balanced"


@every_altitude
@pytest.mark.parametrize(("facts", "call"), [({"credits_exhausted": True}, {}), ({}, {"billing": "byok_only"})])
def test_without_credits_an_automatic_call_lands_on_a_key_at_its_altitude(altitude, facts, call):
    decision = climb(gateway(roles=True, keys={"oak"}, **facts), altitude, **call)
    assert decision.model == f"gw@oak-{altitude}"
    assert "unfunded" in said(decision)


def test_without_credits_a_subscription_comes_before_a_key():
    fleet = changed(gateway(keys={"zed"}, credits_exhausted=True), "gw@oak-balanced", payer="subscription")
    assert climb(fleet).model == "gw@oak-balanced"


def test_without_credits_a_chosen_vendor_or_a_user_with_no_key_takes_the_gateways_answer():
    assert climb(gateway(keys={"oak"}, credits_exhausted=True), vendor="zed").model == "gw@zed-balanced"
    decision = decide(gateway(credits_exhausted=True))
    assert (decision.model, decision.fallbacks) == ("gw@ash-balanced", ())
    assert "No model is funded" in said(decision)


def test_when_only_unfunded_models_could_read_the_document_the_error_names_them():
    with pytest.raises(RequestError, match=r"PDF.*gw@zed-frontier could, but it is unfunded"):
        climb(gateway(keys={"open"}, credits_exhausted=True), needs={"pdf"})


@pytest.mark.parametrize(
    ("call", "word"), [({"needs": {"tools"}}, "tools"), ({"required_dialect": "gemini"}, "gemini dialect")]
)
def test_a_capability_that_nobody_has_is_a_typed_error_naming_it(call, word):
    fleet = FOUR
    for name in FOUR.models:
        fleet = changed(fleet, name, lacks=frozenset({"tools"}))
    with pytest.raises(RequestError, match=word) as refusal:
        decide(fleet, CODE, **call)
    assert (refusal.value.status, refusal.value.code) == (400, "model_capability")


def test_a_request_that_one_dialect_alone_can_carry_goes_to_that_dialect():
    fleet = changed(FOUR, "p@b", provider=replace(FOUR.models["p@b"].provider, dialect="responses"))
    decision = decide(fleet, CODE, required_dialect="responses")
    assert (decision.model, decision.fallbacks) == ("p@b", ())


WINDOWS = registry(model("p@s", "S", window=100_000), model("p@a", window=150_000), model("p@b", "B", window=200_000))


@pytest.mark.parametrize(
    ("call", "served"),
    [
        ({"tokens": 95_000, "max_output": 32_000}, "p@s"),
        ({"tokens": 99_000}, "p@a"),
        ({"tokens": 99_000, "max_output": 500}, "p@s"),
        ({"tokens": 9_000, "windows": {"p@s": 8_192}}, "p@a"),
        ({"tokens": 160_000, "cooling": {"p@b": 5}}, "p@b"),
        ({"tokens": 900_000}, "p@b"),
    ],
)
def test_a_request_moves_to_a_window_with_room_for_its_answer_else_to_the_largest(call, served):
    assert decide(WINDOWS, CODE, **call).model == served
    assert decide(WINDOWS, CODE, "tiers", **call).model == "p@s"


def test_a_cooling_model_is_passed_over_unless_all_are_cooling():
    decision = decide(FOUR, CODE, cooling={"p@s": 5})
    assert (decision.model, decision.fallbacks) == ("p@a", ("p@b", "p@c", "p@s"))
    assert "cooling" in rejections(decision)["p@s"]
    decision = decide(FOUR, CODE, cooling=dict.fromkeys(FOUR.models, 5))
    assert (decision.model, "p@s" in rejections(decision)) == ("p@s", False)


def test_a_cooldown_never_moves_a_call_onto_credits():
    fleet = registry(model("own@s", "S"), model("gw@a", payer="credits"))
    assert decide(fleet, CODE, cooling={"own@s": 5}).model == "own@s"
    assert decide(fleet, CODE, cooling={"own@s": 5}, billing="credits").model == "gw@a"


def test_fallbacks_follow_the_policy():
    fleet = registry(*FOUR.models.values(), model("q@b", "B"), model("q@kept", "B", tagged_pass=True))
    fleet = changed(fleet, "p@b", catalog_fallback=("q@kept", "p@s"))
    verdict = judged("chat", "lookup")
    assert {preset: decide(fleet, verdict, preset).fallbacks for preset in PRESETS} == {
        "adaptive": ("q@b", "p@a", "p@s", "p@c"),
        "tiers": ("p@c", "p@a", "p@s", "q@b"),
        "ladder": ("p@s",),
    }


@pytest.mark.parametrize("preset", ["adaptive", "ladder"])
@pytest.mark.parametrize("chain", [(), ("p@c",), ("p@c", "p@a")])
def test_fallback_never_escapes_a_declared_chain(preset, chain):
    fleet = changed(changed(FOUR, "p@s", fallback=chain, catalog_fallback=("p@b",)), "p@c", fallback=("p@b",))
    assert decide(fleet, judged("code", "deep"), preset).fallbacks == chain


@pytest.mark.parametrize("preset", PRESETS)
def test_fallback_reaches_credits_only_with_consent(preset):
    fleet = registry(model("own@s", "S", fallback=("gw@a",)), model("gw@a", payer="credits"))
    verdict = judged("code", "deep")
    assert decide(fleet, verdict, preset).fallbacks == ()
    assert decide(fleet, verdict, preset, billing="credits").fallbacks == ("gw@a",)


@pytest.mark.parametrize(
    ("preset", "call", "noted"),
    [
        ("ladder", {"mode": "exec"}, True),
        ("ladder", {"mode": "chat"}, True),
        ("ladder", {"client": "codex"}, True),
        ("ladder", {}, False),
        ("ladder", {"mode": "plan", "client": "codex"}, False),
        ("ladder", {"mode": "exec", "purpose": "compact"}, False),
        ("ladder", {"mode": "exec", "pin": "standard"}, False),
        ("ladder", {"mode": "exec", "risks": {"self_heal"}}, False),
        ("adaptive", {"mode": "exec"}, False),
    ],
)
def test_the_delegate_note_goes_only_to_an_agent_on_the_cheap_coding_lane(preset, call, noted):
    assert bool(decide(gateway(roles=True), None, preset, **call).extra_instructions) == noted
