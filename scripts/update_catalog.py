"""Writes src/pointsman/catalog/models.json from two maintained public data sets.

    pip install --upgrade --no-deps litellm && pip install --upgrade genai-prices
    python scripts/update_catalog.py

LiteLLM's price map is read as a file; the package is never imported. genai-prices supplies OpenRouter's prices.
"""

import json
import re
import sys
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from importlib import metadata
from pathlib import Path
from typing import Any

import msgspec

from pointsman.catalog import bundled, names
from pointsman.catalog.info import ModelInfo
from pointsman.catalog.providers import KNOWN, canonical
from pointsman.terms import EFFORTS, Effort, Tier

Row = dict[str, Any]
Catalog = dict[str, dict[str, ModelInfo]]

TODAY = datetime.now(UTC).date()
KEPT_AFTER_RETIREMENT = timedelta(days=365)  # Proxies and gateways go on serving a name for a while.
SOURCES = {
    "litellm": ("Copyright (c) 2023 Berri AI", "https://github.com/BerriAI/litellm"),
    "genai-prices": ("Copyright (c) Pydantic Services Inc.", "https://github.com/pydantic/genai-prices"),
}
NOT_FOR_CHAT = re.compile(r"^ft:|audio|realtime|search|guard|robotics|lyria|voxtral|learnlm|exp-|experimental|routers/")
TAKES_PDF = ("anthropic", "openai", "gemini", "mistral")

# Where a name misleads the naming rules, or says nothing to them. Model-labelled, from price and size.
TIERS: tuple[tuple[str, Tier], ...] = (
    (r"claude-mythos|gpt-5(-\d)?-pro$|o\d-pro$", "S"),
    (r"gpt-5(-\d)?(-codex)?$|o[13]$|qwen[\d-]+max$|mistral-large|minimax-m3$", "A"),
    (r"glm-.*(flash|air)|gpt-4(o|-1)$|mistral-medium|minimax-m|qwen[\d-]+plus$", "B"),
    (r"mistral-small", "C"),
)


def tier(model_id: str) -> Tier | None:
    base = names.base_name(model_id)
    return next((tier for pattern, tier in TIERS if re.match(pattern, base)), names.tier(model_id))


def efforts(provider: str, model_id: str, row: Row) -> tuple[Effort, ...] | None:
    if levels := row.get("reasoning_effort_levels"):
        return tuple(effort for effort in EFFORTS if effort in levels)
    if names.brand(model_id) == "gpt-oss":
        return ("low", "medium", "high")
    if provider not in bundled.MAKERS:
        return None
    if not row.get("supports_reasoning"):
        return ()
    if provider == "xai":
        return ("low", "high") if (4, 5) <= names.version(model_id) < (4, 20) else None
    usual = {"low", "medium", "high"}
    if provider == "anthropic":
        if not row.get("supports_adaptive_thinking"):
            return None  # Any level can be given as a budget.
        if not row.get("thinking_always_on"):
            usual.add("none")
    if provider == "gemini" and () < names.version(model_id) < (3,):
        usual.add("none")
    return tuple(effort for effort in EFFORTS if row.get(f"supports_{effort}_reasoning_effort", effort in usual))


def per_million(price: float | None) -> float | None:
    return None if price is None else round(price * 1e6, 6)


def prices(row: Row) -> Row:
    fresh, output = per_million(row.get("input_cost_per_token")), per_million(row.get("output_cost_per_token"))
    if not fresh or output is None:
        return {}  # The map writes an unknown price as zero.
    found: Row = {
        "price_in": fresh,
        "price_out": output,
        "price_cache_read": per_million(row.get("cache_read_input_token_cost")) or fresh,
        "price_cache_write": per_million(row.get("cache_creation_input_token_cost")) or fresh,
    }
    for key, price in row.items():
        if step := re.fullmatch(r"input_cost_per_token_above_(\d+)k_tokens", key):
            found["long_above"] = int(step[1]) * 1000
            found["long_price_in"] = per_million(price)
            found["long_price_out"] = per_million(row.get(key.replace("input", "output")))
    return found


