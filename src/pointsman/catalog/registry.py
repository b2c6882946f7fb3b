"""The models that this installation can call, and the facts that choosing reads."""

from collections.abc import Callable, Hashable, Mapping
from fnmatch import fnmatchcase
from functools import cached_property, wraps
from operator import attrgetter
from typing import Any, TypeVar, TypeVarTuple

from msgspec import Struct
from msgspec.structs import replace

from pointsman.catalog.ability import Figure
from pointsman.catalog.model import Model
from pointsman.catalog.pools import Member
from pointsman.catalog.providers import canonical
from pointsman.catalog.steering import Steering
from pointsman.terms import Altitude, Role

Table = TypeVar("Table")
Key = TypeVarTuple("Key")

MOST_TABLES = 4096
_SIGN_IN = attrgetter("base_url", "keys", "key_command", "profile")


class Registry(Struct, frozen=True, eq=False, dict=True):
    """The registered models and how to choose among them. One is built for each version of the configuration."""

    models: Mapping[str, Model] = {}
    """By name, in priority order."""
    roles: Mapping[Role, str] = {}
    vendor_tiers: Mapping[str, Mapping[Altitude, str]] = {}
    """Each vendor's registered members, by name. Vendors stand in order of first appearance in `models`."""
    default_vendor: str = ""
    """Set by the configuration or by a gateway. Empty: choose in tier order."""
    aliases: Mapping[str, str] = {}
    """From a name or glob to a model name or `auto`."""
    credits_exhausted: bool = False
    dispatcher: str = ""
    summariser: str = ""
    decision_model: Model | None = None
    """A hosted decision model. It is not among `models`."""
    builtin_judge: bool = True
    """False when `decision_model` is `off`."""
    endpoint_mode: bool = False
    """Endpoint mode: the first model serves every lane."""
    notes: tuple[str, ...] = ()
    """What every decision should say, such as that the gateway's facts are stale."""
    pools: Mapping[str, tuple[Member, ...]] = {}
    """By name. Each has at least one member, and all of them are registered."""
    measured: Mapping[str, tuple[Figure, ...]] = {}
    """The user's own figures, by model name."""
    steering: Steering = Steering()
    """The configuration's own fences, rules and caution."""
    team_steering: Mapping[str, Steering] = {}
    """What each gateway publishes, by the gateway's name."""
    embedding_models: Mapping[str, Model] = {}
    """They are not among `models`, so nothing can choose one or fall back on it."""
    embedding_pools: Mapping[str, tuple[Member, ...]] = {}

    @property
    def with_embeddings(self) -> "Registry":
        """This registry with the embedding models and their pools among the others, for what serves or lists both."""
        return _merged(self) if self.embedding_models else self

    @cached_property
    def tables(self) -> dict[Hashable, Any]:
        """The cached results of `cached_per_registry` functions. They are freed with the registry."""
        return {}

    def find(self, name: str) -> Model | None:
        """The model of this `provider@model`, pool name, label or id, in that order. Aliases are not followed.

        One member stands for a pool. It is local only if they all are.
        """
        if model := self.models.get(name):
            return model
        if name in self.pools:
            return min((self.models[member.model] for member in self.pools[name]), key=lambda model: model.local)
        models = self.models.values()
        return next((m for m in models if m.label == name), None) or next((m for m in models if m.id == name), None)

    def vendor(self, name: str) -> str:
        """A vendor's name as it is spelled here: `grok` finds `xai`."""
        if name in self.vendor_tiers:
            return name
        return next((vendor for vendor in self.vendor_tiers if canonical(vendor) == canonical(name)), name)

    def alias(self, name: str) -> str | None:
        """The target of the first alias that matches this name, or None."""
        if name in self.aliases:
            return self.aliases[name]
        return next((target for pattern, target in self.aliases.items() if fnmatchcase(name, pattern)), None)


def cached_per_registry(build: Callable[[Registry, *Key], Table]) -> Callable[[Registry, *Key], Table]:
    """Keeps a pure function's results on the registry that is its first argument. The others must be hashable."""

    @wraps(build)
    def look_up(registry: Registry, /, *key: *Key) -> Table:
        tables = registry.tables
        try:
            table: Table = tables[build, key]
        except KeyError:
            if len(tables) >= MOST_TABLES:
                tables.clear()
            table = tables[build, key] = build(registry, *key)
        return table

    return look_up


@cached_per_registry
def account_of(registry: Registry, name: str) -> str:
    """Names the account that serves a model, with no secret. Providers with one URL and the same keys share one."""
    own = registry.models[name].provider
    providers = (model.provider for model in registry.models.values())
    first = next(it for it in providers if _SIGN_IN(it) == _SIGN_IN(own))
    return f"{first.name} {first.base_url}"


@cached_per_registry
def _merged(registry: Registry) -> Registry:
    models = {**registry.models, **registry.embedding_models}
    pools = {**registry.pools, **registry.embedding_pools}
    return replace(registry, models=models, pools=pools, embedding_models={}, embedding_pools={})
