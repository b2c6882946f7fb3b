"""Where a prompt may go. Every fence applies at once, to a request's own call and to each call made for it."""

from collections.abc import Mapping

from msgspec import Struct
from msgspec.structs import replace

from pointsman.catalog.model import Model
from pointsman.catalog.providers import canonical
from pointsman.catalog.registry import Registry, cached_per_registry
from pointsman.catalog.steering import Globs, denies, listed, matches
from pointsman.errors import RequestError
from pointsman.policy import pins, rules
from pointsman.policy.decision import StateSnapshot
from pointsman.signals.model import Signals
from pointsman.state.values import Session
from pointsman.terms import Kind

_KEPT_LOCAL = "the session is kept on local models until its model is set again"
_MOST_SHOWN = 3


class FenceSource(Struct, frozen=True, gc=False):
    """One source's `allow` and `deny`."""

    source: str
    allow: Globs | None
    deny: Globs

    def objection(self, model: Model) -> str:
        """Returns why this source rules the model out. Empty when it does not."""
        behind = model
        # Through a gateway or a subscription the prompt reaches the vendor, so denying the vendor denies these too.
        if model.provider.gateway or model.provider.subscription:
            vendor = replace(model.provider, name=model.vendor)
            behind = replace(model, name=f"{model.vendor}@{model.id}", provider=vendor)
        if any(denies(pattern, model) or denies(pattern, behind) for pattern in listed(self.deny)):
            return f"`deny` in {self.source} rules it out"
        if self.allow == ():
            return f"`allow` in {self.source} is empty or could not be read"
        if self.allow is not None and not any(matches(pattern, model) for pattern in listed(self.allow)):
            return f"`allow` in {self.source} leaves it out"
        return ""


class Fence(Struct, frozen=True, gc=False):
    """All the fences that apply to one request."""

    limits: tuple[FenceSource, ...] = ()
    vendor: str = ""
    local: str = ""
    """Why only local models may serve. Empty when others may too."""

    def objection(self, model: Model) -> str:
        """Returns why the prompt may not go to this model. Empty when it may."""
        if self.local and not model.local:
            return self.local
        if self.vendor and canonical(model.vendor) != canonical(self.vendor):
            return f"it is not from {pins.quoted(self.vendor)}, the chosen vendor"
        return next(filter(None, (limit.objection(model) for limit in self.limits)), "")

    def allows(self, model: Model) -> bool:
        """Whether the prompt may go to this model."""
        return not self.objection(model)


def fence_for(signals: Signals, registry: Registry, snapshot: StateSnapshot, kind: Kind | None = None) -> Fence:
    """The fences of the configuration, the gateways, the project, the session and the request, together.

    `kind` is the verdict's, once there is one: a rule on it may choose a local model.
    """
    limits = _standing_limits(registry, rules.projects(snapshot))
    if signals.allow is not None or signals.deny:
        limits += (FenceSource("the `pointsman` field", signals.allow, signals.deny),)
    if (session := snapshot.session) and session.vendor and signals.vendor:  # The request cannot widen the session's.
        members = (name for name, model in registry.models.items() if Fence(vendor=session.vendor).allows(model))
        limits += (FenceSource("the session's vendor", tuple(members), ()),)
    vendor = signals.vendor or (session.vendor if session else "")
    return Fence(limits, vendor and registry.vendor(vendor), _why_local(signals, registry, snapshot, kind))


def with_pin(session: Session, model: Model | None, pool: str = "") -> Session:
    """The session after the user sets its model, or `auto` for None. Only this releases a session kept local.

    `pool` is the name of the pool that `model` stands for, if the user named one.
    """
    return replace(session, model=pool or (model.name if model else "auto"), local=model is not None and model.local)


def becomes_local(signals: Signals, registry: Registry, snapshot: StateSnapshot) -> Session | None:
    """The session to store when this request's pin is the first to make it local. None: nothing changes."""
    session = snapshot.session or Session()
    if session.local or not pins.choices(signals, registry, snapshot).local_pin:
        return None
    return replace(session, local=True)


def fenced_error(objections: Mapping[str, str]) -> RequestError:
    """The error for a request that the fences leave with no model. `objections` are by model name."""
    shown = [f"{name} cannot serve: {why}." for name, why in list(objections.items())[:_MOST_SHOWN]]
    return RequestError(" ".join(["Nothing was sent.", *shown]), code="model_not_allowed")


@cached_per_registry
def _standing_limits(registry: Registry, projects: rules.Sources) -> tuple[FenceSource, ...]:
    sources = rules.sources(registry, projects)
    return tuple(FenceSource(name, one.allow, one.deny) for name, one in sources if one.allow is not None or one.deny)


def _why_local(signals: Signals, registry: Registry, snapshot: StateSnapshot, kind: Kind | None) -> str:
    choices = pins.choices(signals, registry, snapshot)
    if (snapshot.session and snapshot.session.local) or choices.local_pin:
        return _KEPT_LOCAL
    chosen = choices.named or choices.pinned or choices.asked  # The strongest first.
    if not (chosen or choices.tier):
        chosen = rules.ruling(signals, None, registry, snapshot).model
        if kind and not (chosen and chosen.local):
            chosen = rules.ruling(signals, kind, registry, snapshot).model
    return "a local model was chosen for this request" if chosen and chosen.local else ""
