"""Which models can take a call, with a reason for each that cannot."""

from collections.abc import Callable, Mapping

from msgspec import Struct

from pointsman.catalog.model import Model
from pointsman.catalog.names import brand
from pointsman.catalog.quirks import HostedKind
from pointsman.catalog.registry import Registry, cached_per_registry
from pointsman.errors import RequestError
from pointsman.policy.decision import StateSnapshot
from pointsman.policy.fences import Fence, fenced_error
from pointsman.policy.ladder import would_compact
from pointsman.policy.ranking import STRONG_TIERS, in_order, selectable
from pointsman.presets import Policy
from pointsman.signals.clients import FAMILIES
from pointsman.signals.model import Signals
from pointsman.terms import Billing, Capability, Dialect

OUTPUT_ROOM = 4096
"""Kept free for the answer. A larger cap is only a bound, and recovery lowers it if the provider objects."""
_CAPABILITIES: dict[Capability, str] = {
    "vision": "vision",
    "pdf": "PDF input",
    "tools": "tools",
    "forced_tool": "forced tool use",
}


class Requirements(Struct, frozen=True, gc=False):
    """What one request asks of a model. It takes few values, so the filters' results are kept by it."""

    needs: frozenset[Capability]
    optional_needs: frozenset[Capability]
    hosted: frozenset[HostedKind]
    hosted_dialect: Dialect | None
    required_dialect: str
    billing: Billing | None
    vendor: str
    """Explicitly chosen, or empty."""
    family: str
    """The brand of the agent's own vendor, whose models come first."""
    fence: Fence
    cooling: frozenset[str]
    lacking: tuple[tuple[str, frozenset[Capability]], ...]
    too_small: tuple[tuple[str, int], ...]


class FilterResult(Struct, frozen=True, eq=False):
    """Which of the registry's models meet one set of requirements."""

    registry: Registry
    requirements: Requirements
    rejected: Mapping[str, str]
    """Why each model that cannot take the call cannot. Cooling is not among them: such a model may yet serve."""
    remarks: tuple[str, ...]

    def able(self, model: Model) -> bool:
        """Whether the model can take the call."""
        return model.name not in self.rejected

    def ready(self, model: Model) -> bool:
        """Whether the model can take the call, and is not cooling down."""
        return model.name not in self.rejected and model.name not in self.requirements.cooling

    def may_replace(self, chosen: Model, other: Model) -> bool:
        """Whether `other` may replace `chosen` on figures and prices alone, which overrule no payer or vendor."""
        family = self.requirements.family
        return (
            other is not chosen
            and self.ready(other)
            and other.payer == chosen.payer
            and (chosen.vendor != self.registry.default_vendor or other.vendor == chosen.vendor)
            and (not family or brand(chosen.base_id) != family or brand(other.base_id) == family)
        )

    def may_fall_back(self, first: Model, then: Model) -> bool:
        """Whether `then` may stand in for `first`. A call never moves onto credits without consent."""
        return then.payer != "credits" or first.payer == "credits" or self.requirements.billing == "credits"


def filter_models(
    signals: Signals, registry: Registry, policy: Policy, snapshot: StateSnapshot, vendor: str, fence: Fence
) -> FilterResult:
    """The registry as this request sees it. Raises `RequestError` when no model may or can take it."""
    requirements = Requirements(
        signals.needs - signals.optional_needs,
        signals.optional_needs,
        signals.hosted,
        signals.hosted_dialect,
        signals.required_dialect,
        signals.billing,
        vendor,
        FAMILIES.get(signals.client, "") if policy.lane == "adaptive" else "",
        fence,
        frozenset(snapshot.cooling),
        tuple(snapshot.lacks.items()) if signals.needs else (),
        _too_small(signals, registry, policy, snapshot.windows) if policy.fit_window else (),
    )
    return apply_filters(registry, requirements)


def unfunded(model: Model, registry: Registry, billing: Billing | None) -> bool:
    """Whether the model needs credits that this call may not spend."""
    return model.payer == "credits" and (registry.credits_exhausted or billing == "byok_only")


