"""The fuzzer's command. It exits with 1 if it finds anything."""

import time
from itertools import count, takewhile

import click

from benchmarks.fuzz.search import guided, search, try_seed
from benchmarks.fuzz.targets import TARGETS


@click.command()
@click.argument("names", nargs=-1, type=click.Choice(list(TARGETS)))
@click.option("--seconds", default=10, show_default=True, help="Of CPU, for each target.")
@click.option("--seed", default=0, help="The first seed. Each input has its own.")
@click.option("--grow", is_flag=True, help="Look for time that grows faster than the input.")
@click.option("--guide", is_flag=True, help="Steer by coverage. Needs `atheris`, and takes one target.")
@click.option("--once", is_flag=True, help="Try the one seed, and show its traceback.")
def main(names: tuple[str, ...], seconds: int, seed: int, grow: bool, guide: bool, once: bool) -> None:
    """Fuzz the named targets, or all of them."""
    if (guide or once) and len(names) != 1:
        raise click.UsageError("--guide and --once take exactly one target.")
    if guide:
        guided(names[0], seconds, seed)
    elif once:
        try_seed(names[0], seed, grow=grow)
    elif sum(_report(name, seconds, seed, grow) for name in names or TARGETS):
        raise SystemExit(1)


def _report(name: str, seconds: int, seed: int, grow: bool) -> int:
    end = time.process_time() + seconds
    tried, findings = search(name, takewhile(lambda _: time.process_time() < end, count(seed)), grow=grow)
    click.echo("\n  ".join([f"{name}: {tried:,} inputs, {len(findings)} findings", *findings]))
    return len(findings)


main()
