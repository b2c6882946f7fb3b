"""A bill beside its alternatives: each single model, each step of the dial, and where the money went.

These are estimates. They reprice the recorded tokens at today's prices, and take what effort costs and what quality
it gives from public boards, for coding agents' calls only.
"""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple, cast

from msgspec.structs import replace

from pointsman import policy
from pointsman.catalog.model import Model
from pointsman.catalog.registry import Registry
from pointsman.ledger.record import AGENT, ASSUMED, CHORE, DISCARDED, RENEWAL, SUBAGENT, UNPRICED, WORKING
from pointsman.ledger.sums import Group
from pointsman.money import Prices, Usage
from pointsman.presets import Policy
from pointsman.state.estimates import Alternative, BillComparison, BillPart, DialEstimate
from pointsman.terms import Effort

PARTS = {
    "cache_reads": "Cache reads",
    "rewrites": "Rewrites after pauses",
    "input": "New input",
    "output": "Output",
    "subagents": "Subagents",
    "renewals": "Cache renewals",
    "discarded": "Work redone after a check",
    "overhead": "Judges, summaries and failed attempts",
}
"""Where money goes, by name and in words. No two overlap."""
_NOT_CHAT = ("embedding", "completion")
"""The purposes of calls that no chat model could have served, and which so save nothing."""


class Served(NamedTuple):
    """A model and effort that served, and the effort that the caller would have got with no router."""

    model: str
    effort: str
    asked: str


def compare(groups: Sequence[Group], registry: Registry, settings: Policy, now: float) -> BillComparison:
    """Compares the bill of some groups, which must have every label, with what else it could have been."""
    priced = [group for group in groups if not group.flags & UNPRICED]
    bill = sum(group.cost for group in priced)
    not_chat = sum(group.cost for group in priced if group.purpose in _NOT_CHAT)
    pricing = _Pricing(registry, now)
    chats = (group for group in priced if group.model and group.purpose not in _NOT_CHAT)
    answers = [group for group in chats if not group.flags & (RENEWAL | DISCARDED)]
    clients: Counter[str] = Counter()
    for group in answers:
        clients[group.client] += group.calls
    top = main_top_model(clients, registry)
    alone = [
        _alone(model, answers, bill, not_chat, pricing)
        for model in registry.models.values()
        if answers and not model.tagged_pass
    ]
    alone.sort(key=lambda one: (top is None or one.model != top.name, -(one.cost or 0)))
    dial = _dial(answers, bill, pricing, settings)
    return BillComparison(bill, _parts(groups, pricing), alone, policy.caution_for(registry, settings), dial)


def main_top_model(clients: Mapping[str, int], registry: Registry) -> Model | None:
    """Returns the top model of the client that made the most calls."""
    return policy.top_model_for(registry, max(sorted(clients), key=clients.__getitem__, default=""))


def points_given_up(calls: Mapping[Served, int], reference: Model | None, registry: Registry) -> float | None:
    """Returns the mean points that calls gave up against a model. None unless the boards cover nine calls in ten."""
    measured = 0
    points = 0.0
    for (name, effort, asked), count in calls.items():
        if not (reference and name in registry.models):
            continue
        setting = policy.Setting(name, _effort(effort))
        if found := policy.compare(registry, setting, policy.Setting(reference.name, _effort(asked))):
            measured += count
            points += found.points * count
    return round(points / measured, 1) if measured > 0.9 * sum(calls.values()) else None


def writes_cache(model: Model) -> bool:
    """Whether a model caches what markers tell it to, and charges for the writing."""
    return model.quirks.cache_markers or model.provider.dialect == "messages"


class _Pricing:
    """Prices a group's tokens on any registered model."""

    def __init__(self, registry: Registry, now: float) -> None:
        self.registry = registry
        self._now = now

    def rates(self, model: Model | None, group: Group) -> Prices | None:
        """Returns the flat rates for calls of a group's size."""
        if not (model and model.prices):
            return None
        prices = replace(model.prices, peak=frozenset()).at(self._now)
        if prices.long and group.input > prices.long_above * group.calls:
            return prices.long
        return replace(prices, long=None)

    def cost(self, group: Group, model: Model, effort: Effort | None, cache_read: int) -> int | None:
        """Returns what a group's answers would cost on a setting, with so many of its tokens read from a cache."""
        if (rates := self.rates(model, group)) is None:
            return None
        served = self.registry.models.get(group.model)
        cost: float = rates.cost(_usage_on(model, group, cache_read))
        if model is served and (listed := rates.cost(_usage_on(model, group, group.cache_read))):
            cost *= (group.cost - group.overhead) / listed  # The real charge has the day's prices, and any fees.
        if served and group.flags & AGENT:
            cost *= policy.effort_factor(self.registry, model, effort)
            cost /= policy.effort_factor(self.registry, served, _effort(group.effort))
        return round(cost)


