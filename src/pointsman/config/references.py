"""Checks the names by which one part of the configuration points at another."""

from collections.abc import Iterator, Mapping

from pointsman.catalog import bundled, steering
from pointsman.catalog.model import Model, Provider
from pointsman.catalog.names import base_name
from pointsman.catalog.providers import KNOWN, canonical
from pointsman.catalog.registry import Registry
from pointsman.config.assembly import NOT_HOSTED
from pointsman.config.model import Config
from pointsman.config.validation import suggestion
from pointsman.errors import ConfigError
from pointsman.terms import AUTO


def provider_of(name: str) -> str:
    """Returns the provider in a `provider@model`, or an empty string for any other name."""
    provider, _, model_id = name.partition("@")
    return provider if model_id and name == name.strip() and name.isprintable() else ""


def providers_in_use(config: Config) -> list[str]:
    """Returns those with an entry, then those that a model names. Raises `ConfigError` for an unknown one."""
    names = {f"models[{index}]": name for index, name in enumerate(config.models)}
    if config.decision_model not in NOT_HOSTED:
        names["decision_model"] = config.decision_model
    used = dict.fromkeys(config.providers)
    for where, name in names.items():
        if not (provider := provider_of(name)):
            others = "'builtin', 'off' or " if where == "decision_model" else ""
            raise ConfigError(f"{where}: expected {others}provider@model, not {name!r}")
        if provider not in config.providers and canonical(provider) not in KNOWN:
            hint = suggestion(provider, [*config.providers, *KNOWN]) or "; add it to `providers` with a base_url"
            raise ConfigError(f"{where}: {name!r} names the unknown provider {provider!r}{hint}")
        used[provider] = None
    return list(used)


def check(config: Config, providers: Mapping[str, Provider], registry: Registry) -> None:
    """Refuses a choice of model that cannot be honoured. A gateway's models are not known yet, so they pass."""
    gateways = [name for name, provider in providers.items() if provider.gateway]
    registry = registry.with_embeddings
    for where, name in _choices(config):
        if (model := registry.find(name)) and model.embedding and not where.startswith("aliases."):
            raise ConfigError(f"{where}: {name!r} is an embedding model, which cannot chat")
        maybe_listed = name.partition("@")[0] in gateways if "@" in name else bool(gateways)
        if not registry.find(name) and not maybe_listed:
            raise ConfigError(_dangling(where, name, registry))
    _check_pools(config, registry)
    owners: dict[str, str] = {}
    for name, info in config.model_info.items():
        if not info.label or name not in registry.models:
            continue
        if info.label in AUTO or not info.label.isprintable():
            raise ConfigError(f"model_info.{name}.label: {info.label!r} is reserved or holds an invisible character")
        if owners.setdefault(info.label, name) != name:
            raise ConfigError(f"model_info.{name}.label: {info.label!r} is already the label of {owners[info.label]}")


def _check_pools(config: Config, registry: Registry) -> None:
    if registry.endpoint_mode:
        return
    for name, members in config.members().items():
        where = f"pools.{name}"
        if name in AUTO or "@" in name or not name.isprintable():
            raise ConfigError(f"pools: the name {name!r} is reserved, or holds '@' or an invisible character")
        if not members:
            raise ConfigError(f"{where}: it has no member; list some, as provider@model")
        if len({member.model for member in members}) < len(members):
            raise ConfigError(f"{where}: a member is listed twice; give it a `weight` instead")
        for member in members:
            if member.model not in registry.models:
                hint = suggestion(member.model, registry.models) or "; add it to `models`, as provider@model"
                raise ConfigError(f"{where}: {member.model!r} is not a registered model{hint}")
        _check_embedding_pool(where, [registry.models[member.model] for member in members])


def _check_embedding_pool(where: str, models: list[Model]) -> None:
    """A deployment's own name says nothing of its model, so only those that the catalog knows are compared."""
    known = {base_name(model.base_id) for model in models if bundled.anywhere(model.base_id).embedding}
    if len({model.embedding for model in models}) > 1 or len(known) > 1:
        raise ConfigError(f"{where}: its members must be one embedding model, since others' vectors cannot be mixed")


def ignored(config: Config, registry: Registry) -> Iterator[str]:
    """Names what has no effect. Taking a model out of `models` leaves such entries, and must not stop the router."""
    registry = registry.with_embeddings
    for pattern in steering.listed(config.deny):
        host, at, _ = pattern.strip().lower().partition("@")
        is_unknown = at and host.isalnum() and canonical(host) not in KNOWN
        if is_unknown and not any(steering.denies(f"{host}@*", model) for model in registry.models.values()):
            hint = suggestion(host, [*config.providers, *KNOWN])
            yield f"ignored deny: no registered model is from {host!r}{hint}"
    for section, entries in (("model_tag", config.model_tag), ("model_info", config.model_info)):
        for name in entries:
            if name not in registry.models and name != config.decision_model:
                yield "ignored " + _dangling(section, name, registry)
    listed = [(f"models[{index}]", name) for index, name in enumerate(config.models)]
    for where, name in (*listed, *_choices(config), *_preferences(config)):
        if not registry.find(name):
            yield "ignored " + _dangling(where, name, registry)
    for where, name in _preferences(config):
        if (model := registry.find(name)) and model.embedding:
            yield f"ignored {where}: {name!r} is an embedding model, which stands in for no other"
    if config.default_vendor and registry.default_vendor not in registry.vendor_tiers:
        yield f"ignored default_vendor: no registered model is from {config.default_vendor!r}"


def _choices(config: Config) -> list[tuple[str, str]]:
    named = [
        ("dispatcher_model", config.dispatcher_model),
        ("summary_model", config.summary_model),
        *((f"roles.{role}", name) for role, name in config.roles.items()),
        *((f"aliases.{alias}", name) for alias, name in config.aliases.items() if name not in AUTO),
    ]
    return [(where, name) for where, name in named if name]


def _preferences(config: Config) -> Iterator[tuple[str, str]]:
    for owner, info in config.model_info.items():
        yield from ((f"model_info.{owner}.fallback", name) for name in info.fallback or ())
    for vendor, triple in config.vendor_tiers.items():
        yield from ((f"vendor_tiers.{vendor}.{altitude}", name) for altitude, name in triple.items() if name)


def _dangling(where: str, name: str, registry: Registry) -> str:
    return f"{where}: {name!r} is not a registered model{suggestion(name, registry.models)}"
