"""What the user's own words ask of the router: "use NAME", and the words that rules look for."""

import re
import unicodedata

from msgspec.structs import replace

from pointsman.catalog import names, vendors
from pointsman.catalog.registry import Registry, cached_per_registry
from pointsman.policy import rules
from pointsman.policy.decision import StateSnapshot
from pointsman.policy.ladder import is_side_call
from pointsman.policy.ranking import in_order
from pointsman.signals.model import JudgeInput, Signals
from pointsman.terms import TIERS, Tier

_USE = re.compile(r"(?:please,? )?use (?:the |an? )?")
_LONGEST_REQUEST = 200
_LONGEST_OPENING = 24
_DECORATION = re.compile(r"[`*\"\u201c\u201d]")
_JOINER = re.compile(r"[^\S\n]+|(?<=\w)-(?=\w)|(?<=\d)\.(?=\d)")
_AFTER_NAME = re.compile(
    r"(?: model)?(?: instead of [\w ]{1,12})?"
    r"(?:$| ?(?:[,;!?\n\u2013\u2014\u3002]|\.(?!\w)|:(?![\d/]))| [-(]"
    r"| (?:for|to|and|then|on|here|now|please|pls|this|because|since|if|instead(?! of))\b)"
)
"""A name must end its phrase, so that "use opus encoding" and "use gpt instead of claude in app.py" stay tasks."""
_TIER_WORDS: dict[Tier, tuple[str, ...]] = {
    "S": ("strong", "stronger", "strongest", "best", "top"),
    "B": ("cheap", "cheaper", "cheapest", "small", "smaller"),
}


def with_prompt_steering(
    signals: Signals, judge_input: JudgeInput, registry: Registry, snapshot: StateSnapshot
) -> Signals:
    """The signals, with the model that the newest words ask for and the rules' words that they hold."""
    found = frozenset(word for word in rules.keywords(registry, snapshot) if _mentions(judge_input.words, word))
    # A subagent's instructions and a title's material are not the user speaking.
    asked = "" if signals.subagent or is_side_call(signals) else _asked_for(judge_input.words, registry)
    return replace(signals, asked_for=asked, keywords=found) if asked or found else signals


def _mentions(words: str, phrase: str) -> bool:
    """Whether the phrase stands in the words, and not inside a longer Latin word."""
    pattern = r"\s+".join(map(re.escape, _folded(phrase).split()))
    return re.search(rf"(?<![a-z0-9]){pattern}(?![a-z0-9])", _folded(words)) is not None


def _folded(text: str) -> str:
    """The text in one letter case, and with accents encoded in one way."""
    return unicodedata.normalize("NFKC", text).casefold()


def _asked_for(words: str, registry: Registry) -> str:
    """A model's name or a tier, if the words open with "use NAME"."""
    words = words[:_LONGEST_REQUEST]
    if "use" not in _folded(words[:_LONGEST_OPENING]):
        return ""
    text = _plain(words)
    if opening := _USE.match(text):
        for name, target in _names(registry):
            if text.startswith(name, opening.end()) and _AFTER_NAME.match(text, opening.end() + len(name)):
                return target
    return ""


def _plain(text: str) -> str:
    """One spelling for the many that people type: "`Haiku-5.5`" is "haiku 5 5"."""
    return _JOINER.sub(" ", _DECORATION.sub("", _folded(text))).strip()


@cached_per_registry
def _names(registry: Registry) -> list[tuple[str, str]]:
    """Each way to name a model or a tier, longest first. A shared name means the strongest model that has it."""
    targets: dict[str, str] = {f"{word} model": tier for tier, words in _TIER_WORDS.items() for word in words}
    for name, members in registry.pools.items():
        if not any(registry.models[member.model].tagged_pass for member in members):
            targets.setdefault(_plain(name), name)
    for model in in_order(registry, TIERS):
        line = vendors.line(model)
        brand = names.brand(model.base_id)
        family = (line, line.removeprefix(f"{brand}-"), f"{brand} {line}", brand) if line else (brand,)
        spoken = (*family, f"{line} {'.'.join(map(str, names.version(model.base_id)))}", model.id.partition(":")[0])
        for name in (model.name, model.label, model.id, *spoken):
            targets.setdefault(_plain(name), model.name)
    return sorted(((name, to) for name, to in targets.items() if name[:1].isalpha()), key=lambda pair: -len(pair[0]))
