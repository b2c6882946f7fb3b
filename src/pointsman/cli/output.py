"""Writing to the terminal or a pipe: JSON, CSV, tables and progress."""

import csv
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING

import click

from pointsman.cli.text import line

if TYPE_CHECKING:
    from rich.console import Console

_FORMULA = ("=", "+", "-", "@")


def console(*, stderr: bool = False) -> "Console":
    """It reads no markup in strings, so style them with `rich.text.Text`. It honours `NO_COLOR`."""
    from rich.console import Console

    return Console(stderr=stderr, markup=False, emoji=False, highlight=False)


def screen() -> "Console":
    """Only a terminal has a width to fit. In a pipe or a file, nothing is cut or wrapped."""
    out = console()
    if not out.is_terminal:
        out.width = 10_000
    return out


def echo_json(value: object) -> None:
    import msgspec

    click.echo(msgspec.json.format(msgspec.json.encode(value)))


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
