"""The event loop's side of the database: errands that arrive together are committed together, on one thread."""

import asyncio
import logging
import time
from collections import deque
from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from typing import Any, TypeVar
from weakref import WeakValueDictionary

from pointsman.config.model import Gateway
from pointsman.errors import RequestError
from pointsman.gateway import accounts, batch
from pointsman.gateway.accounts import Caller, Crowded
from pointsman.gateway.batch import Admit, Bill, Errand, Reserve, Settle
from pointsman.gateway.database import WAIT_SECONDS, Database, Unavailable
from pointsman.gateway.quote import Quote

T = TypeVar("T")
log = logging.getLogger("pointsman.gateway")

RENEW_SECONDS = 2.0
PATIENCE_SECONDS = 2.0
"""How long a call waits for money that other calls hold, while no call ahead of it gets any."""
LONGEST_WAIT_SECONDS = 20.0

_LOOK_SECONDS = 0.02
_MOST_BATCHED = 500
_MOST_QUEUED = 20_000


def unavailable() -> Unavailable:
    """What a caller is told. The cause, which names hosts and files, is for the log alone."""
    return Unavailable("The gateway cannot reach its database, and serves nothing unmetered.", retry_after=5)


class _Line:
    """The calls of one key that wait for money."""

    def __init__(self) -> None:
        self.front = asyncio.Lock()
        self.moved = time.monotonic()


