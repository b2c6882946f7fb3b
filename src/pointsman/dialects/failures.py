"""What a provider's refusal means. Statuses mislead, so rules read the words and codes first."""

import re
from collections.abc import Mapping

from pointsman.dialects import complaint, figures
from pointsman.dialects.figures import CAP
from pointsman.errors import Failure, FailureClass, Fault
from pointsman.terms import EFFORTS, Effort

_UNSUPPORTED = (
    r"(?:not|n't|no longer) (?:currently |yet |be )?(?:support|enabled|allowed|available|accept|permitted|compatible)"
    r"|unsupported|only supported|supported only|only (?:\w+ ){1,4}(?:is|are) supported|no endpoints found that"
)
_EFFORT = r"effort|thinking[_. ]?(?:level|budget|config|type)|budget_tokens|\bthink(?:ing)?\b|\breasoning\b"
_SAMPLING = r"\b(?:temperature|top_?p|top_?k)\b"
_WINDOW = r"context[_ -]?(?:length|window|size|limit)"
_INPUT = r"prompt|input|messages|conversation|history|sequence"
_OUTPUT = rf"(?:{CAP}|(?:maximum|output|completion) tokens)"
_EXCESS = r"(?:exceed|too (?:long|large|big|many|high)|(?:long|larg|great|bigg)er than)"
_MONEY = r"credits?|balance|funds|budget|spend(?:ing)?"

