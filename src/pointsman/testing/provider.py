"""The fake provider's server."""

from collections import deque
from collections.abc import Callable
from contextlib import ExitStack
from typing import Any, Self, TypeAlias

import msgspec

from pointsman.dialects import measure
from pointsman.dialects.request import Request
from pointsman.errors import PointsmanError, RequestError
from pointsman.terms import Dialect
from pointsman.testing.replies import send_reply
from pointsman.testing.script import Fail, Say, Step
from pointsman.web import asgi
from pointsman.web.hang_up import CancelOnHangUp
from pointsman.web.routes import inference_route
from pointsman.web.serving import serving

KEPT = 1000


class Received(msgspec.Struct):
    """One inference call, as the provider saw it."""

    dialect: Dialect
    model: str
    path: str
    headers: dict[str, str]
    key: str
    body: dict[str, Any]
    request: Request
    """The body in neutral form, the same for every dialect."""
    hung_up: bool = False


Script: TypeAlias = Step | Callable[[Received], Step]


class FakeProvider:
    """A scripted provider on loopback, in every dialect and for any model name. It serves inside `with`."""

    url: str

    def __init__(self, default: Script = Say("Hello from the fake provider.")) -> None:  # noqa: B008 - it is frozen
        self.default = default
        self.received: deque[Received] = deque(maxlen=KEPT)
        self.windows: dict[str, int] = {}
        """A larger request to one of these models gets an overflow error."""
        self.listing: Any = {"object": "list", "data": []}
        """The reply to `GET /v1/models`. None answers 503, which fails a health check."""
        self._scripts: dict[str, deque[Script]] = {}
        self._stack = ExitStack()

    def script(self, model: str, *steps: Script) -> None:
        """Sets the replies of `model`, one step for each call. The last one repeats."""
        self._scripts[model] = deque(steps)

    def provider(self, dialect: Dialect = "chat", **settings: object) -> dict[str, object]:
        """An entry for `providers` in a configuration."""
        return {"base_url": self.url + ("/v1beta" if dialect == "gemini" else "/v1"), "dialect": dialect, **settings}

    @property
    def models_called(self) -> list[str]:
        """The model of each call so far, in order."""
        return [call.model for call in self.received]

    def __enter__(self) -> Self:
        self.url = self._stack.enter_context(serving(self))
        return self

    def __exit__(self, *_: object) -> None:
        self._stack.close()

    async def __call__(self, scope: asgi.Scope, receive: asgi.Receive, send: asgi.Send) -> None:
        """Serves one HTTP request as the script says."""
        if scope["type"] != "http":
            return
        headers = asgi.headers_of(scope)
        path = scope["path"]
        route = inference_route(path, scope["query_string"])
        try:
            if route is None:
                await asgi.respond(send, self._other(path), {})
                return
            body = await asgi.read_body(receive, headers)
            request = route.read(body)
        except PointsmanError as error:
            await asgi.send_error(send, route.dialect if route else "chat", error)
            return
        except asgi.HungUp:
            return
        key = next(iter(asgi.keys_of(scope, headers)), "")
        call = Received(route.dialect, request.model, path, headers, key, msgspec.json.decode(body), request)
        self.received.append(call)
        with CancelOnHangUp(receive) as watch:
            await send_reply(self._next(call), request, send)
        call.hung_up = watch.hung_up

    def _other(self, path: str) -> bytes:
        if not path.endswith("/models"):
            raise RequestError(f"There is no route {path}.", status=404, code="not_found")
        if self.listing is None:
            raise PointsmanError("The fake provider is down.", status=503)
        return msgspec.json.encode(self.listing)

    def _next(self, call: Received) -> Step:
        if call.model in self.windows and (tokens := measure(call.request).tokens) > (
            window := self.windows[call.model]
        ):
            return Fail(400, f"prompt is too long: {tokens} tokens > {window} maximum", "context_length_exceeded")
        steps = self._scripts.get(call.model)
        step = self.default if not steps else steps.popleft() if len(steps) > 1 else steps[0]
        return step(call) if callable(step) else step
