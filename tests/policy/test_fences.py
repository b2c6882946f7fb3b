"""`allow`, `deny`, a vendor and a local pin: no prompt goes where any of them rules out."""

import asyncio
import random

import pytest
from msgspec.structs import replace

from pointsman import judge, policy
from pointsman.catalog.steering import Steering
from pointsman.errors import RequestError
from pointsman.judge.eligible import eligible_judges
from pointsman.policy.decision import StateSnapshot
from pointsman.presets import PRESETS
from pointsman.signals.model import Signals
from pointsman.state.values import ConversationState, Session
from tests.policy.fleet import changed, decide, gateway, judged, model, registry, rejections

CODE = judged("code", "deep")
MIXED = registry(
    model("anthropic@opus", "S"),
    model("anthropic@haiku", "B"),
    model("openai@sol", "A"),
    model("ollama@qwen", "C", local=True),
    dispatcher="openai@sol",
)


def lineup(fleet=MIXED, rules="adaptive", **call):
    decision = decide(fleet, CODE, rules, **call)
    return [decision.model, *decision.fallbacks]


def refused(fleet=MIXED, rules="adaptive", **call):
    with pytest.raises(RequestError) as caught:
        decide(fleet, CODE, rules, **call)
    assert caught.value.code == "model_not_allowed"
    return str(caught.value)


@pytest.mark.parametrize(
    ("steering", "left"),
    [
        (Steering(allow=("anthropic@*",)), ["anthropic@opus", "anthropic@haiku"]),
        (Steering(allow="local"), ["ollama@qwen"]),
        (Steering(deny=("*@opus", "local")), ["openai@sol", "anthropic@haiku"]),
        (Steering(deny="Anthropic"), ["openai@sol", "ollama@qwen"]),
        (Steering(allow="anthropic@*", deny="opus"), ["anthropic@haiku"]),
    ],
)
def test_a_fence_means_the_same_wherever_it_stands(steering, left):
    assert lineup(replace(MIXED, steering=steering)) == left
    assert lineup(replace(MIXED, team_steering={"gw": steering})) == left
    assert lineup(project=steering) == left
    assert lineup(allow=steering.allow, deny=steering.deny) == left


def test_no_source_widens_another():
    fleet = replace(MIXED, steering=Steering(allow=("anthropic@*", "local")))
    project = Steering(allow=("*@opus", "openai@*", "local"))
    assert lineup(fleet, project=project, allow=("*",)) == ["anthropic@opus", "ollama@qwen"]
    why = rejections(decide(fleet, CODE, project=project))
    assert "the configuration" in why["openai@sol"]
    assert ".pointsman.json" in why["anthropic@haiku"]
    assert "Nothing was sent" in refused(fleet, allow=("openai@*",))
    refused(allow=())
    refused(session=Session(vendor="anthropic"), vendor="openai")


@pytest.mark.parametrize("preset", PRESETS)
@pytest.mark.parametrize("call", [{"model": "openai@sol"}, {"pin": "openai@sol"}, {"asked_for": "openai@sol"}])
def test_an_explicit_choice_outside_a_fence_is_refused_and_not_replaced(preset, call):
    assert "`deny` in the `pointsman` field" in refused(rules=preset, deny=("openai@*",), **call)


def test_the_only_model_and_an_endpoints_model_are_fenced_too():
    refused(registry(model("p@only")), allow=("local",))
    refused(replace(MIXED, endpoint_mode=True), allow=("local",))


def test_a_vendor_that_is_denied_is_denied_behind_a_gateway_but_not_allowed_there():
    fleet = gateway()
    for name, one in fleet.models.items():
        fleet = changed(fleet, name, provider=replace(one.provider, gateway=True))
    for pattern in ("ash@*", "ash"):
        assert not any("ash" in name for name in lineup(fleet, deny=(pattern,)))
    refused(fleet, allow=("ash@*",))


@pytest.mark.parametrize("preset", PRESETS)
@pytest.mark.parametrize("default", ["", "anthropic"])
def test_a_vendors_call_falls_back_only_on_that_vendor(preset, default):
    fleet = changed(replace(MIXED, default_vendor=default), "anthropic@opus", fallback=tuple(MIXED.models))
    assert lineup(fleet, preset, vendor="anthropic") == ["anthropic@opus", "anthropic@haiku"]
    assert "not from 'xai'" in refused(fleet, preset, vendor="xai")


def test_a_vendor_holds_against_a_role_a_cooldown_and_a_named_model():
    fleet = replace(MIXED, roles={"planner": "openai@sol"})
    resting = dict.fromkeys(["anthropic@opus", "anthropic@haiku"], 60)
    assert lineup(fleet, vendor="anthropic", cooling=resting)[0] == "anthropic@opus"
    refused(vendor="anthropic", model="openai@sol")


