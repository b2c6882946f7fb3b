"""The program that an agent runs to fill its status line: `python -m pointsman.cli.status_line ORIGIN LAUNCH`."""

import os
import sys

import click

from pointsman.cli.receipt import status
from pointsman.errors import PointsmanError
from pointsman.launch.link import Link
from pointsman.state.launches import Tally


def main(origin: str, launch_id: str) -> str:
    try:
        return status(Link(origin, os.environ.get("POINTSMAN_TOKEN", "")).call("GET", f"/v1/launch/{launch_id}", Tally))
    except PointsmanError:
        return "Pointsman: no status from the router"


if __name__ == "__main__":
    click.echo(main(*sys.argv[1:]))
