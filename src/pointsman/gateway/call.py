"""One admitted call: check it, hold the money, ask the model that it names, and settle."""

import asyncio
import logging
import time
from collections.abc import Awaitable, Iterable, Mapping
from functools import partial

from pointsman import dialects
from pointsman.dialects import ReplyMeta, Target, ids
from pointsman.dialects.request import Request
from pointsman.errors import Failure, PointsmanError, UpstreamError
from pointsman.gateway import balancer, checks, errors, pricing
from pointsman.gateway.accounts import Caller, PaymentRequired
from pointsman.gateway.payment import Payment
from pointsman.gateway.quote import CostEstimate
from pointsman.gateway.relay import PublicRelay
from pointsman.gateway.served import ServedModel, ServedModels, without_credentials
from pointsman.gateway.services import Services
from pointsman.money import Usage, dollars
from pointsman.signals.intent import read_intent
from pointsman.upstream import Attempt
from pointsman.web import asgi
from pointsman.web.responder import Responder

log = logging.getLogger("pointsman.gateway")

ABANDONED_SECONDS = 5.0
"""How long a model that does not think may pause in mid-answer, once its caller has left."""


class GatewayCall:
    """Serves one inference request with exactly the model that it names, on one of that model's deployments."""

    _served: ServedModel
    _attempt: Attempt
    _responder: Responder

    def __init__(
        self, services: Services, models: ServedModels, caller: Caller, request: Request, headers: Mapping[str, str]
    ) -> None:
        self._services = services
        self._models = models
        self._caller = caller
        self._request = request
        self._caller_headers = headers
        # Ids that rise with time keep the ledger's index quick to add to.
        self._id = f"{time.time_ns() // 1_000_000:012x}{ids.mint()[:16]}"
        members = models.find(request.model, caller)
        self._payment = Payment(services, caller, members, self._id, read_intent(request.fields).billing)
        self._size = dialects.measure(request)
        self._untried: list[ServedModel] = []
        self._sales: dict[str, pricing.Sale] = {}
        """On credits, the request as each member sells it, by the member's name."""
        self._cap: int | None = None
        self._notes: list[str] = []
        self._silence: asyncio.TimerHandle | None = None

    async def serve(self, receive: asgi.Receive, send: asgi.Send) -> None:
        """Serves the call. Raises a refusal, unless a stream's head has gone out: then it is the error event."""
        await self._check()
        self._responder = Responder(
            receive,
            send,
            self._request,
            headers=self._headers,
            user_agent=self._caller_headers.get("user-agent", ""),
            finish_if=self._reads_on,
        )
        async with self._responder:
            try:
                await self._pay_and_ask()
            except PointsmanError as error:
                public = self._public_error(error.failure) if isinstance(error, UpstreamError) else error
                if not self._responder.head_sent:
                    raise public from None
                self._services.metrics.refused(public.code)
                raise errors.as_sent(public, self._request.dialect) from None

    async def _check(self) -> None:
        """Makes every check that needs no money, and prepares the first attempt."""
        checks.check_self_contained(self._request)
        checks.check_tool_choice(self._request)
        members = self._payment.members
        if len(members) > 1:
            session = balancer.session_of(self._request, self._caller_headers)
            members = self._services.balancer.order(members, f"{self._caller.tenant}:{session}")
        refusals = []
        for served in members:
            try:
                await self._check_member(served)
                self._untried.append(served)
            except PointsmanError as refusal:
                refusals.append(refusal)
        if not self._untried:
            raise refusals[0]
        self._prepare(self._untried.pop(0))
        self._payment.check_payer()

    async def _check_member(self, served: ServedModel) -> None:
        model = served.model
        checks.check_kind(self._request, served)
        sale = pricing.on_credits(self._request, model, self._payment.at) if self._payment.is_sale else None
        await self._check_fit(served)
        if sale:
            self._sales[model.name] = sale

    async def _check_fit(self, served: ServedModel) -> None:
        """Refuses a request that this deployment cannot take."""
        model = served.model
        checks.check_capabilities(self._size, served)
        window = await self._services.live_settings.true_window(model) if model.quirks.truncates else model.window
        checks.check_size(self._size, window, served)

    def _prepare(self, served: ServedModel) -> None:
        model = served.model
        tenant = self._caller.tenant
        session = balancer.named_session(self._caller_headers)
        # Each user is an issuer apart, so that reasoning kept for one is never put into another's conversation.
        issuer = f"{model.provider.base_url}#{tenant}/{self._payment.payer}"
        target = Target(
            model, model.quirks, issuer, max_output=self._cap, conversation=session and f"{tenant}:{session}"
        )
        meta = ReplyMeta(self._id, served.label, int(time.time()), self._size.tokens)
        self._attempt = self._new_attempt(served, target, meta)
        self._served = served

    def _new_attempt(self, served: ServedModel, target: Target, meta: ReplyMeta) -> Attempt:
        relay = partial(
            PublicRelay,
            own_key=bool(self._payment.own_key),
            stated_cost=partial(self._payment.stated_cost, served),
            public_error=self._public_error,
        )
        sale = self._sales.get(served.model.name)
        request = checks.unstored(sale.request, served.model) if sale else self._request
        return Attempt(request, target, meta, self._services.reasoning_cache, relay=relay)

    async def _pay_and_ask(self) -> None:
        await self._reserve()
        try:
            if self._cap:
                self._notes.append(f"output capped at {self._cap}: credit is low")
                self._prepare(self._served)
            await self._ask_until_answered()
        except asyncio.CancelledError:
            self._settle("cancelled", billed=self._attempt.sent)
            raise
        finally:
            self._settle("internal_error", billed=self._attempt.relay.started)  # Any foreseen ending came first.
            self._attempt.close()
            if self._silence:
                self._silence.cancel()

    async def _reserve(self) -> None:
        """Holds what the dearest member could cost."""
        estimate = max(map(self._estimate, self._sales.values()), key=lambda it: it.quote().full, default=None)
        try:
            self._cap = await self._payment.reserve(self._served, estimate)
        except PaymentRequired as error:
            assert estimate
            raise errors.declined(error, self._served, estimate, self._payable()) from None

    def _estimate(self, sale: pricing.Sale) -> CostEstimate:
        return sale.estimate(self._size, self._attempt.outbound.max_output)

    def _payable(self) -> Iterable[str]:
        return pricing.payable(self._models, self._caller, self._request, self._size, self._payment.at)

    async def _ask_until_answered(self) -> None:
        """Makes attempts until one has content. A failure moves on to another operator's key or pool member."""
        keys: list[str] = []
        while True:
            try:
                async with self._services.balancer.slot(self._served):
                    keys.append(await self._payment.key(self._served, keys))
                    await self._open(keys[-1])
                    await self._relay()
                return
            except UpstreamError as error:
                failure = error.failure
                billed = self._attempt.made_progress or self._attempt.relay.reported_usage is not None
                following = await self._after_failure(failure, keys)
                if following is None or self._responder.hung_up:
                    await self._settle(failure.kind, billed=billed)
                    raise
            self._log(failure)
            self._payment.record_attempt(self._served, failure.kind, self._attempt.relay.usage if billed else Usage())
            if following is not self._served:
                keys = []
                self._notes.append(f"moved to another deployment: {failure.kind}")
            self._prepare(following)

    async def _after_failure(self, failure: Failure, keys: list[str]) -> ServedModel | None:
        """Starts a cooldown of whatever is at fault, and returns the member to try next, if there is one."""
        served = self._served
        shared = self._services.balancer
        own_key = self._payment.own_key
        if own_key:
            await self._payment.own_key_failed(failure)
        elif shared.cool_down_key(served.model.provider, keys, failure):
            return served
        # One user's bad key says nothing of a member.
        if failure.kind in balancer.FAULTS_OF_A_HOST or (failure.kind in balancer.FAULTS_OF_A_KEY and not own_key):
            shared.cool_down_member(served, failure)
            return self._untried.pop(0) if self._untried else None
        return None

    async def _open(self, key: str) -> None:
        own_key = self._payment.own_key
        await self._attempt.open(
            self._services.client,
            key,
            self._models.settings.config.timeouts,
            self._caller_headers,
            provider=without_credentials(self._served.model.provider) if own_key else None,
            shared_key=not own_key,
        )
        self._services.balancer.answered(self._served)

    async def _relay(self) -> None:
        attempt = self._attempt
        responder = self._responder
        async for chunk in attempt:
            if attempt.done or attempt.relay.ended:  # Clients stop reading at this chunk, so the debit comes first.
                outcome = attempt.error.failure.kind if attempt.error else "ok"
                await self._settle("cancelled" if responder.hung_up else outcome)
            if not responder.hung_up:
                await responder.write(chunk, last=attempt.done)
            elif attempt.relay.ended:
                return
            else:
                self._limit_silence()

    def _settle(self, outcome: str, *, billed: bool = True) -> Awaitable[int | None]:
        relay = self._attempt.relay
        usage = relay.usage if billed else Usage()
        unfinished = usage.estimated and not relay.ended
        least = pricing.least_usage(usage, relay.reported_usage) if unfinished else usage
        return self._payment.settle(self._served, outcome, least, at_most=usage)

    def _reads_on(self) -> bool:
        """Whether to read the reply to its end although its caller has left. Only there does it say what it cost."""
        if not (self._payment.held and self._attempt.sent):
            return False
        self._limit_silence()
        return True

    def _limit_silence(self) -> None:
        if self._silence:
            self._silence.cancel()
        loop = asyncio.get_running_loop()
        self._silence = loop.call_later(ABANDONED_SECONDS, self._drop_if_stalled, self._attempt.reads)

    def _drop_if_stalled(self, earlier_reads: int) -> None:
        if self._attempt.reads != earlier_reads:  # What came is being held back, as a possible tool call is.
            self._limit_silence()
            return
        relay = self._attempt.relay
        may_think = self._served.model.quirks.efforts or self._attempt.outbound.effort not in (None, "none")
        if relay.started and relay.usage.output and not (relay.has_finish_reason or may_think):
            self._responder.cancel()

    def _headers(self) -> dict[str, str]:
        headers = {"x-pointsman-request-id": self._id, "x-pointsman-payer": self._payment.payer}
        sale = self._sales.get(self._served.model.name)
        if notes := [*self._attempt.outbound.notes, *(sale.notes if sale else ()), *self._notes]:
            headers["x-pointsman-reason"] = "; ".join(notes)
        return {**self._attempt.reply_headers, **headers}

    def _public_error(self, failure: Failure) -> PointsmanError:
        error = errors.public_error(failure, self._served, own_key=bool(self._payment.own_key))
        error.headers = {**error.headers, **self._headers()}
        if self._payment.charged:
            error.headers["x-pointsman-cost"] = dollars(self._payment.charged)
        if error.status == 502:
            self._log(failure)
        return error

    def _log(self, failure: Failure) -> None:
        log.warning("%s failed (%s) in call %s: %s", self._served.model.name, failure.kind, self._id, failure.message)
