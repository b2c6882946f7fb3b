"""What a user may ask besides inference: the models, the organisation's totals, and the vault."""

import re

from msgspec import Struct

from pointsman.catalog.model import Model
from pointsman.errors import Failure, PointsmanError, RequestError
from pointsman.gateway import blame, reports, vault
from pointsman.gateway.accounts import Caller, OwnKey
from pointsman.gateway.api import Table, Visit
from pointsman.gateway.probe import is_refusal, probe

_KEY = re.compile(r"[!-~]{6,4096}")


class _NewKey(Struct):
    key: str


async def _models(visit: Visit) -> object:
    caller = await visit.caller(counted=False)
    return (await visit.services.informed(visit.services.menu())).listing(caller)


async def _status(visit: Visit) -> object:
    return await visit.services.read(reports.status, await visit.caller(counted=False))


async def _list_keys(visit: Visit) -> object:
    caller = await visit.caller(counted=False)
    listed = {
        "providers": list(visit.services.menu().probes),
        "keys": [_shown(caller.own[vendor]) for vendor in sorted(caller.own)],
    }
    return listed if visit.services.vault.is_open else {**listed, "warning": vault.CLOSED}


async def _put_key(visit: Visit, name: str) -> object:
    caller, services = await visit.caller(counted=True), visit.services
    model = _model_of(visit, name)
    if not services.vault.is_open:
        raise PointsmanError(vault.CLOSED, status=503, code="vault_unavailable")
    key = (await visit.body(_NewKey)).key.strip()
    if not _KEY.fullmatch(key):
        raise RequestError("`key` must be 6 to 4,096 ASCII characters, with no space.")
    failure = await probe(visit.services.client, model, key)
    if failure and is_refusal(failure):
        raise RequestError(_explained(model, failure), status=422, code="byok_key_failed")
    shown = _shown(await services.write(services.vault.put, caller, model.provider.vendor, key))
    return {**shown, "warning": _explained(model, failure)} if failure else shown


async def _delete_key(visit: Visit, name: str) -> object:
    own = _stored(visit, await visit.caller(counted=False), name)
    await visit.services.write(vault.remove, own)
    return {"provider": own.vendor, "deleted": True}


async def _validate_key(visit: Visit, name: str) -> object:
    own = _stored(visit, await visit.caller(counted=True), name)
    model, key = _model_of(visit, own.vendor), visit.services.vault.reveal(own)
    if key is None:
        return {"ok": False, "error": blame.key_failed(own.vendor, "cannot be read from the vault").message}
    failure = await probe(visit.services.client, model, key)
    if failure is None or is_refusal(failure):
        await visit.services.write(vault.mark, own, valid=failure is None)
    return {"ok": failure is None, "error": _explained(model, failure) if failure else ""}


def _explained(model: Model, failure: Failure) -> str:
    verdict = "refused the key" if is_refusal(failure) else "could not confirm the key"
    return f"{model.provider.vendor} {verdict}: {blame.relabelled(failure.message, model)}"


def _model_of(visit: Visit, name: str) -> Model:
    menu = visit.services.menu()
    if model := menu.probes.get(name) or menu.probes.get(menu.settings.registry.vendor(name)):
        return model
    raise RequestError(f"This gateway takes keys for: {', '.join(menu.probes) or 'nothing'}.", code="unknown_provider")


def _stored(visit: Visit, caller: Caller, name: str) -> OwnKey:
    if own := caller.own.get(name) or caller.own.get(visit.services.menu().settings.registry.vendor(name)):
        return own
    raise RequestError("You have no key for that provider.", status=404, code="not_found")


def _shown(own: OwnKey) -> dict[str, object]:
    return {
        "provider": own.vendor,
        "tail": own.tail,
        "status": "active" if own.valid else "invalid",
        "created_at": reports.moment(own.created_at),
        "updated_at": reports.moment(own.updated_at),
    }


ROUTES = Table(
    [
        ("GET", "/v1/models", _models),
        ("GET", "/v1/status", _status),
        ("GET", "/v1/byok/keys", _list_keys),
        ("PUT", "/v1/byok/keys/{provider}", _put_key),
        ("DELETE", "/v1/byok/keys/{provider}", _delete_key),
        ("POST", "/v1/byok/keys/{provider}/validate", _validate_key),
    ]
)
