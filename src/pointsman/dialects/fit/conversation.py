"""A conversation, fitted to one target and encoded for it, a run of turns at a time.

A run that an earlier request has been through is not looked at again: its bytes and the `FitState` after it are kept
with the history. So each pass may know of earlier runs only what `FitState` holds, and nothing of later ones.
"""

from typing import Literal

from msgspec import Raw, Struct
from msgspec.json import Encoder
from msgspec.structs import replace

from pointsman.dialects.fit import caching, directives, tool_search
from pointsman.dialects.fit.attachments import Notes, fit_attachments, with_document_names
from pointsman.dialects.fit.call_ids import fit_call_ids, without_foreign_item_ids
from pointsman.dialects.fit.encoders import ENCODERS, FORWARDERS
from pointsman.dialects.fit.instructions import as_system, fit_instructions
from pointsman.dialects.fit.mending import Mender
from pointsman.dialects.fit.reasoning import ReasoningFitter
from pointsman.dialects.fit.rules import FitRules
from pointsman.dialects.fit.survey import Survey, mapped, survey
from pointsman.dialects.request import Part, Reasoning, Request, Text, ToolCall, ToolResult, Turn
from pointsman.dialects.wire import history, unsupported
from pointsman.dialects.wire.objects import as_object, as_text, is_object
from pointsman.terms import Effort

_encode = Encoder().encode

Loop = Literal["none", "with_reasoning", "without_reasoning"]
"""Whether the model is in the middle of a tool loop, and whether it has reasoned in it."""


class FitState(Struct, frozen=True, gc=False):
    """What fitting the turns so far has found."""

    count: int = 0
    role: str = ""
    """That of the last turn to be sent."""
    changed: bool = False
    """The caller's own bytes cannot be forwarded."""
    marked: bool = False
    """The caller has set cache markers."""
    history_digest: bytes = b""
    """Finds saved reasoning where a model repeats its call ids."""
    call_ids: frozenset[str] = frozenset()
    documents: int = 0
    """How many have been given a name, where the target needs a different one for each."""
    effort: Effort | None = None
    """The last that a turn of the caller's has set."""
    tool_changes: tuple[bytes, ...] = ()
    """The blocks that add or remove tools, where the target cannot follow them itself."""
    loaded_tools: frozenset[str] = frozenset()
    """The deferred tools that a search has loaded, where the target reads such references."""
    tool_loop: Loop = "none"
    notes: frozenset[tuple[str, str]] = frozenset()


_START = FitState()


