"""Time that passes only when told to."""

import asyncio

from pointsman.router.clock import Clock


class FakeClock(Clock):
    """Sleeping returns at once and moves the time on. `waits` lists each sleep."""

    def __init__(self, time: float = 1_800_000_000.0) -> None:
        self.time = time
        self.waits: list[float] = []

    def now(self) -> float:
        """Returns the pretended Unix time."""
        return self.time

    async def sleep(self, seconds: float) -> None:
        """Notes the wait, moves the time on, and lets other tasks run."""
        self.waits.append(seconds)
        self.time += seconds
        await asyncio.sleep(0)
