"""How the newest tool steps went: failures, stalls and denials, read from their structure."""

import re
from bisect import bisect_right
from typing import Literal

from msgspec import Struct

from pointsman.dialects.request import ToolCall, ToolResult, Turn
from pointsman.dialects.wire.history import fold, instructions_and_recent
from pointsman.signals.text import plain
from pointsman.signals.user_turns import UserHistory

Outcome = Literal["ok", "failed", "unparsable", "denied"]

READ_STEPS = 8
STALL_FAILURES = 3
STALL_REPEATS = 4
REPAIR_DENIALS = 2

_EDGES = 480  # A tool reports its status at one end of its output.
_EDITS = ("edit", "patch", "write_file", "replace")
_SIGNS: tuple[tuple[Outcome, str, str], ...] = (
    ("denied", "user ", r"user (?:doesn't want to|rejected|denied|declined)"),
    ("denied", "ed by ", r"(?:rejected|denied|cancelled|aborted) by (?:the )?user"),
    ("denied", "denied", r"permission to use \S+ .{0,80}denied"),
    ("denied", "cancelled", r"\[operation cancelled\]"),
    ("unparsable", "error: ", r"(?:syntax|indentation)error: "),
    ("failed", "", r"\A(?:error\b|fatal:|\{\"error\")"),
    ("failed", "exit", r"exit(?:ed with)?[ _](?:code|status)[\"':=> ]{1,4}-?[1-9]"),
    ("failed", "code", r"return ?code[\"':=> ]{1,4}-?[1-9]"),
    ("failed", "traceback", r"traceback \(most recent call last\)"),
    ("failed", "fail", r"(?m)\b[1-9]\d{0,5} (?:failed|failing)\b|^(?:--- )?fail(?:ed)?[ :\t]"),
    ("failed", "apply_patch", r"apply_patch verification failed"),
    ("failed", "not found", r": command not found"),
)
"""The first that matches decides. A pattern is tried only where its cue occurs, which is far quicker to find."""
_OUTCOMES = [(outcome, cue, re.compile(pattern)) for outcome, cue, pattern in _SIGNS]


class ToolStep(Struct, frozen=True, gc=False):
    """One call and its result."""

    place: int
    name: str
    arguments: int
    """Their hash, since they can be a whole file."""
    edges: str
    outcome: Outcome


class StepSummary(Struct, frozen=True, gc=False):
    """How the tool steps since the user last spoke have gone."""

    steps: int = 0
    failed: int = 0
    sealed: bool = False
    risks: frozenset[str] = frozenset()


_NO_STEPS = StepSummary()


class _Reading(Struct, frozen=True, gc=False):
    """What is known after the first `length` turns."""

    length: int
    places: tuple[int, ...] = ()
    """Of every turn that holds results."""
    steps: tuple[ToolStep, ...] = ()
    """Those of the newest such turns, until there are `READ_STEPS`. Newest first."""
    sealed: bool = False


def read_progress(history: UserHistory) -> StepSummary:
    """Reads the steps of the last few user turns."""
    instructions, recent = instructions_and_recent(history.turns)
    start = len(instructions)
    reading = _read_on(fold(history.turns, ("steps", start), _read_on, _Reading(start)), recent)
    oldest = history.recent_start()
    steps = [step for step in reading.steps if step.place >= oldest]
    if not steps:
        return _NO_STEPS
    failures = _standing_failures(steps)
    risks = _risks(steps, failures)
    since = history.newest.place
    if steps[0].place <= since:
        return StepSummary(risks=risks)
    return StepSummary(
        steps=len(reading.places) - bisect_right(reading.places, since),
        failed=len({step.place for step in failures if step.place > since}),
        sealed=reading.sealed,
        risks=risks,
    )


def _read_on(before: _Reading, turns: list[Turn]) -> _Reading:
    length = before.length + len(turns)
    places = [
        place
        for place, turn in enumerate(turns)
        if turn.role == "user" and turn.parts and type(turn.parts[0]) is ToolResult
    ]
    if not places:
        return _Reading(length, before.places, before.steps, before.sealed)
    steps: list[ToolStep] = []
    for place in reversed(places):
        steps += _steps(turns, place, before.length)
        if len(steps) >= READ_STEPS:
            break
    for step in before.steps:
        if len(steps) < READ_STEPS or step.place == steps[-1].place:
            steps.append(step)
    sealed = any(getattr(part, "seal", None) for part in _caller(turns, places[-1]).parts)
    return _Reading(length, (*before.places, *[before.length + place for place in places]), tuple(steps), sealed)


def _caller(turns: list[Turn], place: int) -> Turn:
    """The turn that the results at `place` answer."""
    place = max(place - 1, 0)
    while place and turns[place].role == "system":
        place -= 1
    return turns[place]


def _steps(turns: list[Turn], place: int, offset: int) -> list[ToolStep]:
    """The steps whose results stand at `place`, newest first. `offset` turns come before `turns`."""
    calls = {part.id: part for part in _caller(turns, place).parts if type(part) is ToolCall}
    steps = []
    for result in reversed(turns[place].parts):
        if type(result) is ToolResult:
            call = calls.get(result.call_id) or ToolCall(result.call_id, "", result.call_id)
            edges = plain(result.content, _EDGES)
            outcome = _outcome(edges, result.is_error)
            steps.append(ToolStep(offset + place, call.name[:_EDGES], hash(call.arguments), edges, outcome))
            if len(steps) == READ_STEPS:
                break
    return steps


def _outcome(edges: str, is_error: bool) -> Outcome:
    text = edges.lower()
    for outcome, cue, pattern in _OUTCOMES:
        if cue in text and pattern.search(text):
            return outcome
    return "failed" if is_error else "ok"


def _standing_failures(steps: list[ToolStep]) -> list[ToolStep]:
    """The failed steps whose call has not succeeded since."""
    return [
        step
        for at, step in enumerate(steps)
        if step.outcome in ("failed", "unparsable")
        and not any(
            later.outcome == "ok" and later.name == step.name and later.arguments == step.arguments
            for later in steps[:at]
        )
    ]


def _risks(steps: list[ToolStep], failures: list[ToolStep]) -> frozenset[str]:
    risks = set()
    # A call that gives a new result each time, such as the tests between edits, is progress.
    repeats = [(step.edges, step.arguments, step.name) for step in steps]
    if len({step.place for step in failures}) >= STALL_FAILURES or repeats.count(repeats[0]) >= STALL_REPEATS:
        risks.add("room_replan")
    if [step.outcome for step in steps].count("denied") >= REPAIR_DENIALS:
        risks.add("room_repair")
    if steps[0].outcome == "unparsable" and any(_edits(step.name.lower()) for step in steps[:2]):
        risks.add("self_heal")
    return frozenset(risks)


def _edits(tool: str) -> bool:
    return tool == "write" or any(word in tool for word in _EDITS)
