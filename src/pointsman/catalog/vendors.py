"""Each vendor's model at each altitude (its triple), and fallback chains. Both name product lines, not versions."""

from collections.abc import Iterable, Sequence
from fnmatch import fnmatchcase

from pointsman.catalog import names
from pointsman.catalog.model import Model
from pointsman.catalog.providers import canonical
from pointsman.terms import ALTITUDES, Altitude

DEFAULT_VENDOR = "openai"
"""Applies only behind a gateway that names none."""

# A line's label, and the base names that belong to it. The first match wins.
LINES = {
    "fable": "claude-fable*",
    "opus": "claude-opus*",
    "sonnet": "claude-sonnet*",
    "haiku": "claude-haiku*",
    "astra": "gpt-*-astra",
    "sol": "gpt-*-sol",
    "terra": "gpt-*-terra",
    "luna": "gpt-*-luna",
    "gemini-pro": "gemini*-pro*",
    "gemini-flash-lite": "gemini*-flash-lite*",
    "gemini-flash": "gemini*-flash*",
    "grok": "grok-4-[5-9]",
    "kimi-k3": "kimi-k3",
    "kimi-k2p7-code": "kimi-k2-7-code",
    "kimi-k2p6": "kimi-k2-6",
    "glm-5p1": "glm-5-1",
    "glm-5p2": "glm-5-[2-9]",
    "gpt-oss-120b": "gpt-oss-120b",
    "deepseek-v4-pro": "deepseek-v4-pro",
    "minimax-m3": "minimax-m3",
}

# Frontier, balanced, cheap.
_TRIPLES = {
    "openai": ("sol", "terra", "luna"),
    "anthropic": ("opus", "sonnet", "haiku"),
    "gemini": ("gemini-pro", "gemini-flash", "gemini-flash-lite"),
    "xai": ("grok", "grok", "grok"),
    "fireworks": ("kimi-k3", "kimi-k2p7-code", "glm-5p2"),
}
_STAND_INS: dict[Altitude, str] = {"frontier": "S", "balanced": "A", "cheap": "BC"}

_CHAINS = {
    "fable": ("sol",),
    "opus": ("terra",),
    "sonnet": ("terra",),
    "haiku": ("luna",),
    "astra": ("sol",),
    "sol": ("terra",),
    "terra": ("luna",),
    "luna": ("terra",),
    "gemini-pro": ("gemini-flash", "terra"),
    "gemini-flash": ("gemini-pro", "luna"),
    "gemini-flash-lite": ("gemini-flash",),
    "grok": ("terra",),
    "kimi-k3": ("kimi-k2p7-code", "terra"),
    "kimi-k2p7-code": ("glm-5p2", "terra"),
    "kimi-k2p6": ("kimi-k2p7-code", "terra"),
    "glm-5p1": ("glm-5p2",),
    "glm-5p2": ("kimi-k2p7-code", "terra"),
    "gpt-oss-120b": ("glm-5p2",),
    "deepseek-v4-pro": ("glm-5p2",),
    "minimax-m3": ("glm-5p2",),
}


def line(model: Model) -> str:
    """The product line, by label or id. Empty when the catalog knows none."""
    for label in (model.label, model.id):
        if label in LINES:
            return label
    base = names.base_name(model.base_id)
    return next((label for label, pattern in LINES.items() if fnmatchcase(base, pattern)), "")


def by_line(models: Iterable[Model]) -> dict[str, str]:
    """The name of the first model of each line."""
    found: dict[str, str] = {}
    for model in models:
        found.setdefault(line(model), model.name)
    return found


def chain(model: Model, lines: dict[str, str]) -> tuple[str, ...]:
    """The catalog's fallbacks for a model, as names. `lines` is from `by_line`."""
    return tuple(lines[label] for label in _CHAINS.get(line(model), ()) if label in lines)


def triple(vendor: str, members: Sequence[Model]) -> dict[Altitude, str]:
    """The catalog's member at each altitude, else the first of that altitude's tier, else none."""
    members = [model for model in members if not model.tagged_pass]
    lines = by_line(members)
    listed = dict(zip(ALTITUDES, _TRIPLES.get(canonical(vendor), ()), strict=False))
    found: dict[Altitude, str] = {}
    for altitude, tiers in _STAND_INS.items():
        stand_ins = (model.name for tier in tiers for model in members if model.tier == tier)
        if name := lines.get(listed.get(altitude, "-")) or next(stand_ins, ""):
            found[altitude] = name
    return found
