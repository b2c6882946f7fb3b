"""Settings with no neutral field: the caller's, which go only to its own dialect, and a provider's."""

from msgspec import Raw
from msgspec.json import encode

from pointsman.dialects import ids
from pointsman.dialects.reasoning.cache import ReasoningCache
from pointsman.dialects.request import Request
from pointsman.dialects.target import Target
from pointsman.dialects.wire import unsupported
from pointsman.dialects.wire.forwarding import holds, patch
from pointsman.dialects.wire.parsing import ARRAY, OBJECT, OWN_FIELDS
from pointsman.errors import Untranslatable
from pointsman.terms import AUTO

_BETA_SETTINGS = {"context-management": "context_management"}
"""Settings that are refused without their beta flag, by how the flag begins."""


def fit_extras(request: Request, target: Target, reasoning_cache: ReasoningCache, notes: list[str]) -> dict[str, Raw]:
    """The caller's extras that `target` gets. Raises `Untranslatable` for one that it needs and cannot be sent."""
    if not request.extras and not request.tool_choice:
        return request.extras
    if request.dialect == target.dialect:
        _check_stored(request, target, reasoning_cache)
        kept = {name: raw for name, raw in request.extras.items() if name not in unsupported.ROUTING}
        if not target.quirks.caller_markers:
            kept.pop("cache_control", None)
    else:
        unsupported.check_settings(request, target.dialect)
        kept = {}
    if dropped := [name for name in request.extras if name not in kept and name not in unsupported.DROPPED_SILENTLY]:
        notes.append(f"settings dropped: {unsupported.listed(dropped)}")
    return kept


def _check_stored(request: Request, target: Target, reasoning_cache: ReasoningCache) -> None:
    """Refuses to use what a provider stores, except where it is known to be or the caller says that it is."""
    for name in unsupported.STORED.intersection(unsupported.dialect_only_settings(request)):
        continued = unsupported.continued_reply(request)
        if name == "thread" and not continued:
            continue  # A new thread can begin anywhere.
        holder = reasoning_cache.issuer(continued) if continued else None
        if holder and name == "thread":  # Only the model that began it can continue it.
            holder = reasoning_cache.issuer(f"{continued} {target.model.name}") or "another model"
        if holder != target.issuer and (holder or request.model in AUTO):
            raise Untranslatable(
                f"`{name}` points at something that this model's provider is not known to hold. "
                "Send the whole conversation, or name the model that holds it."
            )


def for_provider(body: dict[str, object], request: Request, target: Target, notes: list[str]) -> dict[str, object]:
    """Returns `body` with what its provider needs beyond the dialect, and without what it refuses."""
    quirks = target.quirks
    for name in OWN_FIELDS:
        body.pop(name, None)
    if quirks.cache_key and quirks.cache_key not in body and (key := request.cache_key or target.conversation):
        body[quirks.cache_key] = ids.derive("cache key", key)
    if quirks.refuses or quirks.refused_betas:
        held = [name for name in _refused(target) if holds(body, name)]
        if reported := [name for name in held if name not in ("stream_options", quirks.cache_key)]:
            notes.append(f"settings dropped, which the model refuses: {unsupported.listed(reported)}")
        body = _without_tool_members(patch(body, dict.fromkeys(held)), quirks.refuses, notes)
    if target.model.extra_body:
        body |= OBJECT.decode(target.model.extra_body)
    if target.billing and target.model.provider.gateway:
        body["pointsman_billing"] = target.billing
    return body


def _without_tool_members(body: dict[str, object], refused: tuple[str, ...], notes: list[str]) -> dict[str, object]:
    names = [name.removeprefix("tools.") for name in refused if name.startswith("tools.")]
    if not (names and body.get("tools")):
        return body
    tools = [OBJECT.decode(tool) for tool in ARRAY.decode(encode(body["tools"]))]
    places = [place for name in names for place in (name, f"function.{name}")]
    if not (held := [place for place in places if any(holds(tool, place) for tool in tools)]):
        return body
    notes.append(f"members of tools dropped, which the model refuses: {unsupported.listed(held)}")
    return body | {"tools": [patch(tool, dict.fromkeys(held)) for tool in tools]}


def _refused(target: Target) -> list[str]:
    flags = target.quirks.refused_betas
    flagged = [name for start, name in _BETA_SETTINGS.items() if any(it.startswith((start, "*")) for it in flags)]
    return [*target.quirks.refuses, *flagged]
