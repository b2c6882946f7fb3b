"""The rules of the door and of money, applied to rows that the caller has locked. No I/O."""

import hashlib
import secrets
from collections.abc import Mapping
from datetime import UTC, datetime

from msgspec import Struct

from pointsman.config.model import Gateway
from pointsman.errors import RequestError
from pointsman.gateway.quote import Quote
from pointsman.money import dollars

KEY_PREFIX = "pmg-"
ID_LENGTH = 16
"""A key's public id is the start of its digest."""
_MINUTE = 60
_LONGEST_RETRY_AFTER = 30


class Account(Struct):
    """What an organisation and a key both have."""

    rpm: int | None
    """None takes the configuration's."""
    minute: float
    """When the present minute of the rate limit began."""
    calls: int
    held: int


class Org(Account):
    name: str
    subscribed: bool
    locked: bool
    balance: int


class Key(Account):
    id: str
    digest: str
    org: str
    member: str
    revoked: bool
    models: list[str] | None
    budget: int | None
    month: float
    """The start of the month in which it has `spent`."""
    spent: int


class OwnKey(Struct, frozen=True):
    """A user's key for one vendor, as the vault stores it."""

    org: str
    member: str
    vendor: str
    ciphertext: bytes
    tail: str
    valid: bool
    created_at: float
    updated_at: float


class Caller(Struct, frozen=True):
    """Someone who has passed the door."""

    key_id: str
    org: str
    member: str
    models: list[str] | None
    """The labels that the key may use. None allows all."""
    own: Mapping[str, OwnKey]
    """By vendor."""
    exhausted: bool
    """No call on credits can be served."""


class Declined(RequestError):
    status = 402
    code = "insufficient_credits"


class Crowded(Declined):
    """The money is there, but calls under way hold it."""


def new_key() -> str:
    return KEY_PREFIX + secrets.token_urlsafe(32)


def digest_of(key: str) -> str:
    """A key is 256 random bits, so a fast hash protects it as well as a slow one."""
    return hashlib.sha256(key.encode(errors="replace")).hexdigest()


def unknown_key() -> RequestError:
    error = RequestError("The gateway key is missing, unknown or revoked.", status=401, code="invalid_api_key")
    error.headers = {"www-authenticate": "Bearer"}
    return error


def month_start(now: float) -> float:
    return datetime.fromtimestamp(now, UTC).replace(day=1, hour=0, minute=0, second=0, microsecond=0).timestamp()


def caller_of(org: Org, key: Key, own: Mapping[str, OwnKey]) -> Caller:
    exhausted = org.locked or not org.subscribed or org.balance <= 0 or _budget_left(key) == 0
    return Caller(key.id, org.name, key.member, key.models, own, exhausted)


def check_entitlement(org: Org, *, has_own_keys: bool) -> None:
    if not org.subscribed:
        message = f"{org.name} has no subscription. Ask the gateway's operator."
        raise Declined(message, code="subscription_required")
    if org.locked and not has_own_keys:
        raise _locked(org)


def count_call(org: Org, key: Key, limits: Gateway, now: float) -> None:
    """A minute begins with its first call. A call that either limit refuses counts towards neither."""
    rates = ((org, limits.org_rpm, "organisation"), (key, limits.key_rpm, "key"))
    limited = []
    for account, default, noun in rates:
        if not (rpm := default if account.rpm is None else account.rpm):
            continue
        if now >= account.minute + _MINUTE:
            account.minute, account.calls = now, 0
        if account.calls >= rpm:
            message = f"This {noun} has reached its rate limit of {rpm} requests per minute."
            wait = min(account.minute + _MINUTE - now, _LONGEST_RETRY_AFTER)
            raise RequestError(message, status=429, code="rate_limit_exceeded", retry_after=wait)
        limited.append(account)
    for account in limited:
        account.calls += 1


def reserve(org: Org, key: Key, quote: Quote) -> int:
    """Holds money for one call, and returns how much."""
    if org.locked:
        raise _locked(org)
    if org.balance < max(quote.least, 1):
        raise Declined(f"{org.name} has ${dollars(org.balance)} of credit")
    free, alone, code = org.balance - org.held, not org.held, Declined.code
    if (left := _budget_left(key)) is not None:
        if left < max(quote.least, 1):
            raise Declined(f"this key has ${dollars(left)} left of its monthly budget", code="budget_exceeded")
        if left - key.held < free:
            free, alone, code = left - key.held, not key.held, "budget_exceeded"
    if (amount := quote.hold(free, alone=alone)) is None:
        raise Crowded("what is left is held for calls under way", code=code, retry_after=1)
    org.held += amount
    key.held += amount
    return amount


def settle(org: Org, key: Key, held: int, cost: int) -> int:
    """Frees a call's hold, and returns its debit: the cost, or the whole balance if that is less.

    A cost past the hold may take what other calls hold. They mostly use less, so sparing them would give it away.
    """
    org.held -= held
    key.held -= held
    debit = min(cost, org.balance)
    org.balance -= debit
    key.spent += debit
    return debit


def _budget_left(key: Key) -> int | None:
    return None if key.budget is None else max(key.budget - key.spent, 0)


def _locked(org: Org) -> RequestError:
    message = f"{org.name} is locked, so only its users' own keys can be used. Ask the gateway's operator."
    return RequestError(message, status=402, code="account_locked")
