"""A measured figure, what it must reach, and its line in a Markdown table."""

from typing import NamedTuple

from benchmarks.harness.sides import OURS

HEADING = "| Measure | Pointsman | Beside it (its figure ÷ ours) | Must reach | Aim for |\n|---|--:|---|---|---|"


class Goal(NamedTuple):
    """With `against`, the least that its figure divided by ours may be. Without, the most that ours may be."""

    must: float | None
    aim: float | None = None
    against: str = ""


class Figure(NamedTuple):
    name: str
    unit: str
    values: dict[str, float]
    """By side. Less is better."""
    goals: tuple[Goal, ...] = ()
    detail: str = ""
    """Printed below the table."""

    def verdicts(self, level: str) -> list[tuple[str, bool]]:
        """For `must` or `aim`: each goal in words, and whether it holds. Goals against an absent side are left out."""
        ours, found = self.values[OURS], []
        for goal in self.goals:
            if (bound := getattr(goal, level)) is None:
                continue
            if not goal.against:
                found.append((f"{bound:g} {self.unit}", ours <= bound))
            elif goal.against in self.values:
                found.append((f"{goal.against} {bound:.2g}x", self.values[goal.against] / ours >= bound))
        return found

    def holds(self) -> bool:
        return all(held for _, held in self.verdicts("must"))

    def line(self) -> str:
        ours = self.values[OURS]
        others = [
            f"{side} {_short(value)}" + (f" ({value / ours:.{2 if value < 10 * ours else 0}f}x)" if ours else "")
            for side, value in self.values.items()
            if side != OURS
        ]
        goals = [
            ", ".join(f"{words}: {'met' if held else '**missed**'}" for words, held in self.verdicts(level))
            for level in ("must", "aim")
        ]
        return f"| {' | '.join((self.name, f'{_short(ours)} {self.unit}', ', '.join(others), *goals))} |"


def _short(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"
