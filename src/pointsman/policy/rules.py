"""The user's `rules` and `caution`, from a project, the configuration and the gateways, in that order."""

from collections.abc import Iterator
from difflib import get_close_matches

from msgspec import Struct

from pointsman.catalog.model import Model
from pointsman.catalog.pools import Member
from pointsman.catalog.registry import Registry, cached_per_registry
from pointsman.catalog.steering import Conditions, Rule, Steering, listed
from pointsman.errors import ConfigError, RequestError
from pointsman.policy import ladder, pins
from pointsman.policy.decision import Inputs, StateSnapshot
from pointsman.presets import DEFAULT_CAUTION, Policy
from pointsman.signals.clients import CLIENTS
from pointsman.signals.model import Signals
from pointsman.terms import Effort, Kind, Tier

Sources = tuple[tuple[str, Steering], ...]
"""Sources of steering, each with its name."""

CONFIGURATION = "the configuration"
THRIFTY_CAUTION = 0.25
MAIN_LOOP = "main"
"""How a rule names the purpose of a call that has none."""

_CLIENTS = tuple(client.name for client in CLIENTS)
_PURPOSES = (MAIN_LOOP, *sorted(ladder.PURPOSES))


class Ruling(Struct, frozen=True, gc=False):
    """What the first matching rule says. With no match, every field is empty."""

    name: str = ""
    model: Model | None = None
    tier: Tier | None = None
    effort: Effort | None = None
    pool: tuple[Member, ...] = ()
    """The pool that `model` stands for, if the rule names one."""


NO_RULING = Ruling()


def projects(snapshot: StateSnapshot) -> Sources:
    """The project files that apply, in a form that tables can be kept by."""
    return tuple(snapshot.projects.items())


def sources(registry: Registry, files: Sources) -> Sources:
    """Every source of steering, the nearest to the user's work first."""
    teams = ((f"the policy of {gateway}", steering) for gateway, steering in registry.team_steering.items())
    return (*files, (CONFIGURATION, registry.steering), *teams)


def caution_for(registry: Registry, policy: Policy, snapshot: StateSnapshot | None = None) -> float:
    """The caution in force: the project's, else the user's own, else a gateway's, else the default."""
    return _caution(registry, policy.caution, projects(snapshot) if snapshot else ())


@cached_per_registry
def _caution(registry: Registry, own: float | None, files: Sources) -> float:
    nearer = (steering.caution for _, steering in files)
    further = (steering.caution for _, steering in sources(registry, ()))
    return next((caution for caution in (*nearer, own, *further) if caution is not None), DEFAULT_CAUTION)


def caution_of(inputs: Inputs) -> float:
    """The caution for one call, which the picker's thrifty `auto` lowers."""
    caution = caution_for(inputs.registry, inputs.policy, inputs.snapshot)
    thrifty = pins.choices(inputs.signals, inputs.registry, inputs.snapshot).auto_variant == pins.THRIFTY
    return min(caution, THRIFTY_CAUTION) if thrifty else caution


def ruling(signals: Signals, kind: Kind | None, registry: Registry, snapshot: StateSnapshot) -> Ruling:
    """The first rule that this call meets. A rule on the kind of work is not met while `kind` is unknown.

    A project is not trusted, so its rules give way where the user's own would keep the call on a local model.
    """
    own = _first_met(_table(registry, ()), signals, kind)
    if not snapshot.projects or (own.model and own.model.local):
        return own
    return _first_met(_table(registry, projects(snapshot)), signals, kind)


def depend_on_kind(registry: Registry, snapshot: StateSnapshot) -> bool:
    """Whether some rule depends on the kind of work, and so on a judge."""
    return any(when.kind for when, _ in _table(registry, projects(snapshot)))


def keywords(registry: Registry, snapshot: StateSnapshot) -> Iterator[str]:
    """Every word or phrase that some rule looks for."""
    return (word for when, _ in _table(registry, projects(snapshot)) for word in listed(when.words))