class FittedConversation:
    """The turns of one request, fitted under one set of rules. Raises `Untranslatable` when they cannot be."""

    def __init__(self, request: Request, rules: FitRules, reasoning: ReasoningFitter, additions: list[str]) -> None:
        self._rules = rules
        self._reasoning = reasoning
        self._encoder = ENCODERS[rules.dialect]
        self._turns = request.turns
        self._fitted_spans: dict[int, tuple[FitState, list[Turn]]] = {}
        given, recent = history.instructions_and_recent(request.turns)
        self.instructions = fit_instructions(given, additions, rules)
        """The fitted system turns that open it."""
        changed = self.instructions != given
        if not self._takes_instructions(has_turns=bool(recent)):
            recent = [*self.instructions, *request.turns[len(given) :]]
            self._turns = recent
            self.instructions = []
        self._pieces: list[bytes] | None = None
        if rules.native:
            state = history.fold(self._turns, (rules, "unencoded"), self._check_span, _START)
        else:
            state, self._pieces = history.encode_spans(self._turns, rules, self._encode_span, _START)
        start = _last_two_exchanges(recent)
        state, earlier = self._fit(state, recent[:start])
        state, newest = self._fit(state, recent[start:], last=True)
        self.adds_markers = caching.wants_markers(request, rules) and not (
            caching.keeps_markers(rules) and _is_marked(request, given, state)
        )
        """The router sets the cache markers, since the caller has set none."""
        if self.adds_markers:
            self.instructions = [*map(caching.with_marker, self.instructions[:1]), *self.instructions[1:]]
            if _may_continue(request, recent):
                newest = caching.with_user_markers(newest)
        self._recent = earlier + newest
        self.fit_state = replace(state, changed=True) if changed or self.adds_markers else state

    def encoded(self) -> list[object]:
        """The turns after the instructions, as the values of the dialect's list of them."""
        pieces = self._pieces
        if pieces is None:
            _, pieces = history.encode_spans(self._turns, self._rules, self._encode_span, _START)
        return [*map(Raw, filter(None, pieces)), *self._items(self._recent)]

    def notes(self) -> list[str]:
        """Each change that could affect the answer."""
        grouped: dict[str, list[str]] = {}
        for heading, what in sorted(self.fit_state.notes):
            grouped.setdefault(heading, []).append(what)
        return [
            f"{heading}: {unsupported.listed(things)}" if any(things) else heading
            for heading, things in grouped.items()
        ]

    def _takes_instructions(self, *, has_turns: bool) -> bool:
        """Whether the instructions can go in the dialect's own place for them. Otherwise they open the user's turn."""
        rules = self._rules
        if not (rules.quirks.system_role or rules.dialect == "messages"):
            return False
        if rules.native:
            return True
        return has_turns and all(type(part) is Text for turn in self.instructions for part in turn.parts)

    def _check_span(self, state: FitState, turns: list[Turn]) -> FitState:
        found = self._fitted_spans[state.count] = self._fit(state, turns)
        return found[0]

    def _encode_span(self, state: FitState, turns: list[Turn]) -> tuple[FitState, bytes]:
        state, fitted = self._fitted_spans.get(state.count) or self._fit(state, turns)
        return state, _encode(self._items(fitted))[1:-1]

    def _items(self, turns: list[Turn]) -> list[object]:
        rules = self._rules
        return self._encoder.encode_turns(turns, rules.quirks, native=rules.native, stored=rules.stores_items)

    def _fit(self, before: FitState, given: list[Turn], *, last: bool = False) -> tuple[FitState, list[Turn]]:
        """Fits one run of whole exchanges. `last`: it ends the conversation."""
        if not given:
            return before, given
        rules = self._rules
        notes: Notes = set()
        history_digest, turns, withheld = self._reasoning.fit(before.history_digest, given)
        if withheld:
            notes.add(("earlier reasoning withheld: this model cannot read it", ""))
        if rules.native and rules.quirks.plain_messages and rules.dialect == "messages":
            turns = [mapped(turn, _without_unknown_members) for turn in turns]
        found = survey(turns)
        state = before
        if found.to_fit:
            state = _with_effort_and_tool_changes(before, [turns[place] for place in sorted(found.to_fit)], rules)
        if state.tool_changes != before.tool_changes:
            turns = [mapped(turn, tool_search.as_exchange) for turn in turns]
            found = survey(turns)
        call_ids = before.call_ids
        if found.calls and rules.needs_results:
            turns, call_ids = fit_call_ids(turns, found.calls, call_ids, rules)
        turns = _fit_calls(turns, found.calls, rules, notes)
        if found.to_fit:
            turns = _fit_unusual(turns, found, rules, notes, last=last)
            if rules.dialect == "converse":
                turns, documents = with_document_names(turns, state.documents)
                state = replace(state, documents=documents)
        to_mend = found.to_mend
        if rules.effort_changes:
            turns = directives.with_effort_changes(turns, before.count, rules)
            to_mend = set(range(len(turns)))
        mender = Mender(rules)
        turns = mender.mend(turns, to_mend, before.role, last=last)
        notes.update((f"history mended: {change}", "") for change in mender.changes)
        return replace(
            state,
            count=before.count + len(given),
            role=turns[-1].role if turns else before.role,
            changed=before.changed or not rules.native or turns != given or self._is_miswritten(turns, found),
            marked=before.marked or found.marked,
            history_digest=history_digest,
            call_ids=call_ids,
            tool_loop=_loop(turns, before.tool_loop) if rules.dialect in ("messages", "converse") else "none",
            notes=before.notes | notes if notes else before.notes,
        ), turns

    def _is_miswritten(self, turns: list[Turn], found: Survey) -> bool:
        """Whether turns that needed no change were still written in a form that the target refuses."""
        rules = self._rules
        if rules.quirks.plain_messages or any(turns[place].needs_reencoding for place in found.to_mend):
            return True
        return FORWARDERS[rules.source].misplaces_reasoning(turns, rules.quirks, stored=rules.stores_items)


