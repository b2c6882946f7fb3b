"""A row as it is stored: columns for searches and sums, and the whole row as MessagePack."""

from bisect import bisect_left
from typing import NamedTuple

import msgspec
from msgspec.structs import replace

from pointsman.ledger.row import QUOTE, AttemptRecord, Row
from pointsman.money import NANO, Prices, Usage
from pointsman.policy.ladder import repeats_prefix
from pointsman.policy.pins import AUTO_CHEAP_FIRST
from pointsman.signals.model import Signals
from pointsman.terms import Effort

LABELS = ("project", "client", "model", "effort", "asked", "purpose", "flags", "band")
"""The columns that sums are grouped by. `asked` is the effort that the caller would have got with no router."""
MEASURES = (
    *("input", "cache_read", "cache_write", "cache_write_hour", "output"),
    *("cost", "overhead", "top_cost", "alone_read", "rewritten"),
)
"""The columns that are summed.

`alone_read` is the tokens that one model alone would have read from its cache, and `rewritten` those lost to a lapse.
"""
COLUMNS = ("at", "id", "session", "launch", "status", "failures", "seconds", *LABELS, *MEASURES)

FAILED = 1
CANCELLED = 2
RESCUED = 4
UNPRICED = 8
ESTIMATED = 16
COMPARED = 32
"""Its own cost and its cost on the top model are both known."""
AGENT = 64
SUBAGENT = 128
WORKING = 256
"""It got the conversation's working setting, at no effort of the user's choosing, so the dial would move it."""
RENEWAL = 512
DISCARDED = 1024
"""Its work failed a check, and was done again."""
CHORE = 2048
"""A plain chore, such as a commit, of which the boards say nothing."""
CHEAP_FIRST = 4096
"""It was a first attempt, which is done again if it fails its check."""

