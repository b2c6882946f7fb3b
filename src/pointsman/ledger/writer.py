"""The ledger as a router sees it: a row goes to a journal and a bounded queue, and a thread stores it."""

import asyncio
import atexit
import logging
import os
import sqlite3
import sys
import threading
import weakref
from collections import deque
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING

from pointsman import sqlite_files
from pointsman.catalog.model import Model
from pointsman.ledger import budget, database, record
from pointsman.ledger.budget import Hold, Scope, Spending
from pointsman.ledger.database import LedgerError
from pointsman.ledger.queue import Queue
from pointsman.ledger.row import Check, Row
from pointsman.ledger.store import Store
from pointsman.money import Usage

if TYPE_CHECKING:
    from pointsman.config.model import Config
    from pointsman.config.model import Ledger as LedgerSettings

log = logging.getLogger("pointsman")

INTERVAL = 0.2
RETRY_INTERVAL = 2.0
IDLE_ROUNDS = 50
"""The thread ends after this many rounds with nothing to write, and the next row starts another."""
KEPT_WHILE_OFF = 2000
"""The newest rows that stay in memory, for the page and a launch's totals, while the ledger is turned off."""

_FAULTS = (sqlite3.Error, OSError, LedgerError)
_ledgers: "weakref.WeakSet[Ledger]" = weakref.WeakSet()


