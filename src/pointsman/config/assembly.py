"""Builds the registry from the configuration and from what providers have said. It refuses nothing."""

from collections.abc import Iterator, Mapping
from typing import TypeVar

from msgspec import ValidationError, convert, structs

from pointsman.catalog import vendors
from pointsman.catalog.describe import describe
from pointsman.catalog.findings import NO_FINDINGS, Findings
from pointsman.catalog.info import NOTHING, ModelInfo
from pointsman.catalog.model import Model, Provider
from pointsman.catalog.pools import Member
from pointsman.catalog.providers import KNOWN, canonical
from pointsman.catalog.registry import Registry
from pointsman.catalog.steering import Globs, Steering, listed
from pointsman.config.model import Config
from pointsman.presets import PRESETS, Policy
from pointsman.terms import AUTO, Altitude, Role

Key = TypeVar("Key")

NOT_HOSTED = ("builtin", "off", "")
"""The values of `decision_model` that name no model."""
DEFAULT_MAKERS = ("anthropic", "openai", "gemini")
"""Whose models stand in when nothing is known of the real ones."""


def assemble(
    config: Config, providers: Mapping[str, Provider], found: Mapping[str, Findings], *, endpoint: bool = False
) -> Registry:
    """The registry of this configuration. `found` holds what each provider has said about itself, by name."""
    gateways = {name: found.get(name, NO_FINDINGS) for name, provider in providers.items() if provider.gateway}
    found = {
        **found,
        **{
            name: _assumed_findings(config, name, findings)
            for name, findings in gateways.items()
            if not findings.models
        },
    }
    names = _registered(config, providers, found, endpoint=endpoint)
    every = Registry(models={name: _model(name, config, providers, found) for name in names})
    embedding = Registry(models={name: model for name, model in every.models.items() if model.embedding})
    known = Registry(models={name: model for name, model in every.models.items() if not model.embedding})
    lines = vendors.by_line(known.models.values())
    models = {name: _with_chains(model, known, lines, config, found) for name, model in known.models.items()}
    roles: dict[Role, str] = {}
    for name, findings in reversed(gateways.items()):
        roles |= _resolved(findings.roles, known, name)
    known = Registry(models=models, vendor_tiers=_vendor_tiers(config, known, gateways), pools=_pools(config, known))
    return structs.replace(
        known,
        models=_with_only_first_automatic(models) if endpoint else models,
        roles={} if endpoint else roles | _resolved(config.roles, known),
        default_vendor=known.vendor(config.default_vendor or _gateways_vendor(config, gateways)),
        aliases={
            alias: "auto" if target in AUTO else target if target in known.pools else _name(target, known) or target
            for alias, target in config.aliases.items()
        },
        credits_exhausted=bool(gateways) and all(findings.credits_exhausted for findings in gateways.values()),
        dispatcher=_name(config.dispatcher_model, known),
        summariser=_name(config.summary_model, known),
        decision_model=(
            None if config.decision_model in NOT_HOSTED else _model(config.decision_model, config, providers, {})
        ),
        builtin_judge=config.decision_model != "off",
        endpoint_mode=endpoint,
        notes=tuple(findings.note for findings in found.values() if findings.note),
        measured={name: info.measured for name, info in config.model_info.items() if info.measured is not None},
        steering=Steering(config.allow, config.deny, config.rules, config.caution),
        team_steering={name: _team_steering(name, findings) for name, findings in gateways.items() if findings.policy},
        embedding_models=embedding.models,
        embedding_pools=_pools(config, embedding),
    )


def _pools(config: Config, known: Registry) -> dict[str, tuple[Member, ...]]:
    """The pools, with those of their members that are registered."""
    pools = {name: tuple(one for one in pool if one.model in known.models) for name, pool in config.members().items()}
    return {name: members for name, members in pools.items() if members}


def _gateways_vendor(config: Config, gateways: Mapping[str, Findings]) -> str:
    """The default vendor that a gateway names. Only a policy that chooses by vendor assumes one when none does."""
    policy = config.policy if isinstance(config.policy, Policy) else PRESETS[config.policy]
    assumed = vendors.DEFAULT_VENDOR if gateways and policy.vendor_leads else ""
    return next((findings.default_vendor for findings in gateways.values() if findings.default_vendor), assumed)


