"""Reads and writes the usage of a Messages reply, with the extra that its top-level counts leave out."""

from collections.abc import Iterable
from itertools import groupby, zip_longest
from typing import Annotated

from msgspec import Meta, Raw, Struct
from msgspec.json import Decoder
from msgspec.structs import replace

from pointsman.dialects.codec import ReplyMeta
from pointsman.dialects.wire import parsing
from pointsman.dialects.wire.usage import ReportedCost, modes
from pointsman.money import Usage, table

_Count = Annotated[int, Meta(ge=0)] | None

_FREE_REFUSALS = (None, "cyber", "cryptanalysis", "general_harms")
"""The categories in which a refusal before any output is not billed, by Anthropic's page on refusal pricing."""
_SAMPLING = ("message", "fallback_message")


class _Writes(Struct, gc=False):
    ephemeral_1h_input_tokens: _Count = None


class _Output(Struct, gc=False):
    thinking_tokens: _Count = None


class _ServerTools(Struct, gc=False):
    web_search_requests: _Count = None


class _Tokens(ReportedCost, gc=False):
    input_tokens: _Count = None
    cache_read_input_tokens: _Count = None
    cache_creation_input_tokens: _Count = None
    output_tokens: _Count = None
    cache_creation: _Writes | None = None
    output_tokens_details: _Output | None = None


class _Iteration(_Tokens, gc=False):
    type: str = "message"
    model: str | None = None


class Counts(_Tokens, gc=False):
    """The `usage` object."""

    iterations: list[_Iteration] | None = None
    server_tool_use: _ServerTools | None = None
    service_tier: object = None
    speed: object = None
    inference_geo: object = None


class Refusal(Struct, gc=False):
    """The members of `stop_details`, and of a fallback's `trigger`, that the bill depends on."""

    type: object = None
    category: object = None

    @property
    def is_free(self) -> bool:
        """Whether it is not billed when it comes before any output."""
        return self.type == "refusal" and self.category in _FREE_REFUSALS


class _Block(Struct, gc=False):
    type: object = None
    trigger: Refusal | None = None


_BLOCK = Decoder(_Block)


class UsageReader:
    """Gathers the usage of one reply, streamed or whole."""

    __slots__ = ("_unbilled_fallbacks", "_usage")

    def __init__(self) -> None:
        self._usage: Usage | None = None
        self._unbilled_fallbacks: list[bool] = []
        """For each model that declined, whether its reason was one that is not billed."""

    def see(self, raw: Raw) -> None:
        """Takes a block of the reply. A `fallback` block says why a model declined."""
        if b'"fallback"' in bytes(raw) and (block := parsing.reply_value(raw, _BLOCK)).type == "fallback":
            self._unbilled_fallbacks.append(block.trigger is not None and block.trigger.is_free)

    def read(self, counts: Counts | None, refusal: Refusal | None, blocks: Iterable[Raw] = ()) -> Usage | None:
        """The usage after these running totals and the blocks before them. What they leave out stands as it was."""
        for raw in blocks:
            self.see(raw)
        if counts is None:
            return self._usage
        was = self._usage or Usage()
        usage = _over(counts, was, zeros_count=bool(counts.iterations))
        tools = counts.server_tool_use
        stated = counts.stated_cost()
        usage = replace(
            usage,
            items=table(web_search=tools.web_search_requests) if tools else was.items,
            modes=modes(*was.modes, counts.service_tier, counts.speed, counts.inference_geo),
            stated_cost=was.stated_cost if stated is None else stated,
            waived=not usage.output and refusal is not None and refusal.is_free,
        )
        self._usage = self._with_iterations(usage, counts.iterations) if counts.iterations else usage
        return self._usage

    def _with_iterations(self, usage: Usage, iterations: list[_Iteration]) -> Usage:
        """Adds the iterations that the top-level counts leave out. Those cover only the model that answered."""
        fallback = next((entry.model or "" for entry in iterations if entry.type == "fallback_message"), "")
        extra = [_iteration_usage(entry, usage.modes) for entry in iterations if entry.type not in _SAMPLING]
        declined = [entry for entry in iterations if fallback and entry.type == "message" and entry.model != fallback]
        by_model = [list(entries) for _, entries in groupby(declined, lambda entry: entry.model)]
        for entries, free in zip_longest(by_model, self._unbilled_fallbacks[: len(by_model)]):
            waived = bool(free) and not any(entry.output_tokens for entry in entries)
            extra += (replace(_iteration_usage(entry, usage.modes), waived=waived) for entry in entries)
        return replace(usage, model=fallback[:200], iterations=tuple(extra))


def usage_members(usage: Usage | None, meta: ReplyMeta) -> dict[str, object]:
    """The `usage` object for a caller. Before any is known, it holds the estimate of the input."""
    usage = usage or Usage(meta.input_tokens)
    members: dict[str, object] = {
        "input_tokens": usage.fresh,
        "cache_creation_input_tokens": usage.cache_write,
        "cache_read_input_tokens": usage.cache_read,
        "output_tokens": usage.output,
    }
    if usage.cache_write:
        members["cache_creation"] = {
            "ephemeral_5m_input_tokens": usage.cache_write - usage.cache_write_hour,
            "ephemeral_1h_input_tokens": usage.cache_write_hour,
        }
    if usage.reasoning:
        members["output_tokens_details"] = {"thinking_tokens": usage.reasoning}
    if searches := dict(usage.items).get("web_search"):
        members["server_tool_use"] = {"web_search_requests": searches, "web_fetch_requests": 0}
    return members


def _over(counts: _Tokens, was: Usage, *, zeros_count: bool = True) -> Usage:
    """Merges counts over the earlier ones. Compatible servers fill a last event with zeros that say nothing."""
    inputs = (counts.input_tokens, counts.cache_read_input_tokens, counts.cache_creation_input_tokens)
    fresh, read, write = inputs if zeros_count or any(inputs) else (None, None, None)
    write = was.cache_write if write is None else write
    hour = counts.cache_creation and counts.cache_creation.ephemeral_1h_input_tokens
    return replace(
        was,
        fresh=was.fresh if fresh is None else fresh,
        cache_read=was.cache_read if read is None else read,
        cache_write=write,
        output=was.output if counts.output_tokens is None else counts.output_tokens,
        reasoning=(counts.output_tokens_details and counts.output_tokens_details.thinking_tokens) or was.reasoning,
        cache_write_hour=min(hour or was.cache_write_hour, write),
    )


def _iteration_usage(entry: _Iteration, call_modes: tuple[str, ...]) -> Usage:
    """Returns the usage of one billed pass. An advisor runs in the call's region, but at its own standard speed."""
    own = tuple(mode for mode in call_modes if mode != "fast" or entry.type != "advisor_message")
    return _over(entry, Usage(modes=own, model=(entry.model or "")[:200]))
