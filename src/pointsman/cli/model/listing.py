"""The registered models, as a table and as JSON."""

from typing import TYPE_CHECKING

import click

from pointsman.cli.output import print_table
from pointsman.cli.text import line

if TYPE_CHECKING:
    from pointsman.catalog.model import Model
    from pointsman.catalog.registry import Registry
    from pointsman.config import Settings

COLUMNS = ("Model", "Tier", "Payer", "Window", "$/M in, out")
NO_MODELS = (
    "No model is registered. Add one with `pointsman model add PROVIDER@MODEL`, or choose from a provider's own list "
    "with `pointsman model add PROVIDER`."
)


def cells(model: "Model") -> list[str]:
    """A model's row in the table."""
    from pointsman.money import NANO

    prices = model.prices
    tier = "pass" if model.tagged_pass else model.tier + "?" * (model.tier_source == "guess")
    return [
        model.name,
        "embedding" if model.embedding else tier,
        model.payer.replace("_", " "),
        f"{model.window:,}" if model.window else "unknown",
        f"{prices.fresh / NANO:g}, {prices.output / NANO:g}" if prices else "unknown",
    ]


def assignments(registry: "Registry") -> dict[str, str]:
    """Returns the model that has each role, and the dispatcher and the summariser."""
    held = {str(role): name for role, name in registry.roles.items()}
    held |= {"dispatcher": registry.dispatcher, "summariser": registry.summariser}
    return {duty: name for duty, name in held.items() if name}


def remarks(settings: "Settings") -> list[str]:
    """The warnings and notes to show with the table."""
    return list(dict.fromkeys((*settings.warnings, *settings.registry.notes)))


def show(settings: "Settings") -> None:
    """Prints the table of models."""
    registry = settings.registry.with_embeddings
    for remark in remarks(settings):
        click.echo(f"Note: {line(remark)}", err=True)
    if not registry.models:
        click.echo(NO_MODELS)
        return
    rows = [cells(model) for model in registry.models.values()]
    print_table(COLUMNS, rows, names=3)
    click.echo()
    facts = {**assignments(registry), "decision": settings.config.decision_model, "policy": settings.policy.preset}
    for title, value in facts.items():
        click.echo(f"{title:<11} {line(value)}")
    if registry.endpoint_mode:
        click.echo("POINTSMAN_ENDPOINT_URL is set, so only that endpoint is used, and its first model serves.")
    elif any(row[1].endswith("?") for row in rows):
        click.echo("? marks a tier guessed from the name. `pointsman model tier` sets it.")


def document(settings: "Settings") -> dict[str, object]:
    """The models and their settings, for `--json`."""
    registry = settings.registry.with_embeddings
    return {
        "models": [_facts(model) for model in registry.models.values()],
        "roles": registry.roles,
        "dispatcher": registry.dispatcher,
        "summariser": registry.summariser,
        "decision": settings.config.decision_model,
        "policy": settings.policy.preset,
        "notes": remarks(settings),
    }


def _facts(model: "Model") -> dict[str, object]:
    from pointsman.money import dollars

    return {
        "name": model.name,
        "label": model.label,
        "vendor": model.vendor,
        "tier": model.tier,
        "tier_source": model.tier_source,
        "pass": model.tagged_pass,
        "payer": model.payer,
        "window": model.window,
        "price_in_usd": dollars(model.prices.fresh) if model.prices else None,
        "price_out_usd": dollars(model.prices.output) if model.prices else None,
    }
