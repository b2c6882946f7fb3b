"""The tables that order tiers and models. The policy, the dispatcher and the subagent guide all read these."""

from collections.abc import Iterable

from msgspec import Struct

from pointsman.catalog.model import Model
from pointsman.catalog.names import base_name, brand
from pointsman.catalog.registry import Registry, cached_per_registry
from pointsman.signals.clients import FAMILIES
from pointsman.terms import TIERS, Effort, Kind, Payer, Tier


class Work(Struct, frozen=True):
    """One kind of work."""

    covers: str
    tiers: tuple[Tier, ...]
    effort: Effort


WORK: dict[Kind, Work] = {
    "code": Work(
        "writing, changing, debugging or testing code, or an outright demand for depth or rigour",
        ("S", "A", "B", "C"),
        "xhigh",
    ),
    "research": Work(
        "gathering from several sources and drawing conclusions: analysis, comparison, reports",
        ("S", "A", "B", "C"),
        "high",
    ),
    "work": Work(
        "planning, reviewing, drafting, tidying supplied material, and whatever fits no other kind",
        ("A", "S", "B", "C"),
        "medium",
    ),
    "chat": Work("greetings, short facts and translation, with no tools", ("B", "C", "A", "S"), "none"),
    "fetch": Work("calling a tool and passing on its result without judgement", ("C", "B", "A", "S"), "low"),
}

STRENGTH: dict[Tier, int] = {tier: strength for strength, tier in enumerate(reversed(TIERS))}
STRONG_TIERS: tuple[Tier, ...] = ("S", "A")
"""The tiers that are fit for an agent's main work."""
LOWER: dict[Tier, Tier] = {"S": "A", "A": "B", "B": "C", "C": "C"}
HIGHER: dict[Tier, Tier] = {"S": "S", "A": "S", "B": "A", "C": "B"}
UPWARD: dict[Tier, tuple[Tier, ...]] = {
    "S": ("S", "A", "B", "C"),
    "A": ("A", "S", "B", "C"),
    "B": ("B", "A", "S", "C"),
    "C": ("C", "B", "A", "S"),
}
"""From each tier: itself, the higher ones, then the lower ones."""

PAYER_RANK: dict[Payer, int] = {"subscription": 0, "local": 1, "own_key": 1, "credits": 2}
TIER_RANK = {"claude-code": 0, "codex": 1}
"""Providers that lead their tier."""
TWIN_RANK = {"claude-code": 0, "codex": 1, "grok-oauth": 1, "copilot": 2, "openrouter": 4}
"""Which provider serves a base model that several offer."""
DIRECT_RANK = 3


def one_lower(tiers: tuple[Tier, ...]) -> tuple[Tier, ...]:
    """A tier order as a subagent reads it."""
    return tuple(dict.fromkeys([*(LOWER[tier] for tier in tiers), *tiers]))


@cached_per_registry
def selectable(registry: Registry) -> tuple[Model, ...]:
    """The models that may be chosen automatically, in priority order."""
    return tuple(model for model in registry.models.values() if not model.tagged_pass)


@cached_per_registry
def by_tier(registry: Registry) -> dict[Tier, tuple[Model, ...]]:
    """Each tier's selectable models, best first."""
    ranked = sorted(selectable(registry), key=_standing)
    return {tier: _best_twins_first([model for model in ranked if model.tier == tier]) for tier in TIERS}


def in_order(registry: Registry, tiers: Iterable[Tier]) -> list[Model]:
    """The selectable models of these tiers, tier by tier, best first."""
    groups = by_tier(registry)
    return [model for tier in tiers for model in groups[tier]]


def twins(registry: Registry, model: Model) -> list[Model]:
    """The same base model under every provider that has it in the same tier, best first."""
    base = base_name(model.base_id)
    return [other for other in by_tier(registry)[model.tier] if base_name(other.base_id) == base]


@cached_per_registry
def top_model(registry: Registry) -> Model | None:
    """The first model of the strongest tier: what savings are measured against."""
    return next(iter(registry.models.values() if registry.endpoint_mode else in_order(registry, TIERS)), None)


def top_model_for(registry: Registry, client: str) -> Model | None:
    """Returns what an agent's bill is set against: the top model of its own vendor, where there is a large one."""
    own = (model for model in in_order(registry, STRONG_TIERS) if brand(model.base_id) == FAMILIES.get(client))
    return (next(own, None) if FAMILIES.get(client) and not registry.endpoint_mode else None) or top_model(registry)


def subagent_guide(registry: Registry) -> str:
    """Advice for a main agent that names a model for each piece of work it hands out."""
    kinds = [f"- {kind} ({work.covers}): {' > '.join(one_lower(work.tiers))}" for kind, work in WORK.items()]
    tiers = [f"- {tier}: {', '.join(m.name for m in models)}" for tier, models in by_tier(registry).items() if models]
    opening = "To choose a subagent's model, find the kind of its task and take the first tier that has a model."
    return "\n".join([opening, *kinds, "", "Models by tier, best first:", *tiers])


def _standing(model: Model) -> tuple[int, int]:
    return PAYER_RANK[model.payer], TIER_RANK.get(model.provider.name, len(TIER_RANK))


def _best_twins_first(models: list[Model]) -> tuple[Model, ...]:
    """Each base model keeps its places in the list, and its providers refill them by rank."""
    queues: dict[str, list[Model]] = {}
    for model in sorted(models, key=lambda m: (PAYER_RANK[m.payer], TWIN_RANK.get(m.provider.name, DIRECT_RANK))):
        queues.setdefault(base_name(model.base_id), []).append(model)
    return tuple(queues[base_name(model.base_id)].pop(0) for model in models)
