"""Who judges a turn: its own earlier verdict, the built-in judge, or a model that must be asked."""

import logging
from collections.abc import Callable
from functools import cache

import msgspec
from msgspec.structs import replace

from pointsman.catalog.registry import Registry
from pointsman.judge import difficulty, dispatcher, hosted
from pointsman.judge.calls import Calls
from pointsman.judge.eligible import NOBODY, EligibleJudges, eligible_judges
from pointsman.judge.protocol import Judge
from pointsman.judge.race import Entrant, race
from pointsman.policy.decision import StateSnapshot
from pointsman.policy.rules import caution_for
from pointsman.presets import Policy
from pointsman.signals.model import JudgeInput, Signals
from pointsman.verdict import Verdict

log = logging.getLogger("pointsman")


def verdict_without_call(
    signals: Signals,
    judge_input: JudgeInput,
    registry: Registry,
    policy: Policy,
    snapshot: StateSnapshot,
    own: Judge | None = None,
) -> tuple[Verdict | None, bool]:
    """The verdict that needs no call, and whether `remote_verdict` should be asked to better it.

    `own` is the program's own judge, which comes before every other.
    """
    last = snapshot.conversation
    same_user_turn = last is not None and _same_user_turn(signals, judge_input, last.user_turn_digest)
    if same_user_turn and last and last.verdict:
        return last.verdict, False
    if own and (verdict := _own_verdict(own, signals, judge_input)):
        return verdict, False
    judges = eligible_judges(signals, registry, policy, snapshot)
    if same_user_turn and judges != NOBODY and policy.judge == "dispatcher":
        return None, False  # No judge answered for this turn, and each of its steps would wait for them again.
    readable = judge_input.words or any(judge_input.earlier)  # Silence would be rated as the easiest of tasks.
    verdict = _builtin()(signals, judge_input) if registry.builtin_judge and readable else None
    if verdict and verdict.go_ahead and (before := _verdict_before(signals, judge_input, snapshot)):
        return _carried_on(before), False
    if judges == NOBODY or same_user_turn or not judge_input.words:
        return verdict, False
    if policy.judge == "dispatcher":
        return verdict, True
    # The kind of work does not move an agent from its working setting, so a second opinion on it buys nothing.
    if signals.difficulty or (signals.agent and policy.lane == "adaptive" and policy.judge == "builtin"):
        return verdict, False
    caution = caution_for(registry, policy, snapshot)
    return verdict, policy.judge == "difficulty" or verdict is None or verdict.confidence < _sure_above(caution)


async def remote_verdict(
    signals: Signals,
    judge_input: JudgeInput,
    registry: Registry,
    policy: Policy,
    snapshot: StateSnapshot,
    calls: Calls,
    local: Verdict | None,
) -> Verdict | None:
    """The verdict of the judges that must be called. It never raises: a request is served even if they fail."""
    judges = eligible_judges(signals, registry, policy, snapshot)
    try:
        if judges.difficulty_judge:
            remote: Verdict | None = await difficulty.rate(judges.difficulty_judge, judge_input.words, calls)
        else:
            remote = await _dispatched(judges, signals, judge_input, registry, snapshot, calls, local)
    except Exception:
        log.exception("A judge failed in a way that was not foreseen.")
        remote = None
    if remote is None:
        return None if policy.judge == "dispatcher" else local
    if remote.go_ahead and (before := _verdict_before(signals, judge_input, snapshot)):
        return _carried_on(before)
    return _joined(remote, local, policy) if local else remote


def _own_verdict(own: Judge, signals: Signals, judge_input: JudgeInput) -> Verdict | None:
    try:
        # Constructing a verdict checks no value, and a wrong one would fail far from its cause.
        return msgspec.convert(msgspec.to_builtins(own(signals, judge_input)), Verdict | None)
    except Exception:
        log.exception("The program's own judge failed, so the turn is judged without it.")
        return None


def _sure_above(caution: float) -> float:
    """The built-in judge's confidence from which a dispatcher is not worth its seconds."""
    return 0.5 + 0.4 * caution


def _same_user_turn(signals: Signals, judge_input: JudgeInput, last_turn: str) -> bool:
    """Whether the request continues the turn that was last judged. One with no tool step yet never does."""
    is_under_way = signals.steps > 0 or signals.just_compacted
    return is_under_way and (signals.user_turn_digest == last_turn or not judge_input.words)


def _verdict_before(signals: Signals, judge_input: JudgeInput, snapshot: StateSnapshot) -> Verdict | None:
    """Returns the previous turn's verdict. Without a session the turn must match, since openings can be alike."""
    last = snapshot.conversation
    digests = (judge_input.previous_user_turn_digest, signals.user_turn_digest)
    if last and (signals.session or last.user_turn_digest in digests):
        return last.verdict
    return None


def _carried_on(before: Verdict) -> Verdict:
    return replace(before, go_ahead=True, same_topic=True, correcting=False)


async def _dispatched(
    judges: EligibleJudges,
    signals: Signals,
    judge_input: JudgeInput,
    registry: Registry,
    snapshot: StateSnapshot,
    calls: Calls,
    local: Verdict | None,
) -> Verdict | None:
    entrants: list[Entrant] = []
    if judges.dispatchers:
        # A dispatcher sees no history, so a go-ahead that has no verdict to inherit is shown what it agrees to.
        words = (
            "\n\n".join((*judge_input.earlier[:1], judge_input.words))
            if local and local.go_ahead
            else judge_input.words
        )
        entrants.append(dispatcher.dispatch(judges.dispatchers, words, signals.skill, registry, calls))
    if classifier := judges.decision_model:
        entrants.append(hosted.decide(classifier, judge_input, signals.skill, registry, snapshot, calls))

    def wins(verdict: Verdict) -> bool:
        if classifier and verdict.judge == classifier.name:
            return True
        return any(name not in snapshot.cooling for name in verdict.names)

    return await race(entrants, wins)


def _joined(remote: Verdict, local: Verdict, policy: Policy) -> Verdict:
    """Returns the remote verdict, with what only the built-in judge rates added to it."""
    verdict = replace(remote, need=local.need, high_risk=local.high_risk, correcting=local.correcting)
    if policy.judge != "builtin":
        return verdict
    if remote.kind is None:
        return replace(local, judge=remote.judge, names=remote.names)
    if remote.kind == local.kind or local.difficulty == "deep":  # A low rating of the wrong kind of work is void.
        return replace(verdict, difficulty=local.difficulty, effort=local.effort)
    return verdict


@cache
def _builtin() -> Callable[[Signals, JudgeInput], Verdict]:
    from pointsman.judge.builtin import judge  # It needs NumPy, which is slow to import.

    return judge
