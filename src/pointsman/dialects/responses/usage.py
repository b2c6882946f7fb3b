"""Reads and writes the usage of a Responses reply, with the hosted tools that it ran."""

from collections import Counter

from msgspec import DecodeError, Raw, Struct
from msgspec.json import Decoder
from msgspec.structs import replace

from pointsman.dialects.openai.usage import NO_SHARES, Shares, members, split
from pointsman.dialects.wire.usage import ReportedCost, modes
from pointsman.money import Table, Usage, table

_BILLED_CALLS = {
    "web_search_call": "web_search",
    "x_search_call": "x_search",
    "file_search_call": "file_search",
    "code_interpreter_call": "container",
    "image_generation_call": "image_generation",
}


class Counts(ReportedCost, gc=False):
    """The `usage` object."""

    input_tokens: int | None = None
    output_tokens: int | None = None
    total_tokens: int | None = None
    input_tokens_details: Shares | None = None
    output_tokens_details: Shares | None = None


class _Searches(Struct, gc=False):
    num_requests: int | None = None


class _Images(Struct, gc=False):
    total_tokens: int | None = None


class _ToolUsage(Struct, gc=False):
    web_search: _Searches | None = None
    image_gen: _Images | None = None


class Billed(Struct, gc=False):
    """The members of a response that its bill depends on."""

    output: list[Raw] | None = None
    usage: Counts | None = None
    tool_usage: _ToolUsage | None = None
    service_tier: object = None


class _Typed(Struct, gc=False):
    type: str = ""


class _Item(_Typed, gc=False):
    action: _Typed | None = None
    environment: _Typed | None = None


_ITEM = Decoder(_Item)


def read_usage(response: Billed) -> Usage | None:
    """Returns a response's usage, with its hosted tools. None if it reports none."""
    counts = response.usage
    if counts is None:
        return None
    usage = split(
        counts.input_tokens,
        counts.output_tokens,
        counts.total_tokens,
        counts.input_tokens_details or NO_SHARES,
        counts.output_tokens_details or NO_SHARES,
    )
    items = usage.items + _tool_uses(response)
    return replace(usage, items=items, modes=modes(response.service_tier), stated_cost=counts.stated_cost())


def usage_members(usage: Usage) -> dict[str, object]:
    """The `usage` object for a caller."""
    return members(usage, "input", "output")


def _tool_uses(response: Billed) -> Table:
    """The provider's own count where it gives one, else the calls in the output."""
    uses = Counter(filter(None, map(_billed_as, response.output or ())))
    if reported := response.tool_usage:
        if reported.web_search:
            uses["web_search"] = reported.web_search.num_requests or 0
        if reported.image_gen and reported.image_gen.total_tokens:
            uses["image_generation"] = uses["image_generation"] or 1
    return table(**uses)


def _billed_as(raw: Raw) -> str | None:
    try:
        item = _ITEM.decode(raw)
    except DecodeError:  # Another kind of item, which uses these members otherwise.
        return None
    if item.type == "shell_call" and item.environment and item.environment.type.startswith("container"):
        return "container"
    if item.type == "web_search_call" and item.action and item.action.type != "search":
        return None  # Opening a page is free.
    return _BILLED_CALLS.get(item.type)
