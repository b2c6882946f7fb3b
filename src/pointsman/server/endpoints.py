"""What the Starlette routes share: JSON in, JSON out, and the rule that administration stays on this machine."""

from collections.abc import Awaitable, Callable
from typing import TypeAlias, TypeVar

import msgspec
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from pointsman.errors import ConfigError, RequestError
from pointsman.hosts import is_loopback
from pointsman.router.engine import Engine
from pointsman.web import asgi

T = TypeVar("T")
Handler: TypeAlias = Callable[[Engine, Request], Awaitable[object]]


def reply(value: object, status: int = 200) -> Response:
    return Response(msgspec.json.encode(value), status, media_type=asgi.JSON)


async def body_of(request: Request, shape: type[T]) -> T:
    return await asgi.read_json(request.receive, asgi.headers_of(request.scope), shape)


def route(method: str, path: str, handler: Handler) -> Route:
    async def endpoint(request: Request) -> Response:
        result = await handler(request.scope["pointsman.engine"], request)
        return result if isinstance(result, Response) else reply(result)

    return Route(path, endpoint, methods=[method])


def admin_route(method: str, path: str, handler: Handler) -> Route:
    """For callers on this machine alone. Its errors are flat: `{"error": "text"}`."""

    async def guarded(engine: Engine, request: Request) -> object:
        if request.client and not is_loopback(request.client.host):
            message = "Administration is open only to callers on the router's own machine."
            return reply({"error": {"message": message, "type": "forbidden"}}, 403)
        try:
            return await handler(engine, request)
        except (RequestError, ConfigError) as error:
            return reply({"error": error.message}, 400 if isinstance(error, ConfigError) else error.status)

    return route(method, path, guarded)
