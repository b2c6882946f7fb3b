"""The codec of each dialect, and errors in a caller's own shape."""

from pointsman.dialects import chat, gemini, messages, responses
from pointsman.dialects.codec import Codec
from pointsman.errors import PointsmanError, UpstreamError
from pointsman.terms import Dialect

CODECS: dict[Dialect, Codec] = {"chat": chat, "responses": responses, "messages": messages, "gemini": gemini}

_TOO_LONG = "prompt is too long"


def render_error(dialect: Dialect, error: PointsmanError) -> bytes:
    return CODECS[dialect].error_body(worded(error))


def worded(error: PointsmanError) -> PointsmanError:
    """`error`, with an overflow put in the words on which coding agents compact."""
    if error.code not in ("context_length_exceeded", "context_overflow") or _TOO_LONG in error.message:
        return error
    words = _TOO_LONG
    if isinstance(error, UpstreamError):
        tokens, limit = error.failure.input_tokens, error.failure.input_limit or error.failure.window
        if tokens and limit and tokens > limit:
            words += f": {tokens} tokens > {limit} maximum"
    tagged = error.message.startswith("[")  # A tag such as [Limit] stays in front.
    message = f"{error.message} ({words})" if tagged else f"{words}. {error.message}"
    return PointsmanError(message, status=error.status, code=error.code)
