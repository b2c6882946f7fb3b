"""`pointsman gateway usage`, `reconcile` and `vault`."""

from collections.abc import Iterator
from typing import Any

import click

from pointsman.cli.gateway.common import database
from pointsman.cli.options import json_option
from pointsman.cli.output import echo_json, print_csv
from pointsman.cli.reporting import since_option
from pointsman.cli.text import counted


@click.command()
@click.argument("org", required=False)
@since_option
@click.option("--json", "as_json", is_flag=True, help="Print one JSON object a line.")
def usage(org: str | None, since: float, as_json: bool) -> None:
    """Export the ledger as CSV: every call and every grant, of one organisation or of all."""
    import msgspec

    from pointsman.gateway import reports

    opened = database()

    def entries(page: list[dict[str, Any]]) -> Iterator[dict[str, Any]]:
        while page:
            yield from page
            page = opened.read(reports.usage, org, since, page[-1]["seq"])

    rows = entries(opened.read(reports.usage, org, since))
    if as_json:
        for row in rows:
            click.echo(msgspec.json.encode(row))
    else:
        print_csv(reports.USAGE_COLUMNS, rows)


@click.command()
@json_option
def reconcile(as_json: bool) -> None:
    """Prove that every balance equals its ledger. Exits with 1 if one does not."""
    from pointsman.gateway import reports

    found = database().read(reports.reconcile)
    if as_json:
        echo_json(found)
    else:
        click.echo("\n".join(found["problems"]) or "Every balance equals its ledger.")
        click.echo(f"{counted(found['entries'], 'row')}, {counted(found['holds'], 'open hold')}.")
        click.echo(f"Usage that no balance could cover: ${found['unpaid_usd']}.")
    if not found["ok"]:
        raise SystemExit(1)


@click.group()
def vault() -> None:
    """Look after the master key of users' own provider keys."""


@vault.command()
def rotate() -> None:
    """Encrypt every stored key under a new master key.

    With POINTSMAN_VAULT_KEY, set it to NEW,OLD first. Otherwise a new key is put at the top of vault.key.
    """
    from pointsman.gateway.vault import VARIABLE, Vault

    opened = database()
    safe = Vault(embedded=opened.embedded)
    done, unreadable = opened.write(safe.rotate)
    where = safe.path or VARIABLE
    click.echo(f"Encrypted {counted(done, 'key')} under the first master key in {where}.")
    if unreadable:
        raise click.ClickException(f"No master key fits {counted(unreadable, 'key')}. Add the old one to {where}.")
    click.echo("The others may now be removed from there.")


COMMANDS = (usage, reconcile, vault)
