"""Where the user spoke in a conversation. Only its two ends are read closely, and a repeated part is not read again."""

from collections.abc import Callable, Sequence
from functools import partial
from operator import attrgetter

from msgspec import Struct
from msgspec.json import Decoder

from pointsman.dialects.request import Foreign, Request, Text, ToolResult, Turn
from pointsman.dialects.responses.wire import ConfigurationUpdate
from pointsman.dialects.wire import efforts, parsing
from pointsman.dialects.wire.history import fold, instructions_and_recent, newest
from pointsman.signals.text import digest, plain
from pointsman.signals.words import ClientMarkup, client_notice, own_words
from pointsman.terms import Effort

READ_TURNS = 5
RECENT_TURNS = 3
"""Trouble counts for this many user turns."""


class UserTurn(Struct, frozen=True, gc=False):
    """One turn that the user wrote."""

    place: int
    number: int
    """Its rank among the turns that may be the user's, which the client's added instructions do not shift."""
    words: str
    answer_place: int = -1
    answer: str = ""
    """The assistant's last turn before it, clipped."""

    def digest(self) -> str:
        """The same through all the tool steps that follow this turn."""
        return digest(f"{self.number} {self.words}")


_UPDATE = Decoder(ConfigurationUpdate)
_NO_TURN = UserTurn(-1, -1, "")


class UserHistory(Struct, frozen=True, gc=False):
    """A conversation, and what the user said in it."""

    turns: Sequence[Turn]
    recent_user_turns: Sequence[UserTurn]
    """Up to `READ_TURNS`, newest first."""
    last_user_turn: UserTurn
    """Its place is -1 when the user wrote nothing."""
    opening: str
    """The user's first words."""
    user_turns: int
    interrupted: bool
    summary_unanswered: bool
    """The client's summary of earlier turns has had no answer yet."""

    def recent_start(self) -> int:
        """The place from which trouble still counts."""
        return _recent_start(self.recent_user_turns)

    def context(self) -> tuple[tuple[str, str], ...]:
        """The two user turns before the newest, each with the answer that ended it."""
        messages = []
        for later, earlier in zip(self.recent_user_turns[:2], self.recent_user_turns[1:3], strict=False):
            if later.answer_place > earlier.place:
                messages.append(("assistant", later.answer))
            messages.append(("user", earlier.words))
        return tuple([message for message in reversed(messages) if message[1]])


class _Reading(Struct, frozen=True, gc=False):
    """What is known after the first `length` turns."""

    length: int
    candidates: int = 0
    """How many of them may be the user's."""
    recent_user_turns: tuple[UserTurn, ...] = ()
    opening: str | None = None
    interrupt: int = -1
    """The place of the newest report that the user interrupted."""


def read_history(turns: Sequence[Turn], markup: ClientMarkup) -> UserHistory:
    """Finds the user's own words among `turns`, as the client with that `markup` writes them."""
    instructions, recent = instructions_and_recent(turns)
    step = partial(_read_on, markup)
    reading = step(fold(turns, ("user turns", markup, len(instructions)), step, _Reading(len(instructions))), recent)
    recent_user_turns = reading.recent_user_turns
    return UserHistory(
        turns,
        recent_user_turns,
        last_user_turn=recent_user_turns[0] if recent_user_turns else _NO_TURN,
        opening=reading.opening or "",
        user_turns=len(recent_user_turns)
        + (recent_user_turns[-1].number if len(recent_user_turns) == READ_TURNS else 0),
        interrupted=reading.interrupt >= _recent_start(recent_user_turns),
        summary_unanswered=_awaits_answer_to_summary(recent),
    )


def instructions(turns: Sequence[Turn]) -> list[str]:
    """The texts of the first system turn, if the conversation opens with one."""
    return [part.text for turn in instructions_and_recent(turns)[0][:1] for part in turn.parts if type(part) is Text]


def requested_effort(request: Request) -> Effort | None:
    """The effort that the conversation last set, or else the request's own."""
    read = _EFFORT_READERS.get(request.dialect)
    return (read and newest(request.turns, "effort", read)) or request.effort


def _effort_set(turn: Turn) -> Effort | None:
    for part in turn.parts:
        if type(part) is Foreign and part.type == "configuration_update":
            reasoning = parsing.value(part.raw, "input[]", _UPDATE).reasoning
            return efforts.read(reasoning.effort, "input[].reasoning.effort")[0]
    return turn.effort


_EFFORT_READERS: dict[str, Callable[[Turn], Effort | None]] = {
    "messages": attrgetter("effort"),
    "responses": _effort_set,
}
"""For the dialects in which a turn can set the effort."""


def _read_on(markup: ClientMarkup, before: _Reading, turns: list[Turn]) -> _Reading:
    places = _candidates(turns)
    recent_user_turns: list[UserTurn] = []
    interrupt = before.interrupt
    for rank in reversed(range(len(places))):
        turn = turns[place := places[rank]]
        words = own_words(turn, markup)
        if (words is None or len(turn.parts) > 1) and client_notice(turn) == "interrupt":
            interrupt = max(interrupt, before.length + place)
        if words is not None:
            answer = _answer_before(turns, place, before.length)
            recent_user_turns.append(UserTurn(before.length + place, before.candidates + rank, words, *answer))
            if len(recent_user_turns) == READ_TURNS:
                break
    opening = before.opening
    if opening is None and len(recent_user_turns) == READ_TURNS:
        opening = next(words for place in places if (words := own_words(turns[place], markup)) is not None)
    elif opening is None and recent_user_turns:
        opening = recent_user_turns[-1].words
    kept = (*recent_user_turns, *before.recent_user_turns)[:READ_TURNS]
    return _Reading(before.length + len(turns), before.candidates + len(places), kept, opening, interrupt)


def _candidates(turns: list[Turn]) -> list[int]:
    """The places of the turns that may be the user's: those that hold more than tool results."""
    return [
        place
        for place, turn in enumerate(turns)
        if turn.role == "user" and turn.parts and type(turn.parts[-1]) is not ToolResult
    ]


def _answer_before(turns: list[Turn], place: int, offset: int) -> tuple[int, str]:
    for earlier in reversed(range(place)):
        if turns[earlier].role == "assistant":
            return offset + earlier, plain(turns[earlier].parts)
    return -1, ""


def _recent_start(recent_user_turns: Sequence[UserTurn]) -> int:
    return recent_user_turns[RECENT_TURNS - 1].place if len(recent_user_turns) >= RECENT_TURNS else 0


def _awaits_answer_to_summary(recent: list[Turn]) -> bool:
    unanswered = recent[_answer_before(recent, len(recent), 0)[0] + 1 :]
    return any(client_notice(unanswered[place]) == "summary" for place in _candidates(unanswered)[-2:])
