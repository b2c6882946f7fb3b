"""The bundled data file, which `scripts/update_catalog.py` writes."""

from functools import cache
from pathlib import Path

import msgspec

from pointsman.catalog import names
from pointsman.catalog.info import NOTHING, ModelInfo

DATA = Path(__file__).with_name("models.json")

MAKERS = frozenset({"anthropic", "openai", "gemini", "xai"})
"""Providers whose models are their own, and behave alike wherever they are resold."""


class _File(msgspec.Struct):
    models: dict[str, dict[str, msgspec.Raw]]
    """By provider, then slug. A row is decoded only when it is asked for."""


@cache
def _rows() -> dict[str, dict[str, msgspec.Raw]]:
    return msgspec.json.decode(DATA.read_bytes(), type=_File).models


def offered(provider: str, model_id: str) -> ModelInfo:
    """The model as this well-known provider sells it."""
    rows = _rows().get(provider, {})
    row = rows.get(names.slug(model_id)) or rows.get(names.base_name(model_id))
    return msgspec.json.decode(row, type=ModelInfo) if row else NOTHING


def anywhere(model_id: str) -> ModelInfo:
    """What holds for the model whoever serves it. That never includes a price."""
    for provider in _rows():
        if (info := offered(provider, model_id)) is NOTHING:
            continue
        if provider in MAKERS and names.brand(model_id) != "gemma":
            return info.without_prices()
        # Each host of an open model sets its own output cap and reasoning controls.
        return ModelInfo(tier=info.tier, window=info.window, vision=info.vision, pdf=info.pdf)
    return NOTHING
