"""The relay that reads every frame and writes the reply anew."""

from pointsman.dialects.codec import StreamWriter
from pointsman.dialects.reply import Ending, TextDelta
from pointsman.dialects.stream.base import BaseRelay
from pointsman.dialects.wire import sse


class TranslatingRelay(BaseRelay):
    """Serves a caller of another dialect, and any caller whose reply has to be edited."""

    _writer: StreamWriter | None = None

    def _relay(self, whole_frames: bytes) -> bytes:
        # Most reads are one frame of text.
        if self._writer and self.started and (sole := sse.SOLE_OBJECT(whole_frames)):
            usage = self._reader.usage
            events = self._reader.read(sole[1])
            is_text = len(events) == 1 and type(events[0]) is TextDelta
            if is_text and self._filters.passes_text and self._reader.usage is usage:  # A last event brings usage.
                return self._writer.write(events[0])
            self._ready += map(self._writer.write, self._filtered(events, usage))
            self._note_end(whole_frames)
        else:
            self._queue_frames(whole_frames)
        return self._release_if_content(is_over=self.ended or self._saw_done)

    def _queue_frames(self, whole_frames: bytes) -> None:
        for payload in sse.payloads(whole_frames):
            self._events += self._read(payload)
            if self._events and self._filters.has_content:
                self._writer = self._writer or self._new_writer()
                self._ready += map(self._writer.write, self._events)
                self._events = []
        self._note_end(whole_frames)

    def _end_stream(self, ending: Ending) -> bytes:
        return self._write_all(ending, self._writer)
