"""One recorded request under other settings: the decision made again, and what its answer would have cost."""

from collections.abc import Mapping

from msgspec import Struct
from msgspec.structs import replace

from pointsman.catalog.model import Model
from pointsman.catalog.registry import Registry
from pointsman.errors import RequestError
from pointsman.ledger.comparison import writes_cache
from pointsman.ledger.record import asked_effort, is_agents
from pointsman.ledger.row import AttemptRecord, Row
from pointsman.money import Usage
from pointsman.policy import as_served, decide, effort_factor, keep_warm, remember, wants_verdict
from pointsman.policy.decision import Decision, StateSnapshot
from pointsman.policy.ladder import repeats_prefix
from pointsman.policy.warmth import LEAST_CACHED, warm_tokens
from pointsman.presets import Policy
from pointsman.signals.model import Signals
from pointsman.state.recent import Recent
from pointsman.state.router_state import CONVERSATIONS
from pointsman.state.values import ConversationState


class RerunOutcome(Struct, frozen=True, gc=False):
    """What other settings make of one request."""

    decision: Decision
    served: str
    """The model that would answer: the chosen one, or the one that came to its rescue."""
    cost: int | None
    unjudged: bool
    """The policy wanted a verdict, and the ledger has none."""


class Rerun:
    """Decides recorded requests again. It takes them in the order in which they were written.

    A conversation's recorded state and usage are used as they are until a decision differs, since a measurement beats
    a model. From then on its state is simulated, and so is its cache.
    """

    def __init__(self, registry: Registry, policy: Policy) -> None:
        self._registry = registry
        self._policy = policy
        self._simulated: Recent[str, ConversationState] = Recent(CONVERSATIONS)

    def run(self, row: Row, recorded: Decision, snapshot: StateSnapshot) -> RerunOutcome | RequestError:
        """Returns the outcome, or the error that the caller would get. `recorded` and `snapshot` are the row's own."""
        signals = row.signals
        models = self._registry.models
        was = snapshot.conversation
        if was is None:  # The router had forgotten it, and would have under any policy.
            self._simulated.pop(signals.conversation, None)
        if simulated := self._simulated.get(signals.conversation):
            snapshot = replace(snapshot, conversation=simulated)
        judged = wants_verdict(signals, self._registry, self._policy, snapshot)
        verdict = row.verdict if judged else None
        try:
            decision = decide(signals, verdict, self._registry, self._policy, snapshot)
        except RequestError as error:
            return error
        # A model that failed on this request would fail again, and be rescued as it was.
        repeats = decision.model == recorded.model or _failed(row, decision.model)
        served = (models.get(row.model) if repeats else None) or models[decision.model]
        before = snapshot.conversation
        usage = row.usage
        departs = decision.model != recorded.model or decision.effort != recorded.effort
        if not repeats or simulated or served.name != (row.model or served.name):
            usage = _usage(row, models.get(row.model), was, served, before, snapshot.now)
            departs = True
        sent = as_served(decision, served.name, self._registry, self._policy)
        was_sent = as_served(recorded, row.model, self._registry, self._policy)
        ended = row.at + row.seconds
        if departs and row.model:
            after = remember(before, signals, verdict, sent, served, usage, ended, started=row.at)
            if after:
                self._simulated.put(signals.conversation, after)
        factor = _effort_change(self._registry, row, was_sent, sent, served) if departs else 1
        cost = _bill(row, models, None if repeats and not row.model else served, usage, factor, repeats, judged)
        return RerunOutcome(decision, served.name, cost, judged and verdict is None)

    def renew(self, row: Row) -> int | None:
        """Returns what a recorded renewal would cost on its conversation's model, whose cache it then keeps."""
        simulated = self._simulated.get(row.signals.conversation)
        model = self._registry.models.get(simulated.model if simulated else row.model)
        if not (model and row.model):
            return row.cost
        if simulated and (renewed := keep_warm.renewed(simulated, model, row.usage, row.at)):
            self._simulated.put(row.signals.conversation, renewed)
        return model.cost(row.usage, row.at)


def _effort_change(registry: Registry, row: Row, recorded: Decision, decision: Decision, new: Model) -> float:
    """Returns what the new effort multiplies an agent's cost by, as the public boards have it."""
    old = registry.models.get(row.model)
    if not (old and is_agents(row.signals)):
        return 1
    asked = asked_effort(row.signals)
    before = effort_factor(registry, old, recorded.effort or asked)
    return effort_factor(registry, new, decision.effort or asked) / before


def _failed(row: Row, name: str) -> bool:
    return len(row.attempts) > 1 and any(a.failure and a.job == "work" and a.model == name for a in row.attempts)


def _bill(
    row: Row,
    models: Mapping[str, Model],
    served: Model | None,
    usage: Usage,
    factor: float,
    repeats: bool,
    judged: bool,
) -> int | None:
    """Returns the answer's cost on `served`, times `factor`, with that of other attempts that would still be made."""
    total = 0
    answer: AttemptRecord | None = None
    for attempt in reversed(row.attempts):
        if served and answer is None and attempt.job == "work":
            answer = attempt
            cost = served.cost(attempt.usage and usage, row.at + attempt.start)
            cost = cost and round(cost * factor)
        elif judged if attempt.job == "judge" else repeats:
            model = models.get(attempt.model)
            cost = model.cost(attempt.usage, row.at + attempt.start) if model else attempt.cost
        else:
            continue
        if cost is None:
            return None
        total += cost
    return total


def _usage(
    row: Row, old: Model | None, was: ConversationState | None, new: Model, before: ConversationState | None, now: float
) -> Usage:
    """Returns the same tokens in and out, put in the buckets that the cache of `new` would give."""
    usage = row.usage
    size = usage.input
    had = _warm(row.signals, was, row.model, size, now)
    has = _warm(row.signals, before, new.name, size, now)
    if new is old and had == has:
        return usage
    if not had:
        read = max(has, usage.cache_read)  # What a cold model read is a prefix that conversations share.
    elif usage.estimated or (old and old.payer == "local" and not usage.cache_read):
        read = has  # Nothing was reported about the cache.
    else:
        read = has * min(usage.cache_read, had) // had  # A prefix that kept missing would miss on any model.
    written = 0
    if writes_cache(new) and size >= LEAST_CACHED:
        # The recorded call shows how much of the prompt is marked for caching, if its model heeded markers too.
        marked = usage.cache_read + usage.cache_write if old and writes_cache(old) else size
        written = max(marked - read, 0)
    hour = written if usage.cache_write_hour else 0
    return Usage(size - read - written, read, written, usage.output, usage.reasoning, hour, usage.estimated)


def _warm(signals: Signals, conversation: ConversationState | None, name: str, size: int, now: float) -> int:
    tokens = warm_tokens(conversation, name, now) if conversation else 0
    return min(tokens, size) if tokens and not signals.just_compacted and repeats_prefix(signals) else 0