def _team_steering(gateway: str, findings: Findings) -> Steering:
    """A gateway's policy, in which `@LABEL` is one of its own models. One that cannot be read allows no model."""
    try:
        steering = convert(findings.policy, Steering)
    except ValidationError:
        return Steering(allow=())

    def own(name: str) -> str:
        return gateway + name if name.startswith("@") else name

    def all_own(globs: Globs) -> Globs:
        return tuple(map(own, listed(globs)))

    return Steering(
        allow=None if steering.allow is None else all_own(steering.allow),
        deny=all_own(steering.deny),
        rules=tuple(structs.replace(rule, model=own(rule.model)) for rule in steering.rules),
        caution=steering.caution,
    )


def _assumed_findings(config: Config, gateway: str, findings: Findings) -> Findings:
    """Returns the models assumed of a gateway that has never answered: those registered on it, else the catalog's."""
    named = {name.partition("@")[2]: NOTHING for name in config.models if name.startswith(f"{gateway}@")}
    usual = {model_id: ModelInfo(vendor=maker) for maker in DEFAULT_MAKERS for model_id in KNOWN[maker].starters}
    return Findings(models=named or usual, note=findings.note)


def _registered(
    config: Config, providers: Mapping[str, Provider], found: Mapping[str, Findings], *, endpoint: bool
) -> Iterator[str]:
    for name in config.models:
        provider, _, model_id = name.partition("@")
        if not providers[provider].gateway or model_id in found[provider].models:
            yield name
    for provider, findings in found.items():
        if endpoint or providers[provider].gateway:
            yield from (f"{provider}@{model_id}" for model_id in findings.models)


def _model(name: str, config: Config, providers: Mapping[str, Provider], found: Mapping[str, Findings]) -> Model:
    provider, _, model_id = name.partition("@")
    tag = config.model_tag.get(name, "")
    return describe(
        providers[provider],
        model_id,
        config.model_info.get(name, NOTHING),
        found.get(provider, NO_FINDINGS),
        tag=None if tag == "pass" or tag == "" else tag,
        tagged_pass=tag == "pass",
        model_info=config.model_info,
    )


def _name(reference: str, known: Registry, gateway: str = "") -> str:
    """The registered name, or empty. What a gateway says refers to its own models only."""
    model = known.models.get(f"{gateway}@{reference}") if gateway else reference and known.find(reference)
    return model.name if model else ""


def _resolved(references: Mapping[Key, str], known: Registry, gateway: str = "") -> dict[Key, str]:
    return {key: name for key, reference in references.items() if (name := _name(reference, known, gateway))}


def _with_chains(
    model: Model, known: Registry, lines: dict[str, str], config: Config, found: Mapping[str, Findings]
) -> Model:
    declared = config.model_info.get(model.name, NOTHING).fallback
    gateway = ""
    if declared is None and model.provider.gateway:
        gateway = model.provider.name
        declared = found[gateway].models[model.id].fallback
    if declared is not None:
        names = dict.fromkeys(_name(reference, known, gateway) for reference in declared)
        declared = tuple(name for name in names if name and name != model.name)
    return structs.replace(model, fallback=declared, catalog_fallback=vendors.chain(model, lines))


def _vendor_tiers(config: Config, known: Registry, gateways: Mapping[str, Findings]) -> dict[str, dict[Altitude, str]]:
    members: dict[str, list[Model]] = {}
    for model in known.models.values():
        members.setdefault(model.vendor, []).append(model)
    triples = {vendor: vendors.triple(vendor, models) for vendor, models in members.items()}
    spelled = {canonical(vendor): vendor for vendor in triples}
    for gateway, stated in (
        *((name, findings.tiers) for name, findings in gateways.items()),
        ("", config.vendor_tiers),
    ):
        for vendor, triple in stated.items():
            if resolved := _resolved(triple, known, gateway):
                name = vendor if vendor in triples else spelled.get(canonical(vendor), vendor)
                triples.setdefault(name, {}).update(resolved)
    return triples


def _with_only_first_automatic(models: dict[str, Model]) -> dict[str, Model]:
    """Tags as `pass` an endpoint's models other than the first and its chain, so they serve only when named."""
    first = next(iter(models.values()), None)
    if first is None:
        return models
    chain = first.catalog_fallback if first.fallback is None else first.fallback
    return {
        name: structs.replace(model, tagged_pass=model is not first and (model.tagged_pass or name not in chain))
        for name, model in models.items()
    }
