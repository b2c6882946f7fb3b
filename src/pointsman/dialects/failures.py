"""What a provider's refusal means."""

from collections.abc import Mapping

from pointsman.errors import Failure, FailureClass

_FINISHES: dict[str, FailureClass] = {
    "error": "overloaded",
    "network_error": "overloaded",
    "insufficient_system_resource": "overloaded",
    "malformed_function_call": "bad_generation",
    "malformed_response": "bad_generation",
    "unexpected_tool_call": "bad_generation",
    "too_many_tool_calls": "bad_generation",
    "missing_thought_signature": "bad_request",
}


def finish_failure(reason: str) -> Failure | None:
    """The failure that a finish reason of any dialect reports. None when the reply stands."""
    kind = _FINISHES.get(reason.lower())
    return kind and Failure(kind, f"The model stopped with the reason {reason}.", 200, reason)


def classify(status: int, headers: Mapping[str, str], body: bytes) -> Failure:
    kind: FailureClass = "rate_limit" if status == 429 else "bad_request" if 400 <= status < 500 else "overloaded"
    return Failure(kind, body[:1000].decode(errors="replace"), status)
