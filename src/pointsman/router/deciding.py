"""From a request's signals to a decision: a snapshot of the state, then a judge, then the policy."""

import asyncio
from collections.abc import Mapping

from msgspec.structs import replace

from pointsman import judge, policy, signals
from pointsman.config import catalog_registry
from pointsman.dialects.request import Request
from pointsman.policy.decision import Decision
from pointsman.router.context import RequestContext
from pointsman.router.engine import Engine
from pointsman.router.internal_calls import InternalCalls


async def decide(context: RequestContext) -> Decision:
    """Chooses the model, and leaves the snapshot, the verdict and the decision in `context`."""
    engine = context.engine
    registry = context.settings.registry
    parameters = context.settings.policy
    snapshot = context.take_snapshot()
    if context.launch and context.launch.interactive is not None:
        context.signals = replace(context.signals, interactive=context.launch.interactive)
    current_signals = context.signals = policy.with_prompt_steering(
        context.signals, context.judge_input, registry, snapshot
    )
    if not context.dry and policy.becomes_local(current_signals, registry, snapshot):
        await asyncio.to_thread(engine.sessions.keep_local, current_signals)
    if policy.wants_verdict(current_signals, registry, parameters, snapshot):
        context.verdict, asks_model = judge.verdict_without_call(
            current_signals, context.judge_input, registry, parameters, snapshot, engine.judge
        )
        if asks_model:
            await context.reserve()
            calls = InternalCalls(context, "judge")
            context.verdict = await judge.remote_verdict(
                current_signals, context.judge_input, registry, parameters, snapshot, calls, context.verdict
            )
            snapshot = context.take_snapshot()  # A judge may now be cooling down.
    context.decision = policy.decide(current_signals, context.verdict, registry, parameters, snapshot)
    return context.decision


async def dry_run(engine: Engine, request: Request, headers: Mapping[str, str]) -> Decision:
    """Returns the decision that a request would get. It may ask a judge, and changes no state."""
    settings = await engine.ready()
    if not (settings.registry.models or settings.providers):
        settings = replace(settings, registry=catalog_registry())
    return await decide(RequestContext(engine, settings, engine.clock.now(), *signals.read(request, headers), dry=True))
