"""How the newest tool steps went: failures, stalls and denials, read from their structure."""

import re
from bisect import bisect_right
from typing import Literal

from msgspec import Struct

from pointsman.dialects.request import ToolCall, ToolResult, Turn
from pointsman.dialects.wire.history import fold, instructions_and_recent
from pointsman.signals.model import BROKE_SYNTAX, KEEPS_BEING_DENIED, KEEPS_FAILING
from pointsman.signals.text import plain
from pointsman.signals.user_turns import UserHistory

Outcome = Literal["ok", "failed", "unparsable", "denied"]

CALLS_READ = 8
STALL_FAILURES = 3
STALL_REPEATS = 4
STALL_DENIALS = 2

_EXCERPT = 480  # A tool reports its status at one end of its output.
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


class FinishedCall(Struct, frozen=True, gc=False):
    """One call and its result."""

    place: int
    name: str
    arguments: int
    """Their hash, since they can be a whole file."""
    excerpt: str
    """The start and end of its output."""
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
    calls: tuple[FinishedCall, ...] = ()
    """Those of the newest such turns, until there are `CALLS_READ`. Newest first."""
    sealed: bool = False


def read_progress(history: UserHistory) -> StepSummary:
    """Reads the steps of the last few user turns."""
    instructions, recent = instructions_and_recent(history.turns)
    start = len(instructions)
    reading = _read_on(fold(history.turns, ("steps", start), _read_on, _Reading(start)), recent)
    oldest = history.recent_start()
    calls = [call for call in reading.calls if call.place >= oldest]
    if not calls:
        return _NO_STEPS
    failures = _standing_failures(calls)
    risks = _risks(calls, failures)
    since = history.last_user_turn.place
    if calls[0].place <= since:
        return StepSummary(risks=risks)
    return StepSummary(
        steps=len(reading.places) - bisect_right(reading.places, since),
        failed=len({call.place for call in failures if call.place > since}),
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
        return _Reading(length, before.places, before.calls, before.sealed)
    calls: list[FinishedCall] = []
    for place in reversed(places):
        calls += _finished_calls(turns, place, before.length)
        if len(calls) >= CALLS_READ:
            break
    for call in before.calls:
        if len(calls) < CALLS_READ or call.place == calls[-1].place:
            calls.append(call)
    sealed = any(getattr(part, "seal", None) for part in _caller(turns, places[-1]).parts)
    return _Reading(length, (*before.places, *[before.length + place for place in places]), tuple(calls), sealed)


def _caller(turns: list[Turn], place: int) -> Turn:
    """The turn that the results at `place` answer."""
    place = max(place - 1, 0)
    while place and turns[place].role == "system":
        place -= 1
    return turns[place]


def _finished_calls(turns: list[Turn], place: int, offset: int) -> list[FinishedCall]:
    """The calls whose results stand at `place`, newest first. `offset` turns come before `turns`."""
    made = {part.id: part for part in _caller(turns, place).parts if type(part) is ToolCall}
    calls = []
    for result in reversed(turns[place].parts):
        if type(result) is ToolResult:
            call = made.get(result.call_id) or ToolCall(result.call_id, "", result.call_id)
            excerpt = plain(result.content, _EXCERPT)
            outcome = _outcome(excerpt, result.is_error)
            calls.append(FinishedCall(offset + place, call.name[:_EXCERPT], hash(call.arguments), excerpt, outcome))
            if len(calls) == CALLS_READ:
                break
    return calls


def _outcome(excerpt: str, is_error: bool) -> Outcome:
    text = excerpt.lower()
    for outcome, cue, pattern in _OUTCOMES:
        if cue in text and pattern.search(text):
            return outcome
    return "failed" if is_error else "ok"


def _standing_failures(calls: list[FinishedCall]) -> list[FinishedCall]:
    """The failed calls whose call has not succeeded since."""
    return [
        call
        for at, call in enumerate(calls)
        if call.outcome in ("failed", "unparsable")
        and not any(
            later.outcome == "ok" and later.name == call.name and later.arguments == call.arguments
            for later in calls[:at]
        )
    ]


def _risks(calls: list[FinishedCall], failures: list[FinishedCall]) -> frozenset[str]:
    risks = set()
    # A call that gives a new result each time, such as the tests between edits, is progress.
    repeats = [(call.excerpt, call.arguments, call.name) for call in calls]
    if len({call.place for call in failures}) >= STALL_FAILURES or repeats.count(repeats[0]) >= STALL_REPEATS:
        risks.add(KEEPS_FAILING)
    if [call.outcome for call in calls].count("denied") >= STALL_DENIALS:
        risks.add(KEEPS_BEING_DENIED)
    if calls[0].outcome == "unparsable" and any(_edits(call.name.lower()) for call in calls[:2]):
        risks.add(BROKE_SYNTAX)
    return frozenset(risks)


def _edits(tool: str) -> bool:
    return tool == "write" or any(word in tool for word in _EDITS)
