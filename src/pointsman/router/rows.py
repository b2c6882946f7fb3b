"""Turns what has happened to a request into its ledger row."""

from pathlib import PurePath
from typing import Any

from pointsman.errors import PointsmanError, UpstreamError
from pointsman.ledger.row import Row
from pointsman.money import Usage
from pointsman.router.context import RequestContext
from pointsman.terms import Dialect

CANCELLED = 499


def row_of(context: RequestContext, dialect: Dialect, error: BaseException | None, **fields: Any) -> Row:
    """Returns the row of a request that has ended, with `error` if it failed. `fields` describe its answer."""
    status, code = _status(error)
    settings = context.settings
    return Row(
        id=context.id,
        at=context.at,
        dialect=dialect,
        preset=settings.policy.preset,
        project=PurePath(context.launch.folder).name if context.launch else "",
        signals=context.signals,
        snapshot=context.snapshot,
        verdict=context.verdict,
        decision=context.decision,
        attempts=tuple(context.attempts),
        notes=tuple(context.notes),
        outcome="ok" if error is None else "cancelled" if status == CANCELLED else "error",
        status=status,
        error=code,
        cost=context.cost(),
        seconds=context.elapsed(),
        prompt=context.judge_input.words if settings.config.ledger.prompts else "",
        **fields,
    )


def internal_row(context: RequestContext, dialect: Dialect = "chat") -> Row:
    """Returns the row of a request that the router made for itself, as its last attempt ended."""
    if not context.attempts:
        return row_of(context, dialect, None)
    last = context.attempts[-1]
    error = UpstreamError(last.failure) if last.failure else None
    return row_of(context, dialect, error, model=last.model, usage=last.usage or Usage())


def _status(error: BaseException | None) -> tuple[int, str]:
    if error is None:
        return 200, ""
    if isinstance(error, PointsmanError):
        return error.status, error.failure.kind if isinstance(error, UpstreamError) else error.code
    return (500, "internal_error") if isinstance(error, Exception) else (CANCELLED, "")
