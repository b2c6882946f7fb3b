"""Chooses the next step after a failure: repair, shrink, another key, wait, hop or stop."""

from pointsman.catalog.model import Model
from pointsman.errors import Failure
from pointsman.policy.ranking import STRENGTH, STRONG_TIERS
from pointsman.presets import Policy
from pointsman.recovery.last_resorts import last_resort
from pointsman.recovery.repairs import repair
from pointsman.recovery.steps import Hop, NextKey, PastAttempt, RetryContext, Shrink, Step, Stop, Wait

GATEWAY_REFUSALS = frozenset({401, 402, 422})
"""Statuses by which a gateway refuses a key or a payment. Another model would change who pays."""
MAX_SUMMARIES = 2
TRIED_ELSEWHERE = "a refused request gets one try on another provider"


def next_step(failure: Failure, retry: RetryContext, policy: Policy) -> Step:
    """Returns what to do about a failed attempt."""
    if retry.model.provider.gateway and failure.status in GATEWAY_REFUSALS:
        return Stop("the gateway declined the call")
    if len(retry.attempts) + 1 >= policy.max_attempts:
        return Stop(f"the limit of {policy.max_attempts} attempts is reached")
    if retry.elapsed >= policy.deadline:
        return Stop(f"the deadline of {policy.deadline:g} s has passed")
    if step := repair(failure, retry):
        return step
    if step_up := _back_up(failure, retry, policy):
        return step_up
    if policy.one_hop_on_bad_request and any(_is_hop_on_bad_request(past) for past in retry.attempts):
        return last_resort(failure, retry, may_guess=False) or Stop(TRIED_ELSEWHERE)
    if failure.kind == "overflow":
        shrunk = _overflow(failure, retry, policy)
        return (isinstance(shrunk, Stop) and last_resort(failure, retry, may_guess=False)) or shrunk
    if retry.has_spare_key:
        return NextKey()
    wait = _wait(failure, retry, policy)
    hop = _hop(failure, retry, policy)
    may_guess = policy.one_hop_on_bad_request and failure.retryable and not retry.pinned
    # A refused request's one try is not spent on a model that has just failed, while there is anything else to try.
    nowhere_to_go = isinstance(hop, Stop) or (failure.kind == "bad_request" and hop.models[0].name in retry.cooling)
    if nowhere_to_go and (step := last_resort(failure, retry, may_guess=may_guess)):
        return step
    if wait is None or isinstance(hop, Stop):
        return wait or hop
    if failure.kind != "timeout" and _is_too_weak(hop.models[0], retry):  # A second timeout would use up the deadline.
        return wait
    first = hop.models[0].name
    return hop if first not in retry.cooling and (policy.hop_first or first in retry.pool) else wait


def _is_hop_on_bad_request(past: PastAttempt) -> bool:
    return past.failure.kind == "bad_request" and isinstance(past.step, Hop) and not past.step.back_up


def _back_up(failure: Failure, retry: RetryContext, policy: Policy) -> Hop | None:
    """Returns the hop to the strongest fallback, for an agent's call that the router's lower choice has refused."""
    if not (failure.kind == "bad_request" and retry.is_agents_work and policy.one_hop_on_bad_request and policy.hops):
        return None
    if failure.kind in policy.never_hop or any(isinstance(past.step, Hop) for past in retry.attempts):
        return None
    lower = retry.model
    stronger = [
        it for it in retry.fallbacks if STRENGTH[it.tier] > STRENGTH[lower.tier] and it.name not in retry.cooling
    ]
    stronger.sort(key=lambda model: (-STRENGTH[model.tier], model.vendor != lower.vendor))
    return Hop(tuple(stronger), back_up=True) if stronger else None


def _is_too_weak(fallback: Model, retry: RetryContext) -> bool:
    """Whether a hop would take an agent's work down to a small model."""
    return (
        retry.is_agents_work
        and fallback.tier not in STRONG_TIERS
        and STRENGTH[fallback.tier] < STRENGTH[retry.model.tier]
    )


