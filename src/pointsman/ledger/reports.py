"""Sums over the ledger. SQLite does the adding, so memory stays flat however many rows and sessions there are."""

import sqlite3
from collections.abc import Callable, Iterator, Sequence
from math import inf, nextafter
from pathlib import Path
from typing import Any, TypeAlias

from msgspec import Struct

from pointsman.ledger.database import reading
from pointsman.ledger.record import CANCELLED, ESTIMATED, FAILED, RESCUED, UNPRICED

Progress: TypeAlias = Callable[[int, int], None]
"""Told how many rows are done, and how many there are."""

STRIDE = 50_000
MOST_POINTS = 10_000

# Rows are first summed by their flags, which leaves few enough for the dearer second step.
_PARTS = """flags, count(*) AS calls, sum(input) AS input, sum(cache_read) AS cache_read, sum(output) AS output,
    sum(cost) AS cost, sum(overhead) AS overhead, count(top_cost) AS compared,
    sum(cost) FILTER (WHERE top_cost NOT NULL) AS compared_cost, sum(top_cost) AS top_cost"""
_FLAGGED = ", ".join(
    f"sum(calls) FILTER (WHERE flags & {flag})" for flag in (FAILED, CANCELLED, RESCUED, ESTIMATED, UNPRICED)
)
_WHOLE = f"""sum(calls), {_FLAGGED}, sum(input), sum(cache_read), sum(output),
    sum(cost), sum(overhead), sum(compared), sum(compared_cost), sum(top_cost)"""


class Figures(Struct, frozen=True, kw_only=True):
    """About some requests. Money is in nanodollars, and None means unknown."""

    name: str
    """The model, purpose or session that they share."""
    calls: int
    failed: int
    cancelled: int
    rescued: int
    estimated: int
    """Calls whose usage the provider never reported."""
    unpriced: int
    """Calls whose cost is unknown. With any of these, `cost` is only the known part."""
    input: int
    cache_read: int
    output: int
    cache_hit_rate: float | None
    """The share of input tokens that was read from a cache."""
    cost: int | None
    overhead: int
    """The share of `cost` that went to judges, summaries and failed attempts."""
    compared: int
    """Answered calls whose own cost and cost on the top model are both known. The next three cover only these."""
    top_cost: int | None
    saving: int | None
    saving_rate: float | None


class Stats(Struct, frozen=True):
    """Each breakdown is dearest first."""

    total: Figures
    models: list[Figures]
    purposes: list[Figures]
    sessions: list[Figures]
    distinct: dict[str, int]
    """How many lines each breakdown would have if it were not cut short."""


class Point(Struct, frozen=True):
    at: int
    """The start of its interval."""
    figures: Figures


def totals(path: Path, *, since: float = 0) -> Figures:
    with reading(path) as db:
        parts = f"SELECT {_PARTS} FROM requests WHERE at >= ? GROUP BY flags"
        return _figures(db.execute(f"SELECT '', {_WHOLE} FROM ({parts})", (since,)).fetchone())


def series(path: Path, step: int, *, since: float = 0) -> list[Point]:
    """One point for each `step` seconds that saw a request, oldest first; the newest `MOST_POINTS` at most."""
    with reading(path) as db:
        parts = f"SELECT CAST(at AS INTEGER) / ?1 * ?1 AS start, {_PARTS} FROM requests WHERE at >= ?2 GROUP BY 1, 2"
        query = f"SELECT start, '', {_WHOLE} FROM ({parts}) GROUP BY start ORDER BY start DESC LIMIT {MOST_POINTS}"
        found = db.execute(query, (max(1, int(step)), since)).fetchall()
    return [Point(start, _figures(sums)) for start, *sums in reversed(found)]


def stats(path: Path, *, since: float = 0, top: int = 100, progress: Progress | None = None) -> Stats:
    """Each breakdown has at most `top` lines."""
    with reading(path) as db:
        db.execute("BEGIN")  # One snapshot, though routers go on writing.
        parts = f"SELECT model, purpose, session, {_PARTS} FROM requests WHERE at > ? AND at <= ? GROUP BY 1, 2, 3, 4"
        db.execute(f"CREATE TEMP TABLE parts AS {parts}", (0, 0))
        [count] = db.execute("SELECT count(*) FROM requests WHERE at >= ?", (since,)).fetchone()
        for index, span in enumerate(_spans(db, since), 1):
            db.execute(f"INSERT INTO parts {parts}", span)
            if progress:
                progress(count if span[1] == inf else index * STRIDE, count)
        models, purposes, sessions = (_breakdown(db, by, top) for by in ("model", "purpose", "session"))
        return Stats(
            _figures(db.execute(f"SELECT '', {_WHOLE} FROM parts").fetchone()),
            models[0],
            purposes[0],
            sessions[0],
            {"models": models[1], "purposes": purposes[1], "sessions": sessions[1]},
        )


def _spans(db: sqlite3.Connection, since: float) -> Iterator[tuple[float, float]]:
    """Stretches of time that hold about `STRIDE` rows each."""
    start = nextafter(since, -inf)
    while start < inf:
        found = db.execute("SELECT at FROM requests WHERE at > ? ORDER BY at LIMIT 1 OFFSET ?", (start, STRIDE - 1))
        [end] = found.fetchone() or [inf]
        yield start, end
        start = end


def _breakdown(db: sqlite3.Connection, by: str, top: int) -> tuple[list[Figures], int]:
    query = f"SELECT {by}, {_WHOLE} FROM parts GROUP BY 1 ORDER BY sum(cost) DESC, sum(calls) DESC, 1 LIMIT ?"
    lines = [_figures(sums) for sums in db.execute(query, (top,))]
    if len(lines) < top:
        return lines, len(lines)
    return lines, db.execute(f"SELECT count(DISTINCT {by}) FROM parts").fetchone()[0]


def _figures(sums: Sequence[Any]) -> Figures:
    calls, failed, cancelled, rescued, estimated, unpriced, tokens, cached, output = (n or 0 for n in sums[1:10])
    cost, overhead, compared, compared_cost, top_cost = (n or 0 for n in sums[10:])
    return Figures(
        name=sums[0],
        calls=calls,
        failed=failed,
        cancelled=cancelled,
        rescued=rescued,
        estimated=estimated,
        unpriced=unpriced,
        input=tokens,
        cache_read=cached,
        output=output,
        cache_hit_rate=cached / tokens if tokens else None,
        cost=None if unpriced and not cost else cost,
        overhead=overhead,
        compared=compared,
        top_cost=top_cost if compared else None,
        saving=top_cost - compared_cost if compared else None,
        saving_rate=1 - compared_cost / top_cost if top_cost else None,
    )
