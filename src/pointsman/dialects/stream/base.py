"""The provider's side of a relay: framing, reading, filtering and counting a reply."""

from abc import ABC, abstractmethod
from codecs import BOM_UTF8
from contextlib import suppress

from msgspec.structs import replace

from pointsman.dialects.codec import ReplyMeta, StreamWriter
from pointsman.dialects.codecs import CODECS, READERS, content_type, stream_error
from pointsman.dialects.failures.classification import FAILED_FINISHES, reclassify
from pointsman.dialects.parse_request import without_history
from pointsman.dialects.reply import Ending, Event, Failed
from pointsman.dialects.request import Request
from pointsman.dialects.size import measure
from pointsman.dialects.stream import frames
from pointsman.dialects.stream.empty import EmptyReplyCheck
from pointsman.dialects.stream.estimate import output_tokens, stream_tokens
from pointsman.dialects.stream.filters import Filters
from pointsman.dialects.stream.relay import MAX_REPLY
from pointsman.dialects.wire import sse
from pointsman.dialects.wire.assembly import assemble, ending_of, events_of
from pointsman.errors import Failure, PointsmanError, UpstreamError
from pointsman.money import Usage
from pointsman.terms import ProviderDialect

_SAMPLE_BYTES = 256 * 1024
"""Counted from the first content: Responses opens by echoing the instructions and tools, twice."""