def convert(provider: str, model_id: str, row: Row) -> ModelInfo:
    window, max_output = int(row["max_input_tokens"]), int(row.get("max_output_tokens") or 0)
    modalities = row.get("supported_modalities")
    reasons = provider == "openai" and row.get("supports_reasoning")
    return ModelInfo(
        tier=tier(model_id),
        window=window,
        max_output=max_output if 0 < max_output < window else None,  # The map repeats the window where there is no cap.
        vision=row.get("supports_vision", "image" in modalities if modalities else None),
        pdf=row.get("supports_pdf_input", None if provider in TAKES_PDF else False),
        tools=row.get("supports_function_calling"),
        efforts=efforts(provider, model_id, row),
        cap_field="max_completion_tokens" if reasons else None,
        sampling=row.get("supports_sampling_params", False if reasons else None),
        system_turns=row.get("supports_mid_conversation_system") if provider == "anthropic" else None,
        **prices(row),
    )


def current_rows(price_map: dict[str, Row]) -> Iterator[tuple[str, str, Row]]:
    oldest = (TODAY - KEPT_AFTER_RETIREMENT).isoformat()
    for key, row in price_map.items():
        source = row.get("litellm_provider", "")
        provider, model_id = canonical(source), key.removeprefix(f"{source}/")
        known = KNOWN.get(provider)
        if not known or not known.key_env or provider == "openrouter" or not row.get("max_input_tokens"):
            continue
        chats = row.get("mode") in ("chat", "responses") and row.get("supports_function_calling")
        wanted = (chats and not NOT_FOR_CHAT.search(model_id)) or provider == "typesafe"
        if wanted and row.get("deprecation_date", "9") > oldest:
            yield provider, model_id, row


def direct(price_map: dict[str, Row]) -> Catalog:
    catalog: Catalog = {name: {} for name, known in KNOWN.items() if known.key_env}
    for provider, model_id, row in current_rows(price_map):
        if model_id in KNOWN[provider].starters and row.get("deprecation_date", "9") <= TODAY.isoformat():
            sys.exit(f"{provider}@{model_id} is retired: choose another starter in catalog/providers.py")
        catalog[provider].setdefault(names.slug(model_id), convert(provider, model_id, row))
    for rows in catalog.values():
        for slug in list(rows):  # A snapshot needs a row only where it differs from its model.
            base = names.base_name(slug)
            if base != slug and rows.setdefault(base, rows[slug]) == rows[slug]:
                del rows[slug]
    return catalog


def openrouter(catalog: Catalog) -> dict[str, ModelInfo]:
    """OpenRouter's own prices for the models that the rest of the catalog describes."""
    from genai_prices.data import providers  # type: ignore[import-not-found]

    described = {slug for rows in catalog.values() for slug in rows}
    rows = {}
    for model in next(provider for provider in providers if provider.id == "openrouter").models:
        price = model.get_prices(datetime.now(UTC))
        if names.slug(model.id) not in described or not price.input_mtok or not price.output_mtok:
            continue
        row = {}
        for ours, theirs in (
            ("input_cost_per_token", price.input_mtok),
            ("output_cost_per_token", price.output_mtok),
            ("cache_read_input_token_cost", price.cache_read_mtok),
            ("cache_creation_input_token_cost", price.cache_write_mtok),
        ):
            row[ours] = float(getattr(theirs, "base", theirs) or 0) / 1e6
            for step in getattr(theirs, "tiers", ())[:1]:
                row[f"{ours}_above_{round(step.start / 1000)}k_tokens"] = float(step.price) / 1e6
        rows[names.slug(model.id)] = ModelInfo(window=model.context_window, **prices(row))
    return rows


def render(catalog: Catalog) -> str:
    """One model to a line, so that an update reads well as a diff."""
    sources = [
        {"name": name, "version": metadata.version(name), "licence": "MIT", "notice": notice, "url": url}
        for name, (notice, url) in SOURCES.items()
    ]
    sections = (
        f'"{provider}": {{\n'
        + ",\n".join(f' "{slug}": {msgspec.json.encode(info).decode()}' for slug, info in sorted(rows.items()))
        + "\n}"
        for provider, rows in catalog.items()
    )
    head = f'{{"updated": "{TODAY}",\n"sources": {json.dumps(sources, indent=1)},\n"models": {{\n'
    return head + ",\n".join(sections) + "\n}}\n"


def main() -> None:
    price_map = metadata.distribution("litellm").locate_file("litellm/model_prices_and_context_window_backup.json")
    catalog = direct(json.loads(Path(str(price_map)).read_bytes()))
    catalog["openrouter"] = openrouter(catalog)
    bundled.DATA.write_text(render(catalog), encoding="utf-8", newline="\n")
    print(f"Wrote {sum(map(len, catalog.values()))} models to {bundled.DATA}")


if __name__ == "__main__":
    main()
