"""The routes with which `pointsman run` opens and closes a launch."""

import asyncio

from starlette.requests import Request
from starlette.routing import Route

from pointsman.catalog.model import Model
from pointsman.catalog.registry import Registry
from pointsman.config import Settings
from pointsman.errors import RequestError
from pointsman.launch_api import Expected, Launch, LaunchOptions
from pointsman.policy import AUTO_WORKING, check_rules, decide, top_model
from pointsman.policy.decision import StateSnapshot
from pointsman.router.agent_login import PLANS, plan_settings
from pointsman.router.engine import Engine
from pointsman.router.renewals import Renewals
from pointsman.server.json_routes import body_of, route
from pointsman.signals.model import Signals
from pointsman.terms import AUTO, Payer

ASSUMED_WINDOW = 128_000
MOST_OUTPUT = 32_000


async def _open(engine: Engine, request: Request) -> object:
    options = await body_of(request, LaunchOptions)
    configured = await engine.ready()
    plan = PLANS.get(options.client) if options.login else None
    settings = plan_settings(configured, plan, next(iter(options.models), "")) if plan else configured
    registry = settings.registry
    for path, steering in options.projects.items():
        check_rules(steering, registry, path, trusted=False)
    expected = {name: found for name in options.models if (found := _expected(name, options, settings))}
    limits = [await _limits(engine, registry.models[one.model]) for one in expected.values()]
    window, max_output = min(limits) if limits else await _limits(engine, top_model(registry))
    payers = _payers(configured.registry)
    metered = ("own_key" in payers or "credits" in payers) and (not plan or options.keys_at_limit)
    return Launch(
        id=await asyncio.to_thread(engine.launches.open, options),
        window=window,
        max_output=max_output,
        payers=payers,
        problem=engine.source.problem,
        keeps_warm=settings.policy.keep_warm and metered and options.interactive is not False,
        expected=expected,
        names=(*(name for model in registry.models.values() for name in (model.name, model.id)), *registry.aliases),
        plan_provider=plan.provider_name if plan else "",
    )


def _expected(name: str, options: LaunchOptions, settings: Settings) -> Expected | None:
    """Returns what a conversation that asks for this name runs on, under the launch's fences, rules and caution."""
    signals = Signals(model=AUTO_WORKING if name in AUTO else name, client=options.client, needs=frozenset({"tools"}))
    try:
        decision = decide(signals, None, settings.registry, settings.policy, StateSnapshot(projects=options.projects))
    except RequestError:
        return None  # The agent's first call gets the same error.
    return Expected(decision.model, decision.effort)


async def _limits(engine: Engine, model: Model | None) -> tuple[int, int]:
    """Returns a model's window and output cap. With more, a long conversation would have to leave it."""
    window = output = None
    if model:
        stated = await engine.live_settings.true_window(model) if model.quirks.truncates else model.window
        window = engine.state.windows.get(model.name, stated)
        output = model.max_output
    window = window or ASSUMED_WINDOW
    return window, min(output or MOST_OUTPUT, MOST_OUTPUT, window // 4)


def _payers(registry: Registry) -> dict[Payer, list[str]]:
    payers: dict[Payer, list[str]] = {}
    for payer, provider in sorted({(model.payer, model.provider.name) for model in registry.models.values()}):
        payers.setdefault(payer, []).append(provider)
    return payers


def routes(renewals: Renewals | None) -> list[Route]:
    """Returns the routes that open and close a launch."""

    async def close(engine: Engine, request: Request) -> object:
        if renewals:
            renewals.stop(request.path_params["id"])
        return {"ok": True}

    return [route("POST", "/v1/launch", _open), route("DELETE", "/v1/launch/{id}", close)]