BANDS = (32_000, 100_000, 128_000, 200_000, 256_000, 272_000, 512_000)
"""Prompt sizes above which some provider raises its prices. Calls within one band can be priced by their sum."""
LARGEST = 10**15
"""No real call costs or counts this much, and sums of larger figures would overflow."""
ASSUMED = Prices(5 * NANO, NANO // 2, 25 * NANO // 4, 25 * NANO)
"""A budget counts a model whose price is unknown as a dear one, never as free."""

_OUTCOMES = {"ok": 0, "error": FAILED, "cancelled": CANCELLED}
_encode = msgspec.msgpack.Encoder().encode
decode = msgspec.msgpack.Decoder(Row).decode


class Record(NamedTuple):
    """A row that is ready for the disk."""

    columns: tuple[object, ...]
    """The values of `COLUMNS`."""
    body: bytes
    charge: "Charge"


class Charge(NamedTuple):
    """What a request takes from the budgets, in nanodollars."""

    at: float
    session: str
    amount: int
    assumed: int
    """The share of `amount` that is a guess, for want of a price."""


def encode(row: Row, *, prompts: bool) -> Record:
    """Raises ValueError or OverflowError for a row that SQLite could not hold."""
    worded = row.prompt or any(attempt.failure for attempt in row.attempts)
    return Record(columns(row), _encode(redacted(row) if worded and not prompts else row), charge(row))


def columns(row: Row) -> tuple[object, ...]:
    """Returns the values of `COLUMNS`. Raises OverflowError for figures that no real call has."""
    signals = row.signals
    decision = row.decision
    usage = row.usage
    flags = _OUTCOMES[row.outcome] | ESTIMATED * usage.estimated | SUBAGENT * signals.subagent
    failures = ""
    known = answer = 0
    for attempt in row.attempts:
        known += attempt.cost or 0
        if attempt.job == "work":
            answer = attempt.cost or 0
        elif attempt.job == "renewal":
            answer = attempt.cost or 0
            flags |= RENEWAL
        if failure := attempt.failure:
            failures += f" {attempt.model} {failure.status} {failure.kind} "
            flags |= RESCUED * rescued(row)
    if row.error:
        failures += f" {row.error} "
    cost = known if row.cost is None else row.cost
    top_cost = 0 if flags & RENEWAL else row.top_cost
    flags |= UNPRICED if row.cost is None else COMPARED * (top_cost is not None)
    if is_agents(signals):
        basis = decision.basis if decision and decision.model == row.model else ""
        flags |= AGENT | CHORE * (basis == "chore") | WORKING * (basis == "working" and not signals.effort)
    flags |= CHEAP_FIRST * signals.model.endswith(AUTO_CHEAP_FIRST)
    size = usage.input
    if abs(size) + abs(usage.cache_read) + abs(usage.output) + abs(cost) + abs(top_cost or 0) > LARGEST:
        raise OverflowError("its usage is beyond belief")
    asked = asked_effort(signals) or ""
    return (
        row.at,
        row.id,
        signals.session,
        signals.launch,
        row.status,
        failures,
        row.seconds,
        row.project,
        signals.client,
        row.model,
        row.effort or (decision and decision.effort) or asked,
        asked,
        "renewal" if flags & RENEWAL else signals.purpose,
        flags,
        bisect_left(BANDS, size),
        size,
        usage.cache_read,
        usage.cache_write,
        usage.cache_write_hour,
        usage.output,
        cost,
        cost - answer if row.attempts else 0,
        top_cost if flags & COMPARED else 0,
        *_cache_use(row),
    )


def _cache_use(row: Row) -> tuple[int, int]:
    """Returns the tokens that one model alone would have read from its cache, and those lost to a lapse."""
    usage = row.usage
    previous = row.snapshot and row.snapshot.conversation
    warmth = previous and previous.warm.get(previous.model)
    if not (previous and warmth) or row.signals.just_compacted or not repeats_prefix(row.signals):
        return usage.cache_read, 0
    repeated = min(warmth.tokens, usage.input)
    if row.at >= warmth.until:
        return usage.cache_read, max(repeated - usage.cache_read, 0)
    if warmth.unrenewed and row.at >= warmth.unrenewed:
        return 0, 0
    if previous.model == row.model and previous.effort == (row.decision and row.decision.effort):
        return usage.cache_read, 0  # Nothing was switched, so a miss would have happened anyway.
    return max(usage.cache_read, repeated), 0


def asked_effort(signals: Signals) -> Effort | None:
    """Returns the effort that a call would have got with no router."""
    return signals.effort or signals.default_effort


def is_agents(signals: Signals) -> bool:
    """Whether a coding agent made the call, so that the public boards speak of its effort and quality."""
    return signals.agent and bool(signals.tools or not signals.purpose)  # aider offers no tools.


def charge(row: Row) -> Charge:
    """Returns what a row takes from the budgets."""
    if row.cost is not None:
        return Charge(row.at, row.signals.session, row.cost, 0)
    assumed = sum(ASSUMED.cost(attempt.usage or Usage()) for attempt in row.attempts if attempt.cost is None)
    known = sum(attempt.cost or 0 for attempt in row.attempts)
    return Charge(row.at, row.signals.session, known + assumed, assumed)


def rescued(row: Row) -> bool:
    """Whether the caller got an answer although an attempt at it failed."""
    return row.outcome == "ok" and any(attempt.failure and attempt.job == "work" for attempt in row.attempts)


def redacted(row: Row) -> Row:
    """Returns the row without the prompt, and without anything that a provider said, since errors can quote it."""
    return replace(
        row,
        prompt="",
        attempts=tuple(map(_redacted_attempt, row.attempts)),
        notes=tuple(note.partition(QUOTE)[0] for note in row.notes),
    )


def _redacted_attempt(attempt: AttemptRecord) -> AttemptRecord:
    if not (failure := attempt.failure):
        return attempt
    code = failure.code if len(failure.code) <= 64 and failure.code.isascii() and failure.code.isidentifier() else ""
    return replace(attempt, failure=replace(failure, message="", code=code))
