"""Attempts at embeddings and at plain completions. The router and the gateway drive them as they do any other."""

import asyncio
from collections.abc import Awaitable, Callable, Mapping
from contextlib import closing
from functools import partial

from msgspec.structs import replace

from pointsman.catalog.model import Provider
from pointsman.config import Timeouts
from pointsman.dialects import ReasoningCache, ReplyMeta, Target
from pointsman.dialects.nonchat import completions
from pointsman.dialects.nonchat.embeddings import Batches, EmbeddingProgress, EmbeddingRelay
from pointsman.dialects.nonchat.request import CompletionRequest
from pointsman.errors import Failure, PointsmanError, UpstreamError
from pointsman.upstream.attempt import Attempt
from pointsman.upstream.client import NO_SUCH_ROUTE, Client

BATCHES_AT_ONCE = 8

_NO_HEADERS: Mapping[str, str] = {}


class CompletionAttempt(Attempt):
    """One call for a plain completion."""

    def __init__(
        self,
        request: CompletionRequest,
        target: Target,
        meta: ReplyMeta,
        reasoning_cache: ReasoningCache,
        reworded: Callable[[PointsmanError], PointsmanError] | None = None,
    ) -> None:
        relay = completions.CompletionRelay(request, meta, reworded)
        outbound = completions.prepare(request, target)
        super().__init__(request, target, meta, reasoning_cache, relay=lambda *_: relay, outbound=outbound)

    def _as_upstream_error(self, error: UpstreamError | TimeoutError, silence: str) -> UpstreamError:
        failure = _teaching_nothing(super()._as_upstream_error(error, silence).failure)
        if failure.status in NO_SUCH_ROUTE:  # The model may chat perfectly well, so it gets no cooldown.
            message = f"{completions.NO_COMPLETIONS}. It answered {failure.status}: {failure.message}"
            failure = replace(failure, kind="capability", message=message)
        return UpstreamError(failure)


class EmbeddingAttempt(Attempt):
    """One try at all the inputs that have no vector yet, in as many requests as the provider's limits take."""

    def __init__(
        self,
        progress: EmbeddingProgress,
        target: Target,
        meta: ReplyMeta,
        reasoning_cache: ReasoningCache,
        *,
        at_once: int,
    ) -> None:
        """`at_once` is how many requests may be under way together."""
        batches = self._batches = Batches(progress, target)
        self._tally = EmbeddingRelay(batches)
        self._arguments = progress.request, target, meta, reasoning_cache
        super().__init__(*self._arguments, relay=lambda *_: self._tally, outbound=batches.plan)
        self._model = meta.model
        self._at_once = 1 if target.model.local else at_once
        self._failure: Failure | None = None

    @property
    def sent(self) -> bool:
        """Whether the provider may have any of the batches."""
        return self.made_progress or self._tally.unanswered > 0

    @property
    def made_progress(self) -> bool:
        """Whether some batch has been answered."""
        return self._batches.usage is not None

    async def open(
        self,
        client: Client,
        key: str,
        timeouts: Timeouts,
        caller_headers: Mapping[str, str] = _NO_HEADERS,
        *,
        provider: Provider | None = None,
        shared_key: bool = False,
    ) -> None:
        """Returns once every input has its vector. After a failure, the requests under way end and no other begins."""
        send = partial(
            Attempt.open, client=client, key=key, timeouts=timeouts, provider=provider, shared_key=shared_key
        )
        # The first goes alone, so that a refusal of the key, the settings or the size of a batch is met only once.
        while not (self.made_progress or self._failure):
            await self._ask(self._batches.take(), send)
        if not (self._batches.whole or self._failure):
            async with asyncio.TaskGroup() as group:
                for _ in range(self._at_once):
                    group.create_task(self._work(send))
        if self._failure:
            raise UpstreamError(_teaching_nothing(self._failure))
        self._first_chunk = self._batches.reply(self._model)
        self._exhausted = True

    async def _work(self, send: Callable[[Attempt], Awaitable[None]]) -> None:
        while not self._failure and (batch := self._batches.take()):
            await self._ask(batch, send)

    async def _ask(self, batch: list[int], send: Callable[[Attempt], Awaitable[None]]) -> None:
        batches = self._batches
        attempt = Attempt(*self._arguments, relay=lambda *_: EmbeddingRelay(batches), outbound=batches.outbound(batch))
        try:
            with closing(attempt):
                await send(attempt)
                body = await anext(attempt, b"")
        except UpstreamError as error:
            self._put_back(batch, error)
            return
        except asyncio.CancelledError:
            self._tally.unanswered += batches.estimate(batch) if attempt.sent else 0
            raise
        finally:
            self.reply_headers = attempt.reply_headers
        try:
            batches.store(batch, body, attempt.provider_headers)
        except UpstreamError as error:
            self._put_back(batch, attempt._as_upstream_error(error, ""))

    def _put_back(self, batch: list[int], error: UpstreamError) -> None:
        failure = self._batches.put_back(batch, error.failure)
        self._failure = self._failure or failure


def _teaching_nothing(failure: Failure) -> Failure:
    """The failure without what would change a model's chat calls. Only a refused setting can be repaired here."""
    return replace(failure, fault="setting" if failure.fault == "setting" else None, feature="", certain=False)
