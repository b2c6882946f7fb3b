"""Whether a choice made on some public boards holds on a board that was left out."""

import random
import statistics
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from benchmarks.choosing import agent
from benchmarks.choosing.agent import Json
from pointsman import policy
from pointsman.catalog import names
from pointsman.catalog.ability import Figure, bundled, independent
from pointsman.catalog.model import Model, Provider
from pointsman.catalog.registry import Registry
from pointsman.policy.decision import Decision, StateSnapshot
from pointsman.presets import Policy
from pointsman.signals.model import Signals
from pointsman.terms import Effort

FLEETS = 200
CAUGHT = 0.7
FALSE_ALARMS = 0.1
"""The check is assumed, not measured: it catches this share of failures, and rejects this share of successes."""

_PROVIDER = Provider("any", "http://unused.invalid")


def decide(models: Sequence[str], left_out: str, name: str, effort: Effort | None = None) -> Decision:
    """The default policy's decision for an agent, when `models[0]` is the top model and one board is unknown."""
    fleet = [Model(f"any@{one}", _PROVIDER, one, tier="A" if place else "S") for place, one in enumerate(models)]
    measured = {one.name: tuple(f for f in bundled().models[one.id] if f.board != left_out) for one in fleet}
    registry = Registry(models={one.name: one for one in fleet}, measured=measured)
    return policy.decide(
        Signals(model=name, client="opencode", effort=effort), None, registry, Policy(), StateSnapshot()
    )


def _scores(board: str) -> dict[str, Figure]:
    """Each model's figure on a board, at `high` effort or its own default."""
    figures = ((model, figure) for model, found in bundled().models.items() for figure in found)
    return {model: figure for model, figure in figures if figure.board == board and figure.effort in (None, "high")}


def left_out(board: str) -> list[tuple[float, float]]:
    """Points lost and share of the cost on this board, for random fleets of a flagship and up to five other models."""
    scores = _scores(board)
    flagships = [
        model for model in scores if names.tier(model) == "S" or (model.startswith("gpt-5-") and len(model) == 7)
    ]
    rng = random.Random(board)
    outcomes = []
    for _ in range(FLEETS):
        top = rng.choice(flagships)
        others = rng.sample([model for model in scores if model != top], rng.randint(1, 5))
        chosen = scores[decide([top, *others], board, "auto").model.removeprefix("any@")]
        outcomes.append((scores[top].solved - chosen.solved, chosen.cost / scores[top].cost))
    return outcomes


def report_left_out(_: Path) -> Iterator[str]:
    everything = []
    for board in filter(independent, bundled().boards):
        outcomes = left_out(board)
        everything += outcomes
        yield f"{board}: {_summary(outcomes)}"
    yield f"All boards: {_summary(everything)}"


def _summary(outcomes: Sequence[tuple[float, float]]) -> str:
    moved = [lost for lost, cost in outcomes if cost != 1]
    return (
        f"{statistics.mean(lost for lost, _ in outcomes):.2f} points lost at "
        f"{statistics.mean(cost for _, cost in outcomes):.0%} of the cost; the top model was left in "
        f"{len(moved) / len(outcomes):.0%} of fleets, which lost {statistics.mean(moved or [0]):.2f} points"
    )


def cheap_first(tasks: Sequence[Mapping[str, Json]], cheap: str, working: str) -> tuple[float, float]:
    """Expected points lost and share of the cost, against the working model alone. Every attempt is paid for."""
    lost = paid = alone = 0.0
    pairs = [(runs[cheap], runs[working]) for runs in tasks if cheap in runs and working in runs]
    pairs = [(first, second) for first, second in pairs if None not in (*first, *second)]
    for (first_solved, first_cost), (solved, cost) in pairs:  # type: ignore[misc]
        retry = 0 if cheap == working else FALSE_ALARMS if first_solved else CAUGHT
        lost += (1 - retry) * (solved - first_solved)
        paid += first_cost + retry * cost
        alone += cost
    return 100 * lost / len(pairs), paid / alone


def cheap_first_outcomes(data: Path) -> Iterator[tuple[str, float, float]]:
    """Each Claude flagship, with every model that was out before the next one. The scored benchmark is left out.

    The outcomes hold one effort for each model, so the effort is fixed and only the model is chosen.
    """
    listed = agent.json_lines(data / "ability" / "models-openhands.jsonl")
    released = {names.base_name(row["model"]): row["released"] for row in listed if row["scores"]}
    flagships = sorted((model for model in released if names.tier(model) == "S"), key=released.__getitem__)
    rows = agent.json_lines(data / "ability" / "outcomes-openhands.jsonl.gz")
    for benchmark in ("swe-bench", "swt-bench"):
        ours = [row for row in rows if (row["benchmark"], row["harness"]) == (benchmark, "openhands")]
        tasks = [{names.base_name(model): run for model, run in row["runs"].items()} for row in ours]
        for top, until in zip(flagships, [*map(released.__getitem__, flagships[1:]), "9999"], strict=True):
            fleet = [top, *(model for model, day in released.items() if day < until and model != top)]
            cheap, working = (
                decide(fleet, f"OpenHands {benchmark}", name, "high").model.removeprefix("any@")
                for name in (policy.AUTO_CHEAP_FIRST, policy.AUTO_WORKING)
            )
            yield f"{benchmark}, {cheap} then {working}", *cheap_first(tasks, cheap, working)


def report_cheap_first(data: Path) -> Iterator[str]:
    outcomes = list(cheap_first_outcomes(data))
    yield from (f"{what}: {lost:.1f} points lost at {cost:.0%} of the cost" for what, lost, cost in outcomes)
    _, losses, costs = zip(*outcomes, strict=True)
    yield f"Mean: {statistics.mean(losses):.2f} points lost at {statistics.mean(costs):.0%} of the cost"
