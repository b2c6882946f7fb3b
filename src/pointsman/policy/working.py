"""The settings that an agent's conversation moves among: the reference, the working one, and the cheaper ones."""

from collections.abc import Iterable

from msgspec import Struct

from pointsman.catalog.model import Model
from pointsman.catalog.registry import Registry, cached_per_registry
from pointsman.policy import settings
from pointsman.policy.candidates import Pick, pick
from pointsman.policy.filters import FilterResult
from pointsman.policy.lanes import TOP, role_lane
from pointsman.policy.ranking import LOWER, STRENGTH, STRONG_TIERS, selectable
from pointsman.policy.settings import USUAL_EFFORT, Comparison, Setting
from pointsman.presets import DEFAULT_CAUTION
from pointsman.terms import Effort, Tier

SUBAGENT_POINTS = 14.0
"""What a subagent may give up. The main thread reads its report, and a stall lifts it."""
CHEAP_FIRST_SHARE = 0.5
"""The most that a first attempt may cost, as a share of the working setting."""
COST_PER_POINT = 0.03
"""What each point that a first attempt gives up is worth, as a share of the working setting's cost.

With a check that catches 70% of failures, a point adds 0.6% in retries. The 0.3 points that go unseen are priced as the
dial prices them, at about 8% each.
"""


class Options(Struct, frozen=True, eq=False):
    """The top model, and every setting that could stand in for it."""

    filtered: FilterResult
    top: Pick
    reference: Setting
    fixed_effort: bool
    """The user chose the reference's effort, so every setting has it."""
    alternatives: tuple[tuple[Setting, Comparison], ...]


@cached_per_registry
def options_for(registry: Registry, filtered: FilterResult, effort: Effort, fixed_effort: bool) -> Options:
    """Returns the settings open to a request. `effort` is the reference's: the user's, else the agent's default."""
    top = pick(registry, filtered, TOP, (), False)
    others = () if top.model.name == registry.roles.get("planner") else selectable(registry)
    top = _strongest(registry, filtered, top, others)
    reference = Setting(top.model.name, effort)
    peers = [top.model, *(model for model in others if filtered.may_replace(top.model, model))]
    found = settings.alternatives(registry, reference, peers, fixed_effort=fixed_effort)
    return Options(filtered, top, reference, fixed_effort, tuple(found))


def _strongest(registry: Registry, filtered: FilterResult, top: Pick, others: Iterable[Model]) -> Pick:
    """The top model, or one of its tier that solves more for less on every board. A weak one would lower the bar."""
    for model in others:
        if model.tier == top.model.tier and filtered.may_replace(top.model, model):
            first = top.model.name
            against = settings.compare(registry, Setting(model.name, USUAL_EFFORT), Setting(first, USUAL_EFFORT))
            if against and against.points < 0 and against.cost < 1:
                why = f"{first} is passed over: {model.name} is stronger and costs less."
                top = Pick(model, (why,), top.rejected)
    return top


@cached_per_registry
def cheapest(registry: Registry, options: Options, points: float) -> Setting:
    """The cheapest setting that gives up no more than `points` against the reference."""
    accepts_loss = points > settings.allowance(DEFAULT_CAUTION)
    # A small model can top one board and trail on the next, so one board sends work to it only at low caution.
    trusted = [
        (setting, against)
        for setting, against in options.alternatives
        if accepts_loss
        or against.corroborated
        or registry.models[setting.model].tier in (*STRONG_TIERS, options.top.model.tier)
    ]
    return settings.cheapest_within(points, options.reference, trusted)


def for_subagent(registry: Registry, options: Options, main: Setting) -> Setting:
    """Returns a smaller model that the boards show to be good enough, else the `standard` role or the next tier."""
    measured = cheapest(registry, options, SUBAGENT_POINTS)
    if measured.model != options.reference.model:
        return measured
    return _of_tier(registry, options, LOWER[options.top.model.tier], main) or measured


def for_chore(registry: Registry, options: Options, main: Setting) -> Setting | None:
    """A model of the cheap tier, or the nearest above it. None when that is no lower than `main`."""
    return _of_tier(registry, options, "B", main)


def for_cheap_first(registry: Registry, options: Options, main: Setting) -> Setting:
    """The setting to try first when a check can see failure: the cheapest, with retries and misses counted."""
    against_main = ((setting, settings.compare(registry, setting, main)) for setting, _ in options.alternatives)
    expected = {
        setting: against.mean_cost + COST_PER_POINT * against.mean_points
        for setting, against in against_main
        if against and against.mean_cost <= CHEAP_FIRST_SHARE
    }
    best = min(expected, key=expected.__getitem__, default=main)
    lower = for_chore(registry, options, main)
    # A small model that no board has compared with the top one is judged by its tier.
    if best.model == main.model and lower and not settings.compare(registry, lower, main):
        return lower
    return best


def _of_tier(registry: Registry, options: Options, tier: Tier, main: Setting) -> Setting | None:
    """The first model of a tier, at the effort that a small model needs. None unless it is lower than `main`'s."""
    model = pick(registry, options.filtered, role_lane(tier), (), False).model
    above = registry.models[main.model]
    weakest = min(STRENGTH[tier], STRENGTH[above.tier])
    by_role = model.name == registry.roles.get("standard") and model is not above
    if not (by_role or weakest <= STRENGTH[model.tier] < STRENGTH[above.tier]):
        return None
    if not (options.filtered.ready(model) and options.filtered.may_fall_back(above, model)):
        return None
    if model.prices and above.prices and model.prices.output > above.prices.output:
        return None
    return Setting(model.name, options.reference.effort if options.fixed_effort else USUAL_EFFORT)
