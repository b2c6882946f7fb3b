"""Real Claude Code sessions, replayed through the signals, the judge and the policy on a virtual clock.

Each call keeps its recorded size, output, tools and pause, and is billed by Anthropic's caching rules. The baseline is
the top model at `high` effort with five-minute markers. No model is called, so quality is a board's estimate.
"""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from msgspec.structs import replace

from benchmarks.choosing import agent
from benchmarks.choosing.agent import Json
from pointsman import policy
from pointsman.catalog.model import Model
from pointsman.catalog.registry import Registry
from pointsman.money import Usage
from pointsman.policy import keep_warm
from pointsman.policy.decision import StateSnapshot
from pointsman.presets import Policy
from pointsman.signals.model import JudgeInput, Signals
from pointsman.state.values import ConversationState, Pauses
from pointsman.terms import Effort

CAUTIONS = (1, 0.5, 0.25, 0)
LIFETIME = 300
LONGEST_PAUSE = 65 * 60
LONGEST_SESSION = 4 * 3600
SYSTEM_TOKENS = 16_000
"""The instructions and tools, which stay cached when the effort changes or the history is compacted."""
EDITS = {"Edit", "Write", "MultiEdit", "NotebookEdit"}


@dataclass
class Call:
    at: float
    signals: Signals
    wording: JudgeInput
    output: int
    restarts: bool
    """It opens its thread, or follows a compaction."""
    turn_tools: set[str]
    """Every tool that its user turn calls."""


