"""Reads a conversation once. An agent's next request repeats nearly all of the last, and only the rest is decoded.

The messages and the tools that a body repeats are found by comparing bytes, and cut out. What is left is decoded, and
its older messages become a new span. `wire/history.py` has the spans as their readers see them.
"""

import re
from collections.abc import Hashable, Sequence
from functools import partial
from typing import Any

from msgspec import DecodeError, Raw, Struct, defstruct
from msgspec.json import Decoder

from pointsman.dialects import ids
from pointsman.dialects.parse_request import DECODERS, SMALL_BODY, check_json, read_request
from pointsman.dialects.request import Request, Turn
from pointsman.dialects.wire.decoding import NO_TOOLS, Fields, RequestDecoder, Toolset, Transcript, joined_toolsets
from pointsman.dialects.wire.history import History, SharedTools, Span
from pointsman.dialects.wire.parsing import NULL, OBJECT
from pointsman.dialects.wire.prefix_tree import PrefixTree
from pointsman.errors import RequestError
from pointsman.terms import Dialect

MAX_BYTES = 72 * 1024 * 1024
"""Room for 100 conversations of 400 KB, each with its translation."""

_RECENT_STEPS = 2
_MERGED_SPANS = 8
"""Each step adds a span, and each span costs every later step a little. So this many are made one."""
_SMALL_SPAN = 64 * 1024

# What a span holds besides its own bytes, as measured and rounded up.
_OBJECT_BYTES = 1024
_STATE_BYTES = 8192
_STATE_BYTES_A_MESSAGE = 64
_TEXT_GROWTH = 3
_TOOLS_GROWTH = 6

_LISTS = {
    name: re.compile(rb'"%b"\s*:\s*(?=\[)' % name.encode())
    for name in ("tools", *[decoder.messages_field for decoder in DECODERS.values()])
}
_MESSAGE_LISTS: dict[str, Decoder[Any]] = {
    decoder.messages_field: Decoder(
        defstruct("Body", [("messages", list[Raw])], rename={"messages": decoder.messages_field})
    )
    for decoder in DECODERS.values()
}
_SEPARATOR = re.compile(rb"[\s,]*")
_MESSAGES_PLACEHOLDER = f'"{ids.mint()}"'.encode()
_TOOLS_PLACEHOLDER = f'"{ids.mint()}"'.encode()
"""Each replaces what is cut out, to prove that it was the top-level member. No caller can know them."""


class _CachedSpan(Span):
    """Bytes that requests repeat: a list of tools, or messages with the comma that follows them."""

    __slots__ = ("end", "first", "instructions", "toolset")

    def __init__(self, wire: bytes, decoder: RequestDecoder, messages: range = range(0), turns: int = 0) -> None:
        super().__init__(wire, turns, partial(_turns, decoder, wire, messages.start))
        self.first = messages.start
        self.end = messages.stop
        """The index of the message that follows."""
        self.instructions: list[Turn] | None = None
        """Set when these are the messages that open a conversation with instructions."""
        self.toolset = NO_TOOLS

    def has_only_turns(self) -> bool:
        return self.instructions is None and self.toolset is NO_TOOLS

    def weight(self) -> int:
        weight = _OBJECT_BYTES + len(self.wire) + sum([it.weight for it in self.encodings.values()])
        if self.instructions:
            weight += _TEXT_GROWTH * len(self.wire) + _OBJECT_BYTES * sum(len(it.parts) for it in self.instructions)
        if self.states:
            weight += _STATE_BYTES + _STATE_BYTES_A_MESSAGE * self.end
        if self.toolset is not NO_TOOLS:
            count = len(self.toolset.tools) + len(self.toolset.hosted)
            weight += _TOOLS_GROWTH * len(self.wire) + _OBJECT_BYTES * count
        return weight


class _Remainder(Struct, frozen=True):
    """A body without the messages that it repeats, decoded."""

    fields: Fields
    transcript: Transcript
    first: int
    """The index of its first message."""
    bounds: list[int]
    """Where each of its messages starts in the whole body, and then where their list closes."""


class ConversationCache:
    """Keeps the conversations that it reads, in about `max_bytes` of memory. It is safe between threads."""

    def __init__(self, max_bytes: int = MAX_BYTES) -> None:
        self._tree: PrefixTree[_CachedSpan] = PrefixTree(max_bytes)

    @property
    def weight(self) -> int:
        """The bytes of memory that it holds, as estimated."""
        return self._tree.weight

    def read(
        self,
        dialect: Dialect,
        body: bytes,
        *,
        tenant: Hashable = "",
        model: str | None = None,
        stream: bool | None = None,
        json_array: bool = False,
    ) -> Request:
        """The request that `read_request` gives. Requests of different tenants share nothing."""
        shortcut = partial(self._read_cached, dialect, tenant)
        return read_request(dialect, body, model=model, stream=stream, json_array=json_array, shortcut=shortcut)

    def _read_cached(self, dialect: Dialect, tenant: Hashable, body: bytes) -> Request | None:
        """Decodes a body through the cache. None for an unusual or invalid one, which is then decoded whole."""
        decoder = DECODERS[dialect]
        if not (key := _LISTS[decoder.messages_field].search(body)):
            return None
        try:
            return _CachedDecode(self._tree, (tenant, dialect), decoder, body, key.end() + 1).request()
        except (RequestError, DecodeError, UnicodeDecodeError, RecursionError):
            return None


