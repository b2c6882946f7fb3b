"""The setting for one call of an agent's conversation: the working one, lifted on risk, or lowered for a chore."""

from msgspec import Struct
from msgspec.structs import replace

from pointsman.catalog.registry import Registry
from pointsman.policy import ladder, pins, pools, rules, settings, switching, working
from pointsman.policy.decision import Inputs
from pointsman.policy.ranking import PAYER_RANK, STRENGTH
from pointsman.policy.risks import STALLS, describe, risks_of
from pointsman.policy.settings import Setting
from pointsman.policy.working import Options
from pointsman.signals.model import Signals
from pointsman.state.values import CHEAP_FIRST, Basis
from pointsman.verdict import Verdict

_HELD: tuple[Basis, ...] = ("working", "lifted", "subagent")
"""A setting chosen on one of these is kept while its cache is worth more than a move would save."""


class AgentChoice(Struct, frozen=True, gc=False):
    """A setting, and why the call gets it."""

    setting: Setting
    basis: Basis
    reason: str
    fallback: Setting | None = None
    """The working setting, where the call only visits a cheaper model."""


def applies_to(inputs: Inputs) -> bool:
    """Whether this call is an agent's own work, which gets a setting from here and not a lane."""
    signals = inputs.signals
    auto_variant = pins.choices(signals, inputs.registry, inputs.snapshot).auto_variant
    if auto_variant in (pins.AUTO_CHEAP_FIRST, pins.AUTO_WORKING) and not ladder.is_side_call(signals):
        return True
    proposed = inputs.verdict and inputs.verdict.names
    if inputs.policy.lane != "adaptive" or not signals.agent or signals.difficulty or proposed:
        return False
    return not ladder.is_side_call(signals) or (signals.purpose == "compact" and rules.caution_of(inputs) == 1)


def choose(options: Options, inputs: Inputs) -> AgentChoice:
    """The setting that the call should have, or the one that its conversation keeps."""
    choice = _wanted(options, inputs)
    fallback = choice.fallback and _deployed(choice.fallback, options, inputs)
    choice = replace(choice, setting=_deployed(choice.setting, options, inputs), fallback=fallback)
    return (inputs.policy.stay != "no" and _kept(choice, options, inputs)) or choice


def _wanted(options: Options, inputs: Inputs) -> AgentChoice:
    registry = inputs.registry
    caution = rules.caution_of(inputs)
    main = working.cheapest(registry, options, settings.allowance(caution))
    auto_variant = pins.choices(inputs.signals, registry, inputs.snapshot).auto_variant
    if auto_variant == pins.AUTO_CHEAP_FIRST:
        first = working.for_cheap_first(registry, options, main)
        return AgentChoice(first, CHEAP_FIRST, "A check will see a failure, so a cheap setting tries first.")

    may_lower = caution < 1
    if may_lower and auto_variant != pins.AUTO_WORKING and (chore := _chore(options, main, inputs)):
        return AgentChoice(chore, "chore", "The turn is a plain chore, and a cheaper model saves money on it.", main)
    subagent = inputs.signals.subagent and may_lower and inputs.policy.lower_subagents
    if why := _reason_to_lift(inputs.signals, inputs.verdict, subagent=subagent):
        return AgentChoice(working.cheapest(registry, options, 0.0), "lifted", f"{why}, so nothing is given up.")
    if subagent:
        return AgentChoice(working.for_subagent(registry, options, main), "subagent", "A subagent runs lower.")
    return AgentChoice(main, "working", _working_reason(registry, main, options.reference, caution))


def _chore(options: Options, main: Setting, inputs: Inputs) -> Setting | None:
    """The setting for a chore, while the turn is still one and going down pays."""
    signals = inputs.signals
    if not signals.chore or signals.risks or signals.subagent or signals.mode == "plan":
        return None
    if (cheap := working.for_chore(inputs.registry, options, main)) is None:
        return None
    last = inputs.snapshot.conversation
    if last and signals.steps and last.user_turn_digest == signals.user_turn_digest:
        return cheap if last.basis == "chore" and last.model == _deployed(cheap, options, inputs).model else None
    pays = switching.visit_pays(_deployed(main, options, inputs), _deployed(cheap, options, inputs), inputs)
    return cheap if pays else None