class BaseRelay(ABC):
    """Implements `Relay`, except for how a stream reaches a streaming caller, which is left to its two subclasses."""

    def __init__(self, request: Request, dialect: ProviderDialect, meta: ReplyMeta, filters: Filters) -> None:
        """`dialect` is the provider's."""
        self.started = False
        self.ended = False
        self.content_type = content_type(request)
        self._input_tokens = meta.input_tokens or measure(request).tokens
        self._empty_reply = EmptyReplyCheck(request)
        self._request = without_history(request)
        self._dialect = dialect
        self._meta = meta
        self._filters = filters
        self._reader = READERS[dialect]()
        self._framer: sse.Framer | None = None
        """None until the reply shows itself to be a stream."""
        self._body = bytearray()
        """A reply that is not a stream."""
        self._sample: list[bytes] = []
        """The start of the stream, kept unparsed unless its tokens have to be estimated."""
        self._sample_end = _SAMPLE_BYTES
        self._size = 0
        self._events: list[Event] = []
        """Read and filtered, but not yet passed on."""
        self._ready: list[bytes] = []
        """Bytes for the caller, not yet released."""
        self._saw_done = False
        self._usage_is_final = False
        self._ending: Ending | None = None
        self._held_failure: Failure | None = None
        """The failure that a Chat finish reason reported. It is raised once the usage that follows has come."""

    @property
    def has_finish_reason(self) -> bool:
        """Whether the finish reason has come. Usage may still follow it."""
        return self.ended or self._reader.ending() is not None

    @property
    def reported_usage(self) -> Usage | None:
        """What the provider has reported so far, if it is believable."""
        usage = self._reader.usage
        # A wild count would be billed, and would use up a budget.
        return usage if usage and usage.plausible else None

    @property
    def usage(self) -> Usage:
        """The provider's final counts, or else an estimate from what came."""
        if self._ending and self._ending.usage:
            return self._ending.usage
        reported = self.reported_usage
        if reported and (self._usage_is_final or self.has_finish_reason):
            return reported
        known = reported or Usage()
        sample = b"".join(self._sample)
        output = stream_tokens(sample, self._size, self._dialect) if sample else output_tokens(self._events)
        fresh = known.fresh if known.input else self._input_tokens
        return replace(known, fresh=fresh, output=max(known.output, output), estimated=True)

    def feed(self, chunk: bytes) -> bytes:
        """Takes more of the reply, and returns what may go to the caller now. Raises `UpstreamError` if it failed."""
        framer = self._framer
        if framer is None:
            return self._detect_framing(chunk)
        whole_frames = framer.feed(chunk)
        if not whole_frames or self._ending:
            _check_size(framer.pending)
            return b""
        if self._held_failure:
            return self._await_usage(whole_frames, self._held_failure)
        if self._size < self._sample_end:
            self._sample.append(whole_frames)
        self._size += len(whole_frames)
        if not self.started:
            _check_size(self._size)
            if not self._filters.has_content:
                self._sample_end = self._size + _SAMPLE_BYTES
        try:
            return self._relay(whole_frames) if self._request.stream else self._collect_events(whole_frames)
        except UpstreamError as raised:
            failure = raised.failure if self.started else reclassify(raised.failure, whole_frames)
            if self._dialect == "chat" and raised.failure.code in FAILED_FINISHES and not self._usage_is_final:
                return self._await_usage(whole_frames, failure)
            raise UpstreamError(failure) from None

    def close(self) -> bytes:
        """Returns the rest, once the provider has no more. Raises `UpstreamError` for a cut or unusable reply."""
        if self._held_failure:
            raise UpstreamError(self._held_failure)
        if self._ending:  # It ended at its last frame, without waiting for the provider to hang up.
            return b""
        rest = self._framer.close() if self._framer else bytes(self._body)
        try:
            self._ready.append(self._close_stream(rest) if self._framer else self._close_unstreamed(rest))
        except UpstreamError as error:
            if self.started:
                raise
            raise UpstreamError(reclassify(error.failure, rest or b"".join(self._sample[-1:]))) from None
        return self._release()

    def fail(self, error: PointsmanError) -> bytes:
        """Returns whatever came before the failure, and then the caller's own error event."""
        before = self._release()
        return before if self._ending else before + stream_error(self._request, error, started=self.started)

    @abstractmethod
    def _relay(self, whole_frames: bytes) -> bytes:
        """Takes whole frames, and returns what a streaming caller gets now. It runs for every chunk."""

    @abstractmethod
    def _queue_frames(self, whole_frames: bytes) -> None:
        """Takes whole frames, and makes ready what a streaming caller gets for them."""

    @abstractmethod
    def _end_stream(self, ending: Ending) -> bytes:
        """The last bytes for a streaming caller of a provider's stream."""

    def _end_unstreamed(self, body: bytes, ending: Ending) -> bytes:
        """Returns what the caller gets for a reply that came whole."""
        return self._write_all(ending)

    def _detect_framing(self, chunk: bytes) -> bytes:
        """Tells a stream from a whole reply by its first byte: content types are often missing or wrong."""
        self._body += chunk if self._body else chunk.removeprefix(BOM_UTF8).lstrip()
        _check_size(len(self._body))
        if not self._body or self._body.startswith(b"{"):
            return b""
        opening = bytes(self._body)
        self._body.clear()
        self._framer = sse.framer_for(opening)
        return self.feed(opening)

    def _await_usage(self, whole_frames: bytes, failure: Failure) -> bytes:
        """Raises `failure` once these frames hold the usage or the stream's end. The provider bills such a reply."""
        self._held_failure = failure
        earlier = self._reader.usage
        with suppress(UpstreamError):
            for payload in sse.payloads(whole_frames):
                self._reader.read(payload)
        self._usage_is_final = self._reader.usage is not earlier
        if self._usage_is_final or frames.has_done(whole_frames):
            raise UpstreamError(failure) from None
        return b""

    def _read(self, payload: bytes) -> list[Event]:
        """The filtered events of one payload. Raises `UpstreamError` if it reports a failure."""
        usage = self._reader.usage
        events = self._reader.read(payload)
        if not self._filters.has_content:
            self._filters.recorder.see_reply_id(self._reader.stored_id)
        return self._filtered(events, usage)

    def _filtered(self, events: list[Event], earlier_usage: Usage | None) -> list[Event]:
        for event in events:
            if type(event) is Failed:
                self._usage_is_final = self._reader.usage is not earlier_usage  # It came with the failure.
                raise UpstreamError(event.failure)
        return self._filters.feed(events)

    def _collect_events(self, whole_frames: bytes) -> bytes:
        """Keeps a stream's events for a caller that wants one whole reply."""
        for payload in sse.payloads(whole_frames):
            self._events += self._read(payload)
        self._note_end(whole_frames)
        return b""

    def _note_end(self, whole_frames: bytes) -> None:
        """Notes whether these frames, which have been read, close the stream."""
        self._saw_done = self._saw_done or frames.has_done(whole_frames)
        self.ended = self.has_finish_reason and (self.ended or self._saw_done or frames.is_last_event(whole_frames))

    def _release_if_content(self, *, is_over: bool) -> bytes:
        """Releases what is ready, once there is content. If the stream `is_over`, that includes its ending."""
        if not self._filters.has_content:
            return b""
        return self.close() if is_over else self._release()

    def _release(self) -> bytes:
        ready = b"".join(self._ready)
        self._ready = []
        self.started = self.started or bool(ready)
        return ready

    def _close_stream(self, rest: bytes) -> bytes:
        streams = self._request.stream
        (self._queue_frames if streams else self._collect_events)(frames.completed(rest))
        # Some Chat servers give no finish reason, and end with `[DONE]` alone. By itself, that is no reply.
        if self._saw_done and self._dialect == "chat" and (self._filters.has_content or self._filters.holding):
            self._events += self._read(b"[DONE]")
        ending = self._reader.ending()
        if ending is None:
            message = "The provider's stream ended before its reply did."
            raise UpstreamError(Failure("overloaded", message, 200, "stream_cut"))
        ending = self._finish(ending)
        return self._end_stream(ending) if streams else self._write_all(ending)

    def _close_unstreamed(self, body: bytes) -> bytes:
        if not body:
            raise UpstreamError(Failure("overloaded", "The provider's reply is empty.", 200, "stream_cut"))
        self._usage_is_final = True
        reply = self._reader.read_whole(body)
        self._filters.recorder.see_reply_id(self._reader.stored_id)
        self._events = self._filters.feed(events_of(reply))
        return self._end_unstreamed(body, self._finish(ending_of(reply)))

    def _finish(self, ending: Ending) -> Ending:
        """Empties the filters into `_events`, and settles how the reply ended."""
        last, ending = self._filters.close(ending)
        self._events += last
        self._usage_is_final = True
        if ending.stop == "end":
            self._check_answer()
        self._ending = replace(ending, usage=self.usage)
        self.ended = True
        return self._ending

    def _check_answer(self) -> None:
        """Raises `UpstreamError` if a turn that ended without a call lacks what it should hold."""
        empty_reply = self._empty_reply
        # In a forwarded stream the provider's own ending has gone out by now.
        if self._reader.stopped_for_tool and empty_reply.may_call and (self._filters.rewrites or not self.started):
            raise UpstreamError(Failure("bad_generation", "The model stopped for a tool call, but none came.", 200))
        # Once reasoning has gone out, no other model can take over, and the caller sees what it would have directly.
        answered = self._filters.has_answer or self.started or (self._filters.has_content and not empty_reply.may_call)
        if not answered and empty_reply.is_fault(self.reported_usage, self._dialect):
            raise UpstreamError(Failure("bad_generation", "The model ended its turn with no answer.", 200, "empty"))

    def _new_writer(self) -> StreamWriter:
        return CODECS[self._request.dialect].stream_writer(self._meta, self._request)

    def _write_all(self, ending: Ending, writer: StreamWriter | None = None) -> bytes:
        """The events that have not been passed on, and the ending, in the caller's dialect."""
        request = self._request
        if not request.stream:
            return CODECS[request.dialect].encode_reply(assemble(self._events, ending), self._meta, request)
        writer = writer or self._new_writer()
        return b"".join([*map(writer.write, self._events), writer.end(ending)])


def _check_size(size: int) -> None:
    if size > MAX_REPLY:
        raise UpstreamError(Failure("overloaded", f"The provider's reply is over {MAX_REPLY >> 20} MiB.", 200))
