"""Options and output that `log`, `stats` and `replay` share."""

import csv
import re
import sys
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING

import click

from pointsman.cli.common import console, plain

if TYPE_CHECKING:
    from rich.console import Console

_UNITS = {"s": 1, "m": 60, "h": 3600, "d": 86_400, "w": 604_800}
_FORMULA = ("=", "+", "-", "@")


def _moment(_context: click.Context, _option: click.Parameter, text: str | None) -> float:
    if text is None:
        return 0
    if found := re.fullmatch(r"(\d{1,9}(?:\.\d+)?) ?([smhdw])", text):
        return time.time() - float(found[1]) * _UNITS[found[2]]
    try:
        return datetime.fromisoformat(datetime.now().date().isoformat() if text == "today" else text).timestamp()
    except (ValueError, OverflowError, OSError):
        raise click.BadParameter("Give an age such as 30m, 12h or 7d, a date such as 2026-12-01, or today.") from None


def _ledger_path(_context: click.Context, _option: click.Parameter, path: Path | None) -> Path:
    from pointsman.config import home
    from pointsman.ledger.database import FILE_NAME

    return path or home() / FILE_NAME


since_option = click.option(
    "--since", metavar="WHEN", callback=_moment, help="An age (30m, 12h, 7d), a local date or time, or today."
)
ledger_option = click.option(
    "--ledger",
    type=click.Path(exists=True, dir_okay=False, path_type=Path),
    callback=_ledger_path,
    help="The ledger to read, if not the usual one.",
)
csv_option = click.option("--csv", "as_csv", is_flag=True, help="Print CSV.")


def one_format(as_json: bool, as_csv: bool) -> None:
    if as_json and as_csv:
        raise click.UsageError("Choose --json or --csv, not both.")


def nothing_yet(ledger: Path, config: Path | None, since: float) -> str:
    from pointsman.config import Source
    from pointsman.ledger.history import recent

    if since and (newest := recent(ledger, 1)):
        return f"No request in that period. The newest came at {local_time(newest[0].row.at)}: try an earlier --since."
    if not Source(config).current().config.ledger.enabled:
        return "No request is recorded, because the configuration sets ledger.enabled to false."
    return (
        f"No request is recorded yet in {line(str(ledger))}.\n"
        "Send some through `pointsman run AGENT`, `pointsman serve` or the library, then look again."
    )


def line(text: str) -> str:
    """Someone else's text, kept to one harmless line."""
    return plain(text).replace("\n", "\\n").replace("\t", " ")


def local_time(at: float) -> str:
    return f"{datetime.fromtimestamp(at):%Y-%m-%d %H:%M:%S}"


def usd(amount: int | None) -> str:
    """Rounded for reading, but never to nothing."""
    from pointsman.money import NANO, dollars

    if amount is None:
        return "unknown"
    size = abs(amount)
    places = 2 if size >= NANO or not size else 4 if size >= NANO // 1000 else 6
    return f"{'-' * (amount < 0)}${dollars(size) if 0 < size < 1000 else f'{size / NANO:,.{places}f}'}"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def screen() -> "Console":
    """Only a terminal has a width to fit. In a pipe or a file, nothing is cut or wrapped."""
    out = console()
    if not out.is_terminal:
        out.width = 10_000
    return out


def print_table(heads: Sequence[str], rows: Iterable[Sequence[str]], *, names: int = 1) -> None:
    """The first `names` columns hold words, and the rest figures."""
    from rich.table import Table

    table = Table(box=None, pad_edge=False, header_style="bold")
    for index, head in enumerate(heads):
        table.add_column(head, justify="left" if index < names else "right", overflow="fold", no_wrap=index >= names)
    for row in rows:
        table.add_row(*map(line, row))
    screen().print("", table)


def print_csv(heads: Sequence[str], rows: Iterable[Mapping[str, object]]) -> None:
    writer = csv.writer(sys.stdout, lineterminator="\n")
    writer.writerow(heads)
    for row in rows:
        writer.writerow([_cell(head, row[head]) for head in heads])
        sys.stdout.flush()


def _cell(head: str, value: object) -> object:
    if head.endswith("_usd"):
        return value or "unknown"  # A spreadsheet would add up an empty cell as zero.
    if not isinstance(value, str):
        return value
    text = line(value)
    return f"'{text}" if text.lstrip().startswith(_FORMULA) else text


@contextmanager
def progress_bar(label: str) -> Iterator[Callable[[int, int], None]]:
    """On standard error, if that is a terminal. It leaves nothing behind."""
    from rich.progress import Progress

    out = console(stderr=True)
    if not out.is_terminal:
        yield lambda done, count: None
        return
    with Progress(console=out, transient=True) as bar:
        task = bar.add_task(label, total=None)
        yield lambda done, count: bar.update(task, completed=done, total=count)
