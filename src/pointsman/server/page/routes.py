"""What the page's script asks for. These routes serve the page alone, and may change with it."""

import asyncio
from collections.abc import Iterator, Sequence
from typing import Annotated, Literal, TypeVar

import msgspec
from msgspec.structs import replace
from starlette.requests import Request
from starlette.routing import Route

from pointsman.config import Settings
from pointsman.errors import RequestError
from pointsman.ledger import Ledger, documents, history, reports
from pointsman.ledger.database import LedgerError
from pointsman.ledger.record import wordless
from pointsman.ledger.row import Row
from pointsman.policy import top_model
from pointsman.router.engine import Engine
from pointsman.server.activity import RECENT, Activity
from pointsman.server.endpoints import route
from pointsman.server.page import fleet

T = TypeVar("T")

_PERIODS = {"hour": (60, 60), "day": (900, 96), "week": (7200, 84), "month": (28_800, 90)}
"""The seconds in a step of the chart, and the number of steps."""
_DEAREST = 6
_SHOWN_UNDER_WAY = 20


class _Since(msgspec.Struct):
    after: Annotated[int, msgspec.Meta(ge=0, le=history.MOST)] = 0
    """The cursor of the reply before."""


class _Period(msgspec.Struct):
    period: Literal["hour", "day", "week", "month"] = "day"


def routes(activity: Activity, notice: str) -> list[Route]:
    """`notice` stands at the top of the page."""

    async def state(engine: Engine, request: Request) -> object:
        settings = await engine.ready()
        registry, now = settings.registry, engine.clock.now()
        rows, cursor, unread = await _feed(engine.ledger, settings, activity, _query(request, _Since).after)
        return {
            "notice": notice,
            "preset": settings.policy.preset,
            "endpoint": registry.endpoint,
            "problems": list(dict.fromkeys(_problems(engine, settings, unread))),
            "models": fleet.models(registry),
            "providers": fleet.providers(registry, engine.memory.rests, activity.recent.copy(), now),
            "under_way": [
                {"seconds": now - at, "model": run.decision().model if run.began else ""}
                for run, at in list(activity.under_way.items())[:_SHOWN_UNDER_WAY]
            ],
            "rows": [documents.in_full(replace(wordless(row), situation=None)) for row in rows],
            "cursor": cursor,
        }

    return [route("GET", "/page/state", state), route("GET", "/page/spend", _spend)]


async def _feed(ledger: Ledger, settings: Settings, activity: Activity, after: int) -> tuple[Sequence[Row], int, str]:
    """Rows, the next cursor, and why the ledger could not be read. Without the ledger, memory has the newest."""

    def read() -> list[history.Entry]:
        ledger.flush()
        return history.recent(ledger.path, RECENT, after=after)

    if not settings.config.ledger.enabled:
        return activity.recent.copy(), after, ""
    try:
        entries = await asyncio.to_thread(read)
    except LedgerError as error:
        return activity.recent.copy(), after, error.message
    if ledger.problem:
        return activity.recent.copy(), after, ""
    return [entry.row for entry in entries], entries[-1].cursor if entries else after, ""


def _problems(engine: Engine, settings: Settings, unread: str) -> Iterator[str]:
    if problem := engine.source.problem:
        yield f"The configuration is broken, so the last good one stays in use. {problem}"
    yield from settings.warnings
    yield from settings.registry.notes
    if problem := engine.ledger.problem or unread:
        yield f"{problem} Requests are still served."
    if dropped := engine.ledger.dropped:
        yield f"Requests missing from the ledger, and so from the spend: {dropped:,}."


async def _spend(engine: Engine, request: Request) -> object:
    settings, path = engine.settings(), engine.ledger.path
    step, steps = _PERIODS[_query(request, _Period).period]
    now = engine.clock.now()
    since = (int(now) // step + 1 - steps) * step
    stats = await asyncio.to_thread(reports.stats, path, since=since, top=_DEAREST)
    points = await asyncio.to_thread(reports.series, path, step, since=since)
    top = top_model(settings.registry)
    return {
        "recording": settings.config.ledger.enabled,
        "since": since,
        "now": now,
        "step": step,
        "top_model": top.name if top else "",
        "total": documents.document(stats.total),
        "models": documents.document(stats.models),
        "more_models": stats.distinct["models"] - len(stats.models),
        "points": documents.document(points),
    }


def _query(request: Request, shape: type[T]) -> T:
    try:
        return msgspec.convert(dict(request.query_params), shape, strict=False)
    except msgspec.ValidationError as error:
        raise RequestError(f"The query cannot be used: {error}") from None