def local_sessions():
    by_route = policy.with_pin(Session(), MIXED.models["ollama@qwen"])
    return [by_route, policy.becomes_local(Signals(pin="ollama@qwen"), MIXED, StateSnapshot())]


@pytest.mark.parametrize("session", local_sessions(), ids=["route", "field"])
@pytest.mark.parametrize("purpose", ["", "compact", "title"])
def test_a_session_kept_local_stays_local_or_is_refused_whatever_happens_to_its_model(session, purpose):
    cloud = [one for one in MIXED.models.values() if not one.local]
    call = {"session": session, "purpose": purpose}
    assert lineup(**call) == ["ollama@qwen"]
    assert lineup(registry(*cloud, model("home@renamed", "C", local=True)), **call) == ["home@renamed"]
    refused(registry(*cloud), **call)
    refused(registry(*cloud, model("ollama@qwen", "C")), **call)
    refused(model="openai@sol", **call)
    assert lineup(session=policy.with_pin(session, None))[0] == "anthropic@opus"


def test_a_pin_to_a_model_that_its_local_provider_lacks_stays_local_with_no_stored_state():
    assert lineup(pin="ollama@gone") == ["ollama@qwen"]
    assert policy.becomes_local(Signals(pin="openai@sol"), MIXED, StateSnapshot()) is None


def test_a_fenced_dispatcher_explains_no_command():
    class Unreachable:
        async def ask(self, *_):
            raise AssertionError("the command was sent")

    fleet = replace(MIXED, steering=Steering(deny="openai@*"))
    fence = policy.fence_for(Signals(), fleet, StateSnapshot())
    assert asyncio.run(judge.explain_command("tidy up", "bash", "rm -r build", fleet, Unreachable(), fence)) is None


def test_a_conversation_whose_key_has_left_the_gateway_is_not_put_on_credits():
    last = ConversationState("gw@ash-frontier", 0, payer="own_key")
    with pytest.raises(RequestError, match="billing: credits"):
        decide(gateway(), CODE, conversation=last)
    assert decide(gateway(), CODE, conversation=last, billing="credits").model == "gw@ash-frontier"
    assert decide(gateway(keys={"oak"}), CODE, conversation=last).model == "gw@oak-frontier"


@pytest.mark.parametrize("preset", ["adaptive", "tiers"])
def test_no_model_fallback_or_judge_is_ever_outside_the_fences(preset):
    rng = random.Random(preset)
    names = list(MIXED.models)
    served = 0
    for _ in range(1_000):
        denied = rng.sample(names, 1)
        allowed = rng.sample(names, 3)
        vendor = rng.choice(["", "", "anthropic"])
        inside = {name for name in allowed if name not in denied and name.startswith(vendor)}
        fleet = replace(MIXED, steering=Steering(deny=tuple(denied)), roles={"planner": rng.choice(names)})
        snapshot = StateSnapshot(
            projects={"inner": Steering(allow="*"), "outer": Steering(allow=tuple(allowed))},
            cooling=dict.fromkeys(rng.sample(names, 2), 5),
            conversation=ConversationState(rng.choice(names), 0),
        )
        signals = Signals(
            model=rng.choice(["auto", "auto", "auto-cheap", rng.choice(names)]),
            client=rng.choice(["", "claude-code"]),
            purpose=rng.choice(["", "", "title", "compact"]),
            vendor=vendor,
            steps=1,
            sealed=True,
        )
        assert {one.name for one in eligible_judges(signals, fleet, PRESETS[preset], snapshot).dispatchers} <= inside
        verdict = replace(CODE, names=(rng.choice(names),), asked_for=rng.random() < 0.5)
        try:
            decision = policy.decide(signals, verdict, fleet, PRESETS[preset], snapshot)
        except RequestError as error:
            assert error.code == "model_not_allowed"
        else:
            served += 1
            assert {decision.model, *decision.fallbacks} <= inside
    assert served > 600


@pytest.mark.parametrize(
    ("pattern", "denied"),
    [
        *((name, "opus") for name in ("opus", "claude-opus", "Claude Opus 5.5", "big", "sol, *opus*", "claude@opus")),
        *((f"anthropic{name}", "opus") for name in ("/claude-opus-5-5", "@claude-opus-5.5")),
        *((name, "opus haiku") for name in ("claude", "claude@*", "anthropic/*")),
        *((name, "") for name in ("op", "claude-opus-5", "openai@opus", "openai/*", "local", "")),
    ],
)
def test_deny_takes_a_name_as_people_write_it(pattern, denied):
    fleet = registry(model("anthropic@claude-opus-5-5", "S", label="big"), model("anthropic@claude-haiku-5-5", "B"))
    fence = policy.fence_for(Signals(deny=(pattern,)), fleet, StateSnapshot())
    assert [name.split("-")[1] for name, one in fleet.models.items() if not fence.allows(one)] == denied.split()
