"""What each dialect's package provides. Codecs only change shape: a request reaches them fitted to its target."""

from typing import Protocol

from msgspec import Raw, Struct

from pointsman.dialects.reply import Ending, Event, Reply
from pointsman.dialects.request import Request
from pointsman.errors import PointsmanError
from pointsman.money import Usage


class ReplyMeta(Struct, frozen=True, gc=False):
    """The id, model and time that a reply reports to the caller."""

    id: str
    """Unique letters and digits; each dialect adds its own prefix."""
    model: str
    created: int
    input_tokens: int = 0
    """An estimate, for dialects that state the input's size before the provider has."""


class StreamReader(Protocol):
    """Turns the JSON payloads of one upstream stream into events."""

    usage: Usage | None
    """The running totals, for a stream that is cut or cancelled."""
    stored_id: str
    """The reply's id, in dialects where a later request can continue from it."""
    stopped_for_tool: bool
    """The finish reason says that the model called a tool, whether or not a call came."""

    def read(self, payload: bytes) -> list[Event]:
        """The events of one payload. Raises `UpstreamError` if it is malformed."""

    def read_whole(self, body: bytes) -> Reply:
        """Reads a reply that is not a stream. Raises `UpstreamError` for a failure inside a 200."""

    def ending(self) -> Ending | None:
        """Returns how the reply ended, asked at the end of the stream. None: it was cut short."""


class StreamWriter(Protocol):
    """Turns events into the caller's framed bytes. The first call of any method also opens the stream."""

    def write(self, event: Event) -> bytes:
        """Whole frames, or nothing if the event has to wait."""

    def end(self, ending: Ending) -> bytes:
        """The rest of the stream."""


class Codec(Protocol):
    """The functions that each dialect's package exports. The encoders of requests are in `fit/encoders.py`."""

    def decode_request(self, fields: dict[str, Raw], size: int) -> Request:
        """Decodes a body, or raises `RequestError`. Gemini's model and stream flag come from the path, later."""

    def decode_reply(self, body: bytes) -> Reply:
        """Reads a whole reply. Raises `UpstreamError` for a failure inside a 200."""

    def encode_reply(self, reply: Reply, meta: ReplyMeta, request: Request) -> bytes:
        """The body of a whole reply."""

    def stream_reader(self) -> StreamReader:
        """A reader for one reply."""

    def stream_writer(self, meta: ReplyMeta, request: Request) -> StreamWriter:
        """A writer for one reply."""

    def keep_alive(self, request: Request, *, started: bool, user_agent: str) -> bytes:
        """A frame that says nothing, and may stand before a stream's opening or between any two of its frames."""

    def error_body(self, error: PointsmanError) -> bytes:
        """The body of an error reply."""

    def error_event(self, error: PointsmanError, request: Request, *, started: bool = True) -> bytes:
        """Ends a stream in a way that official SDKs raise on. Unless it has `started`, only keep-alives came before."""