def _usage_on(model: Model, group: Group, cache_read: int) -> Usage:
    """Returns a group's tokens in the buckets that a model would bill them in."""
    uncached = group.input - cache_read
    other = model.name != group.model
    if other and not writes_cache(model):
        written = 0
    elif group.cache_write:
        written = max(group.cache_write + group.cache_read - cache_read, 0)
    else:
        written = uncached if other and group.flags & AGENT else 0  # An agent marks its whole prompt.
    hour = written * group.cache_write_hour // (group.cache_write or 1)
    return Usage(uncached - written, cache_read, written, group.output, cache_write_hour=hour)


def _alone(model: Model, answers: Sequence[Group], bill: int, fixed: int, pricing: _Pricing) -> Alternative:
    """Returns the bill with every answer from one model. `fixed` is the part that no choice of model changes."""
    cost = _total([fixed, *(pricing.cost(group, model, _effort(group.asked), group.alone_read) for group in answers)])
    main_calls: Counter[Served] = Counter()
    for group in answers:
        if not group.purpose and group.flags & (AGENT | SUBAGENT | CHORE) == AGENT:
            main_calls[Served(group.model, group.effort, group.asked)] += group.calls
    points = points_given_up(main_calls, model, pricing.registry)
    if cost is None:
        return Alternative(model.name, None, None, None, points)
    return Alternative(model.name, cost, cost - bill, 1 - bill / cost if cost else None, points)


def _dial(answers: Sequence[Group], bill: int, pricing: _Pricing, settings: Policy) -> list[DialEstimate]:
    """Returns the steps, named by the settings that the busiest agent gets."""
    registry = pricing.registry
    working = [group for group in answers if group.flags & WORKING]
    calls: Counter[tuple[str, str]] = Counter()
    for group in working:
        calls[group.client, group.asked] += group.calls
    busiest = max(calls, key=calls.__getitem__, default=("", ""))
    dials = {agent: policy.dial(registry, settings, agent[0], _effort(agent[1])) for agent in {busiest, *calls}}
    fixed = bill - sum(group.cost - group.overhead for group in working)
    steps = []
    for index, step in enumerate(dials[busiest]):
        costs: list[int | None] = [fixed]
        for group in working:
            setting = dials[group.client, group.asked][index]
            costs.append(pricing.cost(group, registry.models[setting.model], setting.effort, group.cache_read))
        if step.caution == 1:  # No work goes lower, so chores and subagents run on this setting too.
            for group in (group for group in answers if _is_lowered(group, step.model)):
                raised = pricing.cost(group, registry.models[step.model], _effort(group.asked), group.alone_read)
                costs += [raised, group.overhead - group.cost]
        steps.append(
            DialEstimate(step.caution, step.model, step.effort, step.points, _total(costs) if working else None)
        )
    return steps


def _is_lowered(group: Group, working: str) -> bool:
    """Whether these are an agent's chores or subagents, which ran on another model than the working one."""
    is_lower_work = group.flags & AGENT and group.flags & (CHORE | SUBAGENT) and not group.flags & WORKING
    return bool(is_lower_work) and not group.purpose and group.model != working


def _parts(groups: Sequence[Group], pricing: _Pricing) -> list[BillPart]:
    """Splits the bill exactly. Within a call, each kind of token takes its share by the model's rates."""
    costs = dict.fromkeys(PARTS, 0)
    whole_groups = {RENEWAL: "renewals", DISCARDED: "discarded", SUBAGENT: "subagents"}
    for group in groups:
        if whole := next((name for flag, name in whole_groups.items() if group.flags & flag), None):
            costs[whole] += group.cost
            continue
        rates = pricing.rates(pricing.registry.models.get(group.model), group) or ASSUMED
        answer = group.cost - group.overhead
        uncached = group.input - group.cache_read
        fresh = uncached - group.cache_write
        input_cost = rates.cost(Usage(fresh, 0, group.cache_write, cache_write_hour=group.cache_write_hour))
        weights = {
            "cache_reads": rates.cost(Usage(cache_read=group.cache_read)),
            "rewrites": input_cost * group.rewritten // (uncached or 1),
            "output": rates.cost(Usage(output=group.output)),
        }
        listed = input_cost + weights["cache_reads"] + weights["output"]
        shares = {name: answer * weight // (listed or 1) for name, weight in weights.items()}
        shares["input" if listed else "overhead"] = answer - sum(shares.values())
        costs["overhead"] += group.overhead
        for name, share in shares.items():
            costs[name] += share
    return sorted(
        (BillPart(name, PARTS[name], cost) for name, cost in costs.items() if cost), key=lambda part: -part.cost
    )


def _effort(column: str) -> Effort:
    return cast(Effort, column or "high")


def _total(costs: Iterable[int | None]) -> int | None:
    total = 0
    for cost in costs:
        if cost is None:
            return None
        total += cost
    return total