class Ledger:
    """Records requests and keeps the budgets.

    Threads may share it. It touches no file until it is used, and no fault of the disk ever fails a request.
    """

    def __init__(self, path: str | os.PathLike[str]) -> None:
        self.path = Path(path).absolute()
        self._reset()
        _ledgers.add(self)

    def _reset(self) -> None:
        self.problem: str | None = None
        """Why rows are not reaching the database just now."""
        self.dropped = 0
        """Rows that are lost for good."""
        self._spending = Spending()
        self._queue = Queue(self.path)
        self._checks: deque[Check] = deque(maxlen=KEPT_WHILE_OFF)
        self._rows_while_off: deque[Row] = deque(maxlen=KEPT_WHILE_OFF)
        self._checks_while_off: deque[Check] = deque(maxlen=KEPT_WHILE_OFF)
        self._settings: LedgerSettings | None = None
        self._latest = 0.0
        self._lock = threading.Lock()  # Over `_stop` and `dropped`.
        self._stop: threading.Event | None = None  # The running thread's.
        self._disk = threading.RLock()  # Over the store.
        self._store: Store | None = None
        self._pruning = False
        self._warned: set[str] = set()

    def write(self, row: Row, settings: "LedgerSettings") -> None:
        """Records a finished request and releases its hold. It appends to the journal, and never waits for SQLite."""
        if not settings.enabled:
            self._spending.charge(row.id, record.charge(row), answered=bool(row.model))
            self._rows_while_off.append(row)
            return
        try:
            stored = record.encode(row, prompts=settings.prompts)
        except (ValueError, OverflowError) as error:
            self._spending.charge(row.id, record.charge(row), answered=False)
            self._drop(1, f"A request is missing from the ledger, since it cannot be stored ({type(error).__name__}).")
            return
        self._spending.charge(row.id, stored.charge, answered=bool(row.model))
        if not self._queue.put(stored):
            self._drop(1, "The ledger's queue is full, so requests are being served without a row.")
        self._wake(settings, row.at)

    def write_check(self, check: Check, settings: "LedgerSettings") -> None:
        """Records how a check ended. Call it after the checked requests have been written."""
        if settings.enabled:
            self._checks.append(check)
            self._wake(settings, check.at)
        else:
            self._checks_while_off.append(check)

    async def reserve(
        self,
        config: "Config",
        request: str,
        session: str,
        now: float,
        model: Model | None = None,
        usage: Usage | None = None,
        spent: int = 0,
    ) -> None:
        """Raises the caller's 402 if a budget is reached. Otherwise holds what `usage` costs on `model`, if given.

        `spent` is what the request's failed attempts have cost, which no row holds yet.
        The hold counts in every process that shares the ledger, until the row with the id `request` is written.
        """
        if config.budget.daily_usd is None and config.budget.session_usd is None:
            return
        amount = None
        if model and usage:
            amount = model.cost(usage, now)
            amount = record.ASSUMED.cost(usage) if amount is None else amount
        if limits := budget.limits(config.budget, now, session):
            hold = self._spending.begin(request, now, session)
            hold.amount = spent
            total = None if amount is None else amount + spent
            await asyncio.to_thread(self._admit, hold, total, limits, config.ledger.enabled)

    @contextmanager
    def reading(self, settings: "LedgerSettings") -> Iterator[sqlite3.Connection]:
        """Opens every row written so far for queries: those in memory, while the ledger is off or out of order.

        It blocks, and raises LedgerError.
        """
        self.flush()
        if settings.enabled and not self.problem:
            with database.reading(self.path) as db:
                yield db
            return
        records = self._queue.peek()
        for row in () if settings.enabled else self._rows_while_off.copy():
            with suppress(ValueError, OverflowError):
                records.append(record.encode(row, prompts=False))
        checks = self._checks if settings.enabled else self._checks_while_off
        with closing(database.in_memory(records, checks.copy())) as db:
            yield db

    def flush(self) -> None:
        """Blocks until every row written so far is in the database, or `problem` says why not."""
        with self._disk:
            checks = list(self._checks.copy())  # First, so that the batch holds every row that they name.
            batch = self._queue.peek()
            if not (batch or checks or self._pruning) or self._settings is None:
                return
            try:
                self._pruning = self._open().save(batch, checks, self._settings, self._latest)
            except _FAULTS as error:
                self._fail(error)
                return
            self._spending.saved(stored.charge for stored in batch)
            self._queue.remove(len(batch))
            for _ in checks:
                self._checks.popleft()
            if self.problem:
                self.problem = None
                self._warned.clear()
                log.warning("The ledger is being written again.")

    def close(self) -> None:
        """Flushes, and lets go of the files and the thread. It blocks. A later row opens them again."""
        with self._disk:
            with self._lock:
                stop = self._stop
                self._stop = None
            if stop:
                stop.set()
            self.flush()
            journaled, lost = self._queue.close()
            self._spending.saved(stored.charge for stored in journaled)
            if lost:
                self._drop(lost, f"The ledger was closed with rows unwritten: {lost}.")
            self._release()

    def _admit(self, hold: Hold, amount: int | None, limits: dict[Scope, int], shared: bool) -> None:
        with self._disk:
            if shared and not self.problem:
                self.flush()
            if shared and not self.problem:
                try:
                    store = self._open()
                    store.recover()
                    with store.transaction() as db:
                        self._spending.read(db, hold)
                        if self._spending.admit(hold, amount, limits):
                            self._spending.save_hold(db, hold)
                    return
                except _FAULTS as error:
                    self._fail(error)
                    hold.amount = 0
            with suppress(sqlite3.Error), closing(sqlite_files.connect(self.path, 0)) as db:
                self._spending.read(db, hold)  # If the file cannot be read, the last reading stands.
            self._spending.admit(hold, amount, limits)

    def _wake(self, settings: "LedgerSettings", now: float) -> None:
        self._settings = settings
        self._latest = now
        with self._lock:
            if self._stop or sys.is_finalizing():  # Before Python 3.12, starting a thread would then wait for ever.
                return
            stop = threading.Event()
            with suppress(RuntimeError):  # No thread starts while the interpreter exits; `close` then writes the rows.
                threading.Thread(target=self._work, args=(stop,), name="pointsman-ledger", daemon=True).start()
                self._stop = stop

    def _work(self, stop: threading.Event) -> None:
        idle = 0
        while not stop.wait(RETRY_INTERVAL if self.problem else INTERVAL):
            idle = 0 if self._queue or self._pruning else idle + 1
            with self._disk:
                if stop.is_set():
                    return
                if idle < IDLE_ROUNDS:
                    self.flush()
                else:
                    self.close()

    def _open(self) -> Store:
        if self._store and self._store.moved():
            self._release()
        self._store = self._store or Store(self.path)
        return self._store

    def _release(self) -> None:
        if self._store:
            self._store.close()
        self._store = None

    def _fail(self, error: Exception) -> None:
        self._release()
        self.problem = database.FORMAT.explain(self.path, error).message
        self._warn(f"{self.problem} Requests are still served.")

    def _drop(self, count: int, why: str) -> None:
        with self._lock:
            self.dropped += count
        self._warn(why)

    def _warn(self, message: str) -> None:
        if message not in self._warned:
            self._warned.add(message)
            log.warning("%s", message)


@atexit.register
def _close_all() -> None:
    for ledger in list(_ledgers):
        ledger.close()


_forking: list[Ledger] = []


def _before_fork() -> None:
    """Closes every connection, since SQLite's locks go wrong in a child that inherits one."""
    for ledger in list(_ledgers):
        ledger._disk.acquire()
        _forking.append(ledger)
        ledger._release()


def _in_parent() -> None:
    while _forking:
        _forking.pop()._disk.release()


def _in_child() -> None:
    """Leaves the parent's rows and holds to the parent."""
    while _forking:
        ledger = _forking.pop()
        ledger._queue.disown()
        ledger._reset()


if sys.platform != "win32":
    os.register_at_fork(before=_before_fork, after_in_parent=_in_parent, after_in_child=_in_child)
