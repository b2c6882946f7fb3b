"""`pointsman demo`."""

import signal
import sys
import time
from collections.abc import Sequence
from contextlib import suppress
from itertools import groupby
from typing import TYPE_CHECKING

import click

from pointsman.cli.options import json_option, port_option
from pointsman.cli.output import console, echo_json
from pointsman.cli.text import usd

if TYPE_CHECKING:
    from pointsman.demo.runner import DemoRunner
    from pointsman.demo.scenes import Scene
    from pointsman.ledger.row import Row

PACE = 4
"""Seconds between the simulated requests that keep the page alive."""


@click.command("demo")
@click.option("--serve/--no-serve", default=None, help="Keep the page up until Ctrl-C.  [default: only at a terminal]")
@port_option(0)
@json_option
def command(serve: bool | None, port: int, as_json: bool) -> None:
    """See routing, a rescue and an overflow on simulated providers.

    It needs no key, calls nothing outside this machine, and leaves your configuration and ledger alone.
    """
    from pointsman.demo.runner import NOTICE, running_demo
    from pointsman.demo.scenes import SHOWN
    from pointsman.ledger.documents import in_full

    if serve is None:
        serve = sys.stdout.isatty() and not as_json
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # So that the temporary ledger is removed.
    with running_demo(port) as runner:
        runner.fill_history()
        played = [(scene, runner.play(scene)) for scene in SHOWN]
        if as_json:
            requests = [{**in_full(row), "prompt": scene.prompt} for scene, row in played]
            echo_json({"simulated": True, "page": runner.link if serve else None, "requests": requests})
        else:
            _print_scenes(NOTICE, played, runner.link if serve else "")
        if serve:
            _send_until_interrupted(runner)


def _print_scenes(notice: str, played: Sequence[tuple["Scene", "Row"]], link: str) -> None:
    out = console()
    out.soft_wrap = True
    out.print(notice, style="yellow")
    for act, scenes in groupby(played, lambda pair: pair[0].act):
        out.print(f"\n{act}", style="bold")
        for scene, row in scenes:
            out.print(f"\n  > {scene.prompt}")
            for text, style in _describe(row):
                out.print(f"    {text}", style=style)
    cost = sum(row.cost or 0 for _, row in played)
    top = sum(row.top_cost or 0 for _, row in played)
    out.print(f"\nAt the simulated prices these cost {usd(cost)}, against {usd(top)} on the top model.")
    out.print("For real models, set a provider's key and run `pointsman serve` or `pointsman run claude`.\n")
    if link:
        out.print(f"The page, with a simulated day of traffic: {link}", style="bold")
        out.print("Ctrl-C stops the demo.")
    else:
        out.print("`pointsman demo --serve` keeps the page up.")


def _describe(row: "Row") -> list[tuple[str, str]]:
    """Returns a request's reasons and attempts, as lines with their styles."""
    lines = [(reason, "dim") for reason in (row.decision.reasons if row.decision else ())]
    for attempt in row.attempts:
        if failure := attempt.failure:
            lines.append((f"{attempt.model} failed: {failure.status} {failure.kind}, {failure.message!r}", "yellow"))
        else:
            lines.append((f"{attempt.model} answered for {usd(attempt.cost)}", "green"))
    return lines


def _send_until_interrupted(runner: "DemoRunner") -> None:
    with suppress(KeyboardInterrupt):
        while True:
            runner.play_everyday()
            time.sleep(PACE)