_RULES: tuple[tuple[FailureClass, tuple[str, ...]], ...] = (
    # The first rule whose patterns are all found decides.
    ("auth", (r"byok_key_failed",)),
    ("capability", (r"model_capability",)),
    ("overflow", (r"context_overflow",)),
    ("bad_generation", (r"tool_use_failed|json_validate_failed|output_parse_failed|malformed_function_call",)),
    ("bad_request", (r"invalid schema for function",)),  # It quotes the caller's own names, which may say anything.
    # Allowances. Their messages speak of tokens, length and billing, so they come before the rest.
    ("quota", (r"per[ -]?day|daily|\b[tr]pd\b|monthly|weekly|per month", r"limit|quota|exceed|exhaust")),
    ("quota", (r"quota exceeded", r"limit: 0\b")),
    (
        "rate_limit",
        (r"per[ _-]?(?:min|sec)|\b(?:tpm|rpm|qps)\b|token rate limit|call rate limit|too many tokens, please wait",),
    ),
    (
        "quota",
        (
            r"insufficient[_ ](?:\w+ )?(?:quota|balance|credit|funds)|exceeded[_ ](?:your )?current[_ ]quota"
            r"|out of credits|spending-limit"
            rf"|(?:{_MONEY})(?: \w+){{0,3}} (?:too low|exhausted|depleted|insufficient|been exceeded|limit|cap\b)"
            r"|(?:more|available|any|no|enough|purchase|add) credits(?! (?:were|was|will))|payment[_ ]required"
            r"|billing[_ ](?:hard|not|error|details)"
            r"|usage[_ ]limits?|key limit exceeded|recharge|arrearage|enable billing|subscription_required"
            r"|account_locked"
            r"|余额不足",
        ),
    ),
    (
        "auth",
        (
            r"(?:invalid|incorrect|wrong|missing|expired|no|bad)[_ ](?:x-)?(?:api[_ -]?key|auth|credential|bearer"
            r"|access token)"
            r"|api[_ -]?key(?:\W++\S++){0,3}?\W++(?:invalid|not valid|expired|missing|revoked|leaked|disabled)"
            r"|api_key_invalid|authorization\W{1,2}(?:header|field)|login fail"
            r"|authentication[_ ](?:error|fail)|unauthenticated|unauthorized|token (?:has |is )?expired",
        ),
    ),
    (
        "content_filter",
        (
            r"content[_ ](?:filter|policy|management|moderation|exists risk)|responsibleai|usage polic|safety system"
            r"|flagged|inappropriate content|data_?inspection_?failed|sensitive content|considered high risk"
            r"|prohibited_content|cyber_policy|guardrail|blocked.{0,30}safety|content\b.{0,60}blocked"
            r"|violates? .{0,30}(?:polic|guidelines)"
            r"|\| (?:safety|recitation|blocklist|spii) \|",
        ),
    ),
    # Size. A field that is too long, or an output cap that is too large by itself, is no overflow.
    ("bad_request", (r"string too long|string_above_max_length|array too long|at most \d+ (?:characters|items)",)),
    ("bad_request", (r"(?:\b|_)(?:name|id|description|url)\W+(?:is |was )?too long",)),
    ("overflow", (rf"{CAP} must be at least 1, got -|`inputs` (?:tokens|must have less)",)),
    ("bad_request", (rf"{CAP}\W+(?:\d+ > \d+|must be less than or equal|is too large: \d+\. this model supports)",)),
    ("bad_request", (r"exceeds? (?:the )?(?:model's )?max(?:imum)? (?:\w+ ){0,3}(?:output|completion) tokens",)),
    ("bad_request", (rf"{_OUTPUT}.{{0,60}}{_EXCESS}", rf"^(?!.*(?:{_INPUT}|{_WINDOW}))")),
    (
        "overflow",
        (
            rf"(?:max(?:imum)?|exceed\w*|over|beyond|than|fit)\b.{{0,50}}{_WINDOW}"
            rf"|{_WINDOW}.{{0,30}}(?:exceed|overflow|full)"
            r"|(?:prompt|input|messages?|conversation|context|request)\b[^.]{0,30} too long"
            r"|(?:prompt|input) (?:is )?too large|input size exceeds|token limit exceeded|maximum context"
            rf"|{_WINDOW}\W+(?:is |of )?\d|token count.{{0,40}}exceeds|exceeds the maximum number of tokens"
            r"|too[_ ]many[_ ](?:\w+[_ ]){0,2}(?:tokens|bytes)|max_prompt_tokens|max_model_len|max_seq_len"
            r"|tokens_limit_reached"
            r"|max(?:imum)? (?:\w+ )?(?:prompt|input|sequence|model) (?:length|tokens)|context (?:the )?overflow"
            r"|(?:input|prompt|total|requested|message)s?\b.{0,40}\bexceeds?\b.{0,60}(?:token|max length)"
            r"|(?:input|prompt|total|message)s?[_ ](?:token|length).{0,50}\bexceed|model token limit"
            r"|reduce the length of the (?:messages|prompt|input)|range of input length|too large for model"
            r"|token count.{0,30}only supports|上下文.{0,12}超",
        ),
    ),
    # What the model cannot do, and what the request got wrong.
    ("bad_request", (r"signature|encrypted[_ ]content|must be passed back|reasoning_content is missing",)),
    ("bad_request", (r"\b(?:item|response|conversation|file|container) with id\b|cachedcontent not found",)),
    (
        "tools_with_reasoning",
        (
            r"tools? (?:\w+ ){0,2}with (?:reasoning|thinking)|thinking may not be enabled when tool"
            r"|(?:thinking|reasoning|reasoner)\b.{0,40}(?:not support|incompatible|cannot be used).{0,20}tool_choice"
            r"|(?:tool_choice|tools|function calling).{0,80}(?:not support|incompatible|cannot).{0,40}(?:thinking"
            r"|reasoning)"
            r"|reasoning_effort.{0,200}\b(?:tools|function call)|\b(?:tools|function call).{0,200}reasoning_effort",
        ),
    ),
    ("bad_request", (r"unsupported (?:image|file|mime)\b(?! (?:input|content))|(?:image|file) format",)),
    (
        "model_not_found",
        (
            r"model_?not_?found|unknown[_ ]model|invalid[_ ]model\b|no such model|not a valid model"
            r"|supported api model names"
            r"|\bmodels?\b(?:\W++[^\s,]++){0,2}?\W++(?:is |was |has been )?"
            r"(?:not found|does not exist|not exist|decommissioned|deprecated|retired|no longer available)"
            r"|model_not_supported|model_decommissioned|deploymentnotfound|no endpoints found for|no models? loaded"
            r"|model identifier is invalid|(?:not|n't) have access to (?:the )?model|requested model is not supported"
            r"|unsupported model\b|^model (?:is )?not supported|non-serverless model",
        ),
    ),
    ("bad_request", (r"schema|tools\.\d+\.", r"^(?!.*(?:response_format|json_schema|structured))")),
    (
        "capability",
        (r"unknown variant `(?:image|file|input_|document|developer)|requires? .{0,30}--(?:jinja|enable-auto)",),
    ),
    (
        "capability",
        (r"not (?:a )?(?:multi-?modal|vision|vlm)|text-only|mmproj|at most 0 image|required for image input",),
    ),
    (
        "bad_generation",
        (
            r"failed to (?:parse|generate|call) (?:\w+ ){0,2}(?:tool|function|json|output)|error parsing tool call"
            r"|model (?:produced|generated) invalid|^token limit reached|model output (?:limit|could not)"
            r"|tool call validation failed",
        ),
    ),
    (
        "overloaded",
        (r"overloaded|(?:at|over|out of|no|insufficient) capacity|high demand|server is busy|loading model",),
    ),
    (
        "rate_limit",
        (r"rate[_ -]?limit|too[_ ]many[_ ](?:concurrent )?requests|throttl|resource[_ ]exhausted|concurrency",),
    ),
)
_BY_STATUS: dict[int, FailureClass] = {
    401: "auth",
    402: "quota",
    403: "auth",
    404: "model_not_found",
    408: "timeout",
    409: "overloaded",
    410: "model_not_found",
    413: "overflow",
    429: "rate_limit",
    451: "content_filter",
    498: "overloaded",
    499: "overloaded",
    504: "timeout",
    524: "timeout",
}
_ALLOWED: dict[int, tuple[FailureClass, ...]] = {
    401: ("auth", "quota", "model_not_found"),
    402: ("quota",),
    429: ("rate_limit", "quota", "overloaded"),
}
"""Statuses that can be trusted this far, whatever the words suggest."""

