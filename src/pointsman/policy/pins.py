"""Explicit choices: the model that a request names, and the one that a session is pinned to."""

from difflib import get_close_matches

from msgspec import Struct

from pointsman.catalog.model import Model
from pointsman.catalog.pools import Member
from pointsman.catalog.registry import Registry, cached_per_registry
from pointsman.errors import RequestError
from pointsman.policy.decision import StateSnapshot
from pointsman.signals.model import Signals
from pointsman.terms import AUTO, TIERS, Tier

UTILITY = frozenset({"classify", "compact", "shrinkwrap"})
"""Purposes that ignore a pin."""
NAME_SHOWN = 80

THRIFTY = "auto-thrifty"
AUTO_CHEAP_FIRST = "auto-attempt"
AUTO_WORKING = "auto-working"
"""With `AUTO_CHEAP_FIRST`, the names that ask for the two settings of cheap first."""
PICKER = {
    "auto-strong": "The strongest tier, with fallback",
    "auto-balanced": "The middle tier, with fallback",
    "auto-cheap": "The cheap tier, with fallback",
    THRIFTY: "Automatic, giving up a little quality for a lower bill",
}
"""The names, besides `auto`, that an agent's model picker offers."""
_PICKED_TIERS: dict[str, Tier] = {"auto-strong": "S", "auto-balanced": "A", "auto-cheap": "B"}
_AUTOMATIC = AUTO.union(
    f"{prefix}{name}" for name in (*PICKER, AUTO_CHEAP_FIRST, AUTO_WORKING) for prefix in ("", "router-")
)


class Choices(Struct, frozen=True, gc=False, kw_only=True):
    """What the names in a request, and its session's pin, stand for."""

    name: str
    """The name that the request stands for. One that the user never chose means `auto`, unless it has an alias."""
    named: Model | None
    auto_variant: str
    """The way in which the request says `auto`, with any alias followed: `auto-cheap`, for one."""
    pin: str
    """The name that the request's `pointsman` field pins, else the session's."""
    pinned: Model | None
    stale_pin: str
    """Why the pin does not hold."""
    local_pin: bool
    """A pin names a local model, or a model that its local provider no longer has."""
    asked: Model | None
    """The model that the user's words ask for."""
    tier: Tier | None
    """The tier that the user's words ask for, else the one picked in the agent."""


def choices(signals: Signals, registry: Registry, snapshot: StateSnapshot) -> Choices:
    """The explicit choices that bear on a request."""
    session_pin = snapshot.session.model if snapshot.session else ""
    return _choices(registry, signals.model, signals.agent_chose_model, signals.pin, session_pin, signals.asked_for)


@cached_per_registry
def _choices(
    registry: Registry, model: str, agent_chose_model: bool, pin: str, session_pin: str, asked_for: str
) -> Choices:
    name = (registry.alias(model) or "auto") if agent_chose_model else model
    auto_variant = (name if name in _AUTOMATIC else registry.alias(name) or name).removeprefix("router-")
    pinned, stale_pin = _pinned(pin or session_pin, registry)
    return Choices(
        name=name,
        named=resolve(name, registry),
        auto_variant=auto_variant,
        pin=pin or session_pin,
        pinned=pinned,
        stale_pin=stale_pin,
        local_pin=_is_local(pin, registry) or _is_local(session_pin, registry),
        asked=registry.find(asked_for) if asked_for in registry.pools else registry.models.get(asked_for),
        tier=next((tier for tier in TIERS if tier == asked_for), _PICKED_TIERS.get(auto_variant)),
    )


def _is_local(name: str, registry: Registry) -> bool:
    if model := resolve(name, registry):
        return model.local
    provider, at, _ = name.partition("@")
    return bool(at) and any(model.local and model.provider.name == provider for model in registry.models.values())


def pool(name: str, registry: Registry) -> tuple[Member, ...]:
    """The members of the pool that this name or alias stands for. Empty when it stands for none."""
    return registry.pools.get(name if registry.find(name) else registry.alias(name) or "", ())


def _pinned(name: str, registry: Registry) -> tuple[Model | None, str]:
    """The pinned model, or why the pin does not hold."""
    if is_automatic(name, registry):
        return None, ""
    model = resolve(name, registry)
    if model is None:
        return None, f"The pinned model {quoted(name)} is not registered, so the choice is automatic."
    if not model.pinnable:
        return None, f"{model.name} cannot be pinned, so the choice is automatic."
    return model, ""


def check_name(name: str, registry: Registry) -> None:
    """Refuses a name that is neither a model nor a way of saying `auto`."""
    if is_automatic(name, registry) or resolve(name, registry):
        return
    known = {word: model.name for model in registry.models.values() for word in (model.name, model.label, model.id)}
    known |= {name: name for name in registry.pools}
    nearest = get_close_matches(name[:NAME_SHOWN], known, n=1)
    hint = f" Did you mean {known[nearest[0]]}?" if nearest else ""
    raise RequestError(
        f"The model {quoted(name)} is not registered.{hint} Ask for auto, add it to `models` in config.json "
        "as provider@model, or map it to a registered model or to auto in `aliases`.",
        code="unknown_model",
    )


def check_chats(name: str, registry: Registry) -> None:
    """Refuses the name of an embedding model."""
    model = resolve(name, registry.with_embeddings) if registry.embedding_models else None
    if model and model.embedding:
        message = f"{model.name} is an embedding model, so it cannot chat. Call it at /v1/embeddings, or ask for auto."
        raise RequestError(message, code="model_capability")


def quoted(text: str) -> str:
    """A caller's word, made safe for a header or a terminal."""
    return ascii(text[:NAME_SHOWN])


def resolve(name: str, registry: Registry) -> Model | None:
    """The model of this name or alias. None when there is none, or the name leaves the choice to the router."""
    if name in _AUTOMATIC:
        return None
    if model := registry.find(name):
        return model
    target = registry.alias(name)
    return None if target is None or target in _AUTOMATIC else registry.find(target)


def is_automatic(name: str, registry: Registry) -> bool:
    """Whether this name or alias leaves the choice to the router."""
    return name in _AUTOMATIC or (registry.alias(name) in _AUTOMATIC and not registry.find(name))
