"""The router in process, for programs that block. Its calls run on a thread, so it also works inside an event loop."""

import asyncio
import threading
import weakref
from collections import deque
from collections.abc import Coroutine
from typing import Any, Self, TypeVar

from pointsman.errors import PointsmanError
from pointsman.policy.decision import Decision
from pointsman.router.choice import dry_run, dry_run_now
from pointsman.router.engine import Engine
from pointsman.router.explanation import explain_command
from pointsman.router.library import Body, Completion, Headers, RouterBase, StreamBase, batches, complete, read
from pointsman.router.run import Run
from pointsman.terms import Dialect

T = TypeVar("T")


class _Loop:
    """An event loop on a thread that starts with the first call."""

    def __init__(self, engine: Engine) -> None:
        self._engine = engine
        self._lock = threading.Lock()
        self._thread: threading.Thread | None = None
        self._closed = False

    def run(self, work: Coroutine[Any, Any, T]) -> T:
        with self._lock:
            if self._closed:
                work.close()
                raise PointsmanError("This router is closed.")
            if self._thread is None:
                self._loop, self._stop = asyncio.new_event_loop(), asyncio.Event()
                self._thread = threading.Thread(target=self._serve, name="pointsman", daemon=True)
                self._thread.start()
            future = asyncio.run_coroutine_threadsafe(work, self._loop)
        try:
            return future.result()
        except KeyboardInterrupt:
            future.cancel()
            raise

    def close(self) -> None:
        with self._lock:
            self._closed = True
        if self._thread:
            self._loop.call_soon_threadsafe(self._stop.set)
            if self._thread is not threading.current_thread():
                self._thread.join()

    def _serve(self) -> None:
        with asyncio.Runner(loop_factory=lambda: self._loop) as runner:
            runner.run(self._stop.wait())
        # The runner has now cancelled what was under way, so the ledger has every row.
        asyncio.run(self._engine.aclose())


class Stream(StreamBase):
    """Iterate it for the events, each a dict in the caller's dialect. Closing or dropping it hangs up early."""

    def __init__(self, router: "Router", run: Run) -> None:
        super().__init__(run)
        self._router = router  # A router that is dropped closes, so its streams hold it.
        self._batches = batches(run)
        self._ready: deque[dict[str, Any]] = deque()

    def __iter__(self) -> Self:
        return self

    def __next__(self) -> dict[str, Any]:
        while not self._ready:
            if (batch := self._router._loop.run(self._more())) is None:
                raise StopIteration
            self._ready += batch
        return self._ready.popleft()

    async def _more(self) -> list[dict[str, Any]] | None:
        return await anext(self._batches, None)

    async def _aclose(self) -> None:
        await self._batches.aclose()

    def close(self) -> None:
        self._ready.clear()
        self._router._loop.run(self._aclose())


class Router(RouterBase):
    """Safe to share between threads."""

    def __init__(self, engine: Engine) -> None:
        super().__init__(engine)
        self._loop = _Loop(engine)
        self._finalise = weakref.finalize(self, self._loop.close)

    def decide(self, request: Body, *, dialect: Dialect = "chat", headers: Headers = None) -> Decision:
        """Calls no worker model and changes no state."""
        asked = read(request, dialect, headers, stream=False)
        return dry_run_now(self.engine, *asked) or self._loop.run(dry_run(self.engine, *asked))

    def complete(self, request: Body, *, dialect: Dialect = "chat", headers: Headers = None) -> Completion:
        return self._loop.run(complete(Run(self.engine, *read(request, dialect, headers, stream=False))))

    def stream(self, request: Body, *, dialect: Dialect = "chat", headers: Headers = None) -> Stream:
        return Stream(self, Run(self.engine, *read(request, dialect, headers, stream=True)))

    def explain_command(self, request: str, tool: str, arguments: str) -> str | None:
        """One sentence on what a tool call would do, from the dispatcher. None without one, or if it fails."""
        return self._loop.run(explain_command(self.engine, request, tool, arguments))

    def close(self) -> None:
        self._finalise()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
