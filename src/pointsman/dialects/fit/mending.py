"""Mends the order of turns and the pairing of calls with results, so that no past turn makes a provider refuse.

The unit is the exchange: a run of assistant turns and the turns that answer it. Mending one looks at no later exchange,
so a history that grows is mended the same way on every turn, and the provider's prompt cache survives.
"""

from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import groupby

from msgspec.structs import replace

from pointsman.dialects.fit.rules import FitRules
from pointsman.dialects.request import Foreign, Media, Part, Reasoning, Text, ToolCall, ToolResult, Turn
from pointsman.dialects.wire.tool_output import ToolOutput

_PROMPT = Turn("user", [Text("(Go ahead.)")])
_CONTINUE = Turn("user", [Text("(Continue from where your last message stops, without repeating it.)")])
_BRIDGE = Turn("assistant", [Text("(Noted.)")])
_BLANK = Text("")
_FAILED = Text("The tool failed.")
_NO_RESULT = Text("No result was recorded. The call may have been interrupted.")


class Mender:
    """Mends runs of turns under one set of rules. `changes` gathers what it did, in words for the user."""

    def __init__(self, rules: FitRules) -> None:
        self.changes: set[str] = set()
        self._rules = rules
        self._claude = rules.dialect == "messages"
        self._converse = rules.dialect == "converse"
        self._refuses_blanks = self._claude or self._converse
        self._alternates = rules.quirks.alternates or self._converse
        self._any_order = rules.native and rules.dialect == "responses"
        self._keeps_blanks = rules.native and rules.dialect == "gemini"  # It writes them beside its calls.
        allowed = rules.quirks.system_turns
        if allowed is None:
            allowed = rules.native or rules.dialect == "responses"
        self._late_system = allowed and rules.quirks.system_role and rules.dialect not in ("gemini", "converse")

    def mend(self, turns: list[Turn], to_mend: Iterable[int], before: str, *, last: bool) -> list[Turn]:
        """Returns `turns`, with each exchange mended that holds a place in `to_mend`.

        `before` is the role of the turn that was sent before them, if any. `last`: they end the conversation.
        """
        rules = self._rules
        places = set(range(len(turns)) if rules.quirks.alternates or not rules.tool_blocks else to_mend)
        if not before and turns[0].role == "assistant":
            places.add(0)
        if last and turns[-1].role == "assistant":
            places.add(len(turns) - 1)
        mended: list[Turn] = []
        done = 0
        for place in sorted(places):
            if place < done:
                continue
            start, middle, end = _exchange_at(turns, place)
            mended += turns[done:start]
            role = mended[-1].role if mended else before
            mended += self._exchange(turns[start:middle], turns[middle:end], role, last=last and end == len(turns))
            done = end
        return mended + turns[done:]

    def _exchange(
        self, assistant_turns: list[Turn], answer_turns: list[Turn], before: str, *, last: bool
    ) -> list[Turn]:
        """Mends one exchange: the assistant's turns, and those that answer them. Only the last has no answer."""
        answered = bool(answer_turns)
        assistant_turns = self._mend_assistant_turns(assistant_turns)
        answer_turns = self._paired(assistant_turns, self._tidied(answer_turns))
        answer_turns = self._placed(answer_turns, last=last)
        if answered and not _speaks(answer_turns):
            answer_turns.insert(0, _PROMPT)
        if not self._rules.tool_blocks:
            assistant_turns = list(map(self._without_tool_blocks, assistant_turns))
            answer_turns = list(map(self._without_tool_blocks, answer_turns))
        if self._alternates:
            answer_turns = self._alternated(answer_turns)
        if self._converse and self._rules.quirks.alternates and assistant_turns:
            assistant_turns = self._calls_apart(assistant_turns[0])
        if not assistant_turns:
            needs_reply = self._alternates or (self._claude and before == "system")
            if not before:
                return answer_turns or [_PROMPT]
            return [_BRIDGE, *answer_turns] if answer_turns and needs_reply else answer_turns
        if not before and self._user_opens():
            self.changes.add("a user's turn was put first")
            assistant_turns = [_PROMPT, *assistant_turns]
        return assistant_turns + answer_turns if answer_turns else self._ending(assistant_turns)

    def _user_opens(self) -> bool:
        rules = self._rules
        return rules.needs_results and (
            self._alternates or rules.dialect == "gemini" or (self._claude and not rules.native)
        )

    def _tidied(self, turns: list[Turn]) -> list[Turn]:
        """`turns` without blank text, without parts that their role cannot hold, and without those left empty."""
        tidied = []
        for turn in turns:
            parts = [kept for part in turn.parts for kept in self._held(part, turn.role)]
            if all(type(it) is Reasoning or (type(it) is Text and it.text.isspace() and not it.seal) for it in parts):
                parts = [part for part in parts if type(part) is Reasoning]
            if parts and self._keeps_blanks and parts == [part for part in turn.parts if part != _BLANK]:
                tidied.append(turn)
            elif parts or turn.effort:
                tidied.append(turn if parts == turn.parts else replace(turn, parts=parts))
            elif turn.role != "system":
                self.changes.add("an empty turn was left out")
        return tidied

    def _held(self, part: Part, role: str) -> Iterator[Part]:
        if type(part) is Text:
            if part.seal or (part.text.strip() if self._refuses_blanks else part.text):
                yield part
        elif type(part) is ToolResult and role != "user":
            self.changes.add("a tool result that answers no call was sent as text")
            yield from (it for it in _as_text(part) if type(it) is Text)
        elif type(part) is ToolResult and self._refuses_blanks and type(part.content) is not ToolOutput:
            # An error that says nothing is refused too.
            content = _without_blanks(part)
            yield replace(part, content=[_FAILED] if part.is_error and not content else content)
        elif type(part) is ToolCall and role != "assistant":
            self.changes.add("a tool call that is not the model's was sent as text")
            yield _call_as_text(part)
        elif type(part) is not Reasoning or role == "assistant":
            yield part

    def _mend_assistant_turns(self, turns: list[Turn]) -> list[Turn]:
        """The assistant's turns, with every call in the last of them, and no reasoning that leads to nothing."""
        rules = self._rules
        turns = self._tidied(turns)
        if len(turns) > 1 and (not rules.native or rules.quirks.alternates or any(map(_calls, turns[:-1]))):
            turns = [_joined(turns)]
        kept = []
        for turn in turns:
            if (
                self._refuses_blanks and not rules.native
            ):  # Some of Claude's hosts miss a call's result when words follow the call.
                turn = replace(turn, parts=sorted(turn.parts, key=lambda part: type(part) is ToolCall))
            end = len(turn.parts)
            while end and type(turn.parts[end - 1]) is Reasoning:
                end -= 1
            if end and (end == len(turn.parts) or rules.dialect in ("chat", "gemini")):
                kept.append(turn)
                continue
            self.changes.add("reasoning that led to no answer was left out")
            if end:
                kept.append(replace(turn, parts=turn.parts[:end]))
        return kept

    def _paired(self, assistant_turns: list[Turn], answer_turns: list[Turn]) -> list[Turn]:
        """Returns `answer_turns`, opened by exactly one result for each call."""
        if not self._rules.needs_results:
            return answer_turns
        calls = _calls(assistant_turns[-1]) if assistant_turns else []
        waiting = Counter(call.id for call in calls)
        results: list[Part] = []
        rest: list[Turn] = []
        whole = True
        for turn in answer_turns:
            parts: list[Part] = []
            for part in turn.parts:
                if type(part) is not ToolResult:
                    parts.append(part)
                elif waiting[part.call_id] > 0 or self._answers_foreign_call(part, assistant_turns):
                    waiting[part.call_id] -= 1
                    results.append(part)
                else:
                    whole = False
                    self.changes.add("a tool result that answers no call was sent as text")
                    parts += _as_text(part)
            rest.append(replace(turn, parts=parts))
        if missing := [ToolResult(call_id, [_NO_RESULT], True) for call_id in waiting.elements()]:
            self.changes.add("a tool call with no result was given one that says so")
        elif whole and (self._any_order or not results):
            return answer_turns
        results += missing
        if missing or not self._rules.native:  # Some servers pair them by order.
            order = {call.id: place for place, call in enumerate(calls)}
            results.sort(key=lambda part: order.get(part.call_id, 0) if type(part) is ToolResult else 0)
        if results and not (rest and rest[0].role == "user"):
            rest.insert(0, Turn("user", []))
        if results:
            rest[0] = replace(rest[0], parts=results + rest[0].parts)
        return [turn for turn in rest if turn.parts or turn.effort]

    def _answers_foreign_call(self, result: ToolResult, assistant_turns: list[Turn]) -> bool:
        """Whether Responses knows its call, as an item that has no neutral form, or needs none."""
        if not self._any_order:
            return False
        items = [part for turn in assistant_turns for part in turn.parts if type(part) is Foreign]
        quoted = f'"{result.call_id}"'.encode()
        return not result.call_id or any(it.type == "item_reference" or quoted in bytes(it.raw) for it in items)

    def _placed(self, answer_turns: list[Turn], *, last: bool) -> list[Turn]:
        """Places an exchange's system turns.

        System turns that the target would refuse become the user's words, in the same place.

        Moving one to the top instead would change the prefix, and lose the prompt cache on every turn.
        """
        last_user = max((place for place, turn in enumerate(answer_turns) if turn.role == "user"), default=-1)
        placed: list[Turn] = []
        trailing: list[Turn] = []
        reworded = False
        for place, turn in enumerate(answer_turns):
            if turn.role == "system" and turn.parts:
                # Claude takes one only between a user's turn and the answer to it.
                stays = self._late_system and not (self._claude and not 0 <= last_user < place)
                stays = stays and not any(type(part) is Media for part in turn.parts)
                if _is_for_one_turn(turn) and not (stays and self._rules.native) and (place < last_user or not last):
                    continue
                if not stays:
                    turn, rest = self._reworded(turn)
                    trailing.append(rest)
                    reworded = True
            placed.append(turn)
        placed = [turn for turn in placed + trailing if turn.parts or turn.effort]
        if not reworded:
            return placed
        return [_joined(list(run)) for _, run in groupby(placed, lambda turn: turn.role == "user" or id(turn))]

    def _reworded(self, turn: Turn) -> tuple[Turn, Turn]:
        """A system turn as the user's, and as a system turn with what only that can hold, which may be nothing."""
        words = [_reminder(part) for part in turn.parts if not (self._claude and type(part) is Foreign)]
        directives: list[Part] = [part for part in turn.parts if self._claude and type(part) is Foreign]
        return Turn("user", words), Turn("system", directives, effort=turn.effort)

    def _alternated(self, answer_turns: list[Turn]) -> list[Turn]:
        """`answer_turns` as one user turn, or as two where the model takes no words straight after the results."""
        parts = [part if turn.role == "user" else _reminder(part) for turn in answer_turns for part in turn.parts]
        results: list[Part] = [part for part in parts if type(part) is ToolResult]
        words: list[Part] = [part for part in parts if type(part) is not ToolResult]
        if results and words and self._rules.quirks.alternates:
            self.changes.add("an assistant's turn was put between tool results and the user's words")
            return [Turn("user", results), _BRIDGE, Turn("user", words)]
        return answer_turns if len(answer_turns) < 2 else [Turn("user", parts)]

    def _calls_apart(self, turn: Turn) -> list[Turn]:
        """Splits a turn's words from its calls. On Converse, a model that takes no words beside results needs that."""
        calls: list[Part] = [*_calls(turn)]
        if not calls or Text not in map(type, turn.parts):
            return [turn]
        self.changes.add("a user's turn was put between the assistant's words and its calls")
        words: list[Part] = [part for part in turn.parts if type(part) is not ToolCall]
        return [replace(turn, parts=words), _PROMPT, replace(turn, parts=calls)]

    def _without_tool_blocks(self, turn: Turn) -> Turn:
        """Returns `turn` with its calls and results as text."""
        parts: list[Part] = []
        for part in turn.parts:
            if type(part) is ToolCall:
                self.changes.add("no tool may be called, so earlier calls and results were sent as text")
                parts.append(_call_as_text(part))
            elif type(part) is ToolResult:
                parts += _as_text(part)
            else:
                parts.append(part)
        return replace(turn, parts=parts)

    def _ending(self, assistant_turns: list[Turn]) -> list[Turn]:
        """The turns of a conversation that the assistant is to continue."""
        turn = assistant_turns[-1]
        if turn.origin or any(type(part) is Foreign for part in turn.parts):
            return (
                assistant_turns  # The provider's own way to resume: a marked prefix, or a hosted tool that was paused.
            )
        if not self._rules.quirks.prefill:
            self.changes.add("the model cannot continue its own turn, so it was asked to")
            return [*assistant_turns, _CONTINUE]
        final = turn.parts[-1]
        if self._refuses_blanks and type(final) is Text and final.text[-1:].isspace():
            return [
                *assistant_turns[:-1],
                replace(turn, parts=[*turn.parts[:-1], replace(final, text=final.text.rstrip())]),
            ]
        return assistant_turns