def check_rules(steering: Steering, registry: Registry, source: str, *, trusted: bool = True) -> None:
    """Raises `ConfigError`, naming the first bad rule. A source that is not `trusted` may name no `pass` model."""
    for place, rule in enumerate(steering.rules):
        if fault := _fault(rule, registry, trusted):
            raise ConfigError(f"{source}: rules[{place}]: {fault}")


def require_valid(registry: Registry, files: Sources) -> None:
    """Raises `RequestError` when a rule of the user's or the project's is bad, so that nothing is sent."""
    try:
        check_rules(registry.steering, registry, CONFIGURATION)
        for path, steering in files:
            check_rules(steering, registry, path, trusted=False)
    except ConfigError as error:
        raise RequestError(f"Nothing was sent. In {error}.", code="bad_rule") from None


@cached_per_registry
def _table(registry: Registry, files: Sources) -> tuple[tuple[Conditions, Ruling], ...]:
    """The rules that can be applied here. A gateway's may name a model that this router cannot use."""
    return tuple(
        (rule.when, _outcome(rule, f"rules[{place}] in {source}", registry))
        for source, steering in sources(registry, files)
        for place, rule in enumerate(steering.rules)
        if not _fault(rule, registry, trusted=source == CONFIGURATION)
    )


def _outcome(rule: Rule, name: str, registry: Registry) -> Ruling:
    return Ruling(name, pins.resolve(rule.model, registry), rule.tier, rule.effort, pins.pool(rule.model, registry))


def _fault(rule: Rule, registry: Registry, trusted: bool) -> str:
    model = pins.resolve(rule.model, registry)
    size = rule.when.size
    if not (rule.model or rule.tier or rule.effort):
        return "it needs a `model`, a `tier` or an `effort`"
    if rule.model and rule.tier:
        return "it has both a `model` and a `tier`; keep one"
    if rule.model and model is None:
        return f"the model {pins.quoted(rule.model)} is not registered; `pointsman model list` shows those that are"
    reached = [model, *(registry.models[member.model] for member in pins.pool(rule.model, registry))]
    if not trusted and (passed := [one.name for one in reached if one and one.tagged_pass]):
        return f"{passed[0]} is tagged pass, so only the configuration's own rules may name it"
    if unknown := [client for client in listed(rule.when.client) if client not in _CLIENTS]:
        return f"the client {pins.quoted(unknown[0])} is not one of {', '.join(_CLIENTS)}"
    for purpose in listed(rule.when.purpose):
        # A caller may state a purpose of its own, so only a near miss of a known one is refused.
        if purpose not in _PURPOSES and (near := get_close_matches(purpose.lower(), _PURPOSES, n=1, cutoff=0.85)):
            return f"the purpose {pins.quoted(purpose)} is spelt {near[0]!r}"
    if not all(word.strip() for word in listed(rule.when.words)):
        return "one of its `words` is empty"
    if size.above is not None and size.below is not None and size.above >= size.below:
        return "no size is both `above` and `below` its bounds"
    return ""


def _first_met(table: tuple[tuple[Conditions, Ruling], ...], signals: Signals, kind: Kind | None) -> Ruling:
    for when, outcome in table:
        if _meets(when, signals, kind):
            return outcome
    return NO_RULING


def _meets(when: Conditions, signals: Signals, kind: Kind | None) -> bool:
    return (
        (not when.client or signals.client in listed(when.client))
        and (not when.purpose or (signals.purpose or MAIN_LOOP) in listed(when.purpose))
        and (not when.mode or signals.mode in listed(when.mode))
        and (not when.kind or kind in listed(when.kind))
        and when.subagent in (None, signals.subagent)
        and (when.size.above is None or signals.tokens > when.size.above)
        and (when.size.below is None or signals.tokens < when.size.below)
        and (not when.needs or not signals.needs.isdisjoint(listed(when.needs)))
        and (not when.hosted or not signals.hosted.isdisjoint(listed(when.hosted)))
        and (not when.words or not signals.keywords.isdisjoint(listed(when.words)))
    )