_FAULTS: tuple[tuple[Fault, str], ...] = (
    ("reasoning_field", r"reasoning_content.{0,40}(?:must be passed|is missing)|missing .?reasoning_content"),
    (
        "seal",
        r"signature|encrypted[_ ]content|reasoning_(?:content|details)|redacted_thinking|thinking\W+blocks?"
        r"|of type '?reasoning|required '?reasoning'? item|item with id '?rs_|\.(?:thinking\.thinking|reasoning)\b",
    ),
    ("call_id", r"(?:tool_calls\W+\d+\W+id|call[_ ]id|tool_use\.id)\b.{0,60}(?:too long|must be|pattern|length)"),
    (
        "cap_field",
        rf"use '?max_completion_tokens|(?:unsupported|unrecognized|unknown|extra).{{0,60}}{CAP}|{CAP}\W+extra",
    ),
    ("developer_role", r"(?:variant|support|role|value|tag)\W+developer\b|developer\W+(?:role|is not)"),
    ("stream_options", r"stream_options"),
    ("sampling", _SAMPLING),
    ("effort", _EFFORT),
    ("output_cap", rf"{CAP}|(?:output|completion) tokens|maximum tokens"),
    ("sampling", _SAMPLING),
    (
        "system_role",
        r"(?:role|support|variant)\W+(?:system|developer)|(?:system|developer)\W+(?:role|message|instruction)",
    ),
)
_FEATURES = (
    ("vision", r"image|vision|multi-?modal|vlm"),
    ("pdf", r"pdf|\bfiles?\b|document"),
    ("tools", r"tool(?!_choice)|function"),
)
_ONE_USE = (
    r"parallel|hosted tool|tool type|tool[_ ]choice (?:is|'|value)|strict|remote|urls? (?:are|is) not|\bone image"
    r"|more than|response[_ ](?:mime|format)|json mode|streaming|web_search|animated|together|combin|same time"
)
"""Words of a refusal that concerns one way of using a feature, which says nothing of the feature itself."""
_ACCEPTED = (
    r"(?:supported|valid|allowed|accepted|expected|available|one of|should be|must be)(?: \w+){0,3}?:? ?"
    rf"[\['\"`(]*(?=(?:{'|'.join(EFFORTS)})\b)"
)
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
    fault: Fault | None = "seal" if kind == "bad_request" else None
    return kind and Failure(kind, f"The model stopped with the reason {reason}.", 200, reason, fault=fault)


