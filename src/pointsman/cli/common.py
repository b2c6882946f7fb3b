"""Options and output that commands share."""

import re
from pathlib import Path
from typing import TYPE_CHECKING

import click

if TYPE_CHECKING:
    from rich.console import Console

config_option = click.option(
    "--config", type=click.Path(dir_okay=False, path_type=Path), help="The configuration file to use."
)
json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON.")

_CONTROLS = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def plain(text: str) -> str:
    """Text that a terminal shows and does not obey. Line breaks and tabs stay."""
    return _CONTROLS.sub(lambda found: ascii(found[0])[1:-1], text)


def console(*, stderr: bool = False) -> "Console":
    """It reads no markup in strings, so style them with `rich.text.Text`. It honours `NO_COLOR`."""
    from rich.console import Console

    return Console(stderr=stderr, markup=False, emoji=False, highlight=False)


def echo_json(value: object) -> None:
    import msgspec

    click.echo(msgspec.json.format(msgspec.json.encode(value)))
