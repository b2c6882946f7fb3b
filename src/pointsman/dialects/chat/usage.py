"""Reads and writes the usage of a Chat reply."""

from msgspec.structs import replace

from pointsman.dialects.openai.usage import NO_SHARES, Shares, members, split
from pointsman.dialects.wire.usage import ReportedCost, modes
from pointsman.money import Usage, table


class Counts(ReportedCost, gc=False):
    """The `usage` object."""

    prompt_tokens: int | None = None
    completion_tokens: int | None = None
    total_tokens: int | None = None
    prompt_tokens_details: Shares | None = None
    completion_tokens_details: Shares | None = None
    # What compatible servers call the cached share.
    prompt_cache_hit_tokens: int | None = None
    num_cached_tokens: int | None = None
    cached_tokens: int | None = None
    cache_read_input_tokens: int | None = None
    cache_creation_input_tokens: int | None = None
    # Mistral's own.
    prompt_audio_seconds: int | None = None
    service_tier: object = None


def read_usage(counts: Counts, service_tier: object) -> Usage | None:
    """The usage, given the tier that its chunk names. None for the zeros with which some servers fill chunks."""
    if not (counts.prompt_tokens or counts.completion_tokens):
        return None
    prompt = counts.prompt_tokens_details or NO_SHARES
    read = (
        prompt.cached_tokens
        or counts.prompt_cache_hit_tokens
        or counts.num_cached_tokens
        or counts.cached_tokens
        or counts.cache_read_input_tokens
    )
    written = prompt.cache_write_tokens or counts.cache_creation_input_tokens
    usage = split(
        counts.prompt_tokens,
        counts.completion_tokens,
        counts.total_tokens,
        replace(prompt, cached_tokens=read, cache_write_tokens=written),
        counts.completion_tokens_details or NO_SHARES,
    )
    return replace(
        usage,
        items=usage.items + table(audio_seconds=counts.prompt_audio_seconds),
        modes=modes(service_tier, counts.service_tier),
        stated_cost=counts.stated_cost(),
    )


def usage_members(usage: Usage) -> dict[str, object]:
    """The `usage` object for a caller."""
    return members(usage, "prompt", "completion")
