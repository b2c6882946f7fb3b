"""What a model's name says about it. Rules match whole words, so `minimax` is not `mini`."""

import re
from typing import NamedTuple

from pointsman.terms import Tier

_WORD = re.compile(r"[a-z]+")
_SEPARATOR = re.compile(r"[.:_@]|(?<=\d)p(?=\d)")  # Fireworks writes 5.2 as 5p2.
_CLOUD_PREFIX = re.compile(r"^(?:[a-z]+\.)+(?=claude|gpt)")
_SNAPSHOT = re.compile(r"(?:-(?:20\d\d-?\d\d-?\d\d|latest))?(?:-v\d-\d)?$")
_VERSION = re.compile(r"(?<!\d)(\d{1,2})(?![\db])(?:-(\d{1,2})(?![\db]))?")
_BILLIONS = re.compile(r"(?<![a-z\d.])(\d{1,4}(?:\.\d+)?)([bm])(?![a-z])")

_BRANDS = frozenset({"claude", "gpt", "gemini", "grok", "deepseek", "glm", "kimi"})
_OPEN_BRANDS = ("gemma", "qwen", "llama")
_SMALL_WORDS = frozenset({"phi", "tinyllama", "smol", "smollm", "ministral", "tiny", "codellama", "codegemma"})
_SMALL_BILLIONS = 40
CLOSED_BRANDS = frozenset({"claude", "gpt", "gemini", "grok"})


class Rank(NamedTuple):
    tier: Tier
    family: int
    """The tie-break inside a tier, lower first."""


class _Rule(NamedTuple):
    brand: str
    """Empty: any."""
    words: str
    rank: Rank
    since: tuple[int, ...] = ()


SMALL = Rank("C", 30)
UNRECOGNISED = Rank("A", 19)

# The first match wins.
_RULES = (
    _Rule("", "mini", SMALL),
    _Rule("", "nano", SMALL),
    _Rule("gemini", "flash lite", SMALL),
    *(_Rule(brand, "", SMALL) for brand in ("gpt-oss", *_OPEN_BRANDS)),
    _Rule("claude", "fable", Rank("S", 0)),
    _Rule("claude", "opus", Rank("S", 1)),
    _Rule("gpt", "astra", Rank("S", 2)),
    _Rule("gemini", "carbon", Rank("S", 3)),
    _Rule("gpt", "sol", Rank("A", 10)),
    _Rule("grok", "", Rank("A", 11), since=(4, 5)),
    _Rule("claude", "sonnet", Rank("A", 12)),
    _Rule("gpt", "terra", Rank("A", 13)),
    _Rule("gemini", "argon", Rank("A", 14)),
    _Rule("gemini", "pro", Rank("A", 15)),
    _Rule("deepseek", "pro", Rank("A", 16)),
    _Rule("glm", "", Rank("A", 17)),
    _Rule("kimi", "", Rank("A", 18)),
    _Rule("claude", "haiku", Rank("B", 20)),
    _Rule("gpt", "luna", Rank("B", 21)),
    _Rule("gemini", "hydrogen", Rank("B", 22)),
    _Rule("gemini", "flash", Rank("B", 23)),
    _Rule("grok", "", Rank("B", 24)),
    _Rule("deepseek", "flash", Rank("B", 25)),
    _Rule("deepseek", "", Rank("B", 26)),
)


def slug(model_id: str) -> str:
    """One spelling for the many that hosts use: `anthropic/Claude-Opus-5.5` is `claude-opus-5-5`."""
    return _SEPARATOR.sub("-", _CLOUD_PREFIX.sub("", _last_part(model_id)))


def base_name(model_id: str) -> str:
    """The slug without a snapshot's date. Two providers serve the same model when this is equal."""
    return _SNAPSHOT.sub("", slug(model_id), count=1)


def brand(model_id: str) -> str:
    """The first maker's word in the name, or empty."""
    words = _WORD.findall(_last_part(model_id))
    for word in words:
        if word in _BRANDS:
            return "gpt-oss" if word == "gpt" and "oss" in words else word
        if word.startswith(_OPEN_BRANDS):
            return next(name for name in _OPEN_BRANDS if word.startswith(name))
    return ""


def version(model_id: str) -> tuple[int, ...]:
    """Major and minor as whole numbers, so that 4.20 comes after 4.5. Empty when the name has none."""
    match = _VERSION.search(base_name(model_id))
    return tuple(int(part) for part in match.groups() if part) if match else ()


def rank(model_id: str) -> Rank:
    name = _last_part(model_id)
    words, maker, number = set(_WORD.findall(name)), brand(name), version(name)
    for rule in _RULES:
        if rule.brand in ("", maker) and words.issuperset(rule.words.split()) and number >= rule.since:
            return rule.rank
    if words & _SMALL_WORDS or (maker == "gpt" and () < number < (4,)) or _few_parameters(name):
        return SMALL
    return UNRECOGNISED


def _last_part(model_id: str) -> str:
    return model_id.lower().rpartition("/")[2]


def _few_parameters(name: str) -> bool:
    size = _BILLIONS.search(name)
    if size is None:
        return False
    count = float(size[1])
    return count <= _SMALL_BILLIONS if size[2] == "b" else count >= 100  # `1m` is a window, `135m` a size.
