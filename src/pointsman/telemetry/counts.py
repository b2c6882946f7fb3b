"""Running totals in plain numbers, cheap enough for every request.

Every key is a configured model's name or a word from one of our own closed sets, so no caller can make them grow.
"""

from bisect import bisect_left
from collections import defaultdict

from msgspec import Struct, field

from pointsman.ledger.record import rescued
from pointsman.ledger.row import Row

BOUNDS = (0.05, 0.1, 0.25, 0.5, 1.0, 2.5, 5.0, 10.0, 20.0, 40.0, 80.0, 160.0, 320.0)
"""The upper ends, in seconds, of all buckets but the last."""


def _buckets() -> list[int]:
    return [0] * (len(BOUNDS) + 1)


class Tally(Struct):
    """About one model. Times are of the requests that it answered; the rest covers every attempt on it."""

    durations: list[int] = field(default_factory=_buckets)
    duration_sum: float = 0
    first_tokens: list[int] = field(default_factory=_buckets)
    first_token_sum: float = 0
    attempts: int = 0
    unpriced: int = 0
    cost: int = 0
    fresh: int = 0
    cache_read: int = 0
    cache_write: int = 0
    output: int = 0


class Counts:
    def __init__(self) -> None:
        self.requests: defaultdict[tuple[str, str, str, str], int] = defaultdict(int)
        """By model, dialect, outcome and error."""
        self.failures: defaultdict[tuple[str, str], int] = defaultdict(int)
        """By model and failure class."""
        self.models: defaultdict[str, Tally] = defaultdict(Tally)
        self.rescues = 0
        self.compared_cost = 0
        self.top_cost = 0

    def add(self, row: Row) -> None:
        self.requests[row.model, row.dialect, row.outcome, row.error] += 1
        if row.first_token is not None:
            tally = self.models[row.model]
            tally.durations[bisect_left(BOUNDS, row.seconds)] += 1
            tally.duration_sum += row.seconds
            tally.first_tokens[bisect_left(BOUNDS, row.first_token)] += 1
            tally.first_token_sum += row.first_token
        if row.top_cost is not None and row.cost is not None:
            self.compared_cost += row.cost
            self.top_cost += row.top_cost
        failed = False
        for attempt in row.attempts:
            tally = self.models[attempt.model]
            tally.attempts += 1
            if attempt.cost is None:
                tally.unpriced += 1
            else:
                tally.cost += attempt.cost
            if (usage := attempt.usage) is not None:
                tally.fresh += usage.fresh
                tally.cache_read += usage.cache_read
                tally.cache_write += usage.cache_write
                tally.output += usage.output
            if attempt.failure is not None:
                failed = True
                self.failures[attempt.model, attempt.failure.kind] += 1
        if failed:
            self.rescues += rescued(row)
