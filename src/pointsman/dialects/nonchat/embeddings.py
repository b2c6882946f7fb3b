"""An embedding request's inputs, cut into batches, and their vectors, put together again."""

import math
import re
import struct
from base64 import b64decode, b64encode
from collections import deque
from collections.abc import Mapping

from msgspec import Raw, Struct
from msgspec.json import Decoder, encode
from msgspec.structs import replace

from pointsman.dialects.failures.classification import reclassify
from pointsman.dialects.fit.outbound import Outbound
from pointsman.dialects.nonchat.embedding_apis import api_for
from pointsman.dialects.nonchat.outbound import outbound
from pointsman.dialects.nonchat.request import EmbeddingRequest, count_tokens
from pointsman.dialects.target import Target
from pointsman.dialects.wire import parsing
from pointsman.errors import Failure, PointsmanError, UpstreamError
from pointsman.money import Usage

MAX_REPLY = 256 << 20
"""Of one batch. OpenAI's largest, 2,048 vectors of 3,072 numbers, takes about half of this."""

_NUMBERS = Decoder(list[float])
_QUOTE, _BRACKET = b'"['
_TOO_MANY = re.compile(
    r"(?<!physical )batch|too many|per (?:request|prediction)|number of (?:texts|inputs|items)"
    r"|(?:most|maximum|more than|up to|max) \S+ (?:inputs|items|texts)",
    re.IGNORECASE,
)
"""How servers say that a request holds more inputs than they take. llama.cpp's physical batch limits one input."""


class _Item(Struct, gc=False, tag_field="object", tag="embedding"):
    index: int
    embedding: Raw


class EmbeddingProgress:
    """What has come of one request so far. It outlasts an attempt, so that no vector is paid for twice."""

    def __init__(self, request: EmbeddingRequest) -> None:
        self.request = request
        self.waiting = deque(range(len(request.inputs)))
        """The positions of the inputs that have no vector, and are in no batch under way."""
        self.vectors: dict[int, Raw] = {}
        self.usage = Usage()
        self.notes: dict[str, None] = {}
        self.most_inputs = len(request.inputs)
        """In one batch. A server's refusal of a larger one lowers it."""