class _CachedDecode:
    """Decodes one body through the cache. `start` is where a search found its messages, which `_remainder` verifies."""

    def __init__(
        self, tree: PrefixTree[_CachedSpan], root: Hashable, decoder: RequestDecoder, body: bytes, start: int
    ) -> None:
        self._tree = tree
        self._root = root
        self._tools_root = (root, "tools")
        self._decoder = decoder
        self._body = body
        self._start = start
        self._matched = tree.match(root, body, start)
        self._tools: list[_CachedSpan] = []  # The known list that the body repeats, if there is one.

    def request(self) -> Request | None:
        while (rest := self._remainder()) and not self._may_cut_before(rest.transcript):
            del self._matched[-_RECENT_STEPS:]  # As for a retry of an earlier request.
        if rest is None:
            return None
        new, recent = self._split(rest)
        if len(self._matched) >= _MERGED_SPANS + _RECENT_STEPS:
            self._merge_older_spans()
        spans = self._tree.keep(self._root, self._matched, list(new))
        decoded: dict[Span, list[Turn]] = dict(zip(spans[len(self._matched) :], new.values(), strict=True))

        members = self._decoder.conversation_fields(rest.fields)
        toolsets = [self._listed_tools(members.get("tools", NULL))]
        toolsets += [span.toolset for span in spans if span.toolset is not NO_TOOLS]
        instructions = self._decoder.instructions(members)
        if spans and spans[0].instructions is not None:
            instructions += spans[0].instructions
            del spans[0]
        turns = History(instructions, spans, recent.turns, decoded, self._tree.reweigh)
        return self._decoder.request(rest.fields, turns, joined_toolsets([*toolsets, recent.toolset]), len(self._body))

    def _remainder(self) -> _Remainder | None:
        """Cuts out what the body repeats, and decodes the rest. None if a cut was not in its messages or tools."""
        body = self._body
        name = self._decoder.messages_field
        skipped = sum([len(span.wire) for span in self._matched])
        self._tools = []
        head = self._without_known_tools(body[: self._start])
        start = len(head)
        tail: bytes | memoryview = memoryview(body)[self._start + skipped :]
        if len(tail) < skipped:  # A search through many new messages would cost more than the parser saves.
            tail = self._without_known_tools(bytes(tail))
        text = head + tail if skipped or self._tools else body
        messages = _MESSAGE_LISTS[name].decode(text).messages
        check_json(map(bytes, messages), level=2)
        bounds = _bounds(text, start, messages)
        end = bounds[-1] + 1
        top_level = head[:-1] + _MESSAGES_PLACEHOLDER + self._without_known_tools(text[end:])
        check_json([top_level])
        fields = OBJECT.decode(top_level)
        members = self._decoder.conversation_fields(fields)
        if members.get(name) != Raw(_MESSAGES_PLACEHOLDER):
            return None
        if self._tools:
            if members.get("tools") != Raw(_TOOLS_PLACEHOLDER):
                return None
            fields["tools"] = Raw(self._tools[0].wire)
        first = self._matched[-1].end if self._matched else 0
        transcript = self._decoder.transcript(Raw(memoryview(text)[start - 1 : end]), first)
        if len(bounds) != len(transcript.roles) + 1 or transcript.instruction_count == first + len(transcript.roles):
            return None  # It has nothing but instructions.
        shift = self._start + skipped - start
        fields[name] = Raw(memoryview(body)[self._start - 1 : end + shift])
        return _Remainder(fields, transcript, first, [place + shift for place in (start, *bounds[1:])])

    def _without_known_tools(self, text: bytes) -> bytes:
        """Returns a part of the body with a placeholder for a known list of tools, unless one has been cut already."""
        if self._tools or not (key := _LISTS["tools"].search(text)):
            return text
        self._tools = self._tree.match(self._tools_root, text, key.end())
        if not self._tools:
            return text
        return text[: key.end()] + _TOOLS_PLACEHOLDER + text[key.end() + len(self._tools[0].wire) :]

    def _may_cut_before(self, rest: Transcript) -> bool:
        """Whether the conversation may be cut between the matched spans and `rest`."""
        if not self._matched:
            return True
        if self._matched[-1].instructions is not None:
            return bool(rest.roles) and not rest.instruction_count
        return rest.roles[:1] == ["assistant"] and _recent_start(rest.roles) is not None

    def _split(self, rest: _Remainder) -> tuple[dict[_CachedSpan, list[Turn]], Transcript]:
        """The spans that extend the matched ones, each with its turns, and the recent messages that are left."""
        whole = rest.transcript
        has_inline_tools = bool(whole.toolset.tools or whole.toolset.hosted)
        spans: dict[_CachedSpan, list[Turn]] = {}
        messages = turns = 0  # How many of each are in a span so far.
        if whole.instruction_count and not self._matched:
            messages = whole.instruction_count
            head = self._new_span(rest, range(messages), 0)
            opening = _transcript(self._decoder, head.wire, 0)  # Read again, so that what is kept holds no body.
            head.instructions = opening.turns
            head.toolset = _shared(opening.toolset)
            spans[head] = []
            turns = len(opening.turns)
        if (cut := _recent_start(whole.roles) or 0) > messages:
            settled = whole.turns[turns : _recent_start([turn.role for turn in whole.turns])]
            span = self._new_span(rest, range(messages, cut), len(settled))
            if has_inline_tools:
                span.toolset = _shared(_transcript(self._decoder, span.wire, rest.first + messages).toolset)
            spans[span] = settled
            messages = cut
            turns += len(settled)
        # Decoded turns hold on to the text that they came from, and the recent ones are kept while a reply streams.
        if has_inline_tools or rest.bounds[messages] - rest.bounds[0] > SMALL_BODY:
            wire = self._body[rest.bounds[messages] : rest.bounds[-1]]
            return spans, _transcript(self._decoder, wire, rest.first + messages)
        return spans, Transcript(whole.turns[turns:], whole.roles[messages:], 0)

    def _merge_older_spans(self) -> None:
        """Merges the matched spans but for the newest, to which a retry may go back.

        A large span is copied again only once as much has followed it, so no byte is copied often.
        """
        path = self._matched
        end = len(path) - _RECENT_STEPS
        start = end
        size = _SMALL_SPAN
        while start and (span := path[start - 1]).has_only_turns() and len(span.wire) <= size:
            size += len(span.wire)
            start -= 1
        if end - start >= _MERGED_SPANS:
            path[start:end] = self._tree.merge(path[start:end], _MERGED_SPANS, self._merged)

    def _merged(self, spans: Sequence[_CachedSpan]) -> _CachedSpan:
        wire = b"".join([span.wire for span in spans])
        merged = _CachedSpan(
            wire, self._decoder, range(spans[0].first, spans[-1].end), sum(it.turn_count for it in spans)
        )
        merged.inherit(spans)
        return merged

    def _new_span(self, rest: _Remainder, messages: range, turns: int) -> _CachedSpan:
        wire = self._body[rest.bounds[messages.start] : rest.bounds[messages.stop]]
        return _CachedSpan(wire, self._decoder, range(rest.first + messages.start, rest.first + messages.stop), turns)

    def _listed_tools(self, raw: Raw) -> Toolset:
        if raw == NULL:
            return NO_TOOLS
        known = self._tools or self._tree.match(self._tools_root, bytes(raw), 0)  # No list is the start of another.
        new = []
        if not known:
            new.append(span := _CachedSpan(bytes(raw), self._decoder))
            span.toolset = _shared(self._decoder.toolset(Raw(span.wire)))
        return self._tree.keep(self._tools_root, known, new)[0].toolset


def _bounds(text: bytes, start: int, messages: list[Raw]) -> list[int]:
    """Returns where each of `messages` starts in `text`, and then where their list closes."""
    bounds = []
    for length in (0, *map(len, messages)):
        separator = _SEPARATOR.match(text, start + length)
        assert separator
        start = separator.end()
        bounds.append(start)
    return bounds


def _recent_start(roles: list[str]) -> int | None:
    """Returns where the assistant's second-last run of messages starts. None when it has had fewer than two."""
    steps = 0
    for place in reversed(range(len(roles))):
        if roles[place] == "assistant" and not (place and roles[place - 1] == "assistant"):
            steps += 1
            if steps == _RECENT_STEPS:
                return place
    return None


def _transcript(decoder: RequestDecoder, wire: bytes, first: int) -> Transcript:
    return decoder.transcript(Raw(b"[%b]" % wire.rstrip(b", \t\r\n")), first)


def _turns(decoder: RequestDecoder, wire: bytes, first: int) -> list[Turn]:
    return _transcript(decoder, wire, first).turns


def _shared(toolset: Toolset) -> Toolset:
    return Toolset(SharedTools(toolset.tools), toolset.hosted) if toolset.tools or toolset.hosted else NO_TOOLS
