"""What a provider's error means. Statuses mislead, so codes come first, then retry headers, then the words."""

import re
from collections.abc import Iterable, Mapping

from pointsman.dialects.failures import error_body, error_limits, error_patterns, refusals
from pointsman.dialects.failures.error_codes import CODES, STATUSES
from pointsman.errors import Failure, FailureClass

FAILED_FINISHES: dict[str, FailureClass] = {
    "error": "overloaded",
    "abort": "overloaded",
    "network_error": "overloaded",
    "insufficient_system_resource": "overloaded",
    "malformed_function_call": "bad_generation",
    "malformed_response": "bad_generation",
    "malformed_model_output": "bad_generation",
    "malformed_tool_use": "bad_generation",
    "unexpected_tool_call": "bad_generation",
    "too_many_tool_calls": "bad_generation",
    "missing_thought_signature": "bad_request",
}
_ONE_MODEL: dict[FailureClass, str] = {"quota": r"(?:\b|per)model\b", "auth": r"\bmodel\b|specified resource"}
"""The words by which a failure that would rule out the provider speaks of only the model that was called."""
_LONGEST_RATE_LIMIT = 3600
"""Seconds. Where the words speak of a quota and the wait is longer, it is one."""


def finish_failure(reason: str, detail: str = "") -> Failure:
    """The failure behind a finish reason, of any dialect, that is not a known way to succeed."""
    kind = FAILED_FINISHES.get(reason.lower())
    if kind is None:
        words = f"{reason.replace('_', ' ')} {detail[:500]}".lower()
        blocked = re.search(r"filter|block|refus|sensitive|guardrail", reason.lower())
        kind = "content_filter" if blocked or _matches(error_patterns.SAFETY_HINTS, words) else "bad_generation"
    message = f"The model stopped with the reason {reason[:80]}. {detail[:500]}".rstrip()
    return Failure(kind, message, 200, reason[:80], fault="seal" if kind == "bad_request" else None)


def classify(status: int, headers: Mapping[str, str], body: bytes) -> Failure:
    """The failure that an error reply reports. For one inside a reply, `status` is 200 and `body` is that event."""
    said = error_body.read(body)
    headers = {name.lower(): value.strip() for name, value in headers.items()}
    codes = [code for code in [*said.codes[:16], headers.get("x-amzn-errortype", "").partition(":")[0][:80]] if code]
    prose = re.sub(r"https?://[^\s\"']+", "", said.message)  # A link to a page on billing or limits is not the cause.
    words = " | ".join([prose, *said.facts[:16], *codes, ""]).lower()
    wait = error_limits.wait(headers, words)
    kind = _by_code(codes) or _by_words(_true_status(status, codes), words, wait, is_page=said.form == "html")
    sizes = error_limits.overflow(words) if kind == "overflow" else error_limits.Sizes()
    failure = Failure(
        kind,
        said.message or f"The provider answered {status} with no explanation.",
        status,
        code=next((code for code in codes if not code.isdigit() and code != "response.failed"), ""),
        retry_after=wait if kind in ("rate_limit", "quota", "overloaded", "timeout") else None,
        waiting_helps=not (kind == "rate_limit" and error_limits.exceeds_allowance(words)),
        retryable=headers.get("x-should-retry", "").lower() != "false",
        one_model=kind in _ONE_MODEL and status not in (401, 402) and bool(re.search(_ONE_MODEL[kind], words)),
        window=sizes.window,
        input_limit=sizes.input_limit,
        input_tokens=sizes.input_tokens,
        certain=not sizes.guessed,
    )
    return refusals.explained(failure, words) if kind in ("bad_request", "capability") else failure


def reclassify(failure: Failure, last_read: bytes) -> Failure:
    """Reads a 200 that its own dialect could not. It may hold an error in another, as a proxy passed it on."""
    if (failure.kind, failure.status) != ("overloaded", 200):
        return failure
    form = error_body.read(last_read).form
    if form == "html" or (form == "text" and b"{" in last_read):  # Cut JSON holds the model's words, not an error's.
        return failure
    other = classify(200, {}, last_read)
    return failure if other.kind == "overloaded" else other


def _true_status(status: int, codes: list[str]) -> int:
    """The status that the body states, where the reply's own is a 200 or a proxy's wrapping. 0 if there is none."""
    stated = next((int(code) for code in codes if re.fullmatch(r"[45][0-9][0-9]", code)), 0)
    stated = stated or next((STATUSES[code] for code in map(str.lower, codes) if code in STATUSES), 0)
    return stated if status < 400 or (status in (500, 502) and stated in (400, 413, 422, 429)) else status


def _by_code(codes: list[str]) -> FailureClass | None:
    given = {code.lower() for code in codes}
    return next((kind for code, kind in CODES.items() if code in given), None)


def _by_words(status: int, words: str, wait: float | None, *, is_page: bool) -> FailureClass:
    """Classifies an error by its message. `is_page`: that is a proxy's web page, which says nothing of the prompt."""
    allowed = error_patterns.ALLOWED.get(status)
    throttled = status == 429 and wait is not None and wait <= _LONGEST_RATE_LIMIT
    may_be_blocked = not (is_page or throttled)
    for kind, patterns in error_patterns.RULES:
        possible = may_be_blocked if kind == "content_filter" else not allowed or kind in allowed
        if possible and _matches(patterns, words):
            passing = kind == "quota" and throttled and not re.search(error_patterns.SPENT_FOR_THE_DAY, words)
            return "rate_limit" if passing else kind
    if may_be_blocked and not allowed and status != 404 and _matches(error_patterns.SAFETY_HINTS, words):
        return "content_filter"
    # Some servers refuse a feature with a 500, but an outage is also "not available".
    refuses = status < 500 or (status < 502 and any(re.search(pattern, words) for _, pattern in refusals.FEATURES))
    if not allowed and status != 403 and refuses and re.search(error_patterns.UNSUPPORTED, words):
        return "capability"
    if status in error_patterns.BY_STATUS:
        return error_patterns.BY_STATUS[status]
    if 400 <= status < 500 and status != 424:  # A 424 reports a fault behind the provider.
        return "bad_request"
    if re.search(r"timed? ?out|deadline[_ ]exceeded", words):
        return "timeout"
    return (
        "bad_request" if status in (0, 500, 502) and re.search(error_patterns.BLAMES_REQUEST, words) else "overloaded"
    )


def _matches(patterns: Iterable[str], words: str) -> bool:
    return all(re.search(pattern, words) for pattern in patterns)
