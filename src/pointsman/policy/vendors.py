"""Vendors' triples, and the move to vendors that the user has a key for."""

from pointsman.catalog.model import Model
from pointsman.catalog.registry import Registry
from pointsman.policy.ranking import PAYER_RANK, by_tier
from pointsman.terms import ALTITUDES, Altitude


def member(registry: Registry, vendor: str, altitude: Altitude) -> Model | None:
    """A vendor's model at this altitude, if one is registered."""
    return registry.models.get(registry.vendor_tiers.get(vendor, {}).get(altitude, ""))


def members(registry: Registry, altitude: Altitude) -> list[Model]:
    """Every vendor's member: subscriptions, own keys, then credits; within each, the default vendor first."""
    vendors = dict.fromkeys([registry.default_vendor, *registry.vendor_tiers])
    found = [model for vendor in vendors if (model := member(registry, vendor, altitude))]
    return sorted(found, key=lambda model: PAYER_RANK[model.payer])


def keyed(registry: Registry, altitude: Altitude) -> list[Model]:
    """Each vendor's model at this altitude that the user pays for directly, best first."""
    found = (direct(registry, model) for model in members(registry, altitude))
    return sorted(filter(_has_key, found), key=lambda model: PAYER_RANK[model.payer])


def direct(registry: Registry, model: Model) -> Model:
    """The same vendor's model of the same tier on the user's own key, in place of one on a gateway's credits."""
    peers = by_tier(registry).get(model.tier, ()) if model.payer == "credits" else ()
    return next((peer for peer in peers if peer.vendor == model.vendor and _has_key(peer)), model)


def own_altitude(registry: Registry, model: Model) -> Altitude | None:
    """The highest place that a model holds in its vendor's triple."""
    return next((altitude for altitude in ALTITUDES if member(registry, model.vendor, altitude) is model), None)


def own_key_equivalents(registry: Registry, model: Model, altitude: Altitude | None) -> list[Model]:
    """The models on the user's own keys that should serve in place of one on credits, best first."""
    if altitude is None or model.payer != "credits" or model.provider.open_weights:
        return []
    return keyed(registry, altitude)


def _has_key(model: Model) -> bool:
    """Whether the user pays for it directly. A keyless local server does not count."""
    if model.payer == "local":
        return bool(model.provider.keys or model.provider.key_command)
    return model.payer != "credits"
