"""Checks of the configuration, and of what is known about each model."""

import os
from collections.abc import Callable, Iterator
from pathlib import Path

from msgspec import Struct

from pointsman.catalog.model import Model
from pointsman.catalog.providers import KNOWN
from pointsman.catalog.registry import Registry
from pointsman.cli.doctor.finding import Finding
from pointsman.cli.text import counted, some
from pointsman.config import Settings
from pointsman.errors import ConfigError
from pointsman.policy import check_rules

AGENT_WINDOW = 32_000
"""Below this, a coding agent's instructions and tools leave little room for its work."""


class _Warning(Struct, frozen=True):
    check: str
    applies: Callable[[Model], bool]
    message: str
    fix: str


_WARNINGS = (
    _Warning(
        "prices",
        lambda model: bool(model.provider.cloud) and model.prices is None and not model.base_model,
        "The catalog does not know {}, which may be the name of a deployment.",
        'Say which model it is: "model_info": {"MODEL": {"base_model": "gpt-6.1-terra"}}.',
    ),
    _Warning(
        "windows",
        lambda model: model.window is None,
        "The window is unknown for {}, so a prompt that is too large is found out only by sending it.",
        'Give it in the configuration: "model_info": {"MODEL": {"window": TOKENS}}.',
    ),
    _Warning(
        "windows",
        lambda model: (model.window or AGENT_WINDOW) < AGENT_WINDOW,
        f"The window is under {AGENT_WINDOW:,} tokens for {{}}, which is tight for a coding agent.",
        "Start its server with a larger one: OLLAMA_CONTEXT_LENGTH for Ollama, --ctx-size for llama.cpp.",
    ),
    _Warning(
        "tiers",
        lambda model: model.tier_source == "guess" and not model.tagged_pass,
        "The tier is a guess from the name for {}.",
        "Confirm or change it: pointsman model tier MODEL S|A|B|C",
    ),
    _Warning(
        "prices",
        lambda model: model.prices is None,
        "The price is unknown for {}, so reports leave it out and budgets have to guess.",
        'Give USD per million tokens: "model_info": {"MODEL": {"price_in": IN, "price_out": OUT}}.',
    ),
)
_ALL_CLEAR = {"windows": "Every window is known.", "tiers": "No tier is a guess.", "prices": "Every price is known."}


def configuration(path: Path, settings: Settings) -> Iterator[Finding]:
    """Checks that the configuration gives models to choose from."""
    registry = settings.registry
    origin = "POINTSMAN_ENDPOINT_URL" if registry.endpoint_mode else path
    if count := len(registry.with_embeddings.models):
        models = counted(count, "model")
        yield Finding("config", "ok", f"{origin} gives {models}, under the {settings.policy.preset} policy.")
    else:
        absent = not registry.endpoint_mode and not path.exists()
        message = f"There is no {path} yet." if absent else f"{origin} gives no model."
        yield Finding("config", "fail", message, _first_model_advice(registry, absent))
    if registry.models and all(model.tagged_pass for model in registry.models.values()):
        message = "Every model has the tier pass, so auto has nothing to choose."
        yield Finding("config", "fail", message, "pointsman model tier MODEL none")
    try:
        check_rules(registry.steering, registry, str(path))
    except ConfigError as error:
        yield Finding("config", "fail", error.message, "Correct or remove that rule. It stops every request.")
    for warning in settings.warnings:
        yield Finding("config", "warn", warning, "Correct or remove that entry.")


def _first_model_advice(registry: Registry, absent: bool) -> str:
    if registry.endpoint_mode:
        return "Start the endpoint, or name a model in POINTSMAN_ENDPOINT_MODEL."
    found = [known.key_env for known in KNOWN.values() if known.starters and os.environ.get(known.key_env)]
    if absent and found:
        return f"Run `pointsman model` or `pointsman serve`, which will find {some(found)} and write it."
    command = "pointsman model" if absent else "pointsman model add PROVIDER"
    return f"Set a key such as OPENAI_API_KEY, or start a local server, and run `{command}`. Or `pointsman login URL`."


def facts(registry: Registry) -> Iterator[Finding]:
    """Checks that each model has a known window, tier and price."""
    models = list(registry.models.values())
    if registry.endpoint_mode:
        models = [model for model in models if not model.tagged_pass]
    for check, all_clear in _ALL_CLEAR.items() if models else ():
        if check == "tiers" and (registry.endpoint_mode or len(models) == 1):
            continue  # There is no choice for a tier to decide.
        warnings = [
            Finding(check, "warn", rule.message.format(some(names)), rule.fix)
            for rule in _WARNINGS
            if rule.check == check and (names := [model.name for model in models if rule.applies(model)])
        ]
        yield from warnings or [Finding(check, "ok", all_clear)]
