"""What the end of an attempt teaches the router."""

from collections.abc import Sequence
from typing import get_args

from pointsman.catalog.model import Model
from pointsman.errors import Failure
from pointsman.ledger.row import Job
from pointsman.money import Usage
from pointsman.recovery import PastAttempt, Repair, provider_wide
from pointsman.router.context import RequestContext
from pointsman.terms import Capability

_CAPABILITIES: tuple[Capability, ...] = get_args(Capability)


def record_success(context: RequestContext, model: Model, usage: Usage, past: Sequence[PastAttempt], job: Job) -> None:
    """Ends the model's cooldown, drops the limits that its answer disproves, and keeps the repairs that last."""
    if context.dry:
        return
    state = context.engine.state
    used = context.signals.needs if job == "work" else frozenset()
    state.served(model.name, 0 if usage.estimated else usage.input, used)
    for attempt in past:
        if attempt.model is model and isinstance(attempt.step, Repair):
            if not attempt.step.lasting:
                break  # Later repairs build on this one.
            state.learned_overrides[model.name] = attempt.step.overrides


def record_key_failure(
    context: RequestContext, model: Model, failure: Failure, key: int, tried_keys: set[int]
) -> tuple[Failure, bool]:
    """Rests the key at position `key`, if it is one of several and the failure is its own.

    Returns the failure as it holds for the model, and whether there is another key to try.
    """
    provider = model.provider
    is_the_keys = failure.kind in ("rate_limit", "quota", "auth") and failure.waiting_helps
    if len(provider.keys) < 2 or not is_the_keys or context.dry or (provider.gateway and failure.kind != "rate_limit"):
        return failure, False
    keys = context.engine.state.keys
    now = context.engine.clock.now()
    keys.cool_down(model, key, failure, now)
    tried_keys.add(key)
    if keys.has_spare(model, now, tried_keys):
        return failure, True
    tried_keys.clear()
    if failure.kind == "rate_limit" or (wait := keys.rate_limit_left(model, now)) is None:
        return failure, False
    message = f"One key is rate-limited, and another failed: {failure.message}"
    return Failure("rate_limit", message, 429, retry_after=round(wait, 3)), False


def record_failure(context: RequestContext, model: Model, failure: Failure) -> None:
    """Starts cooldowns, learns the model's limits, and has stale keys and listings fetched again."""
    engine = context.engine
    state = engine.state
    policy = context.settings.policy
    provider = model.provider
    now = engine.clock.now()
    if failure.kind == "auth":
        engine.client.keys.forget(provider)
    if context.dry:
        return
    if provider.gateway and failure.kind in ("auth", "quota", "model_not_found"):
        engine.live_settings.invalidate(provider.name)  # Its facts have changed, and they decide the next call.
        return
    # The `tiers` preset documents that it remembers a guessed window too.
    if failure.kind == "overflow" and failure.window and (failure.certain or policy.overflow == "trim"):
        state.learn_window(model.name, min(failure.window, model.window or failure.window))
    if failure.kind == "capability" and failure.feature in _CAPABILITIES:
        state.learn_lack(model.name, failure.feature)
    if failure.waiting_helps and failure.kind in policy.cooldown_on:  # Else the fault lies in this one request.
        wide = provider_wide(failure)
        for other in context.settings.registry.models.values() if wide else (model,):
            if other.provider.name == provider.name:
                state.cooldowns.begin(other.name, failure, policy, now)
