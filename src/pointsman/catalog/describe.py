"""Makes a `Model` from every source of facts. From weakest: dialect, name, provider, catalog, server, user."""

from collections.abc import Mapping
from urllib.parse import urlsplit

from msgspec import json, structs

from pointsman.catalog import bundled, clouds, names, traits
from pointsman.catalog.findings import NO_FINDINGS, Findings
from pointsman.catalog.info import NOTHING, ModelInfo, overlay
from pointsman.catalog.model import Model, Provider
from pointsman.catalog.providers import KNOWN, UNKNOWN, canonical
from pointsman.catalog.quirks import Quirks
from pointsman.catalog.vendors import LINES
from pointsman.money import FREE, Prices
from pointsman.terms import EFFORTS, Capability, Payer, Tier

_CAPABILITIES: tuple[Capability, ...] = ("vision", "pdf", "tools")


def describe(
    provider: Provider,
    model_id: str,
    given: ModelInfo = NOTHING,
    findings: Findings = NO_FINDINGS,
    *,
    tag: Tier | None = None,
    tagged_pass: bool = False,
    model_info: Mapping[str, ModelInfo] | None = None,
) -> Model:
    """The model, without its fallback chains, which only a registry can resolve.

    `given` is what the user says of this model, and `model_info` what they say of every model, by name.
    """
    base_id = given.base_model or model_id
    provider = _with_dialect(provider, base_id, given)
    reported = findings.models.get(model_id, NOTHING)
    runtime = findings.runtime if provider.local else ""
    remote = provider.local and (names.is_cloud(model_id) or model_id in findings.remote)
    presumed = _default_facts(provider, base_id, runtime)
    in_cloud = remote or names.is_cloud(model_id) or urlsplit(provider.base_url).hostname == "ollama.com"
    uncapped = ModelInfo(truncates=False) if in_cloud else NOTHING
    info = overlay(traits.OF_DIALECT[provider.dialect], *presumed, uncapped, reported, given)
    # A gateway may serve a product line under its bare label, such as `opus`.
    guess = names.tier(LINES.get(model_id, model_id) if provider.gateway else base_id) or names.DEFAULT_TIER
    tag = tag or given.tier
    if given.price_out is not None:  # The provider's dates and hours do not move a price that the user gave.
        info = structs.replace(info, price_changes=given.price_changes, off_peak=given.off_peak)
    if info.embedding:
        price_out = None if info.price_in is None else info.price_out or 0
        info = structs.replace(info, price_out=price_out, pinnable=False, truncates=False)
    prices = info.with_fees_of(presumed[-1]).prices()
    if info.price_in is None and info.price_out is None and not remote and _costs_nothing(provider, base_id, runtime):
        prices = FREE
    vendor = info.vendor or provider.vendor
    if provider.gateway and (model_id in findings.open_weights or KNOWN.get(canonical(vendor), UNKNOWN).open_weights):
        provider = structs.replace(provider, open_weights=True)
    return Model(
        name=f"{provider.name}@{model_id}",
        provider=provider,
        id=model_id,
        label=info.label or "",
        vendor=vendor,
        tier=tag or info.tier or guess,
        tier_source="tag" if tag else "catalog" if info.tier and model_id not in findings.guessed else "guess",
        tagged_pass=tagged_pass or bool(info.embedding) or (model_id in findings.tagged_pass and not tag),
        pinnable=info.pinnable is not False,
        payer="own_key" if remote else _payer(provider, prices, byok=model_id in findings.byok),
        window=info.window,
        max_output=info.max_output,
        lacks=frozenset(capability for capability in _CAPABILITIES if getattr(info, capability) is False),
        prices=prices,
        quirks=_quirks(info),
        extra_body=_extra_body(provider, info),
        remote=remote,
        price_list="" if provider.gateway else _price_list(provider),
        other_prices=_given_prices(provider, model_info or {}),
        base_model=given.base_model or "",
        embedding=bool(info.embedding),
        token_ids=info.token_ids is not False,
    )


def _with_dialect(provider: Provider, model_id: str, given: ModelInfo) -> Provider:
    """The provider, with the dialect in which it serves this model."""
    dialect = given.dialect
    if dialect is None and provider.cloud and provider.dialect_by_model:
        dialect = clouds.dialect_of(provider.cloud, provider.base_url, model_id)
    return structs.replace(provider, dialect=dialect) if dialect else provider


def _extra_body(provider: Provider, info: ModelInfo) -> bytes:
    members = (json.decode(provider.extra_body) if provider.extra_body else {}) | (info.extra_body or {})
    return json.encode(members) if members else b""


def _price_list(provider: Provider) -> str:
    return provider.known_as or canonical(provider.vendor)


def _given_prices(provider: Provider, model_info: Mapping[str, ModelInfo]) -> tuple[tuple[str, Prices], ...]:
    prefix = f"{provider.name}@"
    return tuple(
        (names.base_name(name.removeprefix(prefix)), prices)
        for name, info in model_info.items()
        if name.startswith(prefix) and (prices := info.prices())
    )


def _default_facts(provider: Provider, model_id: str, runtime: str) -> tuple[ModelInfo, ...]:
    """Returns what is known before anyone is asked, weakest first. The last holds any list price."""
    general = bundled.anywhere(model_id)
    if provider.gateway:  # It adapts each request to the real model itself.
        facts = ModelInfo(tier=general.tier, window=general.window, vision=general.vision, pdf=general.pdf)
        return facts, ModelInfo(label=model_id, billing_line=True, hosted=("search", "fetch"))
    sold = bundled.offered(_price_list(provider), model_id, provider.region)
    if sold is NOTHING and not general.tier:
        sold = bundled.inherited(_price_list(provider), model_id)
    return (
        traits.from_name(provider, model_id),
        general,
        KNOWN.get(runtime or provider.known_as, UNKNOWN).traits,
        sold.without_prices() if provider.subscription else sold,
    )


def _costs_nothing(provider: Provider, model_id: str, runtime: str) -> bool:
    """Whether a model is surely free. A local address that takes a key, or serves a closed model, may be a proxy."""
    if not provider.local:
        return provider.subscription
    if runtime or provider.known_as:
        return True
    return not (provider.keys or provider.key_command or names.brand(model_id) in names.CLOSED_BRANDS)


def _payer(provider: Provider, prices: Prices | None, *, byok: bool) -> Payer:
    if provider.gateway:
        return "own_key" if byok else "credits"
    if provider.subscription:
        return "subscription"
    return "local" if provider.local and prices in (None, FREE) else "own_key"


def _quirks(info: ModelInfo) -> Quirks:
    stated = {field: value for field in Quirks.__struct_fields__ if (value := getattr(info, field)) is not None}
    if info.efforts:
        stated["efforts"] = tuple(effort for effort in EFFORTS if effort in info.efforts)
    return Quirks(**stated)
