"""The `Relay` protocol, which carries one attempt's reply from the provider to the caller."""

from typing import Protocol

from pointsman.errors import PointsmanError
from pointsman.money import Usage

MAX_REPLY = 64 * 1024 * 1024
"""The most that is ever buffered: one unstreamed reply, one frame, or the events before the first content."""


class Relay(Protocol):
    """Takes the provider's bytes and returns the caller's, always as whole frames.

    A stream is held until it has content, so that another model can still take over after an early failure.
    """

    @property
    def content_type(self) -> str:
        """The content type of what the caller gets."""

    @property
    def started(self) -> bool:
        """Whether content has been released, after which no other model can take over. Hidden thinking is content."""

    @property
    def has_finish_reason(self) -> bool:
        """Whether the finish reason has come. Usage may still follow it."""

    @property
    def ended(self) -> bool:
        """Whether the reply is whole and its usage final. The provider may not have hung up yet."""

    @property
    def reported_usage(self) -> Usage | None:
        """What the provider has reported so far, also for a reply that failed. It holds no estimate."""

    @property
    def usage(self) -> Usage:
        """The provider's final counts. Without those it is completed from what came, and marked as estimated."""

    def feed(self, chunk: bytes) -> bytes:
        """Takes more of the reply and returns what may go to the caller now. Raises `UpstreamError` if it failed."""

    def close(self) -> bytes:
        """Returns the rest, once the provider has no more. Raises `UpstreamError` for a cut or unusable reply."""

    def fail(self, error: PointsmanError) -> bytes:
        """Ends a stream: returns whatever came before the failure, then the caller's own error event."""