def _deployed(setting: Setting, options: Options, inputs: Inputs) -> Setting:
    """The setting, on the member of its model's pool that serves this conversation."""
    return Setting(
        pools.serving_member(inputs.registry.models[setting.model], options.filtered, inputs).name, setting.effort
    )


def _reason_to_lift(signals: Signals, verdict: Verdict | None, *, subagent: bool) -> str:
    """Returns why the call needs a stronger setting, as the start of a sentence, or an empty string.

    A subagent's words are not the user's, so only its steps count.
    """
    risks = signals.risks & STALLS if subagent else risks_of(signals, verdict)
    rule = ladder.rule_for(signals, signals.risks)
    if rule and rule.altitude == "frontier" and not (subagent and rule.planning):
        return f"{rule.what} needs the top setting"
    return describe(risks) if risks else ""


def _kept(choice: AgentChoice, options: Options, inputs: Inputs) -> AgentChoice | None:
    """The conversation's last model, if it is good enough, and leaving would break a step or waste its cache."""
    signals = inputs.signals
    last = inputs.snapshot.conversation
    held = inputs.registry.models.get(last.model) if last else None
    wanted = inputs.registry.models[choice.setting.model]
    if last is None or held is None or held is wanted or not options.filtered.ready(held):
        return None
    effort = choice.setting.effort if options.fixed_effort else last.effort or choice.setting.effort
    setting = Setting(held.name, effort)
    if last.basis not in _HELD or choice.basis not in ("working", "subagent") or signals.just_compacted:
        return None
    if last.rescued and not signals.sealed:  # A fallback serves one call, unless this continues its signed reasoning.
        return None
    if _is_weaker(setting, choice.setting, options.reference, inputs):
        return None
    if PAYER_RANK[wanted.payer] < PAYER_RANK[held.payer]:  # No cache is worth money that need not be spent.
        return None
    if signals.steps:
        return AgentChoice(setting, last.basis, f"It stays on {held.name} through the tool loop.")
    if switching.move_pays(setting, choice.setting, inputs):
        return None
    why = f"It stays on {held.name}: its warm cache is worth more than {wanted.name} would save."
    return AgentChoice(setting, last.basis, why)


def _is_weaker(held: Setting, wanted: Setting, reference: Setting, inputs: Inputs) -> bool:
    """Whether `held` is of a lower tier than `wanted`, or gives up more points than it and than the dial allows."""
    registry = inputs.registry
    if STRENGTH[registry.models[held.model].tier] < STRENGTH[registry.models[wanted.model].tier]:
        return True
    of_held = settings.compare(registry, held, reference)
    of_wanted = settings.compare(registry, wanted, reference)
    if of_held is None:  # No board vouches for it. Its tier is enough only where none does for `wanted` either.
        return of_wanted is not None and bool(settings.ability(registry, wanted.model).figures)
    allowed = settings.allowance(rules.caution_of(inputs))
    return of_held.points > max(allowed, of_wanted.points if of_wanted else 0)


def _working_reason(registry: Registry, main: Setting, reference: Setting, caution: float) -> str:
    against = settings.compare(registry, main, reference)
    if main == reference or against is None:
        return f"An agent's conversation holds its working setting: the top model, at {main.effort} effort."
    points = f"gives up {against.points:g} points" if against.points > 0 else "gives up nothing"
    measured = "your own figures" if main.model in registry.measured else "public boards"
    source = "a guess from other models' figures" if against.guess else measured
    return (
        f"At caution {caution:g}, the working setting {points} against {reference.model} at {reference.effort} effort "
        f"and costs {against.cost:.0%} as much, by {source}."
    )
