"""Reading rows back. Each function opens the file for itself, so any thread may call it, and raises LedgerError."""

from collections.abc import Iterator
from pathlib import Path

import msgspec

from pointsman.ledger import record
from pointsman.ledger.database import LedgerError, reading
from pointsman.ledger.row import Row

PAGE = 1000
MOST = 2**62


class Entry(msgspec.Struct, frozen=True):
    cursor: int
    """It grows in the order in which requests ended."""
    row: Row


def cursor_before(path: Path, count: int) -> int:
    """The cursor that the newest `count` rows come after."""
    with reading(path) as db:
        query = "SELECT seq FROM requests ORDER BY seq DESC LIMIT 1 OFFSET ?"
        found = db.execute(query, (min(count, MOST),)).fetchone()
    return found[0] if found else 0


def entries(path: Path, after: int = 0, *, since: float = 0) -> Iterator[Entry]:
    """The rows after a cursor, oldest first, a page at a time. Rows that this release cannot read are left out."""
    with reading(path) as db:
        newest, first = db.execute(
            "SELECT (SELECT max(seq) FROM requests),"
            " CASE WHEN ?1 > 0 THEN (SELECT min(seq) FROM requests INDEXED BY figures WHERE at >= ?1) ELSE 1 END",
            (since,),
        ).fetchone()
        if newest is None or first is None:
            return
        after = max(first - 1, after if after <= newest else 0)  # A cursor past the end belongs to an earlier file.
        query = "SELECT seq, body FROM requests NOT INDEXED WHERE seq > ? AND seq <= ? AND at >= ? ORDER BY seq LIMIT ?"
        while page := db.execute(query, (after, newest, since, PAGE)).fetchall():
            after = page[-1][0]
            for seq, body in page:
                try:
                    yield Entry(seq, record.decode(body))
                except msgspec.DecodeError:
                    continue


def recent(path: Path, limit: int = 50, *, after: int = 0) -> list[Entry]:
    """At most the newest `limit` of the rows after a cursor, oldest first."""
    if after > cursor_before(path, 0):
        after = 0
    return list(entries(path, max(after, cursor_before(path, limit))))[-limit:] if limit > 0 else []


def find(path: Path, request_id: str) -> Row | None:
    """The newest row whose id is, or starts with, `request_id`."""
    if not (request_id and request_id.isascii()):
        return None
    with reading(path) as db:
        query = "SELECT seq FROM requests INDEXED BY figures WHERE id >= ?1 AND id < ?1 || x'7f' ORDER BY at DESC"
        found = db.execute(f"SELECT body FROM requests WHERE seq = ({query} LIMIT 1)", (request_id,)).fetchone()
    try:
        return record.decode(found[0]) if found else None
    except msgspec.DecodeError as error:
        raise LedgerError(f"That row cannot be read ({error}). A newer Pointsman may have written it.") from None