def provider_wide(failure: Failure) -> bool:
    """Whether the failure rules out the provider's other models too."""
    return failure.unreachable or (failure.kind in ("auth", "quota") and not failure.one_model)


def _wait(failure: Failure, retry: RetryContext, policy: Policy) -> Wait | None:
    schedule = {
        "timeout": policy.timeout_waits,
        "rate_limit": policy.rate_limit_waits,
        "overloaded": policy.overloaded_waits,
        "bad_generation": policy.overloaded_waits,
    }.get(failure.kind, ())
    retries = sum(past.failure.kind == failure.kind for past in retry.on_this_model(Wait))
    if retries >= len(schedule) or not (failure.waiting_helps and failure.retryable):
        return None
    seconds = schedule[retries]
    if failure.retry_after is not None and policy.retry_after_cap is not None:
        seconds = min(failure.retry_after, policy.retry_after_cap)
    waited = sum(past.step.seconds for past in retry.attempts if isinstance(past.step, Wait))
    fits = waited + seconds <= policy.max_wait and retry.elapsed + seconds < policy.deadline
    return Wait(seconds) if fits else None


def _hop(failure: Failure, retry: RetryContext, policy: Policy) -> Hop | Stop:
    fallbacks = [model for model in retry.fallbacks if not retry.pinned or model.name in retry.pool]
    if retry.pinned and not fallbacks:
        return Stop("a model that was chosen explicitly is never replaced")
    if failure.kind in policy.never_hop or failure.code in policy.never_hop:
        return Stop("this kind of failure does not move to another model")
    abandoned = [(past.model, past.failure) for past in retry.attempts if isinstance(past.step, Hop)]
    if len(abandoned) >= policy.hops:
        return Stop(f"the limit of {policy.hops} hops is reached")
    abandoned.append((retry.model, failure))
    models = [model for model in fallbacks if not any(_would_also_fail(model, *one, policy) for one in abandoned)]
    models.sort(key=lambda model: (model.name in retry.cooling, model.name not in retry.pool))
    return Hop(tuple(models)) if models else Stop("no other model can take the call")


def _would_also_fail(model: Model, failed: Model, failure: Failure, policy: Policy) -> bool:
    if model.name == failed.name:
        return True
    if model.provider.name != failed.provider.name:
        return False
    if provider_wide(failure):
        return True
    elsewhere = policy.fallback == "priority" or (failure.kind == "bad_request" and policy.one_hop_on_bad_request)
    # Behind a gateway, the provider that failed is the vendor.
    return elsewhere and (not model.provider.gateway or model.vendor == failed.vendor)


def _overflow(failure: Failure, retry: RetryContext, policy: Policy) -> Step:
    if policy.overflow == "summarise" and len(retry.on_this_model(Shrink)) >= MAX_SUMMARIES:
        return Stop("the conversation was already summarised twice")
    if policy.overflow != "move":
        return Shrink(policy.overflow, _estimated_limit(failure, retry))
    hop = _hop(failure, retry, policy)
    if isinstance(hop, Stop):
        return hop
    too_small = _window(retry.model, retry) or retry.tokens
    needed = max(too_small + 1, failure.input_tokens or 0)
    fit = [model for model in hop.models if not (retry.caller_compacts and _is_too_weak(model, retry))]
    larger = [model for model in fit if (_window(model, retry) or needed) >= needed]
    larger.sort(key=lambda model: _window(model, retry) is None)  # An unknown window is worth a try, last.
    return Hop(tuple(larger)) if larger else Stop("no model has a larger window")


def _window(model: Model, retry: RetryContext) -> int | None:
    return retry.windows.get(model.name, model.window)


def _estimated_limit(failure: Failure, retry: RetryContext) -> int | None:
    """The stated limit in the units of our own estimate, so that one cut is enough."""
    limit = failure.input_limit or failure.window
    if limit and failure.input_tokens:
        return limit * retry.tokens // failure.input_tokens
    return limit
