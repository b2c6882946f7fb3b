"""The numbers in an error's words, read by what they mean: windows, sizes, caps and waits. Words are lower case."""

import re
from collections.abc import Mapping
from email.utils import mktime_tz, parsedate_tz

_NUMBER = r"(?<![\w.-])(?<!bytes: )(\d{1,3}(?:,\d{3}){1,3}|\d{1,10}k?)(?![\w-]|\.\d| (?:bytes|char))"
_IS = r"[ `'\"(=:]*+(?:is |of |to |at |for this model is |set to )?(?:only |just )?[ (=:]*+"
CAP = r"max[_ ]?(?:completion|output|new)?[_ ]?tokens"


def _patterns(*shapes: str) -> list[str]:
    """In each shape, `#` is the number to read and `~` is the filler before it. They compile at first use."""
    return [shape.replace("#", _NUMBER).replace("~", _IS) for shape in shapes]


_WINDOW = _patterns(
    r"n_ctx~#",
    r"> # (?:tokens )?maximum",
    r"exceed\w* context limit: \d+ \+ \d+ > #",
    r"(?:max(?:imum)?|model's|available|loaded with(?: an?)?)(?: \w+){0,2}? (?:context|prompt|input|sequence|model)"
    r"(?:[_ ](?:length|window|size|tokens|len|limit)){1,2}~#",
    r"#(?: tokens?)? (?:maximum|max) (?:context|input|prompt)",
    r"#[ -]tokens? (?:context|limit|window)",
    r"context(?:[_ ](?:length|window|size|limit)){1,2}~#",
    r"(?:number of tokens allowed|max_model_len|max_seq_len|max_input_tokens|max_prompt_tokens|max(?:imum)? size)~#",
    r"range of input length should be \[\d+, #",
    r"(?:must be <=|must have less than|supports? (?:up to|at most|only)|only supports?|can handle|cannot exceed"
    r"|allows?(?: up to)?) #",
    r"(?:limit|maximum|max|allowed)(?: length| tokens)?~#",
    r"\d(?: tokens)? >=? #",
)
_OUTPUT = _patterns(
    r"# (?:tokens )?(?:in|for) the (?:completion|output)",
    r"requested # (?:output|completion) tokens",
    r"(?:generation|output|completion) length~#",
    r"context limit: \d+ \+ #",
    r"and # `?max_new_tokens",
    rf"{CAP}'? is too large: #",
    rf"{CAP}[`'\"]? ?[(=:] ?#",
)
_TOTAL = _patterns(r"requested (?:about |a total of |up to )?# tokens", r"total of (?:at least )?# tokens")
_INPUT = _patterns(
    r"n_prompt_tokens: #",
    r"context limit: # \+",
    r"# (?:input |prompt |`inputs` )tokens",
    r"(?:too long|resulted in|contains|n_keep|token count|(?:input|prompt|current) \(?length|requested"
    r"|request|input|prompt)~#",
    r"keep the first #",
)
_MOST_OUTPUT = _patterns(
    r"\d > #",
    r"(?:at most|less than or equal to|<=|up to|no more than|not exceed|exceeds the \w+ of|above|greater than) `?#",
    r"(?:\[|between |from )\d(?: \(inclusive\))?(?:, ?| and | to )#",
    r"(?:maximum|limit)(?: \w+){0,4}?~#",
)
_SMALLEST_GUESSED_WINDOW = 4096
_DURATION = r"(\d{1,9}(?:\.\d+)?) ?(ms|millis|s|m|h|d)[a-z]* ?"
_WAIT = rf"(?:try again|retry|wait|resets?|retrydelay:)(?: in| after| for)? (?:about )?((?:{_DURATION})+)"
_UNITS = {"ms": 0.001, "millis": 0.001, "s": 1, "m": 60, "h": 3600, "d": 86_400}


def overflow(words: str) -> tuple[int | None, int | None, int | None]:
    """The window, the input that would have fitted beside the output cap, and the input's size."""
    words = words.replace("limit (2013)", "")  # MiniMax's error number.
    window, output, total = _first(_WINDOW, words), _first(_OUTPUT, words) or 0, _first(_TOTAL, words)
    size = total - output if total else _first(_INPUT, words)
    if window is None:
        known = {size, output, total, *map(_value, re.findall(rf"\bby {_NUMBER}", words))}
        numbers = {_value(number) for number in re.findall(_NUMBER, words)} - known
        window = min((number for number in numbers if number >= _SMALLEST_GUESSED_WINDOW), default=None)
    if size and f"at least {size} input" in words:
        size = None  # The server stopped counting as soon as the input did not fit.
    return window, window and max(window - output, 0), size if size != window else None


def max_output(words: str) -> int | None:
    most = _first(_MOST_OUTPUT, words)
    return most - 1 if most and f"{most} (exclusive)" in words else most


def wait(headers: Mapping[str, str], words: str) -> float | None:
    """Seconds until a retry may succeed: the longest that any header gives, else what the words say."""
    named = {name.lower(): value.strip() for name, value in headers.items()}
    stated = [seconds for name in ("retry-after", "retry-after-ms") if (seconds := _header(name, named)) is not None]
    if stated:
        return max(stated)
    found = re.search(_WAIT, words)
    return sum(float(count) * _UNITS[unit] for count, unit in re.findall(_DURATION, found[1])) if found else None


def exceeds_allowance(words: str) -> bool:
    """Whether one request is larger than a whole rate allowance."""
    limit, requested = _first(_patterns(r"limit #"), words), _first(_patterns(r"requested #"), words)
    return "request too large" in words or bool(limit and requested and requested > limit)


def _header(name: str, headers: Mapping[str, str]) -> float | None:
    """A date counts from the reply's own `Date`, so the two machines' clocks need not agree."""
    value = headers.get(name, "")
    if re.fullmatch(r"\d{1,12}(?:\.\d+)?", value, re.ASCII):
        return float(value) / (1000 if name.endswith("-ms") else 1)
    until, now = _moment(value), _moment(headers.get("date", ""))
    return None if until is None or now is None else max(until - now, 0)


def _moment(text: str) -> int | None:
    date = parsedate_tz(text)
    return mktime_tz(date) if date and date[0] < 10_000 else None


def _first(patterns: list[str], words: str) -> int | None:
    return next((_value(found[1]) for pattern in patterns if (found := re.search(pattern, words))), None)


def _value(number: str) -> int:
    return int(number[:-1]) * 1000 if number.endswith("k") else int(number.replace(",", ""))
