"""A provider's failure, as the gateway's caller is told it."""

import re

from pointsman.errors import Failure, FailureClass, PointsmanError, RequestError, UpstreamError
from pointsman.gateway.menu import Offer

_REQUESTS_FAULT: dict[FailureClass, tuple[int, str]] = {
    "overflow": (413, "context_overflow"),
    "capability": (400, "model_capability"),
    "tools_with_reasoning": (400, "tools_with_reasoning"),
    "bad_request": (400, "invalid_request"),
    "content_filter": (400, "content_filter"),
}
_ON_OWN_KEY = _REQUESTS_FAULT | {
    "auth": (422, "byok_key_failed"),
    "rate_limit": (429, "rate_limit"),
    "quota": (429, "quota"),  # A 402 would speak of the gateway's credits.
}
_PLAIN_WORDS: dict[FailureClass, str] = {
    "timeout": "timed out",
    "rate_limit": "is throttling the gateway",
    "bad_generation": "gave an unusable answer",
}


def public_error(failure: Failure, offer: Offer, *, own_key: bool) -> PointsmanError:
    """The provider is quoted only about the request or the user's own key, never about the operator's account."""
    known = (_ON_OWN_KEY if own_key else _REQUESTS_FAULT).get(failure.kind)
    if known is None:
        what = "broke off its reply" if failure.code == "stream_cut" else _PLAIN_WORDS.get(failure.kind, "failed")
        status = f" (status {failure.status})" if failure.status >= 300 else ""
        message = f"The provider of {offer.label} {what}{status}."
        return UpstreamError(failure, message, status=502, code="upstream_error")
    words = _relabelled(failure.message, offer)
    if failure.kind == "auth":
        return key_failed(offer.vendor, f"was refused: {words}")
    return UpstreamError(failure, words, status=known[0], code=known[1])


def key_failed(vendor: str, why: str) -> RequestError:
    message = f"Your own {vendor} key {why.rstrip('. ')}. Set it with `pointsman keys`, or ask for credits."
    return RequestError(message, status=422, code="byok_key_failed")


def _relabelled(words: str, offer: Offer) -> str:
    """Also covers the id without its path, and with a date or version after it."""
    names = "|".join(re.escape(name) for name in (offer.model.id, offer.model.id.rpartition("/")[2]) if name)
    return re.sub(rf"(?<!\w)(?:{names})(?:[-.:@]\w+)*(?!\w)", lambda _: offer.label, words, flags=re.IGNORECASE)
