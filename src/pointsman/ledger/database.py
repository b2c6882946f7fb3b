"""The ledger's file: how it is opened, and its schema."""

import os
import sqlite3
import threading
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from time import sleep

from pointsman.errors import PointsmanError

FILE_NAME = "ledger.db"
APPLICATION_ID = int.from_bytes(b"Pnts")
READ_WAIT = 5.0

MIGRATIONS: tuple[tuple[str, ...], ...] = (
    (
        f"PRAGMA application_id = {APPLICATION_ID}",
        """CREATE TABLE requests (
            seq INTEGER PRIMARY KEY, id TEXT NOT NULL, at REAL NOT NULL,
            model TEXT NOT NULL, purpose TEXT NOT NULL, session TEXT NOT NULL, flags INTEGER NOT NULL,
            input INTEGER NOT NULL, cache_read INTEGER NOT NULL, output INTEGER NOT NULL,
            cost INTEGER NOT NULL, overhead INTEGER NOT NULL, top_cost INTEGER,
            shard INTEGER NOT NULL, body BLOB NOT NULL
        )""",
        # It holds all that sums and searches read, so they never page through the bodies.
        """CREATE INDEX figures ON requests (
            at, id, model, purpose, session, flags, input, cache_read, output, cost, overhead, top_cost
        )""",
        """CREATE TABLE spend (
            scope BLOB, tally BLOB, amount INTEGER NOT NULL, assumed INTEGER NOT NULL, at REAL NOT NULL,
            PRIMARY KEY (scope, tally)
        ) WITHOUT ROWID""",
    ),
)
"""The statements that lead from each version to the next. Append a step; never edit one."""

_ADVICE = {
    sqlite3.SQLITE_BUSY: "Another program holds its lock.",
    sqlite3.SQLITE_FULL: "Free some disk space, or lower ledger.max_rows.",
    sqlite3.SQLITE_CORRUPT: "Move the file aside, and a new one is started.",
    sqlite3.SQLITE_NOTADB: "Move the file aside, and a new one is started.",
}
_creating = threading.Lock()


class LedgerError(PointsmanError):
    status = 503
    code = "ledger_unavailable"


def explain(path: Path, error: Exception) -> LedgerError:
    if isinstance(error, LedgerError):
        return error
    advice = _ADVICE.get(_code(error), "Check the disk and the file's permissions.")
    return LedgerError(f"The ledger {path} cannot be used: {error}. {advice}")


def busy(error: Exception) -> bool:
    return _code(error) == sqlite3.SQLITE_BUSY


def _code(error: Exception) -> int:
    return getattr(error, "sqlite_errorcode", 0) & 0xFF


def connect(path: Path, wait: float) -> sqlite3.Connection:
    """To an existing file. The connection commits each statement, and any one thread at a time may use it."""
    uri = f"{path.absolute().as_uri()}?mode=rw"
    return sqlite3.connect(uri, uri=True, timeout=wait, isolation_level=None, check_same_thread=False)


@contextmanager
def reading(path: Path) -> Iterator[sqlite3.Connection]:
    """A ledger that has not been started reads as an empty one, and is not created. Raises LedgerError."""
    try:
        started = path.exists() and path.stat().st_size
        with closing(connect(path, READ_WAIT) if started else sqlite3.connect(":memory:", isolation_level=None)) as db:
            migrate(db, path)
            yield db
    except sqlite3.Error as error:
        raise explain(path, error) from None


def create(path: Path) -> None:
    """An empty file for its owner alone, unless there is one. SQLite gives its side files the same mode."""
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    # Closing a descriptor drops every lock that this process has on the file, so an existing one is left unopened.
    with _creating:
        if not path.exists():
            os.close(os.open(path, os.O_CREAT | os.O_WRONLY, 0o600))


def version(db: sqlite3.Connection, path: Path) -> int:
    """0 for an empty file. Refuses a file that this release cannot understand."""
    found, application, tables = db.execute(
        "SELECT *, (SELECT count(*) FROM sqlite_master) FROM pragma_user_version, pragma_application_id"
    ).fetchone()
    if tables and application != APPLICATION_ID:
        raise LedgerError(f"{path} is a database, but not a Pointsman ledger. Move it aside, and a new one is started.")
    if found > len(MIGRATIONS):
        raise LedgerError(
            f"The ledger {path} has format {found}, and this Pointsman knows formats up to {len(MIGRATIONS)}. "
            "Upgrade Pointsman, or move the file aside."
        )
    return int(found)


def migrate(db: sqlite3.Connection, path: Path) -> None:
    """All the steps or none."""
    if version(db, path) == len(MIGRATIONS):
        return
    db.execute("PRAGMA page_size = 16384")  # Bodies of a kilobyte or two leave much of a smaller page empty.
    _use_wal(db)
    with db:
        db.execute("BEGIN IMMEDIATE")
        for step in MIGRATIONS[version(db, path) :]:  # Asked again: another router may have got here first.
            for statement in step:
                db.execute(statement)
        db.execute(f"PRAGMA user_version = {len(MIGRATIONS)}")


def _use_wal(db: sqlite3.Connection) -> None:
    """When routers start a file together, SQLite refuses all but one at once, without waiting for the lock."""
    for pause in (0.01, 0.05, 0.25, 0):
        try:
            db.execute("PRAGMA journal_mode = WAL")
            return
        except sqlite3.OperationalError as error:
            if not (pause and busy(error)):
                raise
            sleep(pause)
