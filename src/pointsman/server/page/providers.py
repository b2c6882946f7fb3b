"""Providers and models, as the page shows them. No address or key is among the facts."""

import os
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence

from pointsman.catalog.model import Model, Provider
from pointsman.config import Settings
from pointsman.errors import Failure, FailureClass
from pointsman.ledger.row import Row
from pointsman.money import dollars
from pointsman.policy.ranking import by_tier
from pointsman.state.cooldowns import Cooldowns

SHOWN_CALLS = 24
_REQUESTS_FAULT: frozenset[FailureClass] = frozenset(
    {"overflow", "bad_request", "content_filter", "capability", "tools_with_reasoning"}
)
"""A provider that gives one of these is in good health."""
_VARIABLE = re.compile(r"[A-Z][A-Z0-9_]*_(KEYS?|TOKEN)")
"""A `key_env` that looks otherwise may be a key that was pasted there by mistake."""


def describe(settings: Settings, cooldowns: Cooldowns, recent: Iterable[Row], now: float) -> dict[str, object]:
    """Returns the models in priority order, what outranks that order, and each provider's health."""
    registry = settings.registry
    leaders = {tier: group[0] for tier, group in by_tier(registry).items() if group}
    members: defaultdict[str, list[Model]] = defaultdict(list)
    for model in registry.models.values():
        members[model.provider.name].append(model)
    calls = _calls_by_provider(recent)
    return {
        "endpoint": registry.endpoint_mode,
        "preset": settings.policy.preset,
        "models": [_model(model, leaders.get(model.tier), now) for model in registry.models.values()],
        "outranking": list(_outranking(settings)),
        "providers": [_provider(models, calls[name], cooldowns, now) for name, models in members.items()],
    }


def _model(model: Model, leader: Model | None, now: float) -> dict[str, object]:
    prices = model.prices and model.prices.at(now)
    return {
        "name": model.name,
        "tier": model.tier,
        "tag": "pass" if model.tagged_pass else model.tier if model.tier_source == "tag" else "",
        "guessed": model.tier_source == "guess",
        "leader": leader and leader.name,
        "payer": model.payer,
        "window": model.window,
        "price_in_usd": dollars(prices.fresh) if prices else None,
        "price_out_usd": dollars(prices.output) if prices else None,
    }


def _outranking(settings: Settings) -> Iterator[str]:
    """Yields a sentence for each setting that decides before the models' order does."""
    registry = settings.registry
    if registry.endpoint_mode:
        if os.environ.get("POINTSMAN_ENDPOINT_MODEL"):
            yield "POINTSMAN_ENDPOINT_MODEL names the model that serves."
        return
    for role, name in registry.roles.items():
        yield f"The role {role} goes to {name}."
    if registry.default_vendor:
        yield f"The default vendor is {registry.default_vendor}, so its models come first."
    if settings.config.rules:
        yield "The configuration's rules decide the calls that they match."


def _calls_by_provider(recent: Iterable[Row]) -> defaultdict[str, list[Failure | None]]:
    """Returns how each provider's recent calls ended: None for an answer."""
    calls: defaultdict[str, list[Failure | None]] = defaultdict(list)
    for row in recent:
        for attempt in row.attempts:
            if attempt.then != "cancelled" and not (attempt.failure and attempt.failure.kind in _REQUESTS_FAULT):
                calls[attempt.model.partition("@")[0]].append(attempt.failure)
    return calls


def _provider(
    models: Sequence[Model], calls: Sequence[Failure | None], cooldowns: Cooldowns, now: float
) -> dict[str, object]:
    provider = models[0].provider
    left = cooldowns.left(now)
    cooling = [model.name for model in models if model.name in left]
    last = calls[-1] if calls else None
    causes: defaultdict[str, list[str]] = defaultdict(list)
    for name in cooling:
        kind = cooldowns.by_name[name].cause
        failure = next((failure for failure in reversed(calls) if failure and failure.kind == kind), None)
        causes[_cause(failure) if failure else kind].append(name)
    if last:
        causes.setdefault(_cause(last), [])
    return {
        "name": provider.name,
        "state": _state(provider, len(cooling) / len(models), calls),
        "key_env": provider.key_env if _VARIABLE.fullmatch(provider.key_env) else "",
        "calls": [_cause(failure) if failure else "ok" for failure in calls[-SHOWN_CALLS:]],
        "troubles": [
            {"cause": cause, "models": names, "seconds": max((left[name] for name in names), default=0)}
            for cause, names in causes.items()
        ],
    }


def _cause(failure: Failure) -> str:
    return "unreachable" if failure.unreachable else failure.kind


def _state(provider: Provider, share_cooling: float, calls: Sequence[Failure | None]) -> str:
    if provider.lacks_key:
        return "no_key"
    if share_cooling:
        return "cooling" if share_cooling == 1 else "partly_cooling"
    if not calls:
        return "idle"
    return "failing" if calls[-1] else "answering"
