"""What the database says: accounts, usage, and whether the two agree. Amounts are exact decimal strings."""

import time
from datetime import UTC, datetime
from typing import Any, TypeAlias

from msgspec import Raw
from sqlalchemy import ColumnElement, Connection, ScalarSelect, func, select

from pointsman.gateway.accounts import Caller, month_start
from pointsman.gateway.admin import find_org
from pointsman.gateway.schema import holds, keys, ledger, orgs
from pointsman.money import dollars

Document: TypeAlias = dict[str, Any]

PAGE = 1000
USAGE_COLUMNS = (
    *("seq", "id", "at", "kind", "org", "user", "key_id", "model", "vendor", "payer", "outcome", "input_tokens"),
    *(
        "output_tokens",
        "cache_read_tokens",
        "cache_write_tokens",
        "estimated",
        "latency_ms",
        "amount_usd",
        "unpaid_usd",
    ),
)
_INPUT = ledger.c.fresh + ledger.c.cache_read + ledger.c.cache_write
_TOTALS = {
    "calls": func.count(),
    "in": func.sum(_INPUT),
    "out": func.sum(ledger.c.output),
    "cache_read": func.sum(ledger.c.cache_read),
    "cache_write": func.sum(ledger.c.cache_write),
    "usd": -func.sum(ledger.c.amount),
}


def moment(at: float) -> str:
    return datetime.fromtimestamp(at, UTC).isoformat(timespec="seconds").replace("+00:00", "Z")


def all_orgs(connection: Connection) -> list[Document]:
    return [_org(row) for row in connection.execute(select(orgs).order_by(orgs.c.name))]


def one_org(connection: Connection, name: str) -> Document:
    org = _org(find_org(connection, name))
    rows = connection.execute(select(keys).where(keys.c.org == name).order_by(keys.c.created_at))
    return org | {"keys": [_key(row) for row in rows]}


def one_key(connection: Connection, key_id: str) -> Document:
    return _key(connection.execute(select(keys).where(keys.c.id == key_id)).one())


def status(connection: Connection, caller: Caller) -> Document:
    """The caller's own organisation, and no other. A call that used no token is not counted."""
    calls = (ledger.c.org == caller.org) & (_INPUT + ledger.c.output > 0)
    rows = connection.execute(select(ledger.c.vendor, *_TOTALS.values()).where(calls).group_by(ledger.c.vendor))
    by_vendor = {vendor: dict(zip(_TOTALS, map(int, sums), strict=True)) for vendor, *sums in rows}
    total = {name: sum(sums[name] for sums in by_vendor.values()) for name in _TOTALS}
    return {
        "backend": "hybrid",
        "by_backend": {vendor: _in_dollars(sums) for vendor, sums in by_vendor.items()},
        "total": _in_dollars(total),
        **_org(find_org(connection, caller.org)),
        "user": caller.member,
        "key": one_key(connection, caller.key_id),
    }


def usage(connection: Connection, org: str | None = None, since: float = 0, after: int = 0) -> list[Document]:
    """One page of the ledger, oldest first. The next page comes `after` the last `seq`."""
    query = select(ledger).where(ledger.c.seq > after, ledger.c.at >= since).order_by(ledger.c.seq).limit(PAGE)
    if org is not None:
        query = query.where(ledger.c.org == find_org(connection, org).name)
    return [_entry(row) for row in connection.execute(query)]


def reconcile(connection: Connection) -> Document:
    """Recomputes every running total from the rows that it stands for."""
    of_org = ledger.c.org == orgs.c.name
    org_holds = (holds.c.key_id == keys.c.id) & (keys.c.org == orgs.c.name)
    spending = (
        select(ledger.c.key_id, (-func.sum(ledger.c.amount)).label("sum"))
        .join(keys, (ledger.c.key_id == keys.c.id) & (ledger.c.at >= keys.c.month))
        .group_by(ledger.c.key_id)
        .subquery()
    )
    checks = {
        "balance of": select(orgs.c.name, orgs.c.balance, _sum(ledger.c.amount, of_org)),
        "amount held for": select(orgs.c.name, orgs.c.held, _sum(holds.c.amount, org_holds)),
        "amount held for key": select(keys.c.id, keys.c.held, _sum(holds.c.amount, holds.c.key_id == keys.c.id)),
        "month's spending of key": select(keys.c.id, keys.c.spent, spending.c.sum).outerjoin(
            spending, spending.c.key_id == keys.c.id
        ),
    }
    problems = [
        f"The {what} {name} is ${dollars(stored)}, but its rows add up to ${dollars(int(summed or 0))}."
        for what, query in checks.items()
        for name, stored, summed in connection.execute(query)
        if stored != (summed or 0)
    ]
    entries, unpaid = connection.execute(select(func.count(), func.sum(ledger.c.unpaid))).one()
    return {
        "ok": not problems,
        "problems": problems,
        "entries": entries,
        "holds": connection.execute(select(func.count()).select_from(holds)).scalar_one(),
        "unpaid_usd": dollars(int(unpaid or 0)),
    }


def _sum(column: ColumnElement[int], condition: ColumnElement[bool]) -> ScalarSelect[int]:
    return select(func.sum(column)).where(condition).scalar_subquery()


def _in_dollars(sums: dict[str, int]) -> Document:
    return {**sums, "usd": Raw(dollars(sums["usd"]))}  # A JSON number, with every digit.


def _org(row: Any) -> Document:
    return {
        "org": row.name,
        "balance_usd": dollars(row.balance),
        "held_usd": dollars(row.held),
        "subscribed": row.subscribed,
        "locked": row.locked,
        "rpm": row.rpm,
    }


def _key(row: Any) -> Document:
    return {
        "id": row.id,
        "user": row.member,
        "revoked": row.revoked,
        "spent_usd": dollars(row.spent if row.month >= month_start(time.time()) else 0),
        "budget_usd": None if row.budget is None else dollars(row.budget),
        "models": row.models,
        "rpm": row.rpm,
        "created_at": moment(row.created_at),
    }


def _entry(row: Any) -> Document:
    is_call = row.key_id is not None
    values = (
        *(row.seq, row.id, moment(row.at), "call" if is_call else "credit", row.org, row.member, row.key_id, row.model),
        *(row.vendor, row.payer, row.outcome, row.fresh + row.cache_read + row.cache_write if is_call else None),
        *(row.output, row.cache_read, row.cache_write, row.estimated, row.latency_ms),
        *(dollars(row.amount), dollars(row.unpaid or 0)),
    )
    return dict(zip(USAGE_COLUMNS, values, strict=True))