def _exchange_at(turns: list[Turn], place: int) -> tuple[int, int, int]:
    """Returns where the exchange that holds `place` starts, where its assistant turns end, and where it ends."""
    start = place
    while start and not (turns[start].role == "assistant" and turns[start - 1].role != "assistant"):
        start -= 1
    middle = start
    while middle < len(turns) and turns[middle].role == "assistant":
        middle += 1
    end = middle
    while end < len(turns) and turns[end].role != "assistant":
        end += 1
    return start, middle, end


def _joined(turns: list[Turn]) -> Turn:
    return replace(turns[0], parts=[part for turn in turns for part in turn.parts])


def _calls(turn: Turn) -> list[ToolCall]:
    return [part for part in turn.parts if type(part) is ToolCall]


def _speaks(turns: list[Turn]) -> bool:
    return any(turn.parts for turn in turns)


def _call_as_text(call: ToolCall) -> Text:
    return Text(f"[Call of {call.name}] {call.arguments}", call.cache)


def _as_text(result: ToolResult) -> list[Part]:
    """A result that cannot be sent as one, with all that it says."""
    label = "Error from" if result.is_error else "Result of"
    return [Text(f"[{label} an earlier tool call {result.call_id}]\n", result.cache), *_without_blanks(result)]


def _without_blanks(result: ToolResult) -> list[Text | Media | Foreign]:
    return [part for part in result.content if type(part) is not Text or part.text.strip()]


def _is_for_one_turn(turn: Turn) -> bool:
    return turn.origin is not None and b'"next_user_message"' in bytes(turn.origin.raw)


def _reminder(part: Part) -> Part:
    if type(part) is Text and not part.text.startswith("<system-reminder>"):
        return Text(f"<system-reminder>\n{part.text}\n</system-reminder>", part.cache)
    return part
