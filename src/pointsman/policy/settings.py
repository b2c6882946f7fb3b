"""Settings, each a model at an effort, compared by what public boards have measured.

A point is one per cent of tasks solved. Where boards differ, the least favourable one counts.
"""

from collections.abc import Iterable, Iterator, Mapping
from functools import lru_cache
from statistics import fmean

from msgspec import Struct

from pointsman.catalog import names
from pointsman.catalog.ability import OWN_BOARD, Ability, Figure, ability_of, independent
from pointsman.catalog.model import Model
from pointsman.catalog.registry import Registry, cached_per_registry
from pointsman.policy.ranking import selectable
from pointsman.terms import EFFORTS, Effort

USUAL_EFFORT: Effort = "high"
"""The reference effort of an agent that states none."""
ALLOWANCES = {0.0: 8.0, 0.25: 4.0, 0.5: 1.0, 1.0: 0.0}
"""The most points that each step of `caution` gives up. Between steps it is interpolated."""
LEAVING_SHARE = 0.8
"""Another model must cost at most this share of the top model's cheapest allowed setting."""

_TYPICAL: dict[Effort, tuple[float, float]] = {
    "low": (8.6, 0.41),
    "medium": (2.6, 0.75),
    "high": (0.0, 1.0),
    "xhigh": (-1.3, 1.47),
    "max": (-2.2, 1.96),
}
"""Points given up and cost, against `high`, over the published effort curves of flagship models."""


class Setting(Struct, frozen=True, gc=False):
    """A registered model's name, and its effort."""

    model: str
    effort: Effort


class Comparison(Struct, frozen=True, gc=False):
    """One setting against a reference."""

    points: float
    """Given up. Negative when the setting solves more."""
    cost: float
    """For each task, as a share of the reference's."""
    mean_points: float
    mean_cost: float
    """With `mean_points`, the same on the average board."""
    guess: bool = False
    """Some figure is an older model's, or a typical one."""
    corroborated: bool = False
    """It rests on more than one board, or on the user's own figures."""


SAME = Comparison(0.0, 1.0, 0.0, 1.0)


@lru_cache(maxsize=64)
def allowance(caution: float) -> float:
    """The most points that this caution gives up."""
    below = max(step for step in ALLOWANCES if step <= caution)
    above = min(step for step in ALLOWANCES if step >= caution)
    share = (caution - below) / (above - below) if above > below else 0
    return ALLOWANCES[below] + share * (ALLOWANCES[above] - ALLOWANCES[below])


@cached_per_registry
def ability(registry: Registry, name: str) -> Ability:
    """The user's own figures for a model, else the catalog's, unless `model_tag` has given it another tier."""
    model = registry.models[name]
    if name in registry.measured:
        return Ability(registry.measured[name])
    if model.tier_source == "tag" and model.tier != names.tier(model.base_id):
        return Ability()
    return ability_of(model.base_id)


def has_choice(registry: Registry) -> bool:
    """Whether there are settings to choose among: two models, or one whose efforts have been measured."""
    pool = selectable(registry)
    return not registry.endpoint_mode and (
        len(pool) > 1 or any(ability(registry, model.name).figures for model in pool)
    )


@cached_per_registry
def compare(registry: Registry, setting: Setting, reference: Setting) -> Comparison | None:
    """Compares a setting with a reference. None when no independent board has both.

    Two efforts of one model may also be compared by its vendor's chart.
    """
    if setting == reference:
        return SAME
    ours = ability(registry, setting.model)
    theirs = ability(registry, reference.model)
    one_model = setting.model == reference.model
    ours_by_board = _by_board(ours, setting.effort, exact=one_model)
    theirs_by_board = _by_board(theirs, reference.effort, exact=one_model)
    shared = ours_by_board.keys() & theirs_by_board.keys()
    boards = sorted(filter(independent, shared)) or (sorted(shared) if one_model else [])
    if not boards:
        return _typical(setting.effort, reference.effort) if one_model else None
    gaps = [theirs_by_board[board].solved - ours_by_board[board].solved for board in boards]
    costs = [ours_by_board[board].cost / theirs_by_board[board].cost for board in boards]
    guess = bool(ours.inherited_from or theirs.inherited_from)
    return Comparison(
        round(max(gaps), 1), max(costs), fmean(gaps), fmean(costs), guess, len(boards) > 1 or OWN_BOARD in boards
    )


def effort_factor(registry: Registry, model: Model, effort: Effort | None) -> float:
    """The cost of a task at this effort, as a multiple of its cost at `high`. 1 when nothing is known."""
    against = compare(registry, Setting(model.name, effort or USUAL_EFFORT), Setting(model.name, USUAL_EFFORT))
    return against.cost if against else 1.0


def alternatives(
    registry: Registry, reference: Setting, models: Iterable[Model], *, fixed_effort: bool
) -> Iterator[tuple[Setting, Comparison]]:
    """Each setting of these models that can be compared with the reference. `fixed_effort`: only at its effort."""
    for model in models:
        for effort in (reference.effort,) if fixed_effort else _efforts(registry, model, reference):
            setting = Setting(model.name, effort)
            if against := compare(registry, setting, reference):
                yield setting, against


def cheapest_within(points: float, reference: Setting, options: Iterable[tuple[Setting, Comparison]]) -> Setting:
    """The cheapest option that gives up no more than `points`.

    Leaving the reference's model must save a fifth more than lowering its effort would, or lose nothing.
    """
    allowed = [(setting, against) for setting, against in options if against.points <= points]
    own = [(reference, SAME), *(option for option in allowed if option[0].model == reference.model)]
    stay = min(own, key=_cost)
    others = [
        (setting, against)
        for setting, against in allowed
        if setting.model != reference.model
        and (against.cost <= LEAVING_SHARE * _cost(stay) or against.points < min(0, stay[1].points))
    ]
    return min([stay, *others], key=_cost)[0]


def _cost(option: tuple[Setting, Comparison]) -> float:
    return option[1].cost


def _efforts(registry: Registry, model: Model, reference: Setting) -> list[Effort]:
    """The efforts worth comparing: those at which the model was measured, and that it accepts."""
    measured = {figure.effort or USUAL_EFFORT for figure in ability(registry, model.name).figures}
    if model.name == reference.model:
        measured.update(_TYPICAL if len(measured) < 2 else ())
    elif model.quirks.efforts == ():
        return [USUAL_EFFORT] if USUAL_EFFORT in measured else []
    return [
        effort for effort in (EFFORTS if model.quirks.efforts is None else model.quirks.efforts) if effort in measured
    ]


def _by_board(known: Ability, effort: Effort, *, exact: bool) -> Mapping[str, Figure]:
    """A model's figures at one effort. Unless `exact`, a board that ignores effort has its say at every effort."""
    general = {figure.board: figure for figure in known.figures if figure.effort is None and not exact}
    return general | {figure.board: figure for figure in known.figures if figure.effort == effort}


def _typical(effort: Effort, reference: Effort) -> Comparison | None:
    if effort not in _TYPICAL or reference not in _TYPICAL:
        return None
    points = round(_TYPICAL[effort][0] - _TYPICAL[reference][0], 1)
    cost = _TYPICAL[effort][1] / _TYPICAL[reference][1]
    return Comparison(points, cost, points, cost, guess=True)
