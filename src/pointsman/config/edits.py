"""Changes to the configuration, for `ConfigSource.edit`. None of them touches a host or a credential.

Each function checks its arguments against the registry at once, and raises `RequestError` before anything is saved.
"""

from collections.abc import Callable, Iterable, Sequence
from typing import get_args

from pointsman.catalog.providers import KNOWN, canonical
from pointsman.catalog.registry import Registry
from pointsman.config.assembly import NOT_HOSTED
from pointsman.config.model import Document, Tag
from pointsman.config.references import provider_of
from pointsman.config.validation import suggestion
from pointsman.errors import RequestError
from pointsman.terms import AUTO, ROLES

Change = Callable[[Document], None]


def together(*changes: Change) -> Change:
    """Joins changes into one, which applies them in order."""

    def change(document: Document) -> None:
        for step in changes:
            step(document)

    return change


def priority(registry: Registry, names: Sequence[str]) -> Change:
    """Moves the names to the front. On an endpoint, the first becomes the model remembered for it."""
    front = list(dict.fromkeys(registered(registry, name.strip()) for name in names if name.strip()))
    if registry.endpoint_mode and front:
        model = registry.models[front[0]]
        return _put("endpoint_models", model.provider.base_url, model.id)

    def change(document: Document) -> None:
        document["models"] = list(dict.fromkeys([*front, *document.get("models", ())]))

    return change


def tier(registry: Registry, name: str, tag: str) -> Change:
    """Sets a model's tier. An empty tag leaves the tier to the catalog."""
    if tag not in get_args(Tag):
        raise RequestError(f"{tag!r} is not a tier; use S, A, B, C, pass, or an empty string for none")
    return _put("model_tag", registered(registry, name), tag)


def caution(value: float) -> Change:
    """Turns the dial, wherever the file keeps it."""

    def change(document: Document) -> None:
        policy = document.get("policy")
        in_policy = isinstance(policy, dict) and "caution" in policy
        (document["policy"] if in_policy else document)["caution"] = value

    return change


def role(registry: Registry, which: str, name: str) -> Change:
    """Gives a role to a model. An empty name clears it."""
    if which not in ROLES:
        raise RequestError(f"{which!r} is not a role; use one of {', '.join(ROLES)}")
    return _put("roles", which, name and registered(registry, name))


def dispatcher(registry: Registry, name: str) -> Change:
    """Sets the dispatcher. An empty name clears it."""
    return _set("dispatcher_model", name and registered(registry, name))


def summary(registry: Registry, name: str) -> Change:
    """Sets the summariser. An empty name clears it."""
    return _set("summary_model", name and registered(registry, name))


def decision(name: str) -> Change:
    """Sets the decision model: `builtin`, `off` or a hosted `provider@model`. Empty restores the default."""

    def change(document: Document) -> None:
        if name not in NOT_HOSTED:
            _check_new(document, name)
        _set("decision_model", name)(document)

    return change


def add(names: Sequence[str]) -> Change:
    """Registers each `provider@model` last. Its provider must be well known or have an entry already."""

    def change(document: Document) -> None:
        for name in names:
            _check_new(document, name)
        document["models"] = list(dict.fromkeys([*document.get("models", ()), *names]))

    return change


def remove(registry: Registry, names: Iterable[str]) -> Change:
    """Removes models and what refers to them. The first model left takes over as dispatcher or summariser."""
    registry = registry.with_embeddings
    gone = {registered(registry, name) for name in names}
    for name in gone:
        if registry.endpoint_mode or registry.models[name].provider.gateway:
            raise RequestError(f"{name} is listed by its server, so it cannot be removed; give it the tier `pass`")
    for place, rule in enumerate(registry.steering.rules):
        named = {member.model for member in registry.pools.get(rule.model, ())}
        if not named and (model := registry.find(rule.model) or registry.find(registry.alias(rule.model) or "")):
            named = {model.name}
        if rule.model and named and named <= gone:
            raise RequestError(f"rules[{place}] sends calls to {rule.model}; change or remove that rule first")
    return forget(registry, gone.__contains__)


def forget(registry: Registry, gone: Callable[[str], bool]) -> Change:
    """Removes every mention of the models for which `gone` is true. It is also asked about unknown references."""
    registry = registry.with_embeddings
    successor = next((name for name, model in registry.models.items() if not gone(name) and not model.tagged_pass), "")

    def refers_to_gone(reference: str) -> bool:
        model = registry.find(reference)
        return reference not in AUTO and gone(model.name if model else reference)

    def change(document: Document) -> None:
        document["models"] = [name for name in document.get("models", ()) if not gone(name)]
        for table in (document.get("model_tag", {}), document.get("model_info", {})):
            for name in list(filter(gone, table)):
                del table[name]
        for info in document.get("model_info", {}).values():
            if info.get("fallback"):
                info["fallback"] = [name for name in info["fallback"] if not refers_to_gone(name)]
        pools = document.get("pools", {})
        for name, members in list(pools.items()):
            pools[name] = [entry for entry in members if not gone(entry if isinstance(entry, str) else entry["model"])]
            if not pools[name]:
                del pools[name]
        triples = document.get("vendor_tiers", {}).values()
        for table in (document.get("roles", {}), document.get("aliases", {}), *triples):
            for key in [key for key, name in table.items() if refers_to_gone(name)]:
                del table[key]
        for key in ("dispatcher_model", "summary_model"):
            if refers_to_gone(document.get(key, "")):
                _set(key, successor)(document)

    return change


def registered(registry: Registry, name: str) -> str:
    """Returns a model's full name. Raises `RequestError`, with a suggestion, if it is not registered."""
    if name and (model := registry.find(name)):
        return model.name
    hint = suggestion(name, registry.models) or "; `pointsman model list` shows those that are"
    raise RequestError(f"{name!r} is not a registered model{hint}", code="unknown_model")


def _check_new(document: Document, name: str) -> None:
    if not (provider := provider_of(name)):
        raise RequestError(f"expected provider@model, not {name!r}")
    entries = document.get("providers", {})
    known = KNOWN.get(canonical(provider))
    if provider not in entries and not (known and known.base_url):
        hint = (
            suggestion(provider, [*entries, *KNOWN])
            or "; add it to `providers`, or give `pointsman model add` its --url"
        )
        raise RequestError(f"{provider!r} is not a provider{hint}")


def _set(key: str, value: str) -> Change:
    def change(document: Document) -> None:
        if value:
            document[key] = value
        else:
            document.pop(key, None)

    return change


def _put(section: str, key: str, value: str) -> Change:
    return lambda document: _set(key, value)(document.setdefault(section, {}))
