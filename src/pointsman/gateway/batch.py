"""Many callers' errands in one transaction: lock and read their rows, apply the rules, write what changed.

The number of statements does not grow with the number of errands. Every change to money or to a rate counter is made
while the organisation's row is locked, which is what makes replicas agree.
"""

import hmac
from collections import defaultdict
from collections.abc import Iterable, Sequence
from operator import attrgetter
from typing import TypeAlias

from msgspec import Struct
from sqlalchemy import Connection, bindparam, delete, insert, select, update

from pointsman.config.model import Gateway
from pointsman.errors import RequestError
from pointsman.gateway import accounts
from pointsman.gateway.accounts import Caller, Key, Org, OwnKey
from pointsman.gateway.quote import Quote
from pointsman.gateway.schema import holds, keys, ledger, orgs, own_keys
from pointsman.money import Usage
from pointsman.terms import Payer

LEASE_SECONDS = 10
"""A hold lapses this long after its process last renewed it."""

_MOST_COST = 10**18  # Whatever a model costs, the row must fit its columns: a failure would take others with it.
_MOST_SWEPT = 500


class Admit(Struct, frozen=True, gc=False):
    key_id: str
    digest: str
    limits: Gateway | None
    """None only identifies the caller, with no check of entitlement or rate."""


class Reserve(Struct, frozen=True, gc=False):
    key_id: str
    id: str
    quote: Quote


class Bill(Struct, frozen=True, gc=False):
    model: str
    vendor: str
    payer: Payer
    outcome: str
    usage: Usage
    cost: int
    latency_ms: int


class Settle(Struct, frozen=True, gc=False):
    """It may be repeated: a call's id enters the ledger once."""

    key_id: str
    id: str
    bill: Bill | None
    """None only frees the hold."""


Errand: TypeAlias = Admit | Reserve | Settle

_IDS = bindparam("ids", expanding=True)  # type: ignore[var-annotated]
_LOCK_ORGS = (
    select(*(orgs.c[name] for name in Org.__struct_fields__))
    .where(orgs.c.name.in_(select(keys.c.org).where(keys.c.id.in_(_IDS))))
    .order_by(orgs.c.name)  # One order for all replicas, so that they cannot deadlock.
    .with_for_update(key_share=True)
)
_READ_KEYS = (
    select(*(keys.c[name] for name in Key.__struct_fields__), *(own_keys.c[name] for name in OwnKey.__struct_fields__))
    .outerjoin_from(keys, own_keys, (own_keys.c.org == keys.c.org) & (own_keys.c.member == keys.c.member))
    .where(keys.c.id.in_(_IDS))
)
_TAKE_HOLDS = delete(holds).where(holds.c.id.in_(_IDS)).returning(holds.c.id, holds.c.amount)
_RECORDED = select(ledger.c.id, ledger.c.amount).where(ledger.c.id.in_(_IDS))
_WRITE_ORG = update(orgs).where(orgs.c.name == bindparam("row"))
_WRITE_KEY = update(keys).where(keys.c.id == bindparam("row"))
_RENEW = update(holds).where(holds.c.id == bindparam("row"))
_ADD_HOLD, _ADD_ENTRY = insert(holds), insert(ledger)
_ORG_STATE = ("minute", "calls", "held", "balance")
_KEY_STATE = ("minute", "calls", "held", "month", "spent")


def run(connection: Connection, errands: Sequence[Errand], now: float) -> list[object]:
    """For each errand: a `Caller`, the amount held, the amount debited, or the `RequestError` that refuses it."""
    batch = _Batch(connection, {errand.key_id for errand in errands}, now)
    # Settling comes first, since it frees money for the rest.
    results: dict[int, object] = dict(batch.settle_all(errands))
    for index, errand in enumerate(errands):
        try:
            if isinstance(errand, Admit):
                results[index] = batch.admit(errand)
            elif isinstance(errand, Reserve):
                results[index] = batch.reserve(errand)
        except RequestError as refusal:
            results[index] = refusal.with_traceback(None)
    batch.save()
    return [results[index] for index in range(len(errands))]


def renew(connection: Connection, ids: Iterable[str], now: float) -> None:
    connection.execute(_RENEW, [{"row": hold, "expires_at": now + LEASE_SECONDS} for hold in sorted(ids)])


def lapsed(connection: Connection, now: float) -> list[Settle]:
    """Errands that free the holds of processes that have died."""
    found = connection.execute(select(holds.c.key_id, holds.c.id).where(holds.c.expires_at < now).limit(_MOST_SWEPT))
    return [Settle(key_id, hold, None) for key_id, hold in found]