def _too_small(
    signals: Signals, registry: Registry, policy: Policy, learned: Mapping[str, int]
) -> tuple[tuple[str, int], ...]:
    room = min(signals.max_output or OUTPUT_ROOM, OUTPUT_ROOM)
    if not learned and signals.tokens + room <= _smallest_window(registry):
        return ()
    windows = ((model.name, learned.get(model.name, model.window)) for model in selectable(registry))
    small = {name: size for name, size in windows if size and signals.tokens + min(room, size // 8) > size}
    strong = {model.name for model in in_order(registry, STRONG_TIERS)}
    if policy.lane == "adaptive" and would_compact(signals) and strong <= small.keys():
        widest = max((small[name] for name in strong), default=0)
        return tuple((name, size) for name, size in small.items() if name not in strong or size < widest)
    return tuple(small.items())


@cached_per_registry
def _smallest_window(registry: Registry) -> int:
    return min((model.window for model in selectable(registry) if model.window), default=0)


@cached_per_registry
def apply_filters(registry: Registry, requirements: Requirements) -> FilterResult:
    """Runs the filters in turn. Raises `RequestError` when a fence or a need leaves no model."""
    rejected = {model.name: "it is tagged pass" for model in registry.models.values() if model.tagged_pass}
    remarks = []
    pool = list(selectable(registry))

    def narrow(objection: Callable[[Model], str]) -> bool:
        """Rejects the models objected to, unless that would leave none."""
        objections = {model.name: why for model in pool if (why := objection(model))}
        if len(objections) == len(pool):
            return False
        rejected.update(objections)
        pool[:] = [model for model in pool if model.name not in objections]
        return True

    if not narrow(requirements.fence.objection):
        raise fenced_error({model.name: requirements.fence.objection(model) for model in pool})
    if not requirements.vendor and not narrow(lambda model: _unfunded_reason(model, registry, requirements)):
        remarks.append("No model is funded, so the gateway will decline the call.")
    if not narrow(lambda model: _lack(model, requirements)):
        raise _incapable(pool, rejected, registry, requirements)
    narrow(lambda model: _lack(model, requirements, preferred=True))
    # A refusal may have been misread, so it never leaves a request with no model to try.
    learned = dict(requirements.lacking)
    narrow(lambda model: _lack(model, requirements, learned.get(model.name, frozenset()), preferred=True))
    small = dict(requirements.too_small)
    if not narrow(lambda model: _window_reason(small, model)):
        largest = max(small[model.name] for model in pool)
        narrow(lambda model: _window_reason(small, model) if small[model.name] < largest else "")
        remarks.append("The request looks too large for every window, so it goes to the largest.")
    return FilterResult(registry, requirements, rejected, tuple(remarks))


def _unfunded_reason(model: Model, registry: Registry, requirements: Requirements) -> str:
    if not unfunded(model, registry, requirements.billing):
        return ""
    return "it is unfunded: " + ("no credits are left" if registry.credits_exhausted else "billing is byok_only")


def _window_reason(small: Mapping[str, int], model: Model) -> str:
    return f"its window of {small[model.name]:,} tokens is too small" if model.name in small else ""


def _missing(
    model: Model, requirements: Requirements, refused: frozenset[Capability] = frozenset(), *, preferred: bool = False
) -> list[str]:
    """Returns what the call needs and the model lacks, in words.

    With `preferred`, also what the call could do without.
    """
    lacking = (requirements.needs | requirements.optional_needs if preferred else requirements.needs) & (
        model.lacks | refused
    )
    missing = [word for need, word in _CAPABILITIES.items() if need in lacking]
    own_dialect = model.provider.dialect == requirements.hosted_dialect
    missing += [
        f"hosted web {kind}"
        for kind in sorted(requirements.hosted)
        if not model.quirks.hosts(kind, own_dialect=own_dialect)
    ]
    if requirements.required_dialect and model.provider.dialect != requirements.required_dialect:
        missing.append(f"the {requirements.required_dialect} dialect")
    return missing


def _lack(
    model: Model, requirements: Requirements, refused: frozenset[Capability] = frozenset(), *, preferred: bool = False
) -> str:
    missing = _missing(model, requirements, refused, preferred=preferred)
    return f"it lacks {' and '.join(missing)}" if missing else ""


def _incapable(
    pool: list[Model], rejected: Mapping[str, str], registry: Registry, requirements: Requirements
) -> RequestError:
    wanted = " and ".join(dict.fromkeys(word for model in pool for word in _missing(model, requirements)))
    barred = [
        f"{name} could, but {why}." for name, why in rejected.items() if not _lack(registry.models[name], requirements)
    ]
    advice = " ".join(barred[:3]) or "Add a model that can to `models` in config.json."
    return RequestError(
        f"This request needs {wanted}, and no available model can take it. {advice}", code="model_capability"
    )
