"""The relay that passes the provider's own bytes on."""

from typing import cast

from pointsman.dialects.chat.reader import Reader as ChatReader
from pointsman.dialects.codec import ReplyMeta
from pointsman.dialects.reply import Ending, TextDelta
from pointsman.dialects.request import Request
from pointsman.dialects.stream import frames
from pointsman.dialects.stream.base import BaseRelay
from pointsman.dialects.stream.filters import Filters
from pointsman.dialects.wire import sse, unsupported


class ForwardingRelay(BaseRelay):
    """Serves a caller of the provider's own dialect. Once content has begun, ordinary frames are not parsed."""

    def __init__(self, request: Request, meta: ReplyMeta, filters: Filters, *, rename: bool) -> None:
        """With `rename`, the reply names the model in `meta` in place of the provider's."""
        super().__init__(request, request.dialect, meta, filters)
        self._rename = rename
        self._needs_parsing = frames.NEEDS_PARSING[request.dialect].search
        self._skips_deltas = not filters.reads_deltas
        # A reply that is written anew has one choice, and its calls are not in the old form of `functions`.
        may_repair_calls = type(self._reader) is ChatReader and not unsupported.dialect_only_settings(request)
        self._chat = cast("ChatReader", self._reader) if may_repair_calls else None
        self._new_ids = filters.recorder.new_ids
        self._withheld: list[bytes] = []
        """The frames before any content, and those whose text may yet turn out to be a tool call."""

    def _relay(self, whole_frames: bytes) -> bytes:
        if (
            self.started
            and self._skips_deltas
            and not self._withheld
            and not self._needs_parsing(whole_frames)
            and whole_frames.find(b"[DONE") < 0
        ):
            return self._edited(whole_frames) if self._rename or self._new_ids else whole_frames
        self._queue_frames(whole_frames)
        return self._release_if_content(is_over=self._saw_done)

    def _queue_frames(self, whole_frames: bytes) -> None:
        for frame in frames.split(whole_frames):
            if frames.is_done(frame):  # Clients stop reading at it, so it waits until the reply is known to be whole.
                self._saw_done = True
                self.ended = self.has_finish_reason
            elif self._inspect(frame):
                self._withheld.append(frame)
                if self._calls_changed():
                    self._skips_deltas = False
                    self._withheld = []  # From here on, the caller gets the events, once the reply is whole.
                elif self._filters.has_content and not (
                    self._filters.holding or (self._chat and self._chat.awaits_arguments)
                ):
                    self._pass_withheld()

    def _calls_changed(self) -> bool:
        """Whether a tool call was salvaged or repaired, so that the provider's bytes cannot be forwarded."""
        return self._filters.salvaged or bool(self._chat and self._chat.mended)

    def _inspect(self, frame: bytes) -> bool:
        """Reads the frame if it can matter, and returns whether the caller gets it."""
        has_content = self._filters.has_content
        if has_content and self._skips_deltas and not self._needs_parsing(frame):
            return True
        payloads = sse.payloads(frame)
        for payload in payloads:
            self._events += self._read(payload)
        if frames.is_last_event(frame) and self._reader.ending():
            self.ended = True
        if not self._request.stream_usage and frames.is_usage_chunk(frame):
            return False
        return has_content or bool(payloads)

    def _pass_withheld(self) -> None:
        whole_frames = self._edited(b"".join(self._withheld))
        if self._request.json_array:
            whole_frames = frames.as_elements(whole_frames, first=not (self.started or any(self._ready)))
        self._ready.append(whole_frames)
        self._withheld = []
        self._events = []

    def _edited(self, whole_frames: bytes) -> bytes:
        if self._new_ids:
            whole_frames = frames.with_call_ids(whole_frames, self._new_ids)
        return (
            frames.renamed_frames(whole_frames, self._request.dialect, self._meta.model)
            if self._rename
            else whole_frames
        )

    def _end_stream(self, ending: Ending) -> bytes:
        if self._calls_changed():
            writer = self._new_writer()
            if self.started or any(self._ready):
                writer.write(TextDelta(""))  # The provider's own frames have opened the stream.
            return self._write_all(ending, writer)
        self._pass_withheld()
        if self._request.json_array:
            return b"]"
        return sse.DONE if self._saw_done or self._dialect == "chat" else b""

    def _end_unstreamed(self, body: bytes, ending: Ending) -> bytes:
        if self._request.stream or self._calls_changed():
            return self._write_all(ending)
        body = frames.with_call_ids(body, self._new_ids)
        return frames.renamed(body, self._request.dialect, self._meta.model) if self._rename else body
