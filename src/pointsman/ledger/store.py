"""Writing to the ledger's file: batches in, old rows out."""

import os
import time
from collections.abc import Sequence
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING

from pointsman.ledger import database
from pointsman.ledger.budget import DAY, Total
from pointsman.ledger.record import COLUMNS, Record

if TYPE_CHECKING:
    from pointsman.config.model import Ledger as LedgerSettings

LOCK_WAIT = 2.0
PRUNED_AT_ONCE = 5000
"""Keeps each transaction short, so that other routers get their turn at the lock."""
SPEND_KEPT = 90 * DAY
"""A session that is silent for this long starts its budget afresh."""


class Store:
    """One connection, for one thread at a time. After any error, close it and open another."""

    def __init__(self, path: Path) -> None:
        self._path, self._swept = path, 0.0
        database.create(path)
        self._file = path.stat()
        self._db = database.connect(path, LOCK_WAIT)
        try:
            database.migrate(self._db, path)
            self._db.execute("PRAGMA synchronous = NORMAL")
            self._db.execute("PRAGMA secure_delete = FAST")
            self._db.execute("PRAGMA journal_size_limit = 33554432")
            for file in (path, Path(f"{path}-wal"), Path(f"{path}-shm")):
                if file.exists() and file.stat().st_mode & 0o077:  # A copy or a restore can widen the mode.
                    file.chmod(0o600)
        except BaseException:
            self._db.close()
            raise

    def moved(self) -> bool:
        """The file was deleted or replaced, so what is written here would be lost."""
        return not (self._path.exists() and os.path.samestat(self._file, self._path.stat()))

    def save(self, records: Sequence[Record], totals: Sequence[Total], keep: "LedgerSettings", now: float) -> bool:
        """All or nothing. True when more old rows are left to delete."""
        with self._db:
            self._db.execute("BEGIN IMMEDIATE")
            database.version(self._db, self._path)  # A newer router may have migrated the file meanwhile.
            self._insert(f"INSERT INTO requests ({COLUMNS})", records)
            self._insert("INSERT OR REPLACE INTO spend", totals)
            # One row with a wrong clock must not expire all the others.
            return self._prune(keep, min(now, time.time()), len(records) + PRUNED_AT_ONCE)

    def close(self) -> None:
        self._db.close()

    def _insert(self, head: str, rows: Sequence[tuple[object, ...]]) -> None:
        """Many rows to a statement, since each statement hands over the GIL and must then queue for it."""
        done = 0
        for size in (256, 64, 16, 4, 1):  # Few sizes, so that the statements stay prepared.
            while len(rows) - done >= size:
                values = ",".join([f"({','.join('?' * len(rows[0]))})"] * size)
                self._db.execute(f"{head} VALUES {values}", list(chain.from_iterable(rows[done : done + size])))
                done += size

    def _prune(self, keep: "LedgerSettings", now: float, most: int) -> bool:
        if now - self._swept > DAY:
            self._db.execute("DELETE FROM spend WHERE at < ?", (now - SPEND_KEPT,))
            self._swept = now
        surplus = self._delete("seq <= (SELECT max(seq) FROM requests) - ?", keep.max_rows, most)
        expired = self._delete("at < ?", now - keep.keep_days * DAY, most)
        return most in (surplus, expired)

    def _delete(self, condition: str, bound: float, most: int) -> int:
        statement = f"DELETE FROM requests WHERE seq IN (SELECT seq FROM requests WHERE {condition} LIMIT ?)"
        return self._db.execute(statement, (bound, most)).rowcount
