"""The operator's commands over HTTP."""

import hmac
from typing import Annotated

from msgspec import Meta, Struct

from pointsman.errors import RequestError
from pointsman.gateway import admin, reports
from pointsman.gateway.admin import KeyChange, OrgChange, Usd
from pointsman.gateway.api import Table, Visit
from pointsman.gateway.services import ADMIN_TOKEN
from pointsman.money import dollars


class _NewOrg(Struct, forbid_unknown_fields=True):
    org: str


class _NewKey(KeyChange, frozen=True, kw_only=True):
    user: str


class _Credit(Struct, forbid_unknown_fields=True):
    usd: Usd
    reference: str | None = None
    remove: bool = False


class _Page(Struct, forbid_unknown_fields=True):
    org: str | None = None
    since: Annotated[float, Meta(ge=0, le=10**12)] = 0
    after: Annotated[int, Meta(ge=0, le=10**18)] = 0


def check_token(visit: Visit) -> None:
    token = visit.services.admin_token.encode(errors="replace")
    if not token:
        raise RequestError(f"This route is off until {ADMIN_TOKEN} is set.", status=403, code="admin_disabled")
    if not any(hmac.compare_digest(token, key.encode(errors="replace")) for key in visit.presented):
        raise RequestError("This route needs the admin token.", status=401, code="invalid_api_key")


async def _list_orgs(visit: Visit) -> object:
    return {"orgs": await visit.services.read(reports.all_orgs)}


async def _add_org(visit: Visit) -> object:
    name = (await visit.body(_NewOrg)).org
    await visit.services.write(admin.add_org, name)
    return await _show_org(visit, name)


async def _show_org(visit: Visit, name: str) -> object:
    return await visit.services.read(reports.one_org, name)


async def _change_org(visit: Visit, name: str) -> object:
    await visit.services.write(admin.change_org, name, await visit.body(OrgChange))
    return await _show_org(visit, name)


async def _credit(visit: Visit, name: str) -> object:
    credit = await visit.body(_Credit)
    balance = await visit.services.write(admin.grant, name, credit.usd, credit.reference, back=credit.remove)
    return {"org": name, "balance_usd": dollars(balance)}


async def _add_key(visit: Visit, name: str) -> object:
    wanted = await visit.body(_NewKey)
    key_id, key = await visit.services.write(admin.add_key, name, wanted.user, wanted)
    return {"id": key_id, "key": key}


async def _change_key(visit: Visit, key_id: str) -> object:
    key_id = await visit.services.write(admin.change_key, key_id, await visit.body(KeyChange))
    return await visit.services.read(reports.one_key, key_id)


async def _revoke_key(visit: Visit, key_id: str) -> object:
    return await visit.services.read(reports.one_key, await visit.services.write(admin.revoke_key, key_id))


async def _usage(visit: Visit) -> object:
    page = visit.query(_Page)
    return {"entries": await visit.services.read(reports.usage, page.org, page.since, page.after)}


async def _reconcile(visit: Visit) -> object:
    return await visit.services.read(reports.reconcile)


ROUTES = Table(
    [
        ("GET", "/admin/orgs", _list_orgs),
        ("POST", "/admin/orgs", _add_org),
        ("GET", "/admin/orgs/{org}", _show_org),
        ("PATCH", "/admin/orgs/{org}", _change_org),
        ("POST", "/admin/orgs/{org}/credits", _credit),
        ("POST", "/admin/orgs/{org}/keys", _add_key),
        ("PATCH", "/admin/keys/{id}", _change_key),
        ("DELETE", "/admin/keys/{id}", _revoke_key),
        ("GET", "/admin/usage", _usage),
        ("GET", "/admin/reconcile", _reconcile),
    ]
)
