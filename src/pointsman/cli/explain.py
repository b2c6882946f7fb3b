"""`pointsman explain`."""

import sys
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import click

from pointsman.cli.common import config_option, echo_json, json_option, plain

if TYPE_CHECKING:
    from pointsman.policy.decision import Decision


@click.command("explain")
@click.argument("prompt", nargs=-1, required=True)
@click.option("--model", default="auto", show_default=True, help="The model that the request names.")
@config_option
@json_option
def command(prompt: tuple[str, ...], model: str, config: Path | None, as_json: bool) -> None:
    """Show which model PROMPT would get, and why. No worker model is called. A PROMPT of - is read from input."""
    from pointsman import Router

    text = sys.stdin.buffer.read().decode(errors="replace") if prompt == ("-",) else " ".join(prompt)
    with Router.load(config) as router:
        decision = router.decide({"model": model, "messages": [{"role": "user", "content": text}]})
    if as_json:
        echo_json(decision)
    else:
        click.echo(plain(describe(decision)))


def describe(decision: "Decision") -> str:
    verdict: list[str | None] = [decision.kind, decision.difficulty]
    if decision.need is not None:
        verdict.append(f"need {decision.need:.2f}")
    if decision.confidence is not None:
        verdict.append(f"confidence {decision.confidence:.2f}")
    sections: dict[str, Sequence[str]] = {
        "model": [f"{decision.model} (tier {decision.tier}{', chosen explicitly' * decision.pinned})"],
        "effort": [decision.effort or "as the request has it"],
        "verdict": [", ".join(filter(None, verdict))] if any(verdict) else [],
        "why": decision.reasons,
        "fallbacks": [", ".join(decision.fallbacks)] if decision.fallbacks else [],
        "rejected": [f"{rejection.model}: {rejection.reason}" for rejection in decision.rejected],
    }
    return "\n".join(
        f"{'' if index else title:<10} {line}" for title, lines in sections.items() for index, line in enumerate(lines)
    )
