"""What has been spent today and in each session, and the refusal when that reaches a budget.

Each router counts in tallies of its own, and stores their totals beside those of other routers and earlier runs.
A budget adds the other stored totals to the one in memory. Nothing is therefore counted twice or missed, whether or
not a row has reached the disk, and retention takes nothing back.
"""

import os
import sqlite3
import threading
from collections import deque
from pathlib import Path
from typing import TYPE_CHECKING, TypeAlias

from pointsman.errors import PointsmanError
from pointsman.ledger import database
from pointsman.ledger.record import LARGEST
from pointsman.ledger.row import Row
from pointsman.money import NANO, Prices, dollars, nanos
from pointsman.state.recent import Recent

if TYPE_CHECKING:
    from pointsman.config.model import Budget

DAY = 86_400
SCOPES = 10_000
ASSUMED = Prices(5 * NANO, NANO // 2, 25 * NANO // 4, 25 * NANO)
"""A budget counts a model whose price is unknown as a dear one, never as free."""
LONGEST_CALL = 3600
LOCK_WAIT = 0.25
"""A router blocks readers only while it closes the file. A lock that outlasts this is not waited for again."""

Scope: TypeAlias = int | str
"""A UTC day by its number, or a session by its name."""
Total: TypeAlias = tuple[bytes, bytes, int, int, float]


class BudgetExceeded(PointsmanError):
    status = 402
    code = "budget_exceeded"


class Tally:
    __slots__ = ("amount", "assumed", "at", "calls", "elsewhere", "id", "scope", "under_way")

    def __init__(self, scope: Scope) -> None:
        self.scope = f"{'day' if isinstance(scope, int) else 'session'} {scope}".encode(errors="replace")
        self.id = os.urandom(8)
        self.amount = self.assumed = self.calls = 0
        self.at = 0.0
        self.elsewhere = (0, 0)
        """The amount and its assumed share in all the other tallies of this scope, when last read."""
        self.under_way: deque[float] | None = None
        """The arrival times of the calls that a budget let through and that have not ended."""

    def expected(self, now: float) -> int:
        """What the calls under way will cost, if they are like those before."""
        calls = self.under_way
        while calls and calls[0] < now - LONGEST_CALL:
            calls.popleft()
        return len(calls) * self.amount // self.calls if calls and self.calls else 0


class Spending:
    def __init__(self, path: Path) -> None:
        self._path = path
        self._lock = threading.Lock()
        self._db: sqlite3.Connection | None = None
        self._wait = LOCK_WAIT
        self._tallies: Recent[Scope, Tally] = Recent(SCOPES)
        self._unsaved: set[Tally] = set()

    def add(self, row: Row, *, save: bool) -> None:
        amount, assumed = (row.cost, 0) if row.cost is not None else _assume(row)
        day, session = int(row.at // DAY), row.signals.session
        with self._lock:
            for scope in (day, session) if session else (day,):
                tally = self._tally(scope)
                if tally.under_way and row.error != BudgetExceeded.code and row.at in tally.under_way:
                    tally.under_way.remove(row.at)
                if amount or row.model:
                    tally.calls += 1
                if amount > 0:
                    tally.amount += amount
                    tally.assumed += assumed
                    tally.at = row.at
                    if save and len(self._unsaved) < SCOPES:
                        self._unsaved.add(tally)

    def check(self, budget: "Budget", session: str, now: float) -> None:
        limits: list[tuple[Scope, float]] = []
        if budget.daily_usd is not None:
            limits.append((int(now // DAY), budget.daily_usd))
        if budget.session_usd is not None and session:
            limits.append((session, budget.session_usd))
        with self._lock:
            tallies = [self._within(scope, nanos(limit), now) for scope, limit in limits]
            for tally in tallies:
                if tally.under_way is None:
                    tally.under_way = deque(maxlen=SCOPES)
                tally.under_way.append(now)

    def unsaved(self) -> list[Total]:
        """Saving a total twice does no harm. Call `saved` once these are on disk."""
        with self._lock:
            return [_total(tally) for tally in self._unsaved]

    def saved(self, totals: list[Total]) -> None:
        stored = set(totals)
        with self._lock:
            self._unsaved = {tally for tally in self._unsaved if _total(tally) not in stored}

    def close(self) -> None:
        with self._lock:
            self._disconnect()

    def _tally(self, scope: Scope) -> Tally:
        tally = self._tallies.get(scope) or Tally(scope)
        self._tallies.put(scope, tally)
        return tally

    def _within(self, scope: Scope, limit: int, now: float) -> Tally:
        tally = self._tally(scope)
        self._read_others(tally)
        spent, expected = tally.amount + tally.elsewhere[0], tally.expected(now)
        if spent + expected >= limit:
            raise BudgetExceeded(_refusal(scope, limit, spent, tally.assumed + tally.elsewhere[1]))
        return tally

    def _read_others(self, tally: Tally) -> None:
        """If the file cannot be read, the last reading stands."""
        try:
            self._db = self._db or database.connect(self._path, self._wait)
            query = "SELECT sum(amount), sum(assumed) FROM spend WHERE scope = ? AND tally != ?"
            [(amount, assumed)] = self._db.execute(query, (tally.scope, tally.id)).fetchall()
            tally.elsewhere = amount or 0, assumed or 0
            self._wait = LOCK_WAIT
        except sqlite3.Error as error:
            if database.busy(error):
                self._wait = 0
            self._disconnect()

    def _disconnect(self) -> None:
        if self._db:
            self._db.close()
        self._db = None


def _total(tally: Tally) -> Total:
    return tally.scope, tally.id, min(tally.amount, LARGEST), min(tally.assumed, LARGEST), tally.at


def _assume(row: Row) -> tuple[int, int]:
    """The amount to count for a row whose cost is unknown, and the share of that which is assumed."""
    assumed = sum(ASSUMED.cost(attempt.usage) for attempt in row.attempts if attempt.cost is None and attempt.usage)
    return assumed + sum(attempt.cost or 0 for attempt in row.attempts), assumed


def _refusal(scope: Scope, limit: int, spent: int, assumed: int) -> str:
    name, key, other_way = (
        ("daily", "daily_usd", "wait for midnight UTC")
        if isinstance(scope, int)
        else ("session", "session_usd", "start a new session")
    )
    coming = ", and the calls under way are expected to use the rest" if spent < limit else ""
    message = (
        f"Pointsman's {name} budget of ${dollars(limit)} is reached: ${dollars(spent)} is spent{coming}. "
        f"Raise budget.{key} in Pointsman's configuration, which applies at once, or {other_way}."
    )
    if assumed:
        message += (
            f" Of that spend, ${dollars(assumed)} is assumed, for models whose price is unknown: "
            "set their price_in and price_out under model_info."
        )
    return message
