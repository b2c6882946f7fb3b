"""`pointsman explain`."""

import os
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import click

from pointsman.cli.options import config_option, json_option
from pointsman.cli.output import echo_json
from pointsman.cli.text import titled
from pointsman.cli.user_input import join_arguments, read_stdin

if TYPE_CHECKING:
    from pointsman.config.model import Document
    from pointsman.policy.decision import Decision
    from pointsman.policy.dial import DialStep

_AGENTS = ("claude-code", "codex", "opencode", "gemini-cli", "aider")


@click.command("explain")
@click.argument("prompt", nargs=-1, required=True)
@click.option("--model", default="auto", show_default=True, help="The model that the request names.")
@click.option("--agent", type=click.Choice(_AGENTS), help="Decide as if this coding agent had sent PROMPT.")
@config_option
@json_option
def command(prompt: tuple[str, ...], model: str, agent: str | None, config: Path | None, as_json: bool) -> None:
    """Show which model PROMPT would get, and why. No worker model is called. A PROMPT of - is read from input."""
    import msgspec

    from pointsman import Router, policy
    from pointsman.config import catalog_registry
    from pointsman.policy.decision import StateSnapshot
    from pointsman.signals.clients import CLIENTS

    text = read_stdin() if prompt == ("-",) else join_arguments(prompt)
    messages = [{"role": "system", "content": client.openings[0]} for client in CLIENTS if client.name == agent]
    with Router.load(_first_run_config(config) or config, project=".") as router:
        decision = router.decide({"model": model, "messages": [*messages, {"role": "user", "content": text}]})
        settings = router.engine.settings()
        snapshot = StateSnapshot(projects=router.engine.projects)
    registry = settings.registry if settings.registry.models else catalog_registry()
    steps = policy.dial(registry, settings.policy, agent or "", snapshot=snapshot)
    caution = policy.caution_for(registry, settings.policy, snapshot)
    if as_json:
        echo_json({**msgspec.to_builtins(decision), "caution": caution, "dial": steps})
    else:
        click.echo("\n".join([describe(decision), *titled({"caution": _dial(steps, caution)})]))


def _dial(steps: Sequence["DialStep"], caution: float) -> Iterator[str]:
    if steps:
        yield f"{caution:g} now. For a coding agent's conversation, by public boards, each step gives:"
    for step in steps:
        points = f"{step.points:g} points given up" if step.points > 0 else "nothing given up"
        guess = " (a guess)" if step.guess else ""
        yield f"{step.caution:<5g} {step.model} at {step.effort}: {points}, {step.cost:.0%} of the cost{guess}"


def _first_run_config(config: Path | None) -> "Document":
    """Returns the configuration that a first run would write, or an empty one after it. It probes nothing."""
    from pointsman.config import ConfigSource

    if not ConfigSource(config).is_unused():
        return {}
    from pointsman.config.discovery import discover

    document, _ = discover(os.environ, servers={})
    if document:
        providers = ", ".join(document["providers"])
        click.echo(f"Nothing is set up yet, so this is over what `pointsman serve` would add: {providers}.", err=True)
    return document


def describe(decision: "Decision") -> str:
    """A decision as the lines that the terminal shows."""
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
