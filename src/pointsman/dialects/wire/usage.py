"""What usage reports have in common in every dialect: a stated cost, and the names of modes."""

import re

from msgspec import Struct

from pointsman.money import NANO, nanos

_STANDARD_MODES = frozenset(
    {"auto", "default", "standard", "standard_only", "on_demand", "unspecified", "traffic_type_unspecified"}
    | {"global", "not_available"}
)
_TICKS_PER_DOLLAR = 10**10
_MOST_DOLLARS = 100_000
_DECIMAL = re.compile(r"[0-9]{1,5}\.[0-9]{1,9}")


class ReportedCost(Struct, gc=False):
    """The members in which OpenRouter and xAI say what a call cost. Other servers put anything under these names."""

    cost: object = None
    cost_details: object = None
    is_byok: object = None
    cost_in_usd_ticks: object = None

    def stated_cost(self) -> int | None:
        """Nanodollars, or None if no believable cost is stated."""
        ticks = self.cost_in_usd_ticks
        if type(ticks) is int and 0 <= ticks <= _MOST_DOLLARS * _TICKS_PER_DOLLAR:
            return -(-ticks * NANO // _TICKS_PER_DOLLAR)
        cost = _amount(self.cost)
        if cost is None or self.is_byok is not True:
            return cost
        # With the user's own key at OpenRouter, `cost` is only its fee, and the host bills the rest.
        details = self.cost_details if isinstance(self.cost_details, dict) else {}
        rest = _amount(details.get("upstream_inference_cost"))
        return None if rest is None else cost + rest


def modes(*names: object) -> tuple[str, ...]:
    """Providers' names for a speed, a service tier or a region, as `Usage.modes` has them."""
    spelled = [name[:40].lower() for name in names if name and type(name) is str]
    return tuple({name.removeprefix("on_demand_"): None for name in spelled if name not in _STANDARD_MODES})


def gateway_cost(usd: object) -> int | None:
    """The nanodollars of an amount as a gateway writes it. None for anything else."""
    return nanos(usd) if isinstance(usd, str) and _DECIMAL.fullmatch(usd) else None


def _amount(usd: object) -> int | None:
    return nanos(usd) if isinstance(usd, int | float) and type(usd) is not bool and 0 <= usd <= _MOST_DOLLARS else None
