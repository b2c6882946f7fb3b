"""Reasoning that a server leaves in the text with only its closing tag, since the prompt held the opening one."""

from typing import Literal

from pointsman.dialects.reply import Ending, Event, ReasoningDelta, TextDelta

_CLOSE = "</think>"
_BEFORE_A_MENTION = ("`", '"', "'", " ", "(")


class UnopenedThinking:
    """A filter that holds a reply's opening text until a closing tag shows it to be reasoning, or none can come."""

    def __init__(self) -> None:
        self._held: list[str] = []
        self._tail = ""
        """The last few characters, in which a tag may have begun."""
        self._state: Literal["holding", "closed", "done"] = "holding"

    @property
    def holding(self) -> bool:
        """Whether any text is being held back."""
        return bool(self._held)

    def feed(self, events: list[Event]) -> list[Event]:
        """Returns the events that may go on. Opening text waits for a closing tag."""
        passed: list[Event] = []
        for event in events:
            if self._state == "done":
                passed.append(event)
            elif type(event) is not TextDelta:  # The server tells reasoning and calls from text by itself.
                passed += [*self._release(), event]
            elif self._state == "closed":
                passed += self._answer(event.text)
            else:
                passed += self._hold(event.text)
        return passed

    def close(self, ending: Ending) -> tuple[list[Event], Ending]:
        """Returns any text that still waits, as the answer."""
        return self._release(), ending

    def _hold(self, piece: str) -> list[Event]:
        self._held.append(piece)
        self._tail = self._tail[-len(_CLOSE) :] + piece
        if _CLOSE not in self._tail:
            return []
        thought, _, answer = "".join(self._held).partition(_CLOSE)
        in_code = thought.count("`") % 2 or thought.lstrip().startswith(("{", "["))
        if in_code or "<think>" in thought or thought.endswith(_BEFORE_A_MENTION):  # It only speaks of the tag.
            return self._release()
        self._held = []
        self._state = "closed"
        return [ReasoningDelta(thought, "think"), *self._answer(answer)] if thought else self._answer(answer)

    def _answer(self, piece: str) -> list[Event]:
        if text := piece.lstrip("\r\n"):
            self._state = "done"
        return [TextDelta(text)] if text else []

    def _release(self) -> list[Event]:
        text = "".join(self._held)
        self._held = []
        self._state = "done"
        return [TextDelta(text)] if text else []
