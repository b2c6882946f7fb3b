"""The retry loop: make an attempt, ask recovery about each failure, and go on until a model answers."""

from collections.abc import Awaitable, Callable, Mapping, Sequence
from typing import TypeAlias

from msgspec.structs import replace

from pointsman import dialects
from pointsman.catalog.model import Model
from pointsman.catalog.registry import account_of
from pointsman.dialects import ReasoningCache, ReplyMeta, Target
from pointsman.dialects.request import Request
from pointsman.dialects.wire.usage import gateway_cost
from pointsman.errors import Failure, Untranslatable, UpstreamError
from pointsman.ledger.row import QUOTE, AttemptRecord, Job
from pointsman.money import Usage
from pointsman.policy import as_served, pool_of
from pointsman.policy.decision import Decision
from pointsman.policy.ladder import would_compact
from pointsman.policy.warmth import warm_tokens
from pointsman.presets import Policy
from pointsman.recovery import (
    Hop,
    NextKey,
    PastAttempt,
    Repair,
    RetryContext,
    Shrink,
    Step,
    Stop,
    Wait,
    final_error,
    next_step,
)
from pointsman.router import learning
from pointsman.router.agent_login import AgentLogin
from pointsman.router.context import RequestContext
from pointsman.shrink import Shrunk
from pointsman.state.router_state import RequestOverrides
from pointsman.terms import Billing
from pointsman.upstream import Attempt

Shrinker: TypeAlias = Callable[[Request, Shrink, Model], Awaitable[Shrunk | None]]

_NO_HEADERS: Mapping[str, str] = {}
_MAX_QUOTED_CHARS = 120
"""Characters of a provider's message that a note repeats."""


