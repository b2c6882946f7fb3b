"""Stop sequences that a target cannot be given, honoured by cutting its reply."""

import re

from msgspec.structs import replace

from pointsman.dialects.reply import CallStart, Ending, Event, TextDelta


class StopSequences:
    """A filter that passes events on until the text reaches a sequence. Text that may be the start of one waits."""

    def __init__(self, sequences: list[str]) -> None:
        self._reached = ""
        self._find = re.compile("|".join(map(re.escape, sequences))).search
        self._starts = {sequence[:end] for sequence in sequences for end in range(len(sequence))}
        self._longest = max(map(len, sequences))
        self._held = ""
        self._phase = ""
        self._active = True

    def feed(self, events: list[Event]) -> list[Event]:
        """Returns the events that come before any stop sequence."""
        passed: list[Event] = []
        for event in events:
            if self._reached:
                break
            if self._active and type(event) is TextDelta:
                passed += self._text(event)
            else:
                if type(event) is CallStart:  # A cut could now leave the call without its arguments.
                    self._active = False
                passed += [*self._release(), event]
        return passed

    def close(self, ending: Ending) -> tuple[list[Event], Ending]:
        """Returns the text that still waits. If a sequence was reached, the ending names it."""
        if self._reached:
            ending = replace(ending, stop="stop_sequence", stop_sequence=self._reached)
        return self._release(), ending

    def _release(self) -> list[Event]:
        held = self._held
        self._held = ""
        return [TextDelta(held, self._phase)] if held else []

    def _text(self, delta: TextDelta) -> list[Event]:
        text = self._held + delta.text
        self._phase = delta.phase
        if found := self._find(text):
            self._reached = found[0]
            self._held = ""
            end = found.start()
        else:
            end = next(
                at for at in range(max(len(text) - self._longest, 0), len(text) + 1) if text[at:] in self._starts
            )
            self._held = text[end:]
        return [TextDelta(text[:end], delta.phase)] if end else []
