"""`pointsman explain`."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import click

from pointsman.cli.asking import piped, typed
from pointsman.cli.options import config_option, json_option
from pointsman.cli.output import echo_json
from pointsman.cli.text import titled

if TYPE_CHECKING:
    from pointsman.config.model import Document
    from pointsman.policy.decision import Decision


@click.command("explain")
@click.argument("prompt", nargs=-1, required=True)
@click.option("--model", default="auto", show_default=True, help="The model that the request names.")
@config_option
@json_option
def command(prompt: tuple[str, ...], model: str, config: Path | None, as_json: bool) -> None:
    """Show which model PROMPT would get, and why. No worker model is called. A PROMPT of - is read from input."""
    from pointsman import Router

    text = piped() if prompt == ("-",) else typed(prompt)
    with Router.load(_foreseen(config) or config) as router:
        decision = router.decide({"model": model, "messages": [{"role": "user", "content": text}]})
    if as_json:
        echo_json(decision)
    else:
        click.echo(describe(decision))


def _foreseen(config: Path | None) -> "Document":
    """Before the first run, what it would write for the keys that are set. Explaining writes and probes nothing."""
    from pointsman.config import Source

    if not Source(config).is_unused():
        return {}
    from pointsman.config.discovery import discover

    document, _ = discover(os.environ, servers={})
    if document:
        providers = ", ".join(document["providers"])
        click.echo(f"Nothing is set up yet, so this is over what `pointsman serve` would add: {providers}.", err=True)
    return document


def describe(decision: "Decision") -> str:
    sure = "" if decision.confidence is None else f" ({decision.confidence:.0%} sure)"
    verdict = [
        decision.kind and decision.kind + sure,
        decision.difficulty and f"difficulty {decision.difficulty}",
        None if decision.need is None else f"need for a stronger model {decision.need:.2f} of 1",
    ]
    sections: dict[str, Sequence[str]] = {
        "model": [f"{decision.model} (tier {decision.tier}{', chosen explicitly' * decision.pinned})"],
        "effort": [decision.effort or "as the request has it"],
        "verdict": [", ".join(filter(None, verdict))],
        "why": decision.reasons,
        "fallbacks": [", ".join(decision.fallbacks)],
        "rejected": [f"{rejection.model}: {rejection.reason}" for rejection in decision.rejected],
    }
    return "\n".join(titled(sections))
