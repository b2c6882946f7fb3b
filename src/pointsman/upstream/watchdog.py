"""A timeout that costs nothing to renew, since a stream renews it for every chunk."""

import asyncio
from typing import Any


class Watchdog:
    """Cancels `waiter` when it has waited between `seconds` and a quarter more with no rise in `progress`."""

    __slots__ = ("_seconds", "_seen", "_still", "_timer", "fired", "progress", "waiter")
    _LOOKS = 4

    def __init__(self) -> None:
        self.waiter: asyncio.Task[Any] | None = None
        self.progress = 0
        self.fired = False
        self._timer: asyncio.TimerHandle | None = None

    def start(self, seconds: float) -> None:
        self.stop()
        self._seconds, self._seen, self._still = seconds, self.progress, 0
        self._timer = asyncio.get_running_loop().call_later(seconds / self._LOOKS, self._look)

    def stop(self) -> None:
        if self._timer:
            self._timer.cancel()
            self._timer = None

    def caused_cancellation(self) -> bool:
        """Asked on `CancelledError`. True when the timeout was its only cause; the task may then go on."""
        return self.fired and self.waiter is not None and self.waiter.uncancel() == 0

    def _look(self) -> None:
        self._still = self._still + 1 if self.waiter and self.progress == self._seen else 0
        self._seen = self.progress
        if self.waiter and self._still >= self._LOOKS:
            self.fired = True
            self.waiter.cancel()
        else:
            self._timer = asyncio.get_running_loop().call_later(self._seconds / self._LOOKS, self._look)
