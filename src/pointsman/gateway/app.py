"""The gateway's ASGI app. Inference runs on bare ASGI, and the JSON routes on Starlette."""

import logging
from collections.abc import Mapping

from prometheus_client import CONTENT_TYPE_LATEST

from pointsman.errors import PointsmanError, RequestError
from pointsman.gateway import admin_api, errors, page, user_api
from pointsman.gateway.accounts import Caller, PaymentRequired
from pointsman.gateway.api import json_api
from pointsman.gateway.call import GatewayCall
from pointsman.gateway.nonchat import CALLS
from pointsman.gateway.services import Services
from pointsman.hosts import is_loopback
from pointsman.web import asgi
from pointsman.web.compaction import adapt_compaction
from pointsman.web.routes import InferenceRoute, inference_route, likely_dialect

log = logging.getLogger("pointsman.gateway")

MAX_UNFUNDED_BODY = 1 << 20
"""The largest body that is read from a caller with no credit and no own key."""

_HEALTHY = b'{"status":"ok","service":"pointsman-gateway"}'


class GatewayApp:
    """Serves every route of the gateway, and shapes each error for its caller's dialect."""

    def __init__(self, services: Services) -> None:
        self.services = services
        self._json_api = json_api(services, {**user_api.ROUTES, **admin_api.ROUTES, **page.ROUTES})

    async def __call__(self, scope: asgi.Scope, receive: asgi.Receive, send: asgi.Send) -> None:
        """Serves one HTTP request, or the server's lifespan."""
        if scope["type"] == "lifespan":
            self.services.start()
            await asgi.lifespan(receive, send, self.services.aclose)
            return
        if scope["type"] != "http":
            return
        headers = asgi.headers_of(scope)
        route = inference_route(asgi.path_of(scope), scope["query_string"])
        try:
            if route:
                await self._infer(route, scope, headers, receive, send)
            else:
                await self._other(scope, headers, receive, send)
        except asgi.HungUp:
            return
        except Exception as error:
            if not isinstance(error, PointsmanError):
                log.exception("A request failed inside the gateway.")
                error = PointsmanError("The gateway failed. Its log has the details.")
            self.services.metrics.refused(error.code)
            dialect = route.dialect if route else likely_dialect(headers)
            # If a reply has begun, this fails and the server drops the connection: a part is never taken for the whole.
            await asgi.send_error(send, dialect, errors.as_sent(error, dialect))

    async def _infer(
        self,
        route: InferenceRoute,
        scope: asgi.Scope,
        headers: Mapping[str, str],
        receive: asgi.Receive,
        send: asgi.Send,
    ) -> None:
        services = self.services
        asgi.require_post(scope, headers)
        models = services.models()
        caller = await services.meter.admit(asgi.keys_of(scope, headers), services.limits(models))
        request = route.read(await _read_body(receive, headers, caller), services.conversations, tenant=caller.tenant)
        models = await services.informed(models)
        dialects = {served.model.provider.dialect for served in models.find(request.model, caller)}
        if route.counts_tokens:
            await asgi.respond(send, route.count(request), {})
            return
        request, send = adapt_compaction(route, request, send, provider_compacts=lambda: dialects == {"responses"})
        await CALLS.get(type(request), GatewayCall)(services, models, caller, request, headers).serve(receive, send)

    async def _other(
        self, scope: asgi.Scope, headers: Mapping[str, str], receive: asgi.Receive, send: asgi.Send
    ) -> None:
        services = self.services
        path = asgi.path_of(scope)
        open_metrics = not services.admin_token and _from_this_machine(scope, headers)
        if path.startswith("/admin/") or (path == "/metrics" and not open_metrics):
            admin_api.check_token(services.admin_token, asgi.keys_of(scope, headers))
        if path in ("/health", "/healthz"):
            await asgi.respond(send, _HEALTHY, {})
        elif path in ("/ready", "/readyz"):
            await services.meter.check()
            await asgi.respond(send, _HEALTHY, {})
        elif path == "/metrics":
            await asgi.respond(send, services.metrics.render(), {}, content_type=CONTENT_TYPE_LATEST)
        elif path == "/" and scope["method"] in ("GET", "HEAD"):
            await page.PAGE.send(send)
        else:
            await self._json_api(scope, receive, send)


async def _read_body(receive: asgi.Receive, headers: Mapping[str, str], caller: Caller) -> bytes:
    """Reads the body. Little is read from a caller who could not pay for any call."""
    if caller.spendable or caller.own:
        return await asgi.read_body(receive, headers)
    try:
        return await asgi.read_body(receive, headers, MAX_UNFUNDED_BODY)
    except RequestError as error:
        if error.code != "request_too_large":
            raise
    message = f"This key has no credit left, so a body over {MAX_UNFUNDED_BODY >> 20} MiB is not read."
    code = "budget_exceeded" if caller.out_of_budget else PaymentRequired.code
    raise PaymentRequired(f"{message} Ask the gateway's operator for more.", code=code)


def _from_this_machine(scope: asgi.Scope, headers: Mapping[str, str]) -> bool:
    proxied = headers.keys() & {"forwarded", "x-forwarded-for", "x-real-ip"}
    return not proxied and is_loopback((scope.get("client") or ("",))[0])
