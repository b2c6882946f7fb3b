"""The database, for the length of one command."""

from contextlib import closing
from typing import TYPE_CHECKING

import click

if TYPE_CHECKING:
    from pointsman.gateway.database import Database


def database() -> "Database":
    from pointsman.gateway.database import Database

    return click.get_current_context().with_resource(closing(Database()))
