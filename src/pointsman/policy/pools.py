"""Which deployment of a model serves a conversation."""

from collections.abc import Iterable

from msgspec.structs import replace

from pointsman.catalog.model import Model
from pointsman.catalog.pools import Member, ranked
from pointsman.catalog.registry import Registry, cached_per_registry
from pointsman.policy.decision import Decision, Inputs
from pointsman.policy.fences import fence_for
from pointsman.policy.filters import FilterResult
from pointsman.policy.ranking import twins
from pointsman.presets import Policy


def ordered_members(members: Iterable[Member], inputs: Inputs) -> list[str]:
    """The members' names in the order in which this conversation tries them.

    It keeps the member that last served it, unless that is cooling down or one of a lower `order` is ready. Otherwise
    members with room come first.
    """
    signals = inputs.signals
    snapshot = inputs.snapshot
    orders = {member.model: member.order for member in ranked(members, signals.conversation)}
    last = snapshot.conversation
    served = (last.model, *reversed(list(last.warm))) if last else ()
    kept = next((name for name in served if name in orders), None)
    # With no session, a first turn may only look like an earlier conversation's, so it waits for no member.
    if kept in snapshot.full and not signals.session and signals.user_turns == 1 and not signals.steps:
        kept = None
    return sorted(
        orders, key=lambda name: (name in snapshot.cooling, orders[name], name != kept, name in snapshot.full)
    )


def deployments(model: Model, filtered: FilterResult, inputs: Inputs) -> list[str]:
    """Returns `ordered_members` for the pool of a model that the router chose. A model in no pool is its own pool."""
    pool = _members(inputs.registry, model.name, inputs.policy.lane == "adaptive")
    if not pool:
        return [model.name]
    fence = fence_for(inputs.signals, inputs.registry, inputs.snapshot)

    def usable(other: Model) -> bool:
        return other is model or (filtered.able(other) and filtered.may_fall_back(model, other) and fence.allows(other))

    return ordered_members((member for member in pool if usable(inputs.registry.models[member.model])), inputs)


def pool_of(registry: Registry, policy: Policy, name: str) -> frozenset[str]:
    """The names of the members of this model's pool, itself among them. Empty when it is in none."""
    return frozenset(member.model for member in _members(registry, name, policy.lane == "adaptive"))


def serves_as(served: str, chosen: str, registry: Registry, policy: Policy) -> bool:
    """Whether the model `served` is `chosen`, or a member of its pool. A dearer host of the same model is not."""
    return served == chosen or (chosen in registry.models and served in pool_of(registry, policy, chosen))


def as_served(decision: Decision, served: str, registry: Registry, policy: Policy) -> Decision:
    """Returns the decision with the effort that the model `served` is asked for.

    The chosen model and the other members of its pool get the chosen effort. Any other gets the fallback's.
    """
    if not decision.fallback_effort or serves_as(served, decision.model, registry, policy):
        return decision
    return replace(decision, effort=decision.fallback_effort)


def serving_member(model: Model, filtered: FilterResult, inputs: Inputs) -> Model:
    """The first of the model's `deployments`."""
    return inputs.registry.models[deployments(model, filtered, inputs)[0]]


@cached_per_registry
def _members(registry: Registry, name: str, across_providers: bool) -> tuple[Member, ...]:
    """The model's peers in the first pool where it has some.

    Failing that, and with `across_providers`, the same model wherever else it costs no more.
    """
    for members in registry.pools.values():
        orders = [member.order for member in members if member.model == name]
        if len(peers := tuple(member for member in members if member.order in orders)) > 1:
            return peers
    model = registry.models[name]
    same = [twin for twin in twins(registry, model) if twin.payer == model.payer and _no_dearer(twin, model)]
    return tuple(Member(twin.name) for twin in same) if across_providers and len(same) > 1 else ()


def _no_dearer(twin: Model, model: Model) -> bool:
    if twin.prices is None or model.prices is None:
        return twin.prices is model.prices
    return twin.prices.fresh <= model.prices.fresh and twin.prices.output <= model.prices.output
