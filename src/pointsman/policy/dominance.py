"""Finds a model that is both stronger and cheaper than the chosen one."""

from pointsman.catalog import names
from pointsman.catalog.model import Model
from pointsman.catalog.registry import Registry, cached_per_registry
from pointsman.money import Usage
from pointsman.policy import settings
from pointsman.policy.filters import FilterResult
from pointsman.policy.ranking import STRENGTH, in_order
from pointsman.policy.settings import USUAL_EFFORT, Setting
from pointsman.terms import TIERS

_ANSWER_TOKENS = 500


def better_than(model: Model, filtered: FilterResult, tokens: int, now: float) -> Model | None:
    """The cheapest model that is stronger than this one and costs less for a prompt of this size, if any is."""
    stronger = _stronger(filtered.registry, filtered, model.name)
    if not stronger:
        return None
    usage = Usage(fresh=tokens, output=_ANSWER_TOKENS)
    best = min((model, *stronger), key=lambda one: one.cost(usage, at=now) or 0)
    return None if best is model else best


@cached_per_registry
def _stronger(registry: Registry, filtered: FilterResult, name: str) -> tuple[Model, ...]:
    """The models that are stronger and might be cheaper. One that holds a role is never replaced."""
    model = registry.models[name]
    if model.prices is None or name in registry.roles.values():
        return ()
    cheaper = (one for one in in_order(registry, TIERS) if one.prices and one.prices.fresh <= model.prices.fresh)
    return tuple(
        other for other in cheaper if filtered.may_replace(model, other) and _is_stronger(registry, other, model)
    )


def _is_stronger(registry: Registry, other: Model, model: Model) -> bool:
    """Whether `other` is stronger: by the boards, if they measured both and neither is tagged, else by tier."""
    against = settings.compare(registry, Setting(other.name, USUAL_EFFORT), Setting(model.name, USUAL_EFFORT))
    if against and not against.guess and "tag" not in (model.tier_source, other.tier_source):
        return against.points < 0
    known = other.tier_source != "guess" or names.tier(other.base_id) is not None
    return known and STRENGTH[other.tier] > STRENGTH[model.tier]
