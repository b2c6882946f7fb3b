"""The ledger as a router sees it: rows go into a bounded queue, and a thread takes them to the disk."""

import atexit
import logging
import os
import sqlite3
import sys
import threading
import weakref
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from pointsman.ledger import record
from pointsman.ledger.budget import Spending
from pointsman.ledger.database import LedgerError, explain
from pointsman.ledger.row import Row
from pointsman.ledger.store import Store

if TYPE_CHECKING:
    from pointsman.config.model import Budget
    from pointsman.config.model import Ledger as LedgerSettings

log = logging.getLogger("pointsman")

QUEUE_BYTES = 24 << 20
INTERVAL = 0.2
RETRY_INTERVAL = 2.0
IDLE_ROUNDS = 50
"""The thread ends after this many rounds with nothing to write, and the next row starts another."""

_ledgers: "weakref.WeakSet[Ledger]" = weakref.WeakSet()
if sys.platform != "win32":
    os.register_at_fork(after_in_child=_ledgers.clear)  # Or a child would write its parent's queued rows again at exit.


class Ledger:
    """Safe to share between threads. It touches no file until it is used, and no fault of the disk ever escapes."""

    def __init__(self, path: str | os.PathLike[str]) -> None:
        self.path = Path(path).absolute()
        self.problem: str | None = None
        """Why rows are not reaching the disk just now."""
        self.dropped = 0
        """Rows that are lost for good."""
        self._spending = Spending(self.path)
        self._lock = threading.Lock()  # Over the queue. It is never held across I/O.
        self._queue: list[record.Record] = []
        self._bytes = 0
        self._settings: LedgerSettings | None = None
        self._latest = 0.0
        self._stop: threading.Event | None = None  # The running thread's.
        self._disk = threading.RLock()  # Over the store.
        self._store: Store | None = None
        self._pruning = False
        self._told: set[str] = set()
        _ledgers.add(self)

    def write(self, row: Row, settings: "LedgerSettings") -> None:
        """Returns at once."""
        self._spending.add(row, save=settings.enabled)
        if not settings.enabled:
            return
        try:
            stored = record.encode(row, prompts=settings.prompts)
        except (ValueError, OverflowError) as error:
            self._drop(1, f"A request is missing from the ledger, since it cannot be stored ({type(error).__name__}).")
            return
        with self._lock:
            self._settings, self._latest = settings, row.at
            if self._stop is None:
                self._start()
            if self._bytes < QUEUE_BYTES:
                self._queue.append(stored)
                self._bytes += len(stored[-1])
                return
        self._drop(1, "The ledger's queue is full, so requests are being served without a row.")

    def check_budget(self, budget: "Budget", session: str, now: float) -> None:
        """Raises the caller's 402. A call that passes counts as under way until its row, with `at=now`, is written."""
        if budget.daily_usd is not None or budget.session_usd is not None:
            self._spending.check(budget, session, now)

    def flush(self) -> None:
        """Returns when every row written so far is on disk, or `problem` says why not."""
        with self._disk:
            with self._lock:
                batch = self._queue.copy()
            totals = self._spending.unsaved()
            if not (batch or totals or self._pruning) or self._settings is None:
                return
            try:
                self._pruning = self._open().save(batch, totals, self._settings, self._latest)
            except (sqlite3.Error, OSError, LedgerError) as error:
                self._release()
                self.problem = explain(self.path, error).message
                self._tell(f"{self.problem} Requests are still served.")
                return
            self._spending.saved(totals)
            self._forget(batch)
            if self.problem:
                self.problem = None
                self._told.clear()
                log.warning("The ledger is being written again.")

    def close(self) -> None:
        """Flushes, and lets go of the file and the thread. A later row opens them again."""
        with self._disk:
            with self._lock:
                stop, self._stop = self._stop, None
            if stop:
                stop.set()
            self.flush()
            if self.problem and (lost := self._queue.copy()):
                self._forget(lost)
                self._drop(len(lost), f"The ledger was closed with rows unwritten: {len(lost)}.")
            self._release()

    def _start(self) -> None:
        if sys.is_finalizing():  # Before Python 3.12, starting a thread would now wait for ever.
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
        self._spending.close()
        if self._store:
            self._store.close()
        self._store = None

    def _forget(self, batch: list[record.Record]) -> None:
        size = sum([len(stored[-1]) for stored in batch])
        with self._lock:
            del self._queue[: len(batch)]
            self._bytes -= size

    def _drop(self, count: int, why: str) -> None:
        with self._lock:
            self.dropped += count
        self._tell(why)

    def _tell(self, message: str) -> None:
        if message not in self._told:
            self._told.add(message)
            log.warning("%s", message)


@atexit.register
def _close_all() -> None:
    for ledger in list(_ledgers):
        ledger.close()