@dataclass
class Cache:
    """What a provider holds of one thread: when each model last read it, and how much at which effort."""

    used: dict[str, float] = field(default_factory=dict)
    entries: dict[tuple[str, Effort | None], tuple[float, int]] = field(default_factory=dict)

    def charge(self, model: Model, effort: Effort | None, tokens: int, output: int, at: float) -> Usage:
        read = min(SYSTEM_TOKENS, tokens * 3 // 4) if at - self.used.get(model.name, -LIFETIME) < LIFETIME else 0
        last, held = self.entries.get((model.name, effort), (-LIFETIME, 0))
        if at - last < LIFETIME:
            read = min(held, tokens)
        else:
            self.used[model.name] = at
        self.entries[model.name, effort] = at, tokens
        return Usage(cache_read=read, cache_write=tokens - read, output=output)


@dataclass
class Totals:
    direct: Counter[str] = field(default_factory=Counter)
    """Nanodollars by developer, as are the next two."""
    same_steps: Counter[str] = field(default_factory=Counter)
    bill: defaultdict[str, float] = field(default_factory=lambda: defaultdict(float))
    points: list[float] = field(default_factory=list)
    bases: Counter[str] = field(default_factory=Counter)


def calls_of(session: Json) -> Iterator[Call]:
    """The session's calls, read from requests that have its shape but not its bulk."""
    recorded = sorted(session["calls"], key=lambda call: call["t"])
    histories: dict[str, list[Json]] = defaultdict(list)
    sizes: dict[str, int] = {}
    turn_tools: set[str] = set()
    at = 0.0
    for number, (before, call) in enumerate(zip([recorded[0], *recorded], recorded, strict=False)):
        if (at := at + min(call["t"] - before["t"], LONGEST_PAUSE)) > LONGEST_SESSION:
            return
        thread = call["thread"]
        messages = histories[thread]
        if restarts := not messages or call["prompt"] < 0.6 * sizes[thread]:
            messages.clear()
        sizes[thread] = call["prompt"] if restarts else max(call["prompt"], sizes[thread])
        turn_tools = set() if "user" in call else turn_tools
        turn_tools.update(call["tools"])
        messages.append({"role": "user", "content": _user_blocks(call, messages, number)})
        headers = {"x-claude-code-session-id": session["session"]}
        if thread != "main":
            headers["x-claude-code-agent-id"] = thread
        found, wording = agent.read(messages, headers)
        yield Call(at, replace(found, tokens=sizes[thread]), wording, call["output"], restarts, turn_tools)
        messages.append({"role": "assistant", "content": _assistant_blocks(call, number)})


def _user_blocks(call: Json, messages: Sequence[Json], number: int) -> list[Json]:
    uses = [block for block in messages[-1]["content"] if block["type"] == "tool_use"] if messages else []
    failed = call.get("errors", 0)
    blocks = [
        {"type": "tool_result", "tool_use_id": use["id"], "is_error": place < failed, "content": f"Result {number}"}
        for place, use in enumerate(uses)
    ]
    if words := call.get("user") or ("" if messages else "Carry on with the task."):
        blocks.append({"type": "text", "text": words})
    return blocks or [{"type": "text", "text": "<system-reminder>A task has finished.</system-reminder>"}]


def _assistant_blocks(call: Json, number: int) -> list[Json]:
    uses = [
        {"type": "tool_use", "id": f"t{number}x{place}", "name": tool.split()[0], "input": {"run": [number, place]}}
        for place, tool in enumerate(call["tools"])
    ]
    return [{"type": "text", "text": "Working."}, *uses]


class Replay:
    """One router, which learns the pauses of every session that it serves."""

    def __init__(self, registry: Registry, rules: Policy) -> None:
        self.registry = registry
        self.rules = rules
        self.pauses = Pauses()
        self.totals = Totals()

    def run(self, developer: str, calls: Sequence[Call]) -> None:
        """Replays one session. Renewals go on after its last call, as if the agent were left open."""
        for name in dict.fromkeys(call.signals.conversation for call in calls):
            self._thread(developer, [call for call in calls if call.signals.conversation == name])

    def _thread(self, developer: str, calls: Sequence[Call]) -> None:
        direct = Cache()
        routed = Cache()
        top = self.registry.models[agent.CLAUDE[0]]
        conversation: ConversationState | None = None
        renewals: list[tuple[float, Model, Effort | None, int]] = []
        for call, following in zip(calls, [*calls[1:], None], strict=True):
            found = call.signals
            if call.restarts:
                direct.entries.clear()
                routed.entries.clear()
            self.totals.direct[developer] += (
                top.cost(direct.charge(top, "high", found.tokens, call.output, call.at)) or 0
            )
            snapshot = StateSnapshot(conversation=conversation, now=call.at)
            verdict, decision = agent.decide(found, call.wording, self.registry, self.rules, snapshot)
            model = self.registry.models[decision.model]
            # Where turns change the effort, the request keeps its first one.
            cached_as = decision.effort_changes[0][1] if decision.effort_changes else decision.effort
            usage = routed.charge(model, cached_as, found.tokens, call.output, call.at)
            self._pay(developer, model, usage, policy.effort_factor(self.registry, model, decision.effort))
            if not found.subagent:
                self.totals.bases[f"{decision.basis} {model.id} {decision.effort}"] += 1
                self.totals.points += [decision.points or 0] if call.turn_tools & EDITS else []
            self.pauses = keep_warm.learn(self.pauses, found, conversation, model, usage, call.at)
            conversation = policy.remember(conversation, found, verdict, decision, model, usage, call.at)
            if plan := keep_warm.plan(found, decision, model, usage, self.rules, self.pauses):
                times = (call.at + plan.every * count for count in range(1, plan.count + 1))
                renewals = [(at, model, cached_as, found.tokens) for at in times]
            while renewals and conversation and (following is None or renewals[0][0] < following.at):
                at, renewed, effort, tokens = renewals.pop(0)
                usage = routed.charge(renewed, effort, tokens, 1, at)
                self._pay(developer, renewed, usage, 1)
                conversation = keep_warm.renewed(conversation, renewed, usage, at) or conversation

    def _pay(self, developer: str, model: Model, usage: Usage, factor: float) -> None:
        cost = model.cost(usage) or 0
        self.totals.same_steps[developer] += cost
        self.totals.bill[developer] += cost * factor


def load(data: Path) -> list[tuple[str, list[Call]]]:
    """Each session's developer and calls."""
    sessions = agent.json_lines(data / "sessions" / "claude-code.jsonl.gz")
    return [(session["developer"], list(calls_of(session))) for session in sessions]


def replay(sessions: Sequence[tuple[str, list[Call]]], rules: Policy) -> Totals:
    router = Replay(agent.registry_of(), rules)
    for developer, calls in sessions:
        router.run(developer, calls)
    return router.totals


def describe(totals: Totals) -> str:
    direct = totals.direct.total()
    worst = max(totals.same_steps[developer] / cost for developer, cost in totals.direct.items())
    return (
        f"bill {sum(totals.bill.values()) / direct:.3f}, points {sum(totals.points) / len(totals.points):.2f}, "
        f"at the same steps {totals.same_steps.total() / direct:.3f}, worst developer {worst:.3f}; "
        f"main calls {dict(totals.bases.most_common())}"
    )


def report(data: Path) -> Iterator[str]:
    sessions = load(data)
    for caution in CAUTIONS:
        yield f"caution {caution}: {describe(replay(sessions, Policy(caution=caution)))}"
    yield f"no renewals: {describe(replay(sessions, Policy(keep_warm=False)))}"
