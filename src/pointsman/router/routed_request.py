"""One routed request, from its arrival to its ledger row."""

import asyncio
from collections.abc import AsyncIterator, Mapping
from contextlib import suppress
from functools import partial
from types import TracebackType
from typing import Self

from msgspec.structs import replace

from pointsman import policy, signals
from pointsman.catalog.model import Model
from pointsman.dialects import ids
from pointsman.dialects.request import Request
from pointsman.errors import PointsmanError
from pointsman.ledger.row import Row
from pointsman.money import Usage, dollars
from pointsman.policy.decision import Decision
from pointsman.policy.ladder import is_side_call
from pointsman.recovery import Shrink
from pointsman.router.agent_login import PlanLimitReached, has_agent_login, without_login
from pointsman.router.context import NO_SIGNALS, RequestContext
from pointsman.router.deciding import decide
from pointsman.router.engine import Engine
from pointsman.router.internal_calls import InternalCalls
from pointsman.router.renewals import Renewals
from pointsman.router.retry_loop import RetryLoop
from pointsman.router.rows import row_of
from pointsman.router.stored_responses import fences_to_inherit, input_to_store, is_stored_upstream
from pointsman.shrink import Shrunk, shrink
from pointsman.terms import Dialect
from pointsman.upstream import Attempt


