"""A gateway's `GET /v1/models`, which holds every fact that a client needs to choose. Both ends use these types."""

from collections.abc import Container
from typing import Annotated, Any

from msgspec import UNSET, Meta, Struct, UnsetType, field, structs

from pointsman.catalog.findings import Findings
from pointsman.catalog.info import NOTHING, ModelInfo
from pointsman.catalog.model import Model
from pointsman.catalog.prices import PriceList
from pointsman.catalog.registry import Registry
from pointsman.catalog.vendors import DEFAULT_VENDOR
from pointsman.terms import ALTITUDES, ROLES, TIERS

MAX_MODELS = 2000


class ModelFacts(PriceList, frozen=True, kw_only=True, omit_defaults=True):
    """What a gateway says of one model. False and empty facts are left out."""

    name: str = ""
    vendor: str = ""
    window: int | None = None
    max_output: int | None = None
    vision: bool = False
    pdf: bool = False
    tools: bool = True
    reasoning: bool = False
    pinnable: bool = False
    byok: bool = False
    """The caller has a key of their own for this vendor."""
    tier: str = ""
    guessed: bool = False
    tagged_pass: bool = field(default=False, name="pass")
    open_weights: bool = False
    embedding: bool = False
    fallback: tuple[str, ...] | None = None


class ListingEntry(Struct, frozen=True, kw_only=True):
    """One model, in the shape of OpenAI's listing."""

    id: str
    object: str = "model"
    created: float | None = 0
    owned_by: str | None = "pointsman"
    pointsman: ModelFacts | None = None


class RoleEntry(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """The model that has a role."""

    role: str
    id: str = ""
    label: str = ""
    window: int | None = None
    vision: bool = False


class ControlPlane(Struct, frozen=True, kw_only=True):
    """The control plane: what a gateway says of itself and of the caller."""

    credits_exhausted: bool = False
    backend: str = "hybrid"
    vendors: tuple[str, ...] | None = ()
    """The default vendor comes first."""
    roles: tuple[RoleEntry, ...] | None = ()
    tiers: dict[str, dict[str, str]] | None = {}
    default_vendor: str | None = None
    """Empty: nobody chose one. Where a gateway leaves it out, it is the first of `vendors`."""
    policy: dict[str, Any] | UnsetType = UNSET
    """The team's `caution`, `rules`, `allow` and `deny`, for routers to apply."""


class Listing(Struct, frozen=True, kw_only=True):
    """The whole reply."""

    object: str = "list"
    data: Annotated[tuple[ListingEntry, ...], Meta(max_length=MAX_MODELS)]
    pointsman: ControlPlane | None = None


def publish(
    registry: Registry,
    *,
    keyed: Container[str] = (),
    credits_exhausted: bool = False,
    policy: dict[str, Any] | None = None,
) -> Listing:
    """The listing for a caller who has their own key for each provider in `keyed`. It names models by label alone."""
    models = registry.models
    labels = {name: model.label or model.id for name, model in models.items()}
    default = registry.default_vendor or DEFAULT_VENDOR
    chatting = (model for model in models.values() if not model.embedding)
    vendors = dict.fromkeys(m.vendor for m in chatting if m.vendor == default or not m.provider.open_weights)
    roles = (
        RoleEntry(role=role, id=labels[name], label=labels[name], window=model.window, vision=_sees(model))
        for role, name in registry.roles.items()
        if (model := models.get(name))
    )
    tiers: dict[str, dict[str, str]] = {
        vendor: {altitude: labels[name] for altitude, name in triple.items() if name in labels}
        for vendor, triple in registry.vendor_tiers.items()
    }
    plane = ControlPlane(
        credits_exhausted=credits_exhausted,
        vendors=tuple(sorted(vendors, key=lambda vendor: vendor != default)),
        roles=tuple(roles),
        tiers={vendor: triple for vendor, triple in tiers.items() if triple},
        default_vendor=registry.default_vendor,
        policy=policy or UNSET,
    )
    data = (
        ListingEntry(id=labels[m.name], pointsman=_facts(m, labels, byok=m.provider.name in keyed))
        for m in models.values()
    )
    return Listing(data=tuple(data), pointsman=plane)


def read(listing: Listing) -> Findings:
    """Returns what a listing says. Roles, tiers and altitudes that this version does not know are ignored."""
    plane = listing.pointsman or ControlPlane()
    facts = {entry.id: entry.pointsman for entry in listing.data if entry.pointsman}
    roles = {entry.role: entry.label or entry.id for entry in plane.roles or ()}
    first_vendor = plane.vendors[0] if plane.vendors else ""
    return Findings(
        models={entry.id: _info(entry.pointsman) for entry in listing.data},
        byok=frozenset(label for label, fact in facts.items() if fact.byok),
        tagged_pass=frozenset(label for label, fact in facts.items() if fact.tagged_pass),
        guessed=frozenset(label for label, fact in facts.items() if fact.guessed),
        open_weights=frozenset(label for label, fact in facts.items() if fact.open_weights),
        roles={role: roles[role] for role in ROLES if role in roles},
        tiers={
            vendor: {altitude: triple[altitude] for altitude in ALTITUDES if altitude in triple}
            for vendor, triple in (plane.tiers or {}).items()
        },
        default_vendor=first_vendor if plane.default_vendor is None else plane.default_vendor,
        policy=plane.policy or {},
        credits_exhausted=plane.credits_exhausted,
    )


def _sees(model: Model) -> bool:
    return "vision" not in model.lacks


def _facts(model: Model, labels: dict[str, str], *, byok: bool) -> ModelFacts:
    return ModelFacts(
        name=labels[model.name],
        vendor=model.vendor,
        window=model.window,
        max_output=model.max_output,
        vision=_sees(model),
        pdf="pdf" not in model.lacks,
        tools="tools" not in model.lacks,
        reasoning=model.quirks.efforts != (),
        pinnable=model.pinnable,
        byok=byok,
        tier=model.tier,
        guessed=model.tier_source == "guess",
        tagged_pass=model.tagged_pass,
        open_weights=model.provider.open_weights,
        embedding=model.embedding,
        fallback=None if model.fallback is None else tuple(labels[name] for name in model.fallback if name in labels),
        **structs.asdict(PriceList.of(model.prices)),
    )


def _info(facts: ModelFacts | None) -> ModelInfo:
    if facts is None:
        return NOTHING
    return ModelInfo(
        vendor=facts.vendor or None,
        tier=next((tier for tier in TIERS if tier == facts.tier), None),
        pinnable=facts.pinnable,
        window=facts.window or None,
        max_output=facts.max_output or None,
        vision=facts.vision,
        pdf=facts.pdf,
        tools=facts.tools,
        embedding=facts.embedding,
        fallback=facts.fallback,
        **{name: getattr(facts, name) for name in PriceList.__struct_fields__},
    )
