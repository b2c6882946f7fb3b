"""When to renew a conversation's prompt cache through a pause, and when to give up.

A renewal reads the cache, which costs a small share of writing it again. Renewing goes on for as long as the pauses
that this user has made say that it will pay. Pauses are counted in renewals, so they scale with the cache's lifetime.
"""

import math
from itertools import accumulate

from msgspec import Struct
from msgspec.structs import replace

from pointsman.catalog.model import Model
from pointsman.money import Usage
from pointsman.policy.decision import Decision
from pointsman.policy.ladder import is_side_call
from pointsman.policy.switching import rewrite_cost
from pointsman.policy.warmth import HOUR, cached_tokens, lifetime
from pointsman.presets import Policy
from pointsman.signals.model import Signals
from pointsman.state.values import ConversationState, Pauses

RENEW_AT = 0.93
"""The share of the cache's lifetime after which it is renewed. The rest allows for a slow start of the call."""
MOST_RENEWALS = 24
LONGEST_WATCH = 2 * HOUR
"""No cache is renewed later than this after the user's last call."""
MEMORY = 1000
"""When this many pauses have been counted, their weight is halved, so that recent habits lead."""
NEARLY = 0.93
"""The last few per cent of an expected saving rest on a handful of long pauses, and so are not pursued."""
MOST_LIFETIMES = 8
RENEWAL_OUTPUT = 16
"""The least output cap that every provider accepts. The Messages API accepts 1."""

_PRIOR = (*(40 / needed**1.5 for needed in range(1, MOST_RENEWALS + 1)), 50.0)
"""What is believed before any pause is seen, as `Pauses.counts`. The curve is that of real Claude Code sessions."""


class RenewalPlan(Struct, frozen=True, gc=False):
    """Renew `count` times, each `every` seconds after the start of the call before."""

    every: float
    count: int
    max_output: int = RENEWAL_OUTPUT


def plan(
    signals: Signals,
    decision: Decision,
    served: Model,
    usage: Usage,
    policy: Policy,
    pauses: Pauses,
    before: ConversationState | None = None,
) -> RenewalPlan | None:
    """The renewals that should follow this call, in place of any under way.

    None leaves those as they are: this call is not the one that the conversation's next turn will build on.
    """
    if not _main_thread(signals) or decision.basis == "chore":
        return None
    seconds = lifetime(served, usage, before)
    every = RENEW_AT * seconds
    tokens = cached_tokens(served, usage)
    if not (policy.keep_warm and tokens and seconds and served.prices and _renewable(served)):
        return RenewalPlan(every, 0)
    if served.name != decision.model:  # A fallback served, and the next call goes back to the chosen model.
        return None
    output = 1 if served.provider.dialect == "messages" else RENEWAL_OUTPUT
    price = served.prices.cost(Usage(cache_read=tokens, output=output))
    count = _best_count(pauses.counts.get(seconds), price, _loss(served, tokens))
    return RenewalPlan(every, min(count, int(LONGEST_WATCH / every)), output)


def learn(
    pauses: Pauses, signals: Signals, before: ConversationState | None, served: Model, usage: Usage, started: float
) -> Pauses:
    """Adds the pause that this call ended to the counts. Returns the same object when there was none.

    Each conversation ends with a pause that never does. That one is counted at its start, so no timer is needed.
    """
    seconds = lifetime(served, usage, before)
    if not (_main_thread(signals) and seconds and _renewable(served)):
        return pauses
    needed = math.ceil((started - before.at - seconds) / (RENEW_AT * seconds)) if before else MOST_RENEWALS + 1
    if needed < 1:
        return pauses
    counts = list(pauses.counts.get(seconds) or (0.0,) * len(_PRIOR))
    counts[min(needed, len(counts)) - 1] += 1
    if sum(counts) > MEMORY:
        counts = [count / 2 for count in counts]
    others = [item for item in pauses.counts.items() if item[0] != seconds][1 - MOST_LIFETIMES :]
    return Pauses(dict([*others, (seconds, tuple(counts))]))


def renewed(conversation: ConversationState, model: Model, usage: Usage, started: float) -> ConversationState | None:
    """The conversation after a renewal. None when the provider cached nothing, so that renewing should stop."""
    warmth = conversation.warm.get(model.name)
    if warmth is None or not (usage.cache_read or usage.cache_write):
        return None
    until = max(warmth.until, started + max(warmth.seconds, lifetime(model, usage, conversation)))
    warmth = replace(warmth, until=until, unrenewed=warmth.unrenewed or warmth.until)
    return replace(conversation, warm={**conversation.warm, model.name: warmth})


def _main_thread(signals: Signals) -> bool:
    return signals.interactive and not signals.subagent and not is_side_call(signals)


def _renewable(model: Model) -> bool:
    """Whether it is metered, and a read is known to extend its cache. Gemini's implicit cache promises nothing."""
    return model.payer in ("own_key", "credits") and not model.local and model.provider.dialect != "gemini"


def _loss(model: Model, tokens: int) -> int:
    """Returns what a lapse costs. A model that caches unasked charges the ordinary price for the prompt."""
    assert model.prices
    if model.quirks.cache_markers:
        return rewrite_cost(model.prices, tokens)
    return model.prices.cost(Usage(fresh=tokens)) - model.prices.cost(Usage(cache_read=tokens))


def _best_count(learned: tuple[float, ...] | None, price: int, loss: int) -> int:
    """The fewest renewals that make nearly the greatest expected saving."""
    counts = [prior + seen for prior, seen in zip(_PRIOR, learned, strict=True)] if learned else list(_PRIOR)
    still_paused = list(accumulate(reversed(counts)))[::-1]
    gains = (ended * loss - paused * price for ended, paused in zip(counts[:-1], still_paused, strict=False))
    savings = list(accumulate(gains, initial=0.0))
    enough = NEARLY * max(savings)
    return next(count for count, saving in enumerate(savings) if saving >= enough)