class RoutedRequest:
    """A request on its way through the router, as an async context manager.

    Entering returns once a model has begun to answer; iterate `chunks` for the reply. However the block ends, the
    request gets its ledger row.
    """

    attempt: Attempt
    chunks: AsyncIterator[bytes]
    row: Row | None = None

    def __init__(
        self, engine: Engine, request: Request, headers: Mapping[str, str], renewals: Renewals | None = None
    ) -> None:
        """With `renewals`, an interactive agent's prompt cache is kept warm afterwards."""
        self._renewals = renewals
        self._request = request
        self._headers = headers
        self._dialect = request.dialect
        self.streams = request.stream
        """Whether the caller asked for a stream."""
        self._engine = engine
        self._id = ids.mint()
        self.session = ""
        """The session that the request names, once it has been read."""
        self._retry_loop: RetryLoop | None = None
        self._first_token: float | None = None

    async def __aenter__(self) -> Self:
        engine = self._engine
        context = self._context = RequestContext(engine, engine.settings(), engine.clock.now(), id=self._id)
        try:
            context.settings = await engine.refreshed(context.settings)
            self._retry_loop = await self._route()
            to_store = input_to_store(self._request)
            del self._request
            try:
                self.attempt = await self._retry_loop.open()
            except PlanLimitReached:
                self.attempt = await self._reroute_without_login(self._retry_loop)
        except BaseException as error:
            if isinstance(error, PointsmanError):
                error.headers = {**error.headers, **self.headers()}
            if context.signals is NO_SIGNALS:
                context.signals = signals.read_headers(self._dialect, self._headers)
            usage = context.attempts[-1].usage if context.attempts else None
            self._record(error, usage=usage or Usage())
            raise
        self._first_token = context.elapsed()
        if self._renewals:
            self._renewals.postpone(context.signals, self._retry_loop.model.name, self._retry_loop.started)
        sent = self._retry_loop.release_request()
        self._to_renew = sent if self._renewals and context.signals.interactive else None
        self.chunks = self.attempt
        if to_store is not None and not is_stored_upstream(self.attempt):
            assert context.snapshot
            inherited = fences_to_inherit(context.signals, context.snapshot)
            self.chunks = engine.stored_responses.recording(self.attempt, to_store, inherited, stream=self.streams)
        return self

    async def __aexit__(
        self, kind: type[BaseException] | None, error: BaseException | None, traceback: TracebackType | None
    ) -> None:
        assert self._retry_loop
        attempt = self.attempt
        crash = error if isinstance(error, Exception) and not attempt.done else None
        try:
            await attempt.read_tail()
        finally:
            usage = self._retry_loop.finish()
            self._record_served(self._retry_loop, usage, attempt.error or crash or _hang_up(attempt, usage, error))

    @property
    def began(self) -> bool:
        """Whether a model has begun to answer."""
        return self._first_token is not None

    def headers(self) -> dict[str, str]:
        """Returns the reply's headers, as far as they are known."""
        headers = {"x-pointsman-request-id": self._id}
        if self._retry_loop:
            headers["x-pointsman-model"] = self._retry_loop.model.name
            headers["x-pointsman-reason"] = "; ".join(self._reasons())
            if attempt := self._retry_loop.attempt:
                headers.update(attempt.reply_headers)
            if (cost := self._retry_loop.final_cost()) is not None:
                headers["x-pointsman-cost"] = dollars(cost)
        return headers

    def decision(self) -> Decision:
        """Returns the decision as it turned out: with the model that served, and the reason for each change."""
        context = self._context
        assert context.decision and self._retry_loop
        model = self._retry_loop.model
        return replace(context.decision, model=model.name, tier=model.tier, reasons=self._reasons())

    def _reasons(self) -> tuple[str, ...]:
        assert self._context.decision
        return (*self._context.decision.reasons, *self._context.notes)

    async def _route(self) -> RetryLoop:
        """Reads the request, chooses its model, and holds its known cost against the budget."""
        context = self._context
        expanded, inherited = self._engine.stored_responses.expand(self._request) or (b"", None)
        if expanded:
            self._request = self._engine.conversations.read("responses", expanded)
        context.signals, context.judge_input = signals.read(self._request, self._headers)
        context.signals = self._engine.sessions.with_top_level_session(context.signals)
        if inherited:
            context.inherited_fences = inherited.named_fences()
            context.signals = replace(context.signals, vendor=context.signals.vendor or inherited.vendor)
            context.signals = self._engine.sessions.with_owner_fences(context.signals, inherited.owner)
        self.session = context.signals.session
        if has_agent_login(self._headers):
            self._use_agent_login()
        return await self._choose()

    def _use_agent_login(self) -> None:
        """Routes the request over the agent's own subscription, unless that is known to be at its limit."""
        context = self._context
        context.take_snapshot()
        login = self._engine.logins.of(context.signals, self._headers, context.launch, context.settings)
        self._headers = without_login(self._headers)
        if note := login.limit_note(context.at):
            context.notes.append(note)
        else:
            context.login = login
            context.settings = login.settings

    async def _reroute_without_login(self, refused: RetryLoop) -> Attempt:
        """Routes the request afresh over the configured providers, because the subscription is at its limit."""
        context = self._context
        assert context.login
        context.notes.append(context.login.limit_note(context.at))
        context.login = None
        context.settings = self._engine.settings()
        self._request = refused.release_request()
        self._retry_loop = await self._choose()
        del self._request
        return await self._retry_loop.open()

    async def _choose(self) -> RetryLoop:
        context = self._context
        try:
            decision = await decide(context)
        finally:
            if self.session:
                self._engine.sessions.mark_seen(self.session)
        retry_loop = RetryLoop(
            context,
            self._request,
            context.signals.tokens,
            decision,
            context.settings.policy,
            headers=self._headers,
            shrinker=partial(_shrink, context),
        )
        await retry_loop.reserve()
        return retry_loop

    def _record_served(self, retry_loop: RetryLoop, usage: Usage, error: BaseException | None) -> None:
        context = self._context
        assert context.snapshot and context.decision
        model = retry_loop.model
        request_signals = context.signals
        registry = context.settings.registry
        before = context.snapshot.conversation
        now = context.engine.clock.now()
        # The main loop may have been answered while a side call ran.
        latest = context.engine.sessions.conversation(request_signals) if is_side_call(request_signals) else before
        if after := policy.remember(
            latest, request_signals, context.verdict, retry_loop.decision, model, usage, now, retry_loop.started
        ):
            context.engine.sessions.remember(request_signals, after)
        if self._renewals and self._to_renew and error is None:
            self._renewals.plan_after(context, retry_loop, self._to_renew, self._headers, usage)
        top = policy.top_model(registry)
        self._record(
            error,
            model=model.name,
            tier=model.tier,
            effort=self.attempt.outbound.effort,
            payer="credits" if model.provider.gateway and request_signals.billing == "credits" else model.payer,
            usage=usage,
            top_model=top.name if top else "",
            top_cost=policy.top_cost(registry, request_signals, before, usage, now, model.name, retry_loop.started),
            first_token=self._first_token,
        )

    def _record(self, error: BaseException | None, **fields: object) -> None:
        context = self._context
        self.row = row_of(context, self._dialect, error, stream=self.streams, **fields)
        context.engine.record(self.row, context.settings)


def record_unreadable(engine: Engine, dialect: Dialect, headers: Mapping[str, str], error: PointsmanError) -> None:
    """Writes the ledger row of a request whose body cannot be read, and puts its request id on `error`."""
    with suppress(PointsmanError):  # With no usable configuration, nothing says whether to keep a ledger.
        context = RequestContext(engine, engine.settings(), engine.clock.now())
        context.signals = signals.read_headers(dialect, headers)
        error.headers = {**error.headers, "x-pointsman-request-id": context.id}
        engine.record(row_of(context, dialect, error), context.settings)


def _hang_up(attempt: Attempt, usage: Usage, raised: BaseException | None) -> BaseException | None:
    """Returns the cancellation of a reply that its caller left before it was whole.

    Clients leave at a stream's last event, often before the provider has closed it. That is no hang-up.
    """
    return (raised or asyncio.CancelledError()) if usage.estimated and not attempt.done else None


async def _shrink(context: RequestContext, request: Request, step: Shrink, model: Model) -> Shrunk | None:
    settings = context.settings
    return await shrink(
        request,
        step.how,
        step.limit,
        settings.policy,
        settings.registry,
        InternalCalls(context, "shrink"),
        model=model,
        words=context.judge_input.words,
        allowed=context.fence().allows,
    )
