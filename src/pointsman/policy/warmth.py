"""What a served call leaves behind: the conversation's model and warm caches, and the top model's would-be bill."""

from msgspec.structs import replace

from pointsman.catalog.model import Model
from pointsman.catalog.registry import Registry
from pointsman.money import Usage
from pointsman.policy.decision import Decision
from pointsman.policy.ladder import is_side_call, repeats_prefix
from pointsman.policy.ranking import top_model
from pointsman.signals.model import Signals
from pointsman.state.values import ConversationState, Warmth
from pointsman.verdict import Verdict

HOUR = 3600
LEAST_CACHED = 1024
"""Providers do not cache a shorter prompt."""


def live_warmth(conversation: ConversationState | None, name: str, now: float) -> Warmth | None:
    """Returns what this model still has cached of the conversation."""
    warmth = conversation.warm.get(name) if conversation else None
    return warmth if warmth and now < warmth.until else None


def warm_tokens(conversation: ConversationState, name: str, now: float) -> int:
    """Returns how many tokens of the conversation this model still has cached."""
    warmth = live_warmth(conversation, name, now)
    return warmth.tokens if warmth else 0


def cached_tokens(model: Model, usage: Usage) -> int:
    """Returns what a call left in the cache.

    A model that caches only on request reports it; the others cache every prompt.
    """
    reports = model.quirks.cache_markers and not usage.estimated
    cached = usage.cache_read + usage.cache_write if reports else usage.input
    return cached if cached >= LEAST_CACHED else 0


def lifetime(model: Model, usage: Usage, before: ConversationState | None) -> int:
    """The seconds for which this call's prompt stays cached. One that only read the cache leaves that as it was."""
    warmth = before.warm.get(model.name) if before and usage.cache_read and not usage.cache_write else None
    return HOUR if usage.cache_write_hour or (warmth and warmth.seconds == HOUR) else model.provider.cache_seconds


def remember(
    previous: ConversationState | None,
    signals: Signals,
    verdict: Verdict | None,
    decision: Decision,
    served: Model,
    usage: Usage,
    now: float,
    started: float | None = None,
) -> ConversationState | None:
    """The conversation after this call. A call on the side only extends the life of a cache that it read.

    `decision` is `as_served`. A cache's lifetime runs from `started`, the start of the call.
    """
    started = now if started is None else started
    if is_side_call(signals):
        return _read_again(previous, served.name, started) if usage.cache_read and repeats_prefix(signals) else previous
    # A history that was compacted, or has halved, was rewritten, so no model's cache holds its prefix.
    intact = previous.warm if previous and not signals.just_compacted else {}
    warm = {
        name: warmth
        for name, warmth in intact.items()
        if name != served.name and now < warmth.until and warmth.tokens < 2 * usage.input
    }
    rescued = served.name != decision.model
    effort = decision.effort
    if cached := cached_tokens(served, usage):
        seconds = lifetime(served, usage, previous)
        warm[served.name] = Warmth(cached, started + seconds, effort, seconds)
    changes = dict(previous.effort_changes) if previous and not signals.just_compacted else {}
    changes.pop(served.name, None)
    if decision.effort_changes and not rescued:
        changes[served.name] = decision.effort_changes
    return ConversationState(
        model=served.name,
        at=now,
        user_turn_digest=signals.user_turn_digest,
        verdict=verdict,
        effort=effort,
        rescued=rescued,
        warm=warm,
        output=usage.output,
        payer=served.payer,
        basis=decision.basis,
        effort_changes=changes,
    )


def _read_again(conversation: ConversationState | None, name: str, at: float) -> ConversationState | None:
    """Returns the conversation with the life of this model's cache counted afresh from `at`."""
    if not (conversation and (warmth := live_warmth(conversation, name, at))):
        return conversation
    warmth = replace(warmth, until=max(warmth.until, at + warmth.seconds))
    return replace(conversation, warm={**conversation.warm, name: warmth})


def _usage_on_one_model(
    signals: Signals, previous: ConversationState | None, usage: Usage, now: float, cache_seconds: int
) -> Usage:
    """This call's tokens as they would fall had one model served the whole conversation, with no renewals."""
    read = usage.cache_read
    written = usage.cache_write
    if previous and repeats_prefix(signals) and not signals.just_compacted:
        warmth = previous.warm.get(previous.model)
        if now - previous.at < max(cache_seconds, HOUR if usage.cache_write_hour else 0):
            read = max(read, min(warmth.tokens if warmth else 0, usage.input))
        elif any(other.unrenewed and other.unrenewed < now for other in previous.warm.values()):
            written += read  # Only a renewal kept it.
            read = 0
    written = min(written, usage.input - read)
    return Usage(
        fresh=usage.input - read - written,
        cache_read=read,
        cache_write=written,
        cache_write_hour=min(usage.cache_write_hour, written),
        output=usage.output,
    )


def top_cost(
    registry: Registry,
    signals: Signals,
    previous: ConversationState | None,
    usage: Usage,
    now: float,
    served: str = "",
    started: float | None = None,
) -> int | None:
    """Returns what the top model would charge for this call, had it served the whole conversation. None: no price.

    Prices and caches are as they were at `started`, the start of the call.
    """
    top = top_model(registry)
    if top is None or top.prices is None:
        return None
    started = now if started is None else started
    prices = top.prices.at(started)
    seconds = top.provider.cache_seconds
    if previous and previous.model == served == top.name and started - previous.at < seconds:
        return prices.cost(usage)  # It did serve, so its cache hits are known and need no guess.
    return prices.cost(_usage_on_one_model(signals, previous, usage, started, seconds))