class Batches:
    """One attempt at the inputs that still wait. Raises `Untranslatable` if the target cannot take them."""

    def __init__(self, progress: EmbeddingProgress, target: Target) -> None:
        self._progress = progress
        self._request = progress.request
        self._target = target
        self._api = api_for(self._request, target.model)
        self.usage: Usage | None = None
        """Of the batches that this attempt has had answered."""
        self.plan = outbound(self._request, target, "", {}, self._api.notes(self._request))
        """What stands for all of this attempt's requests. It has no body of its own."""
        self._api.write(self._request, target.model, self._request.inputs[:1])  # Refuses a bad setting early.

    @property
    def whole(self) -> bool:
        """Whether every input has its vector."""
        return len(self._progress.vectors) == len(self._request.inputs)

    def take(self) -> list[int]:
        """Returns the positions of the next batch's inputs, or none if no input waits."""
        waiting = self._progress.waiting
        inputs = self._request.inputs
        most = min(self._api.most_inputs, self._progress.most_inputs)
        room = self._api.most_bytes
        batch: list[int] = []
        while waiting and len(batch) < most:
            one = inputs[waiting[0]]
            room -= len(one.encode()) if isinstance(one, str) and not one.isascii() else len(one)
            if room < 0 and batch:
                break
            batch.append(waiting.popleft())
        return batch

    def outbound(self, batch: list[int]) -> Outbound:
        """Returns the request for a batch."""
        inputs = self._request.inputs
        path, body = self._api.write(self._request, self._target.model, [inputs[position] for position in batch])
        return outbound(self._request, self._target, path, body, [])

    def estimate(self, batch: list[int]) -> int:
        """Returns the estimated tokens of a batch."""
        return count_tokens([self._request.inputs[position] for position in batch])

    def store(self, batch: list[int], body: bytes, headers: Mapping[str, str]) -> None:
        """Keeps the vectors of a batch's reply, in the form that the caller asked for. Raises `UpstreamError`."""
        progress = self._progress
        try:
            read = self._api.read(body, headers)
            if len(read.vectors) != len(batch):
                raise _unusable(f"it has {len(read.vectors)} vectors for {len(batch)} inputs")
            vectors = self._as_asked(read.vectors)
        except UpstreamError as error:
            raise UpstreamError(reclassify(error.failure, body[:4096])) from None
        progress.vectors.update(zip(batch, vectors, strict=True))
        usage = Usage(fresh=read.tokens or 0, stated_cost=read.stated_cost)
        if usage.fresh <= 0 or not usage.plausible:
            usage = replace(usage, fresh=self.estimate(batch), estimated=True)
        self.usage = _added(self.usage, usage) if self.usage else usage
        progress.usage = _added(progress.usage, usage)
        if read.truncated:
            progress.notes["the provider cut an input that is over the model's window"] = None

    def put_back(self, batch: list[int], failure: Failure) -> Failure | None:
        """Takes back a batch that failed. Returns the failure, or None if smaller batches may do."""
        self._progress.waiting.extendleft(reversed(batch))
        if failure.status == 501:  # llama.cpp gives these two as faults of its own, but no retry can help.
            failure = replace(failure, kind="capability")
        elif "too large to process" in failure.message:
            failure = replace(failure, kind="overflow")
        refused = failure.kind in ("bad_request", "overflow", "capability")
        if refused and len(batch) > 1 and (failure.status == 413 or _TOO_MANY.search(failure.message)):
            self._progress.most_inputs = min(self._progress.most_inputs, (len(batch) + 1) // 2)
            return None
        if refused and len(batch) < len(self._request.inputs):  # The provider counts from the start of the batch.
            where = f"input {batch[0]}" if len(batch) == 1 else f"inputs {batch[0]} to {batch[-1]}"
            return replace(failure, message=f"{failure.message.rstrip('. ')} (in the request for {where})")
        return failure

    def reply(self, model: str) -> bytes:
        """Returns the whole reply, in OpenAI's shape, and adds its notes to the plan's."""
        progress = self._progress
        window = self._target.model.window
        if window and progress.usage.fresh * 2 > window:
            longest = max(self._request.inputs, key=len)
            if not progress.notes and count_tokens([longest]) > window:
                progress.notes[f"an input may be over the model's window of {window}, and so have been cut"] = None
        self.plan.notes.extend(progress.notes)
        data = [_Item(position, progress.vectors[position]) for position in range(len(self._request.inputs))]
        usage = {"prompt_tokens": progress.usage.fresh, "total_tokens": progress.usage.fresh}
        return encode({"object": "list", "data": data, "model": model, "usage": usage})

    def _as_asked(self, vectors: list[Raw]) -> list[Raw]:
        """Converts vectors from a server that ignored `encoding_format` or `dimensions`. Others are not parsed."""
        request = self._request
        too_long = request.dimensions is not None and len(_numbers(vectors[0])) > request.dimensions
        opening = _QUOTE if request.base64 else _BRACKET
        if not too_long and all(memoryview(vector)[0] == opening for vector in vectors):
            return vectors
        numbers = map(_numbers, vectors)
        if too_long:
            self._progress.notes["the provider ignored `dimensions`, so its vectors were cut and normalised"] = None
            numbers = map(_normalised, (vector[: request.dimensions] for vector in numbers))
        return [Raw(_packed(vector) if request.base64 else encode(vector)) for vector in numbers]


class EmbeddingRelay:
    """A `Relay` that gathers one reply as it is. Its usage is that of the whole attempt."""

    content_type = "application/json"

    def __init__(self, batches: Batches) -> None:
        self._batches = batches
        self._chunks: list[bytes] = []
        self._size = 0
        self.unanswered = 0
        """The estimated tokens of batches that were sent and then given up."""

    @property
    def ended(self) -> bool:
        """Whether every input has its vector."""
        return self._batches.whole

    started = has_finish_reason = ended

    @property
    def reported_usage(self) -> Usage | None:
        """The sum over the batches that have been answered."""
        return self._batches.usage

    @property
    def usage(self) -> Usage:
        """The reported usage, and an estimate for batches that were sent but not answered."""
        answered = self._batches.usage
        if answered and not self.unanswered:
            return answered
        return _added(answered or Usage(), Usage(fresh=self.unanswered, estimated=True))

    def feed(self, chunk: bytes) -> bytes:
        """Keeps more of the reply, and returns nothing. Raises `UpstreamError` if it is too large."""
        self._size += len(chunk)
        if self._size > MAX_REPLY:
            raise _unusable(f"it is over {MAX_REPLY >> 20} MiB")
        self._chunks.append(chunk)
        return b""

    def close(self) -> bytes:
        """Returns the whole reply."""
        return b"".join(self._chunks)

    def fail(self, error: PointsmanError) -> bytes:
        """Returns nothing, since no part of the reply has gone out."""
        return b""


def _numbers(vector: Raw) -> list[float]:
    if memoryview(vector)[0] != _QUOTE:
        return parsing.reply_value(vector, _NUMBERS)
    try:
        packed = b64decode(parsing.reply_value(vector, parsing.STR))
        return list(struct.unpack(f"<{len(packed) // 4}f", packed))
    except (ValueError, struct.error):
        raise _unusable("a vector is not the base64 of 32-bit floats") from None


def _packed(vector: list[float]) -> bytes:
    try:
        return b'"%b"' % b64encode(struct.pack(f"<{len(vector)}f", *vector))
    except OverflowError:
        raise _unusable("a number is too large for 32 bits") from None


def _normalised(vector: list[float]) -> list[float]:
    length = math.hypot(*vector) or 1
    return [number / length for number in vector]


def _added(one: Usage, other: Usage) -> Usage:
    stated = None if one.stated_cost is None or other.stated_cost is None else one.stated_cost + other.stated_cost
    return Usage(fresh=one.fresh + other.fresh, estimated=one.estimated or other.estimated, stated_cost=stated)


def _unusable(why: str) -> UpstreamError:
    return UpstreamError(Failure("overloaded", f"The provider's reply cannot be used: {why}.", 200))
