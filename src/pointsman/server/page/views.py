"""The page's questions to the ledger, and their answers. They block, and hold no prompt or provider's words."""

from sqlite3 import Connection
from typing import Annotated, Literal

from msgspec import Meta, Struct
from msgspec.structs import asdict, replace

from pointsman.config import Settings
from pointsman.ledger import comparison, documents, history, reports, sessions, sums
from pointsman.ledger.budget import DAY
from pointsman.ledger.filters import Filter, Outcome
from pointsman.ledger.record import redacted
from pointsman.ledger.tables import HOUR

Period = Literal["hour", "day", "week", "month", "all"]
Count = Annotated[int, Meta(ge=0, le=history.MOST)]

_SECONDS: dict[Period, int] = {"hour": HOUR, "day": DAY, "week": 7 * DAY, "month": 30 * DAY}
_STEPS = (10, 30, 60, 120, 300, 900, HOUR, 3 * HOUR, 6 * HOUR, 12 * HOUR, DAY, 2 * DAY, 7 * DAY, 30 * DAY, 365 * DAY)
_MOST_BARS = 60
_SESSIONS_ON_A_PAGE = 12
_CALLS_ON_A_PAGE = 25


class SpendQuery(Struct):
    """The period, and the project if only one is wanted."""

    period: Period = "day"
    project: str = ""


class SessionsQuery(SpendQuery):
    """A page of sessions. A search covers the whole ledger, whatever the period."""

    search: str = ""
    order: sessions.Order = "newest"
    offset: Count = 0


class SessionQuery(Struct):
    """One session."""

    name: str


class CallsQuery(Struct):
    """A page of calls. All but the last two fields are a `Filter`'s."""

    search: str = ""
    session: str | None = None
    model: str = ""
    outcome: Outcome | None = None
    status: Count | None = None
    slower: float | None = None
    since: float = 0
    until: float | None = None
    through: Count | None = None
    order: history.Order = "newest"
    offset: Count = 0


def spend(db: Connection, query: SpendQuery, settings: Settings, now: float) -> object:
    """Returns a period's totals, its chart, and what else it could have cost."""
    wanted = Filter(since=_since(query.period, now), project=query.project)
    groups = sums.groups(db, wanted)
    return {
        "total": sums.figures(groups),
        "models": sums.breakdown(groups, "model"),
        "projects": sums.breakdown(groups, "project"),
        "all_projects": sessions.projects(db),
        "comparison": comparison.compare(groups, settings.registry, settings.policy, now),
        "checks": reports.checks(db, wanted),
        "chart": _chart(db, wanted, wanted.since or history.first_time(db) or now, now),
    }


def session_list(db: Connection, query: SessionsQuery, settings: Settings, now: float) -> object:
    """Returns a page of sessions."""
    since = 0 if query.search else _since(query.period, now)
    wanted = Filter(since=since, project=query.project, search=query.search)
    found = sessions.search(db, wanted, order=query.order, offset=query.offset, limit=_SESSIONS_ON_A_PAGE)
    return {"sessions": found.sessions, "count": found.count, "size": _SESSIONS_ON_A_PAGE}


def session(db: Connection, query: SessionQuery, settings: Settings, now: float) -> object:
    """Returns one session's chart, and where its money went."""
    wanted = Filter(session=query.name)
    return {
        "comparison": reports.compare(db, settings, now, wanted),
        "chart": _chart(db, wanted, *sessions.span(db, query.name)),
    }


def calls(db: Connection, query: CallsQuery, settings: Settings, now: float) -> object:
    """Returns a page of calls, with the count and cost of all that match."""
    fields = asdict(query)
    del fields["order"], fields["offset"]
    found = history.search(db, Filter(**fields), order=query.order, offset=query.offset, limit=_CALLS_ON_A_PAGE)
    return {
        "rows": [documents.in_full(replace(redacted(entry.row), snapshot=None)) for entry in found.entries],
        "count": found.calls,
        "cost_usd": documents.usd(None if found.unpriced and not found.cost else found.cost),
        "unpriced": found.unpriced,
        "offset": query.offset,
        "size": _CALLS_ON_A_PAGE,
        "newest": history.cursor_before(db, 0),
    }


def _since(period: Period, now: float) -> float:
    return now - _SECONDS[period] if period in _SECONDS else 0


def _chart(db: Connection, wanted: Filter, start: float, end: float) -> object:
    step = next((step for step in _STEPS if (end - start) / step <= _MOST_BARS), _STEPS[-1])
    return {"start": start // step * step, "end": end, "step": step, "points": reports.series(db, step, wanted=wanted)}
