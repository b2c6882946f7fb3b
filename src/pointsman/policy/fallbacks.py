"""The models that may take over a call when its first model fails."""

from pointsman.catalog.model import Model
from pointsman.catalog.registry import Registry, cached_per_registry
from pointsman.policy.fences import Fence
from pointsman.policy.filters import FilterResult, unfunded
from pointsman.policy.ranking import UPWARD, in_order, selectable


@cached_per_registry
def fallbacks(registry: Registry, filtered: FilterResult, fence: Fence, name: str, order: str) -> tuple[str, ...]:
    """Every model that may take over from `name`, in order. `order` is the policy's `fallback`."""
    first = registry.models[name]
    usable = [
        model
        for model in _in_fallback_order(registry, first, order)
        if model is not first
        and filtered.able(model)
        and fence.allows(model)
        and filtered.may_fall_back(first, model)
        and not unfunded(model, registry, filtered.requirements.billing)
    ]
    usable.sort(key=lambda model: not filtered.ready(model))
    return tuple(dict.fromkeys(model.name for model in usable))


def _in_fallback_order(registry: Registry, first: Model, order: str) -> list[Model]:
    if order == "priority":
        return list(selectable(registry))
    if order == "tier" and first.fallback is None:
        return in_order(registry, UPWARD[first.tier])
    chain = first.catalog_fallback if first.fallback is None else first.fallback
    return [registry.models[name] for name in chain if name in registry.models]