class Meter:
    def __init__(self, database: Database, clock: Callable[[], float] = time.time) -> None:
        self._database, self._clock = database, clock
        self.open: set[str] = set()
        """The holds that this process renews. Any other lapses, even one whose commit was never confirmed."""
        self.owed: dict[str, Settle] = {}
        """Calls that ended while the database was down. None begins then, so this cannot grow."""
        self._queue: deque[tuple[Errand, asyncio.Future[Any]]] = deque()
        self._lines: WeakValueDictionary[str, _Line] = WeakValueDictionary()
        self._thread = ThreadPoolExecutor(1, "pointsman-database")
        self._turn = asyncio.Lock()
        self._job: Future[Any] | None = None
        self._down = False
        self._draining: asyncio.Task[None] | None = None
        self._tending: asyncio.Task[None] | None = None

    def start(self) -> None:
        self._tending = asyncio.create_task(self._keep_tending())

    async def aclose(self) -> None:
        if self._tending:
            self._tending.cancel()
        if self._draining:
            await self._draining
        with suppress(Unavailable):
            await self._settle_owed()
        for errand in self.owed.values():
            log.error("A call could not be recorded before the gateway stopped: %r", errand)
        self._thread.shutdown(wait=False)

    async def admit(self, presented: Sequence[str], limits: Gateway | None) -> Caller:
        key = next((key for key in presented if key.startswith(accounts.KEY_PREFIX)), None)
        if key is None:
            raise accounts.unknown_key()
        if len(self._queue) >= _MOST_QUEUED:
            raise unavailable()
        digest = accounts.digest_of(key)
        caller: Caller = await self._submit(Admit(digest[: accounts.ID_LENGTH], digest, limits))
        return caller

    async def reserve(self, caller: Caller, call: str, quote: Quote) -> int:
        """The amount held. From then on, `settle` must follow."""
        errand = Reserve(caller.key_id, call, quote)
        try:
            return await self._hold(errand)
        except Crowded:
            return await self._wait_in_line(errand)

    def settle(self, caller: Caller, call: str, bill: Bill | None) -> "asyncio.Future[int | None]":
        """Takes effect whether or not it is awaited. It gives the debit, or None if that has to be made later."""
        return self._submit(Settle(caller.key_id, call, bill))

    async def check(self) -> None:
        """Raises `Unavailable` unless a call could be admitted now. It takes the same path as one."""
        with suppress(RequestError):
            await self.admit([accounts.KEY_PREFIX], None)

    async def tend(self) -> None:
        """Renews this process's holds, makes the debits that are owed, and frees the holds of dead processes."""
        if holding := list(self.open):
            await self._on_thread(lambda: self._database.jot(batch.renew, holding, self._clock()))
        await self._settle_owed()
        while lapsed := await self._on_thread(lambda: self._database.read(batch.lapsed, self._clock())):
            await self._commit(lapsed)
            log.warning("Released %d holds that no process was renewing.", len(lapsed))

    async def _wait_in_line(self, errand: Reserve) -> int:
        """Only the first in line asks again, so a crowd costs the database no more than one caller does."""
        joined, line = time.monotonic(), self._lines.setdefault(errand.key_id, _Line())
        async with line.front:
            while time.monotonic() < min(max(joined, line.moved) + PATIENCE_SECONDS, joined + LONGEST_WAIT_SECONDS):
                with suppress(Crowded):
                    amount = await self._hold(errand)
                    line.moved = time.monotonic()
                    return amount
                await asyncio.sleep(_LOOK_SECONDS)
        return await self._hold(errand)

    async def _hold(self, errand: Reserve) -> int:
        try:
            amount: int = await self._submit(errand)
        except asyncio.CancelledError:
            # Its caller left, but the hold may be made all the same.
            self._submit(Settle(errand.key_id, errand.id, None))
            raise
        self.open.add(errand.id)
        return amount

    def _submit(self, errand: Errand) -> "asyncio.Future[Any]":
        future = asyncio.get_running_loop().create_future()
        self._queue.append((errand, future))
        self._draining = self._draining or asyncio.create_task(self._drain())
        return future

    async def _drain(self) -> None:
        while self._queue:
            taken = [self._queue.popleft() for _ in range(min(len(self._queue), _MOST_BATCHED))]
            taken = [(errand, future) for errand, future in taken if isinstance(errand, Settle) or not future.done()]
            errands = [errand for errand, _ in taken]
            try:
                results = await self._commit(errands)
            except Unavailable:
                self.owed |= {errand.id: errand for errand in errands if isinstance(errand, Settle)}
                results = [None if isinstance(errand, Settle) else unavailable() for errand in errands]
            for (_, future), result in zip(taken, results, strict=True):
                if future.cancelled():
                    continue
                if isinstance(result, Exception):
                    future.set_exception(result)
                else:
                    future.set_result(result)
        self._draining = None

    async def _commit(self, errands: Sequence[Errand]) -> list[object]:
        settled = [errand.id for errand in errands if isinstance(errand, Settle)]
        # Holds and rate counts last only seconds, so only a debit is worth waiting for the disk.
        commit = self._database.write if settled else self._database.jot
        results = await self._on_thread(lambda: commit(batch.run, errands, self._clock()))
        self.open.difference_update(settled)
        return results

    async def _settle_owed(self) -> None:
        while errands := list(self.owed.values())[:_MOST_BATCHED]:
            await self._commit(errands)
            for errand in errands:
                del self.owed[errand.id]

    async def _on_thread(self, work: Callable[[], T]) -> T:
        """Raises `Unavailable`. While the thread is stuck on a database that does not answer, it does so at once."""
        async with self._turn:
            if self._down and self._job and not self._job.done():
                raise unavailable()
            job = self._job = self._thread.submit(work)
            try:
                async with asyncio.timeout(WAIT_SECONDS + 1):
                    result: T = await asyncio.wrap_future(job)
            except Exception as error:
                if not self._down:
                    expected = isinstance(error, Unavailable | TimeoutError)
                    log.error("Refusing calls. %s", str(error) or "The database is silent.", exc_info=not expected)
                self._down = True
                raise unavailable() from None
        if self._down:
            self._down = False
            log.warning("The database answers again.")
        return result

    async def _keep_tending(self) -> None:
        while True:
            with suppress(Unavailable):
                await self.tend()
            await asyncio.sleep(RENEW_SECONDS)
