"""The filters that a reply's events pass through on their way to the caller."""

from typing import Protocol

from pointsman.dialects.fit.outbound import Outbound
from pointsman.dialects.reasoning.cache import ReasoningCache
from pointsman.dialects.reasoning.recorder import ReasoningRecorder
from pointsman.dialects.reply import Ending, Event, ReasoningDelta, ReasoningStart, Sealed
from pointsman.dialects.request import Request
from pointsman.dialects.stream.restore import ToolRestorer
from pointsman.dialects.stream.salvage import Salvager
from pointsman.dialects.stream.search_record import SearchRecord
from pointsman.dialects.stream.stops import StopSequences
from pointsman.dialects.stream.unopened_thinking import UnopenedThinking
from pointsman.dialects.wire import hosted


class EventFilter(Protocol):
    """Edits a reply's events as they come."""

    def feed(self, events: list[Event]) -> list[Event]:
        """Returns the events that may go on now. It may hold some back."""

    def close(self, ending: Ending) -> tuple[list[Event], Ending]:
        """Returns what it still held, and the ending as its edits leave it."""


class Filters:
    """The filters that one attempt needs, in order, as one filter."""

    __slots__ = (
        "_all",
        "_salvager",
        "_thinking",
        "has_answer",
        "has_content",
        "passes_text",
        "reads_deltas",
        "recorder",
        "rewrites",
    )

    def __init__(self, request: Request, outbound: Outbound, reasoning_cache: ReasoningCache) -> None:
        quirks = outbound.target.quirks
        translates = request.dialect != outbound.dialect
        from_chat = outbound.dialect == "chat"
        self.rewrites = translates or bool(outbound.stops or outbound.original_tools)
        """Whether the reply has to be written anew."""
        # Only a Chat stream can switch from forwarded frames to frames that the router writes.
        may_salvage = (quirks.salvage or outbound.told_to_call) and (self.rewrites or from_chat or not request.stream)
        salvages = may_salvage and outbound.tools and not request.output_format
        self._salvager = Salvager(request, outbound.tools, forced=outbound.told_to_call) if salvages else None
        may_hold_thinking = quirks.starts_thinking or (quirks.salvage and not request.stream)
        self._thinking = UnopenedThinking() if translates and from_chat and may_hold_thinking else None
        self.recorder = ReasoningRecorder(request, outbound.target, reasoning_cache, rewritten=self.rewrites)
        self._all: list[EventFilter] = []
        if self._thinking:
            self._all.append(self._thinking)
        if outbound.stops:
            self._all.append(StopSequences(outbound.stops))
        if self._salvager:
            self._all.append(self._salvager)
        searches = request.dialect == "messages" and "search" in map(hosted.kind_of, request.hosted_tools)
        if searches and translates and not from_chat:
            self._all.append(SearchRecord(streams=request.stream))
        self.passes_text = not (self._all or outbound.original_tools)
        """Whether text may skip the filters."""
        if outbound.original_tools or (translates and outbound.tools):
            self._all.append(ToolRestorer(outbound.original_tools, outbound.tools if translates else []))
        self._all.append(self.recorder)
        self.reads_deltas = bool(salvages or quirks.reasoning_field)
        """Whether a forwarded stream has to be parsed in full."""
        self.has_content = False
        """Whether anything but a signature has come out."""
        self.has_answer = False
        """Whether anything but reasoning has come out."""

    @property
    def holding(self) -> bool:
        """Whether text is being held back as a possible call, or as possible reasoning."""
        return bool((self._salvager and self._salvager.holding) or (self._thinking and self._thinking.holding))

    @property
    def salvaged(self) -> bool:
        """Whether text was turned into calls, or a call got the name that was meant."""
        return bool(self._salvager and self._salvager.salvaged)

    def feed(self, events: list[Event]) -> list[Event]:
        """Passes events through each filter in turn, and returns those that come out."""
        for each in self._all:
            events = each.feed(events)
        return events if self.has_answer else self._track_content(events)

    def close(self, ending: Ending) -> tuple[list[Event], Ending]:
        """Empties each filter through the later ones. Returns those events, and the ending as they leave it."""
        events: list[Event] = []
        for each in self._all:
            events = each.feed(events)
            last, ending = each.close(ending)
            events = events + last
        return self._track_content(events), ending

    def _track_content(self, events: list[Event]) -> list[Event]:
        kinds = set(map(type, events))
        self.has_content = self.has_content or not kinds <= {Sealed}
        self.has_answer = self.has_answer or not kinds <= {Sealed, ReasoningStart, ReasoningDelta}
        return events
