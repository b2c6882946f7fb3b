"""From a lane to a model: the candidates in order, and the first that can take the call."""

from collections.abc import Iterator

from msgspec import Struct

from pointsman.catalog.model import Model
from pointsman.catalog.names import brand
from pointsman.catalog.registry import Registry, cached_per_registry
from pointsman.policy import vendors
from pointsman.policy.decision import Rejection
from pointsman.policy.filters import FilterResult
from pointsman.policy.lanes import Lane
from pointsman.policy.ranking import STRENGTH, STRONG_TIERS, in_order, selectable, twins
from pointsman.terms import ALTITUDES

Candidate = tuple[Model, str]
"""A model, and what to say if it is chosen."""

_COOLING = "it is cooling down after a failure"


class Pick(Struct, frozen=True, gc=False):
    """The model that a lane gives, with the reasons and the models that could not serve."""

    model: Model
    reasons: tuple[str, ...]
    rejected: tuple[Rejection, ...]


@cached_per_registry
def pick(registry: Registry, filtered: FilterResult, lane: Lane, names: tuple[str, ...], asked_for: bool) -> Pick:
    """The first candidate that can take the call. `names` are the registered models that the judge proposes."""
    candidates = [*_proposed(filtered, lane, names, asked_for), *_lane_candidates(filtered, lane)]
    able = [candidate for candidate in candidates if filtered.able(candidate[0])]
    first = able[0][0]
    model, why = next(
        (one for one in able if filtered.ready(one[0]) and filtered.may_fall_back(first, one[0])), able[0]
    )

    cooling = {name: _COOLING for name in registry.models if name in filtered.requirements.cooling}
    rejected = {name: reason for name, reason in {**cooling, **filtered.rejected}.items() if name != model.name}
    wanted = candidates[0][0]
    reasons = [lane.reason]
    if wanted.name in rejected:
        reasons.append(f"{wanted.name} is passed over: {rejected[wanted.name]}.")
    reasons.append(why)
    if model.name in cooling:
        reasons.append("It is cooling down, but no other model can take its place.")
    return Pick(
        model,
        (*filter(None, reasons), *filtered.remarks),
        tuple(Rejection(name, reason) for name, reason in rejected.items()),
    )


def _proposed(filtered: FilterResult, lane: Lane, names: tuple[str, ...], asked_for: bool) -> Iterator[Candidate]:
    registry = filtered.registry
    vendor = filtered.requirements.vendor
    for name in names:
        model = registry.models[name]
        if asked_for and name == names[0]:
            yield model, "The user asked for this model."
        elif vendor in ("", model.vendor) and not (lane.firm and STRENGTH[model.tier] < STRENGTH[lane.tiers[0]]):
            yield from ((twin, "The judge proposed this model.") for twin in twins(registry, model) or [model])


def _lane_candidates(filtered: FilterResult, lane: Lane) -> Iterator[Candidate]:
    """The lane's candidates in order. They end with every selectable model, so one of them is always able."""
    registry = filtered.registry
    vendor = filtered.requirements.vendor
    ordered = in_order(registry, lane.tiers) if lane.tiers else list(selectable(registry))
    prefer_own_key = not vendor and filtered.requirements.billing != "credits"

    if role := next((role for role in lane.roles if registry.roles.get(role) in registry.models), None):
        model = registry.models[registry.roles[role]]
        # A role may be filled from any altitude, and a move to an own key keeps that choice.
        altitude = vendors.own_altitude(registry, model) if prefer_own_key else None
        for target in vendors.own_key_equivalents(registry, model, altitude):
            yield target, f"The {role} role is steered from {model.name} to {target.vendor}, which you have a key for."
        yield model, f"It holds the {role} role."
    if vendor:
        if own := vendors.member(registry, vendor, lane.altitude):
            why = f"It is the {lane.altitude} model of {vendor}, the chosen vendor."
            if filtered.requirements.billing != "credits":
                yield vendors.direct(registry, own), why
            yield own, why
        yield from ((model, f"It is from {vendor}, the chosen vendor.") for model in ordered if model.vendor == vendor)
    if registry.default_vendor and lane.tiers:
        yield from _at_altitude(registry, lane, prefer_own_key)
    yield from _family_candidates(filtered, lane, ordered, prefer_own_key)
    for model in ordered:
        moved = lane.tiers and model.tier != lane.tiers[0]
        yield model, f"No model of tier {lane.tiers[0]} is available, so tier {model.tier} serves." if moved else ""


def _family_candidates(
    filtered: FilterResult, lane: Lane, ordered: list[Model], prefer_own_key: bool
) -> Iterator[Candidate]:
    """The models of the agent's own vendor in the first of the lane's tiers that has any.

    They lead only if that vendor has a model fit for the main work, and never take work from a key to credits.
    """
    if not filtered.requirements.family:
        return
    keyed = prefer_own_key and vendors.keyed(filtered.registry, lane.altitude)
    own = [
        model
        for model in ordered
        if brand(model.base_id) == filtered.requirements.family
        and filtered.able(model)
        and not (keyed and model.payer == "credits")
    ]
    if any(model.tier in STRONG_TIERS for model in own):
        why = "" if own[0] is ordered[0] else "It is from the agent's own vendor."
        yield from ((model, why) for model in own if model.tier == own[0].tier)


def _at_altitude(registry: Registry, lane: Lane, prefer_own_key: bool) -> Iterator[Candidate]:
    """The default vendor's member, steered. Then its peers, so that a remap keeps the altitude."""
    default = vendors.member(registry, registry.default_vendor, lane.altitude)
    if default and not (prefer_own_key and vendors.own_key_equivalents(registry, default, lane.altitude)):
        yield default, f"It is the {lane.altitude} model of {default.vendor}, the default vendor."
    # A stronger model on the user's own key comes before one that would spend credits.
    for altitude in ALTITUDES[ALTITUDES.index(lane.altitude) :: -1] if prefer_own_key else ():
        for model in vendors.keyed(registry, altitude):
            yield model, f"It is the {altitude} model of {model.vendor}, which you have a key for."
    for model in vendors.members(registry, lane.altitude):
        yield model, f"It is the {lane.altitude} model of {model.vendor}."
