"""Keeps an interactive agent's prompt cache from lapsing in a pause, by repeating its last call with a tiny answer."""

import asyncio
import logging
from collections.abc import Mapping

from msgspec import Struct
from msgspec.structs import replace

from pointsman.catalog.model import Model
from pointsman.dialects.request import Request
from pointsman.errors import PointsmanError
from pointsman.money import Usage
from pointsman.policy import keep_warm, top_model_for
from pointsman.policy.decision import Decision
from pointsman.policy.ladder import repeats_prefix
from pointsman.policy.pools import serves_as
from pointsman.policy.warmth import warm_tokens
from pointsman.router.context import RequestContext
from pointsman.router.engine import Engine
from pointsman.router.retry_loop import RetryLoop
from pointsman.router.rows import internal_row
from pointsman.signals.model import Signals
from pointsman.state.router_state import RequestOverrides
from pointsman.state.values import Pauses

log = logging.getLogger("pointsman")

MAX_BYTES = 32 << 20
"""Of the requests that are kept for renewal. Beyond it, the conversation that paused longest ago is let go."""

_USER = "user"
_NO_PAUSES = Pauses()


class _Series(Struct):
    """The renewals that follow one call, with all that it takes to send that call again as it was sent."""

    request: Request
    headers: Mapping[str, str]
    signals: Signals
    decision: Decision
    overrides: RequestOverrides
    plan: keep_warm.RenewalPlan
    last_read: float
    """When the latest call that read the cache began."""
    task: asyncio.Task[None] | None = None


