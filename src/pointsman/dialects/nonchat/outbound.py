"""What every embedding or completion request to a provider has in common."""

from msgspec.json import encode
from msgspec.structs import replace

from pointsman.dialects.fit.extras import for_provider
from pointsman.dialects.fit.outbound import Outbound
from pointsman.dialects.nonchat.request import NonChatRequest
from pointsman.dialects.target import Target


def outbound(
    request: NonChatRequest,
    target: Target,
    path: str,
    body: dict[str, object],
    notes: list[str],
    max_output: int | None = None,
) -> Outbound:
    """The request to send: `body` with the provider's `extra_body`, and without what it refuses."""
    uncached = replace(target, quirks=replace(target.quirks, cache_key=""))  # Only chat routes take that key.
    return Outbound(
        path=path,
        body=encode(for_provider(body, request, uncached, notes)),
        dialect="chat",
        stream=request.stream,
        notes=notes,
        effort=None,
        max_output=max_output,
        target=target,
        tools=[],
        original_tools={},
        stops=[],
    )
