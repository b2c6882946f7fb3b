"""The routes that are not inference, as a table: JSON in, JSON out."""

from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import TypeAlias, TypeVar
from urllib.parse import parse_qsl

import msgspec
from starlette.routing import compile_path

from pointsman.errors import RequestError
from pointsman.gateway.accounts import Caller
from pointsman.gateway.services import Services
from pointsman.web import asgi

T = TypeVar("T")


@dataclass(frozen=True)
class Visit:
    services: Services
    scope: asgi.Scope
    headers: Mapping[str, str]
    receive: asgi.Receive

    @property
    def presented(self) -> list[str]:
        return asgi.keys_of(self.scope, self.headers)

    async def caller(self, *, counted: bool) -> Caller:
        """A visit that is not `counted` needs only a good key, so that a client can always learn where it stands."""
        services = self.services
        return await services.meter.admit(self.presented, services.limits(services.menu()) if counted else None)

    async def body(self, shape: type[T]) -> T:
        return await asgi.read_json(self.receive, self.headers, shape)

    def query(self, shape: type[T]) -> T:
        try:
            return msgspec.convert(dict(parse_qsl(self.scope["query_string"].decode("latin-1"))), shape, strict=False)
        except msgspec.ValidationError as error:
            raise RequestError(f"The query cannot be used: {error}") from None


Handler: TypeAlias = Callable[..., Awaitable[object]]
"""Takes the visit, then the path's parameters."""


class Table:
    def __init__(self, routes: Sequence[tuple[str, str, Handler]]) -> None:
        self._routes = [(method, compile_path(path)[0], handler) for method, path, handler in routes]

    async def answer(self, visit: Visit, path: str) -> bytes:
        matching = {method: (found, it) for method, pattern, it in self._routes if (found := pattern.match(path))}
        if not matching:
            raise RequestError("There is no such route. A base URL ends in /v1.", status=404, code="not_found")
        if visit.scope["method"] not in matching:
            error = RequestError(f"This route takes {' or '.join(matching)}.", status=405, code="method_not_allowed")
            error.headers = {"allow": ", ".join(matching)}
            raise error
        found, handler = matching[visit.scope["method"]]
        return msgspec.json.encode(await handler(visit, *found.groups()))
