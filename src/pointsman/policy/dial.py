"""What each step of `caution` buys, for `explain` and the reports."""

from msgspec import Struct

from pointsman.catalog.registry import Registry
from pointsman.errors import RequestError
from pointsman.policy import settings, working
from pointsman.policy.decision import StateSnapshot
from pointsman.policy.fences import fence_for
from pointsman.policy.filters import filter_models
from pointsman.policy.settings import ALLOWANCES, SAME, USUAL_EFFORT
from pointsman.presets import Policy
from pointsman.signals.model import Signals
from pointsman.terms import Effort


class DialStep(Struct, frozen=True, gc=False):
    """The working setting at one caution, against the reference."""

    caution: float
    allowance: float
    """The most points that this caution may give up."""
    model: str
    effort: Effort
    points: float
    cost: float
    """For each task, as a share of the reference's."""
    guess: bool


def dial(
    registry: Registry,
    policy: Policy,
    client: str = "",
    effort: Effort | None = None,
    snapshot: StateSnapshot | None = None,
) -> tuple[DialStep, ...]:
    """The steps from most caution to least, for an agent whose default effort is `effort`.

    Empty when there is no working setting: under another lane, or with no choice of model.
    """
    if policy.lane != "adaptive" or not settings.has_choice(registry):
        return ()
    signals = Signals(client=client, needs=frozenset({"tools"}))
    snapshot = snapshot or StateSnapshot()
    try:
        filtered = filter_models(signals, registry, policy, snapshot, "", fence_for(signals, registry, snapshot))
    except RequestError:
        return ()
    options = working.options_for(registry, filtered, effort or USUAL_EFFORT, False)
    steps = []
    for caution, points in reversed(ALLOWANCES.items()):
        setting = working.cheapest(registry, options, points)
        against = settings.compare(registry, setting, options.reference) or SAME
        steps.append(
            DialStep(caution, points, setting.model, setting.effort, against.points, against.cost, against.guess)
        )
    return tuple(steps)
