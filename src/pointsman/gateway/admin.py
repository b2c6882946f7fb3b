"""What an operator changes. The commands and the admin API both call these, each inside one transaction."""

import time
from decimal import Decimal, InvalidOperation
from typing import Annotated, Any

from msgspec import UNSET, Meta, Struct, UnsetType, structs
from sqlalchemy import Connection, insert, select, update
from sqlalchemy.exc import IntegrityError

from pointsman.dialects import ids
from pointsman.errors import RequestError
from pointsman.gateway import accounts
from pointsman.gateway.schema import keys, ledger, orgs
from pointsman.money import NANO, dollars, nanos

MOST_USD = 10**9
MOST_RPM = 10**12
LONGEST_NAME = 128

Rate = Annotated[int, Meta(ge=0, le=MOST_RPM)]
Usd = str | float


class OrgChange(Struct, frozen=True, forbid_unknown_fields=True, kw_only=True):
    """What is unset stays as it is. None removes a setting."""

    subscribed: bool | UnsetType = UNSET
    locked: bool | UnsetType = UNSET
    rpm: Rate | UnsetType | None = UNSET


class KeyChange(Struct, frozen=True, forbid_unknown_fields=True, kw_only=True):
    """What is unset stays as it is. None removes a limit."""

    budget_usd: Usd | UnsetType | None = UNSET
    models: list[str] | UnsetType | None = UNSET
    rpm: Rate | UnsetType | None = UNSET


def add_org(connection: Connection, name: str) -> None:
    try:
        connection.execute(insert(orgs).values(name=_checked(name, "An organisation's name"), created_at=time.time()))
    except IntegrityError:
        raise RequestError(f"The organisation {name} exists already.", status=409, code="conflict") from None


def change_org(connection: Connection, name: str, change: OrgChange) -> None:
    find_org(connection, name)
    if values := _stated(change, OrgChange):
        connection.execute(update(orgs).where(orgs.c.name == name).values(values))


def add_key(connection: Connection, org: str, user: str, limits: KeyChange) -> tuple[str, str]:
    """The key's id, and the key itself, which is not stored and cannot be shown again."""
    find_org(connection, org)
    key = accounts.new_key()
    digest = accounts.digest_of(key)
    key_id, member = digest[: accounts.ID_LENGTH], _checked(user, "A user's name")
    connection.execute(insert(keys).values(id=key_id, digest=digest, org=org, member=member, created_at=time.time()))
    change_key(connection, key_id, limits)
    return key_id, key


def change_key(connection: Connection, reference: str, change: KeyChange) -> str:
    """`reference` is a key or its id. Returns the id."""
    key_id, values = _find_key(connection, reference), _stated(change, KeyChange)
    if "budget_usd" in values:
        usd = values.pop("budget_usd")
        values["budget"] = None if usd is None else _amount(usd, least=0)
    for label in values.get("models") or ():
        if not (label and label.isprintable()):
            raise RequestError("A model's label must be printable text.")
    if values:
        connection.execute(update(keys).where(keys.c.id == key_id).values(values))
    return key_id


def revoke_key(connection: Connection, reference: str) -> str:
    key_id = _find_key(connection, reference)
    connection.execute(update(keys).where(keys.c.id == key_id).values(revoked=True))
    return key_id


def grant(connection: Connection, name: str, usd: Usd, reference: str | None = None, *, back: bool = False) -> int:
    """Adds credit, or takes it `back`, and returns the balance. A `reference` takes effect once."""
    amount = _amount(usd, least=1) * (-1 if back else 1)
    org = find_org(connection, name, lock=True)
    entry = f"credit/{name}/{ids.mint() if reference is None else _checked(reference, 'A reference')}"
    earlier = connection.execute(select(ledger.c.amount).where(ledger.c.id == entry)).scalar()
    balance: int = org.balance
    if earlier == amount:
        return balance
    if earlier is not None:
        raise RequestError(f"That reference was used for ${dollars(earlier)}.", status=409, code="conflict")
    if back and balance + amount < org.held:
        raise RequestError(f"{name} has only ${dollars(max(balance - org.held, 0))} that no call holds.")
    if balance + amount > MOST_USD * NANO:
        raise RequestError(f"A balance cannot exceed ${MOST_USD:,}.")
    connection.execute(insert(ledger).values(id=entry, at=time.time(), org=name, amount=amount))
    connection.execute(update(orgs).where(orgs.c.name == name).values(balance=balance + amount))
    return balance + amount


def find_org(connection: Connection, name: str, *, lock: bool = False) -> Any:
    query = select(orgs).where(orgs.c.name == _checked(name, "An organisation's name"))
    if org := connection.execute(query.with_for_update(key_share=True) if lock else query).first():
        return org
    message = f"There is no organisation {name}. `pointsman gateway org list` shows those that exist."
    raise RequestError(message, status=404, code="not_found")


def _find_key(connection: Connection, reference: str) -> str:
    is_key = reference.startswith(accounts.KEY_PREFIX)
    key_id = accounts.digest_of(reference)[: accounts.ID_LENGTH] if is_key else reference
    if key_id.isalnum() and connection.execute(select(keys.c.id).where(keys.c.id == key_id)).first():
        return key_id
    message = "There is no such key. `pointsman gateway org show ORG` lists their ids."
    raise RequestError(message, status=404, code="not_found")


def _stated(change: Struct, shape: type[Struct]) -> dict[str, Any]:
    values = structs.asdict(change)
    return {name: values[name] for name in shape.__struct_fields__ if values[name] is not UNSET}


def _checked(name: str, what: str) -> str:
    if 0 < len(name) <= LONGEST_NAME and name.isprintable() and name == name.strip() and "/" not in name:
        return name
    raise RequestError(f"{what} must be 1 to {LONGEST_NAME} printable characters, with no slash or outer space.")


def _amount(usd: Usd, *, least: int) -> int:
    """Nothing is rounded: an amount finer than a nanodollar is refused."""
    try:
        exact = Decimal(str(usd).removeprefix("$"))
        if 0 <= exact <= MOST_USD and exact == round(exact, 9) and nanos(exact) >= least:
            return nanos(exact)
    except InvalidOperation:
        pass
    raise RequestError(f"Give dollars from {dollars(least)} to {MOST_USD}, such as 12.50, with at most 9 decimals.")
