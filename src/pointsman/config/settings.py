"""Builds the `Settings` of one version of the configuration."""

from collections.abc import Mapping
from functools import cache

import msgspec
from msgspec import Struct, structs

from pointsman.catalog.findings import NO_FINDINGS, Findings
from pointsman.catalog.model import Provider
from pointsman.catalog.providers import KNOWN
from pointsman.catalog.registry import Registry
from pointsman.config import endpoint, references
from pointsman.config.assembly import DEFAULT_MAKERS, assemble
from pointsman.config.model import Config, Document, ProviderEntry
from pointsman.config.parsing import parse
from pointsman.config.providers import resolve
from pointsman.errors import ConfigError
from pointsman.presets import PRESETS, Policy

_KEEP_RATIO = "CONTEXT_OVERFLOW_KEEP_RATIO"
_MAX_WARNINGS = 20


class Settings(Struct, frozen=True, eq=False):
    """One version of the configuration, resolved: the file's values, the policy, the providers and the registry."""

    config: Config
    policy: Policy
    providers: Mapping[str, Provider]
    """Those with an entry, and the well-known ones that a model names."""
    registry: Registry
    warnings: tuple[str, ...] = ()
    """Entries that have no effect. The first is also among the registry's notes."""
    max_calls: Mapping[str, int] = {}
    """The limits on calls at once that pools set, by model name."""

    def with_findings(self, found: Mapping[str, Findings]) -> "Settings":
        """These settings with what providers have said about themselves, by provider."""
        registry = assemble(self.config, self.providers, found, endpoint=self.registry.endpoint_mode)
        return _with_registry(self, registry, found)


def build(document: Document, environ: Mapping[str, str], *, trusted: bool = True) -> Settings:
    """Resolves a document, or raises `ConfigError`. `trusted` says that only the user can have written it."""
    config = parse(document)
    for name, entry in config.providers.items():
        if entry.key_command and not trusted:
            raise ConfigError(
                f"providers.{name}.key_command: other users can write to this file, so the command will not run; "
                "check the command, then make the file yours alone (chmod 600)"
            )
    if on_endpoint := endpoint.is_set(environ):
        config = endpoint.narrow(config, environ)
    providers = {
        name: resolve(name, config.providers.get(name, ProviderEntry()), environ)
        for name in references.providers_in_use(config)
    }
    registry = assemble(config, providers, {}, endpoint=on_endpoint)
    references.check(config, providers, registry)
    limits = {one.model: one.max_calls for pool in config.members().values() for one in pool if one.max_calls}
    return _with_registry(
        Settings(config, _policy(config, environ), providers, registry, max_calls=limits), registry, {}
    )


@cache
def catalog_registry() -> Registry:
    """Current models of every tier, to decide over when no provider is set up."""
    registry = build(
        {"models": [f"{maker}@{name}" for maker in DEFAULT_MAKERS for name in KNOWN[maker].starters]}, {}
    ).registry
    return structs.replace(registry, notes=("No provider is set up, so this was decided over the bundled catalog.",))


def _with_registry(settings: Settings, registry: Registry, found: Mapping[str, Findings]) -> Settings:
    awaits_gateway = any(
        p.gateway and not found.get(name, NO_FINDINGS).models for name, p in settings.providers.items()
    )
    ignored = () if awaits_gateway or registry.endpoint_mode else references.ignored(settings.config, registry)
    warnings = tuple(warning for _, warning in zip(range(_MAX_WARNINGS), ignored, strict=False))
    registry = structs.replace(registry, notes=(*registry.notes, *warnings[:1]))
    return structs.replace(settings, registry=registry, warnings=warnings)


def _policy(config: Config, environ: Mapping[str, str]) -> Policy:
    policy = config.policy if isinstance(config.policy, Policy) else PRESETS[config.policy]
    if not (ratio := environ.get(_KEEP_RATIO, "").strip()):
        return policy
    try:
        checked = msgspec.convert({"keep_ratio": float(ratio)}, Policy)
    except ValueError:
        raise ConfigError(f"{_KEEP_RATIO}: expected a number between 0 and 1, such as 0.8") from None
    return structs.replace(policy, keep_ratio=checked.keep_ratio)