class _Batch:
    def __init__(self, connection: Connection, key_ids: Iterable[str], now: float) -> None:
        self._connection, self._now = connection, now
        wanted = {"ids": list(key_ids)}
        self._orgs = {row.name: Org(*row) for row in connection.execute(_LOCK_ORGS, wanted).all()}
        self._keys: dict[str, Key] = {}
        self._own: defaultdict[str, dict[str, OwnKey]] = defaultdict(dict)
        split = len(Key.__struct_fields__)
        for row in connection.execute(_READ_KEYS, wanted).all():
            key, own = Key(*row[:split]), OwnKey(*row[split:])
            if key.org in self._orgs:  # Otherwise it was made after the lock was taken.
                self._keys[key.id] = key
                if own.vendor:
                    self._own[key.id][own.vendor] = own
        self._orgs_read = _states(self._orgs, _ORG_STATE)
        self._keys_read = _states(self._keys, _KEY_STATE)
        month = accounts.month_start(now)
        for key in self._keys.values():
            if key.month < month:
                key.month, key.spent = month, 0
        self._holds: list[dict[str, object]] = []
        self._entries: list[dict[str, object]] = []

    def admit(self, errand: Admit) -> Caller:
        key = self._keys.get(errand.key_id)
        if not key or key.revoked or not hmac.compare_digest(key.digest, errand.digest):
            raise accounts.unknown_key()
        org, own = self._orgs[key.org], self._own[key.id]
        if errand.limits:
            accounts.check_entitlement(org, has_own_keys=bool(own))
            accounts.count_call(org, key, errand.limits, self._now)
        return accounts.caller_of(org, key, own)

    def reserve(self, errand: Reserve) -> int:
        key = self._keys[errand.key_id]
        amount = accounts.reserve(self._orgs[key.org], key, errand.quote)
        self._holds.append(
            {"id": errand.id, "key_id": key.id, "amount": amount, "expires_at": self._now + LEASE_SECONDS}
        )
        return amount

    def settle_all(self, errands: Sequence[Errand]) -> Iterable[tuple[int, int]]:
        settling = {index: errand for index, errand in enumerate(errands) if isinstance(errand, Settle)}
        if not settling:
            return
        ids = [errand.id for errand in settling.values()]
        held: dict[str, int] = dict(self._connection.execute(_TAKE_HOLDS, {"ids": ids}).all())
        debits: dict[str, int] = {}
        # A hold goes in the same transaction as its entry comes, so only a call with no hold can have one already.
        if unheld := [call for call in ids if call not in held]:
            debits = {call: -amount for call, amount in self._connection.execute(_RECORDED, {"ids": unheld})}
        for index, errand in settling.items():
            if errand.id not in debits:
                key, bill = self._keys[errand.key_id], errand.bill
                debit = accounts.settle(self._orgs[key.org], key, held.pop(errand.id, 0), bill.cost if bill else 0)
                if bill:
                    debits[errand.id] = debit
                    self._entries.append(self._entry(errand.id, key, bill, debit))
            yield index, debits.get(errand.id, 0)

    def save(self) -> None:
        for statement, rows in (
            (_WRITE_ORG, _changes(self._orgs_read, _states(self._orgs, _ORG_STATE), _ORG_STATE)),
            (_WRITE_KEY, _changes(self._keys_read, _states(self._keys, _KEY_STATE), _KEY_STATE)),
            (_ADD_HOLD, self._holds),
            (_ADD_ENTRY, self._entries),
        ):
            if rows:
                self._connection.execute(statement, rows)

    def _entry(self, call: str, key: Key, bill: Bill, debit: int) -> dict[str, object]:
        usage = bill.usage
        return {
            "id": call,
            "at": max(self._now, key.month),  # Another replica's clock may have begun the month already.
            "org": key.org,
            "amount": -debit,
            "key_id": key.id,
            "member": key.member,
            "model": bill.model,
            "vendor": bill.vendor,
            "payer": bill.payer,
            "outcome": bill.outcome,
            "fresh": usage.fresh,
            "cache_read": usage.cache_read,
            "cache_write": usage.cache_write,
            "output": usage.output,
            "estimated": usage.estimated,
            "unpaid": min(bill.cost - debit, _MOST_COST),
            "latency_ms": bill.latency_ms,
        }


_States: TypeAlias = dict[str, tuple[object, ...]]


def _states(rows: dict[str, Org] | dict[str, Key], names: tuple[str, ...]) -> _States:
    state = attrgetter(*names)
    return {name: state(row) for name, row in rows.items()}


def _changes(before: _States, after: _States, names: tuple[str, ...]) -> list[dict[str, object]]:
    return [dict(zip(names, state, strict=True), row=row) for row, state in after.items() if state != before[row]]