def classify(status: int, headers: Mapping[str, str], body: bytes) -> Failure:
    """`status` is 200 for an error inside a reply, and `body` is then that event or the whole reply."""
    said = complaint.read(body)
    message = said.message
    words = " | ".join([message, *said.facts[:16], *said.codes[:16], ""]).lower()
    inner = next((int(code) for code in said.codes if re.fullmatch(r"[45][0-9][0-9]", code)), 0)
    kind = _kind(status if status >= 400 else inner, words)
    refused = kind in ("bad_request", "capability")
    fault = next((name for name, pattern in _FAULTS if re.search(pattern, words)), None) if refused else None
    window, input_limit, input_tokens = figures.overflow(words) if kind == "overflow" else (None, None, None)
    lacks = kind == "capability" and not fault and not re.search(_ONE_USE, words)
    return Failure(
        kind,
        message or f"The provider answered {status} with no explanation.",
        status,
        code=next((code for code in said.codes if not code.isdigit() and code != "response.failed"), ""),
        retry_after=figures.wait(headers, words) if kind in ("rate_limit", "quota", "overloaded", "timeout") else None,
        waiting_helps=not (kind == "rate_limit" and figures.exceeds_allowance(words)),
        one_model=kind in ("quota", "auth")
        and status not in (401, 402)
        and bool(re.search(r"(?:\b|per)model\b", words)),
        window=window,
        input_limit=input_limit,
        input_tokens=input_tokens,
        max_output=figures.max_output(words) if fault == "output_cap" else None,
        fault=fault,
        efforts=_accepted_efforts(words) if fault == "effort" else (),
        feature=next((name for name, pattern in _FEATURES if lacks and re.search(pattern, words)), ""),
    )


def reconsidered(failure: Failure, last_read: bytes) -> Failure:
    """A 200 that its own dialect could not read may hold an error in another, as a proxy passed it on."""
    if (failure.kind, failure.status) != ("overloaded", 200) or last_read.lstrip().startswith(b"<"):
        return failure
    other = classify(200, {}, last_read)
    return failure if other.kind == "overloaded" else other


def _kind(status: int, words: str) -> FailureClass:
    allowed = _ALLOWED.get(status)
    for kind, patterns in _RULES:
        if (not allowed or kind in allowed) and all(re.search(pattern, words) for pattern in patterns):
            return kind
    # Some servers refuse a feature with a 500, but an outage is also "not available".
    refuses = status < 500 or (status < 502 and any(re.search(pattern, words) for _, pattern in _FEATURES))
    if not allowed and status != 403 and refuses and re.search(_UNSUPPORTED, words):
        return "capability"
    if status in _BY_STATUS:
        return _BY_STATUS[status]
    # A 424 reports a fault behind the provider.
    if (400 <= status < 500 and status != 424) or (
        not status and re.search(r"invalid[_ ](?:request|argument|prompt)", words)
    ):
        return "bad_request"
    return "timeout" if re.search(r"timed? ?out|deadline[_ ]exceeded", words) else "overloaded"


def _accepted_efforts(words: str) -> tuple[Effort, ...]:
    found = re.search(_ACCEPTED, words.replace("unsupported", "").replace("invalid", ""))
    listed = (
        re.findall(r"[a-z]+", re.split(r"[.|]|\b(?:got|but|not)\b", found.string[found.end() :])[0]) if found else []
    )
    return tuple(effort for effort in EFFORTS if effort in listed)