def _fit_calls(turns: list[Turn], calls: list[ToolCall], rules: FitRules, notes: Notes) -> list[Turn]:
    """`turns` with calls of the tools as the target knows them, an object as arguments, and only its own item ids."""
    if calls and not rules.names.suit(calls):
        turns = [mapped(turn, lambda it: rules.names.call(it) if type(it) is ToolCall else it) for turn in turns]
    arguments = [call.arguments for call in calls if not call.custom]
    # The other two dialects carry arguments as objects, so theirs cannot be broken.
    if rules.source in ("chat", "responses") and not all(map(is_object, arguments)):
        notes.add(("history mended: arguments that were not a JSON object were wrapped in one", ""))
        turns = [mapped(turn, _with_object_arguments) for turn in turns]
    if rules.native and rules.dialect == "responses" and (rules.strip_ids or rules.quirks.item_ids == "openai"):
        turns = without_foreign_item_ids(turns, strip_all=rules.strip_ids)
    return turns


def _with_object_arguments(part: Part) -> Part:
    if type(part) is ToolCall and not part.custom:
        return replace(part, arguments=as_text(as_object(part.arguments)))
    return part


def _without_unknown_members(part: Part) -> Part:
    return replace(part, origin=None) if isinstance(part, Text | ToolCall | ToolResult) and part.origin else part


def _with_effort_and_tool_changes(state: FitState, turns: list[Turn], rules: FitRules) -> FitState:
    """Returns `state` with what `turns` say of the effort and the tools."""
    effort = next(filter(None, map(directives.effort_set_by, reversed(turns))), state.effort)
    if rules.names.functions_only:
        changes = (change for turn in turns for change in directives.tool_changes(turn))
        return replace(state, effort=effort, tool_changes=(*state.tool_changes, *changes))
    loaded = state.loaded_tools.union(*map(directives.loaded_tools, turns))
    return replace(state, effort=effort, loaded_tools=loaded)


def _fit_unusual(turns: list[Turn], found: Survey, rules: FitRules, notes: Notes, *, last: bool) -> list[Turn]:
    """Returns `turns` with their markers, media, foreign blocks and directives fitted. Each keeps its place."""
    turns = list(turns)
    users = (place for place in reversed(range(len(turns))) if turns[place].role == "user")
    newest = next(users, None) if last else None
    for place in found.to_fit:
        turn = caching.fit_markers(turns[place], rules)
        if not rules.keeps_effort_turns and directives.effort_set_by(turn):
            turn = directives.without_effort(turn)
        turn = fit_attachments(turn, rules, notes, newest=place == newest)
        turns[place] = turn if rules.quirks.developer_role else as_system(turn)
    return turns


def _last_two_exchanges(turns: list[Turn]) -> int:
    """Returns where they start, or 0. Only these turns may be fitted differently once the conversation has gone on."""
    wanted = 2
    for place in range(len(turns) - 1, 0, -1):
        if turns[place].role == "assistant" and turns[place - 1].role != "assistant":
            wanted -= 1
            if not wanted:
                return place
    return 0


def _is_marked(request: Request, instructions: list[Turn], state: FitState) -> bool:
    return state.marked or survey(instructions).marked or any(tool.cache for tool in request.tools)


def _may_continue(request: Request, recent: list[Turn]) -> bool:
    """Whether a later call is likely to repeat these turns. A one-off prompt would only pay for being cached."""
    if request.tools and not (request.tool_choice and request.tool_choice.mode != "auto"):
        return True
    return any(turn.role == "assistant" for turn in recent[:-1])


def _loop(turns: list[Turn], before: Loop) -> Loop:
    called = False
    for turn in reversed(turns):
        if turn.role == "assistant":
            if any(type(part) is Reasoning for part in turn.parts):
                return "with_reasoning"
            called = True
        elif turn.role == "user" and type(turn.parts[0]) is not ToolResult:
            return "without_reasoning" if called else "none"
    return "without_reasoning" if called and before == "none" else before
