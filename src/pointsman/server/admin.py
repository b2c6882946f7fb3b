"""Routes that edit the models in the configuration. None can set a host or a credential."""

import asyncio
import os

from msgspec import Struct
from starlette.requests import Request

from pointsman.catalog.registry import Registry
from pointsman.config import edits, endpoint
from pointsman.errors import RequestError
from pointsman.presets import Share
from pointsman.router.engine import Engine
from pointsman.server.json_routes import admin_route, body_of

_TIERS = {
    "": "Untagged: the catalog or the name decides",
    "S": "The strongest, for code and depth",
    "A": "One step below, for most work",
    "B": "The middle of the range",
    "C": "Fast and cheap",
    "pass": "Used only when chosen by name",
}


class _HelperModels(Struct, forbid_unknown_fields=True):
    """The models that judge and summarise. An absent field stays as it is, and an empty one is cleared."""

    dispatcher: str | None = None
    summary: str | None = None
    decision: str | None = None


class _Order(Struct, forbid_unknown_fields=True):
    models: list[str]


class _Tag(Struct, forbid_unknown_fields=True):
    model: str
    tier: str


class _Caution(Struct, forbid_unknown_fields=True):
    caution: Share


class _ProviderModels(Struct, forbid_unknown_fields=True):
    prefix: str
    models: list[str]


async def _registry(engine: Engine) -> Registry:
    return (await engine.ready()).registry


async def _save(engine: Engine, *changes: edits.Change) -> Registry:
    await asyncio.to_thread(engine.source.edit, edits.together(*changes))
    return await _registry(engine)


async def _helper_models(engine: Engine, request: Request) -> object:
    settings = await engine.ready()
    decision = settings.config.decision_model
    return {
        "dispatcher": settings.registry.dispatcher,
        "summary": settings.registry.summariser,
        "decision": decision,
        "decision_options": list(dict.fromkeys(filter(None, ("builtin", "off", decision)))),
    }


async def _set_helper_models(engine: Engine, request: Request) -> object:
    body = await body_of(request, _HelperModels)
    registry = await _registry(engine)
    changes = []
    if body.dispatcher is not None:
        changes.append(edits.dispatcher(registry, body.dispatcher))
    if body.summary is not None:
        changes.append(edits.summary(registry, body.summary))
    if body.decision is not None:
        changes.append(edits.decision(body.decision))
    await _save(engine, *changes)
    return await _helper_models(engine, request)


async def _priority(engine: Engine, request: Request) -> object:
    settings = await engine.ready()
    return {
        "models": list(settings.registry.models),
        "tiers": settings.config.model_tag,
        "tier_options": [{"tier": tier, "detail": detail} for tier, detail in _TIERS.items()],
    }


async def _set_priority(engine: Engine, request: Request) -> object:
    body = await body_of(request, _Order)
    if (await _registry(engine)).endpoint_mode and os.environ.get(endpoint.MODEL, "").strip():
        raise RequestError(f"{endpoint.MODEL} names the model, and outranks the order. Unset it, and start again.")
    registry = await _save(engine, edits.priority(await _registry(engine), body.models))
    return {"ok": True, "models": list(registry.models)}


async def _set_tier(engine: Engine, request: Request) -> object:
    body = await body_of(request, _Tag)
    await _save(engine, edits.tier(await _registry(engine), body.model, body.tier))
    return {"ok": True}


async def _set_caution(engine: Engine, request: Request) -> object:
    body = await body_of(request, _Caution)
    await _save(engine, edits.caution(body.caution))
    return {"ok": True}


async def _replace_models(engine: Engine, request: Request) -> object:
    body = await body_of(request, _ProviderModels)
    registry = await _registry(engine)
    wanted = list(dict.fromkeys(f"{body.prefix}@{name.strip()}" for name in body.models if name.strip()))
    added = [name for name in wanted if name not in registry.models]
    removed = [name for name in registry.models if name.partition("@")[0] == body.prefix and name not in wanted]
    await _remove(engine, registry, removed, edits.add(added))
    return {"ok": True, "added": added, "removed": removed}


async def _delete_model(engine: Engine, request: Request) -> object:
    name = request.path_params["name"]
    registry = await _registry(engine)
    if name not in registry.with_embeddings.models:
        raise RequestError(f"{name!r} is not a registered model", status=404)
    await _remove(engine, registry, [name])
    return {"ok": True}


async def _remove(engine: Engine, registry: Registry, names: list[str], *first: edits.Change) -> None:
    await _save(engine, *first, edits.remove(registry, names))
    await asyncio.to_thread(engine.sessions.unpin, names)


ROUTES = [
    admin_route("GET", "/v1/model", _helper_models),
    admin_route("POST", "/v1/model", _set_helper_models),
    admin_route("GET", "/v1/model/priority", _priority),
    admin_route("POST", "/v1/model/priority", _set_priority),
    admin_route("POST", "/v1/model/tier", _set_tier),
    admin_route("POST", "/v1/caution", _set_caution),
    admin_route("POST", "/v1/models", _replace_models),
    admin_route("DELETE", "/v1/models/{name:path}", _delete_model),
]
