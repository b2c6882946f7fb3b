"""The gateway's ASGI app."""

import logging

from prometheus_client import CONTENT_TYPE_LATEST

from pointsman.errors import PointsmanError
from pointsman.gateway import admin_api, blame, user_api
from pointsman.gateway.api import Visit
from pointsman.gateway.call import Call
from pointsman.gateway.services import Services
from pointsman.hosts import is_loopback
from pointsman.web import asgi
from pointsman.web.routes import Route, inference_route, likely_dialect

log = logging.getLogger("pointsman.gateway")
_HEALTHY = b'{"status":"ok","service":"pointsman-gateway"}'


class GatewayApp:
    def __init__(self, services: Services) -> None:
        self.services = services

    async def __call__(self, scope: asgi.Scope, receive: asgi.Receive, send: asgi.Send) -> None:
        if scope["type"] == "lifespan":
            self.services.meter.start()
            await asgi.lifespan(receive, send, self.services.aclose)
            return
        if scope["type"] != "http":
            return
        visit, path = Visit(self.services, scope, asgi.headers_of(scope), receive), asgi.path_of(scope)
        route = inference_route(path, scope["query_string"])
        try:
            await (self._infer(visit, route, send) if route else self._other(visit, path, send))
        except asgi.HungUp:
            return
        except Exception as error:
            if not isinstance(error, PointsmanError):
                log.exception("A request failed inside the gateway.")
                error = PointsmanError("The gateway failed. Its log has the details.")
            self.services.metrics.refused(error.code)
            dialect = route.dialect if route else likely_dialect(visit.headers)
            # If a reply has begun, this fails and the server drops the connection: a part is never taken for the whole.
            await asgi.refuse(send, dialect, blame.as_sent(error, dialect))

    async def _infer(self, visit: Visit, route: Route, send: asgi.Send) -> None:
        services = self.services
        asgi.require_post(visit.scope, visit.headers)
        menu = services.menu()
        caller = await services.meter.admit(visit.presented, services.limits(menu))
        request = route.read(await asgi.read_body(visit.receive, visit.headers))
        menu = await services.informed(menu)
        if route.counts:
            menu.find(request.model, caller)
            await asgi.respond(send, route.count(request), {})
        else:
            watch = asgi.CancelOnHangUp(visit.scope, visit.receive)
            await Call(services, menu, caller, request).serve(visit.headers, watch, send)

    async def _other(self, visit: Visit, path: str, send: asgi.Send) -> None:
        if path in ("/health", "/healthz"):
            await asgi.respond(send, _HEALTHY, {})
        elif path in ("/ready", "/readyz"):
            await self.services.meter.check()
            await asgi.respond(send, _HEALTHY, {})
        elif path == "/metrics":
            if self.services.admin_token or not _from_this_machine(visit):
                admin_api.check_token(visit)
            await asgi.respond(send, self.services.metrics.render(), {}, content_type=CONTENT_TYPE_LATEST)
        else:
            routes = user_api.ROUTES
            if path.startswith("/admin/"):
                admin_api.check_token(visit)
                routes = admin_api.ROUTES
            await asgi.respond(send, await routes.answer(visit, path), {"cache-control": "no-store"})


def _from_this_machine(visit: Visit) -> bool:
    proxied = visit.headers.keys() & {"forwarded", "x-forwarded-for", "x-real-ip"}
    return not proxied and is_loopback((visit.scope.get("client") or ("",))[0])
