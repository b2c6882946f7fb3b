"""The ASGI app. Inference runs on bare ASGI; every other route goes to Starlette, which loads on first use."""

import asyncio
import logging
from functools import cached_property, partial

from pointsman.config import ConfigSource, router_token
from pointsman.errors import PointsmanError, RequestError
from pointsman.router.agent_login import has_agent_login
from pointsman.router.engine import Engine
from pointsman.router.library import ConfigLike
from pointsman.router.nonchat import RoutedNonChat
from pointsman.router.renewals import Renewals
from pointsman.router.routed_request import RoutedRequest, record_unreadable
from pointsman.server.activity import Activity
from pointsman.server.guard import Guard
from pointsman.server.page.shell import send_shell
from pointsman.telemetry import tracing
from pointsman.web import asgi
from pointsman.web.compaction import adapt_compaction
from pointsman.web.responder import Responder
from pointsman.web.routes import InferenceRoute, inference_route, likely_dialect

log = logging.getLogger("pointsman")
_HEALTHY = b'{"status":"ok","service":"pointsman"}'


class RouterApp:
    """The router as an ASGI app."""

    def __init__(
        self, engine: Engine, token: str | None, *, any_host: bool = False, notice: str = "", keep_warm: bool = True
    ) -> None:
        """Makes the app. With no token, anyone who can connect may call.

        `any_host` turns off the check of the `Host` header. `notice` stands at the top of the page. Without
        `keep_warm`, no prompt cache is ever renewed.
        """
        self.engine = engine
        self.guard = Guard(token, engine.source, any_host=any_host)
        self._activity = Activity(engine)
        self._notice = notice
        self._renewals = Renewals(engine) if keep_warm else None

    async def __call__(self, scope: asgi.Scope, receive: asgi.Receive, send: asgi.Send) -> None:
        """Serves one HTTP request, or the server's lifespan."""
        if scope["type"] == "lifespan":
            await asgi.lifespan(receive, send, self._aclose)
            return
        if scope["type"] != "http":
            return
        headers = asgi.headers_of(scope)
        try:
            foreign_origin = self.guard.check_origin(headers)
        except PointsmanError as error:
            route = inference_route(asgi.path_of(scope), scope["query_string"])
            await asgi.send_error(send, route.dialect if route else likely_dialect(headers), error)
            return
        if foreign_origin:
            await _with_cors(partial(self._dispatch, headers), foreign_origin)(scope, receive, send)
        else:
            await self._dispatch(headers, scope, receive, send)

    async def _dispatch(
        self, headers: dict[str, str], scope: asgi.Scope, receive: asgi.Receive, send: asgi.Send
    ) -> None:
        path = asgi.path_of(scope)
        route = inference_route(path, scope["query_string"])
        try:
            if path == "/health":
                await asgi.respond(send, _HEALTHY, {})
                return
            if path == "/" and scope["method"] in ("GET", "HEAD"):
                await self._serve_page(scope, headers, send)
                return
            if route and not route.nonchat and has_agent_login(headers):
                self.guard.check_ticket(headers)
            else:
                self.guard.check_token(scope, headers)
            if route:
                await self._serve_inference(route, scope, headers, receive, send)
            else:
                await self._starlette_app(scope, receive, send)
        except PointsmanError as error:
            await asgi.send_error(send, route.dialect if route else likely_dialect(headers), error)
        except asgi.HungUp:
            pass

    async def _serve_page(self, scope: asgi.Scope, headers: dict[str, str], send: asgi.Send) -> None:
        if "text/html" not in headers.get("accept", ""):
            self.guard.check_token(scope, headers)
        await send_shell(send, authenticated=self.guard.is_authenticated(scope, headers))

    async def _serve_inference(
        self, route: InferenceRoute, scope: asgi.Scope, headers: dict[str, str], receive: asgi.Receive, send: asgi.Send
    ) -> None:
        asgi.require_post(scope, headers)
        try:
            request = route.read(await asgi.read_body(receive, headers), self.engine.conversations)
        except RequestError as error:
            record_unreadable(self.engine, route.dialect, headers, error)
            raise
        if route.counts_tokens:
            await asgi.respond(send, route.count(request), {})
            return
        request, send = adapt_compaction(
            route, request, send, provider_compacts=partial(self._provider_compacts, request.model)
        )
        routed = (RoutedNonChat if route.nonchat else RoutedRequest)(self.engine, request, headers, self._renewals)
        responder = Responder(receive, send, request, headers=routed.headers, user_agent=headers.get("user-agent", ""))
        del request  # So that the body can be freed while the reply streams.
        self._activity.under_way[routed] = self.engine.clock.now()
        traced = tracing.incoming.set(headers)
        try:
            async with responder:
                await _write_reply(routed, responder)
        finally:
            tracing.incoming.reset(traced)
            del self._activity.under_way[routed]

    async def _aclose(self) -> None:
        if self._renewals:
            await self._renewals.aclose()
        await self.engine.aclose()

    def _provider_compacts(self, name: str) -> bool:
        """Whether every model that could serve a request for `name` knows Codex's trigger for compaction."""
        registry = self.engine.settings().registry
        models = [named] if (named := registry.find(name)) else registry.models.values()
        return all(model.provider.dialect == "responses" and model.quirks.item_ids == "openai" for model in models)

    @cached_property
    def _starlette_app(self) -> asgi.App:
        from pointsman.server.starlette_routes import starlette_app

        return starlette_app(self.engine, self._activity, self._renewals, self._notice)


def _with_cors(app: asgi.App, origin: str) -> asgi.App:
    """Returns an app that answers a browser's preflight for this origin, and lets its pages read the replies."""
    from starlette.middleware.cors import CORSMiddleware

    return CORSMiddleware(app, [origin], ["*"], ["*"], expose_headers=["*"])


async def _write_reply(routed: RoutedRequest, responder: Responder) -> None:
    try:
        async with routed:
            writing = _write_chunks(routed, responder)
            # Each chunk wakes every coroutine of its task, so a stream gets a task that has few.
            await (asyncio.create_task(writing) if routed.streams else writing)
    except PointsmanError:
        raise
    except Exception as error:
        if routed.began:
            raise  # The server drops the connection, so the caller cannot take a part for the whole.
        log.exception("A request failed inside the router.")
        raise PointsmanError(f"The router failed with {type(error).__name__}. Its log has the details.") from None


async def _write_chunks(routed: RoutedRequest, responder: Responder) -> None:
    attempt = routed.attempt
    async for chunk in routed.chunks:
        await responder.write(chunk, last=attempt.done)


def create_app(config: ConfigLike = None, *, token: str | None = None, auth: bool = True) -> RouterApp:
    """Returns an app to mount in another, which decides its host names. `token` defaults to the router's own."""
    return RouterApp(Engine(ConfigSource(config)), (token or router_token()) if auth else None, any_host=auth)