class Renewals:
    """The renewals that one server has planned: at most one series for each agent."""

    def __init__(self, engine: Engine) -> None:
        self._engine = engine
        self._pauses = engine.store.cache("pauses", Pauses)
        self._series: dict[str, _Series] = {}

    def postpone(self, signals: Signals, model: str, started: float) -> None:
        """Puts off the next renewal, because this model is answering the agent's own call, which renewed the cache."""
        series = self._series.get(_agent(signals))
        if (
            series
            and repeats_prefix(signals)
            and (series.signals.conversation, series.decision.model) == (signals.conversation, model)
        ):
            series.last_read = max(series.last_read, started)

    def plan_after(
        self, context: RequestContext, retry_loop: RetryLoop, request: Request, headers: Mapping[str, str], usage: Usage
    ) -> None:
        """Learns from the pause that an answered call has ended, and plans the renewals that follow it."""
        assert context.snapshot and context.decision
        signals = context.signals
        before = context.snapshot.conversation
        known = self._pauses.get(_USER) or _NO_PAUSES
        pauses = keep_warm.learn(known, signals, before, retry_loop.model, usage, retry_loop.started)
        if pauses is not known:
            self._pauses.put(_USER, pauses)
        if signals.purpose == "compact" and not signals.subagent:
            self.stop(_agent(signals))  # No later call will read the history that was summarised.
        decision = context.decision
        settings = context.settings
        if serves_as(retry_loop.model.name, decision.model, settings.registry, settings.policy):
            changes = decision.effort_changes if retry_loop.model.name == decision.model else ()
            decision = replace(decision, model=retry_loop.model.name, effort_changes=changes)
        plan = keep_warm.plan(signals, decision, retry_loop.model, usage, settings.policy, pauses, before)
        if plan is None or self._is_detour(context, retry_loop.model):
            return
        self.stop(_agent(signals))
        if plan.count and _is_repeatable(signals, retry_loop, usage):
            overrides = replace(retry_loop.overrides, max_output=plan.max_output)
            decision = replace(decision, pinned=True, fallbacks=())
            self._start(_Series(request, headers, signals, decision, overrides, plan, retry_loop.started))

    def stop(self, agent: str) -> None:
        """Ends the renewals of a launch, or of a conversation that has none."""
        if (series := self._series.pop(agent, None)) and series.task:
            series.task.cancel()

    async def aclose(self) -> None:
        """Ends every renewal, and waits until those under way have their rows."""
        tasks = [series.task for series in self._series.values() if series.task]
        for agent in list(self._series):
            self.stop(agent)
        await asyncio.gather(*tasks, return_exceptions=True)

    def _is_detour(self, context: RequestContext, served: Model) -> bool:
        """Whether the conversation will leave the model that served, after "use NAME" or when a cooldown ends."""
        assert context.snapshot
        signals = context.signals
        registry = context.settings.registry
        policy = context.settings.policy
        series = self._series.get(_agent(signals))
        if series and series.signals.conversation == signals.conversation:
            usual = series.decision.model
            is_away = bool(signals.asked_for) or usual in context.snapshot.cooling
            return is_away and not serves_as(served.name, usual, registry, policy)
        top = top_model_for(registry, signals.client)
        return bool(signals.asked_for) and not (top and serves_as(served.name, top.name, registry, policy))

    def _start(self, series: _Series) -> None:
        series.task = asyncio.create_task(self._renew(series))
        self._series[_agent(series.signals)] = series
        while sum(other.request.size for other in self._series.values()) > MAX_BYTES:
            self.stop(next(iter(self._series)))

    async def _renew(self, series: _Series) -> None:
        try:
            for _ in range(series.plan.count):
                await self._wait_until_due(series)
                if not await self._send(series):
                    break
        except PointsmanError:
            pass  # A provider's failure has its row. A reached budget or a lost launch ends the series too.
        except Exception:
            log.exception("A renewal of the prompt cache failed inside the router.")
        finally:
            series.task = None  # Else a cancelled task and its frame would hold the request until the collector runs.
        del self._series[_agent(series.signals)]

    async def _wait_until_due(self, series: _Series) -> None:
        waited_from = None
        while waited_from != series.last_read:
            waited_from = series.last_read
            # Not the router's clock: a fake one does not wait, and would renew at once.
            await asyncio.sleep(waited_from + series.plan.every - self._engine.clock.now())
        series.last_read = self._engine.clock.now()

    async def _send(self, series: _Series) -> bool:
        """Sends one renewal, unless something has changed that makes it useless or forbidden. Returns if it worked."""
        engine = self._engine
        context = RequestContext(engine, await engine.ready(), engine.clock.now(), series.signals)
        context.take_snapshot()
        assert context.snapshot
        policy = context.settings.policy
        model = context.settings.registry.models.get(series.decision.model)
        conversation = context.snapshot.conversation
        if not (model and conversation and policy.keep_warm and context.fence().allows(model)):
            return False
        if not (tokens := warm_tokens(conversation, model.name, context.at)):  # The machine may have slept.
            return False
        await context.reserve(model, Usage(cache_read=tokens))
        once = replace(policy, max_attempts=1)
        retry_loop = RetryLoop(
            context, series.request, tokens, series.decision, once, job="renewal", headers=series.headers
        )
        retry_loop.overrides = series.overrides
        try:
            _, usage = await retry_loop.complete()
        finally:
            engine.record(internal_row(context, series.request.dialect), context.settings)
        after = keep_warm.renewed(
            engine.sessions.conversation(series.signals) or conversation, model, usage, context.at
        )
        if after:
            engine.sessions.remember(series.signals, after)
        return after is not None


def _agent(signals: Signals) -> str:
    """Names the agent behind a call. One that starts a new conversation has left the old one."""
    return signals.launch or signals.conversation


def _is_repeatable(signals: Signals, retry_loop: RetryLoop, usage: Usage) -> bool:
    """Whether sending the call again only reads the cache.

    It must not add to what a provider stores, or repeat a compaction. A thinking budget cannot stay as it was under a
    tiny output cap, and another budget would miss the cache.
    """
    assert retry_loop.attempt
    effort = retry_loop.attempt.outbound.effort
    has_budget = retry_loop.overrides.quirks.thinking == "budget" and effort not in (None, "none")
    return not (signals.required_dialect or usage.iterations or has_budget)
