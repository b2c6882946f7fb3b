"""`pointsman logout`."""

import click

from pointsman.cli.desk import Desk, at_desk
from pointsman.cli.keys import gateway_of
from pointsman.cli.text import line


@click.command("logout")
@click.argument("name", required=False)
@at_desk
def command(desk: Desk, name: str | None) -> None:
    """Sign out of a gateway. NAME is needed only if you have several.

    Its key, and the settings that name its models, leave the configuration. The key itself stays valid until the
    gateway's operator revokes it, and your own provider keys stay in its vault.
    """
    from pointsman.config import entries

    gateway = gateway_of(desk, name, "pointsman logout NAME")
    desk.edit(entries.drop(desk.settings().registry, gateway.name))
    click.echo(line(f"Signed out of {gateway.base_url}. Its key and its models' settings have left {desk.path}."))