class RetryLoop:
    """Gets one request answered. `open` returns the attempt that answers, and `finish` then records how it ended."""

    def __init__(
        self,
        context: RequestContext,
        request: Request,
        tokens: int,
        decision: Decision,
        policy: Policy,
        *,
        job: Job = "work",
        headers: Mapping[str, str] = _NO_HEADERS,
        shrinker: Shrinker | None = None,
        new_attempt: Callable[[Request, Target, ReplyMeta, ReasoningCache], Attempt] = Attempt,
    ) -> None:
        self._context = context
        self._engine = context.engine
        self._request = request
        self._tokens = tokens
        self._decision = decision
        self._policy = policy
        self._job = job
        self._headers = headers
        self._shrinker = shrinker
        self._new_attempt = new_attempt
        self._notes = context.notes if job == "work" else []
        self._past_attempts: list[PastAttempt] = []
        self._health_passes_left = policy.passes
        self._answering = False
        self.attempt: Attempt | None = None
        """The latest attempt that could be prepared."""
        self._move_to(context.settings.registry.models[decision.model])

    def _move_to(self, model: Model) -> None:
        self.model = model
        self.overrides: RequestOverrides = self._engine.state.overrides(model)
        self._tried_keys: set[int] = set()
        self._key_index = 0

    async def reserve(self) -> None:
        """Holds against the budgets what the attempts so far have cost, and the input that the next is sure to."""
        context = self._context
        known_input = self._with_warm_cache(Usage(fresh=self._tokens), context.at)
        await context.reserve(self.model, known_input, context.cost() or 0)

    async def open(self) -> Attempt:
        """Returns an attempt whose reply has begun. Raises the error for the caller when no model answers."""
        while True:
            self._start = self._context.elapsed()
            self.attempt = None
            try:
                return await self._open_attempt()
            except UpstreamError as error:
                failure = error.failure
            except Untranslatable as error:
                failure = Failure("capability", error.message, code=error.code)
            except BaseException:
                self._record_cancelled()
                raise
            await self._recover(failure)

    async def complete(self) -> tuple[bytes, Usage]:
        """Returns the whole reply and its usage. Raises as `open` does, and also if the reply breaks."""
        attempt = await self.open()
        try:
            body = b"".join([chunk async for chunk in attempt])
        finally:
            usage = self.finish()
        if attempt.error:
            raise attempt.error
        return body, usage

    def final_cost(self) -> int | None:
        """Returns the request's cost ahead of `finish`, if its whole reply has come and every price is known."""
        if not (self._answering and self.attempt and self.attempt.relay.ended):
            return None
        earlier = self._context.cost()
        last = self.model.cost(self._usage(self.attempt), at=self.started)
        return None if earlier is None or last is None else earlier + last

    def release_request(self) -> Request:
        """Returns the request as it was last sent, and lets go of it, since a stream may last for minutes."""
        request = self._request
        del self._request
        return request

    @property
    def decision(self) -> Decision:
        """The decision, with the effort that the present model is asked for."""
        return as_served(self._decision, self.model.name, self._context.settings.registry, self._policy)

    @property
    def started(self) -> float:
        """When the latest attempt began."""
        return self._context.at + self._start

    def finish(self) -> Usage:
        """Closes the attempt that answered, records it, learns from it, and returns its usage."""
        attempt = self.attempt
        assert attempt
        attempt.close()
        self._free_slot()
        self._answering = False
        usage = self._usage(attempt)
        self._record_attempt(usage, attempt.error.failure if attempt.error else None)
        if attempt.error:
            self._learn(attempt.error.failure)
        else:
            learning.record_success(self._context, self.model, usage, self._past_attempts, self._job)
        return usage

    async def _open_attempt(self) -> Attempt:
        context = self._context
        engine = self._engine
        provider = self.model.provider
        keys = await engine.client.keys.of(provider)
        await self._check_sendable(keys[0])
        self._key_index = engine.state.keys.pick(self.model, len(keys), context.signals, self.started, self._tried_keys)
        meta = ReplyMeta(context.id, self.model.id, int(context.at), self._tokens)
        attempt = self.attempt = self._new_attempt(self._request, self._target(), meta, engine.reasoning_cache)
        await self._take_slot()
        try:
            if login := self._login():
                await login.open(attempt, engine.client, context.settings.config.timeouts, self._headers)
            else:
                await attempt.open(
                    engine.client, keys[self._key_index], context.settings.config.timeouts, self._headers
                )
        except BaseException:
            self._free_slot()
            raise
        engine.state.keys.served(self.model, self._key_index, context.signals.conversation)
        self._notes += attempt.outbound.notes
        self._answering = True
        return attempt

    def _login(self) -> AgentLogin | None:
        """Returns the agent's login, if this is the agent's own call to a model of its plan."""
        login = self._context.login
        return login if login and self._job == "work" and login.serves(self.model) else None

    async def _take_slot(self) -> None:
        """Waits for a free slot, if the model has a limit on concurrent calls."""
        if limit := self._context.settings.max_calls.get(self.model.name):
            await self._engine.slots.acquire(self.model.name, limit)

    def _free_slot(self) -> None:
        if self.model.name in self._context.settings.max_calls:
            self._engine.slots.release(self.model.name)

    def _pool(self) -> frozenset[str]:
        """Returns the names of the chosen model's deployments. An explicit choice falls back on no others."""
        decision = self._decision
        if decision.pinned:
            return frozenset(decision.fallbacks)
        return pool_of(self._context.settings.registry, self._policy, decision.model)

    def _target(self) -> Target:
        model = self.model
        decision = self.decision
        signals = self._context.signals
        as_chosen = model.name == decision.model or model.name in self._pool()
        return Target(
            model,
            self.overrides.quirks,
            issuer=f"{account_of(self._context.settings.registry, model.name)}#{self._key_index}",
            effort=decision.effort,
            effort_changes=decision.effort_changes if model.name == decision.model else (),
            max_output=self.overrides.max_output,
            strip_seals=self.overrides.strip_seals,
            extra_instructions=decision.extra_instructions if as_chosen else "",
            billing=_billing(model, signals.billing),
            conversation=signals.conversation if signals.session else "",
            may_hop=self._job == "work" and not decision.pinned,
        )

    async def _check_sendable(self, key: str) -> None:
        """Raises `UpstreamError` if there is no key, or if the provider would silently truncate the prompt."""
        provider = self.model.provider
        if not key and provider.key_env and not provider.local:
            raise UpstreamError(Failure("auth", f"there is no key for {provider.name}: set {provider.key_env}"))
        if not self.overrides.quirks.truncates:
            return
        window = await self._engine.live_settings.true_window(self.model)
        if self._tokens > window:
            message = f"about {self._tokens} tokens do not fit its window of {window}, and it would cut them silently"
            raise UpstreamError(Failure("overflow", message, window=window, input_tokens=self._tokens))

    async def _recover(self, failure: Failure) -> None:
        """Records a failed attempt, learns from it, and takes the step that recovery chooses."""
        model = self.model
        response_headers = self.attempt.provider_headers if self.attempt else _NO_HEADERS
        login = self._login()
        if login and (error := login.final_error(failure, response_headers, self._engine.clock.now())):
            self._record_attempt(None, error.failure, "leave the plan")
            raise error
        if self.attempt and self.attempt.made_progress:
            self._past_attempts.clear()  # The call has advanced, so what is left of it gets a full set of retries.
        model_failure, has_spare_key = self._learn(failure)
        step = next_step(model_failure, self._retry_context(has_spare_key=has_spare_key), self._policy)
        usage = self.attempt.relay.reported_usage if self.attempt else None
        if model.provider.gateway and (charged := gateway_cost(response_headers.get("x-pointsman-cost"))):
            usage = Usage(gateway_cost=charged)
        self._record_attempt(usage, failure, _describe(step))
        was_billed = self._context.attempts[-1].cost
        self._past_attempts.append(PastAttempt(model, model_failure, step))
        await self._take_step(step, model_failure)
        moved_to_paid = self.model is not model and self.model.cost(Usage(fresh=self._tokens)) != 0
        if self._job == "work" and (was_billed or moved_to_paid):
            await self.reserve()

    def _learn(self, failure: Failure) -> tuple[Failure, bool]:
        """Learns from a failure. Returns it as it holds for the model, and whether another key may yet serve."""
        failure, has_spare_key = learning.record_key_failure(
            self._context, self.model, failure, self._key_index, self._tried_keys
        )
        if not has_spare_key:
            learning.record_failure(self._context, self.model, failure)
        return failure, has_spare_key

    async def _take_step(self, step: Step, failure: Failure) -> None:
        """Prepares the next attempt as `step` says, and notes it for the user. A `Stop` raises the caller's error."""
        model = self.model
        match step:
            case Wait(seconds):
                self._notes.append(f"{model.name} failed ({failure.kind}) and was tried again after {seconds:g} s")
                await self._engine.clock.sleep(seconds)
            case NextKey():
                self._notes.append(f"a key of {model.provider.name} failed ({failure.kind}), so another is used")
            case Repair(overrides, what):
                self._notes.append(f"on {model.name}, {what}")
                self.overrides = overrides
            case Shrink():
                await self._shrink(step, failure)
            case Hop(models):
                self._move_to(await self._first_healthy(models))
                quoted = failure.message[:_MAX_QUOTED_CHARS]
                self._notes.append(
                    f"model_error: {model.name} {failure.kind}, moved to {self.model.name}{QUOTE}{quoted}"
                )
            case Stop(why):
                raise final_error(self._past_attempts, why)

    def _retry_context(self, *, has_spare_key: bool) -> RetryContext:
        context = self._context
        state = self._engine.state
        sent = self.attempt.outbound if self.attempt else None
        return RetryContext(
            model=self.model,
            overrides=self.overrides,
            attempts=self._past_attempts,
            fallbacks=[context.settings.registry.models[name] for name in self._decision.fallbacks],
            pinned=self._decision.pinned,
            caller_compacts=would_compact(context.signals),
            is_agents_work=self._decision.basis not in ("", "asked"),
            cooling=state.cooldowns.left(self._engine.clock.now()),
            windows=state.windows,
            elapsed=context.elapsed(),
            tokens=self._tokens,
            effort=sent.effort if sent else None,
            max_output=sent.max_output if sent else None,
            request=self._request,
            has_spare_key=has_spare_key,
            pool=self._pool(),
        )

    async def _shrink(self, step: Shrink, failure: Failure) -> None:
        shrunk = await self._shrinker(self._request, step, self.model) if self._shrinker else None
        if shrunk is None:
            raise UpstreamError(failure, f"[Limit] Nothing more can be cut for {self.model.name}: {failure.message}")
        self._request = shrunk.request
        self._tokens = dialects.measure(shrunk.request).tokens
        self._notes.append(shrunk.note)

    async def _first_healthy(self, models: Sequence[Model]) -> Model:
        if not (seconds := self._policy.health_check):
            return models[0]
        while self._health_passes_left:
            unhealthy: set[str] = set()
            for model in models:
                if model.provider.name not in unhealthy and await self._engine.client.is_healthy(
                    model.provider, seconds
                ):
                    self._notes += [f"{name} failed its health check" for name in sorted(unhealthy)]
                    return model
                unhealthy.add(model.provider.name)
            self._health_passes_left -= 1
        raise final_error(self._past_attempts, f"no fallback passed its health check in {self._policy.passes} passes")

    def _usage(self, attempt: Attempt) -> Usage:
        """Returns what an attempt used. A reply cut off before its counts is taken to have read the warm cache."""
        relay = attempt.relay
        usage = relay.usage
        if relay.ended or relay.reported_usage or self._job not in ("work", "renewal"):
            return usage
        return self._with_warm_cache(usage, self.started)

    def _with_warm_cache(self, usage: Usage, at: float) -> Usage:
        """Returns an estimate with the input that the model has cached at that time counted as read."""
        snapshot = self._context.snapshot
        if not (snapshot and snapshot.conversation):
            return usage
        warm = min(warm_tokens(snapshot.conversation, self.model.name, at), usage.fresh)
        return replace(usage, fresh=usage.fresh - warm, cache_read=warm)

    def _record_cancelled(self) -> None:
        """Records an attempt that was given up. One that never reached the provider costs nothing."""
        attempt = self.attempt
        self._record_attempt(self._usage(attempt) if attempt and attempt.sent else None, then="cancelled")

    def _record_attempt(self, usage: Usage | None, failure: Failure | None = None, then: str = "") -> None:
        context = self._context
        seconds = context.elapsed() - self._start
        cost = self.model.cost(usage, at=self.started)
        context.attempts.append(
            AttemptRecord(self.model.name, self._job, self._start, seconds, failure, then, usage, cost)
        )


def _billing(model: Model, asked: Billing | None) -> Billing | None:
    """Returns the `billing` to send to a gateway, which must refuse a call meant for an own key that it has lost."""
    return "byok_only" if model.payer == "own_key" and asked != "credits" else asked


def _describe(step: Step) -> str:
    match step:
        case Wait(seconds):
            return f"wait {seconds:g} s"
        case NextKey():
            return "next key"
        case Repair():
            return f"repair: {step.what}"
        case Shrink(how):
            return how
        case Hop():
            return "hop"
        case Stop(why):
            return f"stop: {why}"
