"""Pooled connections to providers, and the one place where the HTTP library's errors become failures."""

import re
from collections.abc import Mapping
from datetime import timedelta

import msgspec
from msgspec.structs import replace
from pyreqwest.client import Client as Pool
from pyreqwest.client import ClientBuilder
from pyreqwest.exceptions import ConnectError, ConnectTimeoutError, DetailedPyreqwestError, RequestTimeoutError
from pyreqwest.request import RequestBuilder
from pyreqwest.response import Response

from pointsman.catalog.model import Provider
from pointsman.dialects.failures import classify
from pointsman.errors import Failure, UpstreamError
from pointsman.upstream.keys import Keys

_URL = re.compile(r" ?for url \([^)]*\)")
_SHORTEST_SECRET = 6  # Replacing a placeholder key such as "x" would garble the message.
_NO_HEADERS: Mapping[str, str] = {}


class Client:
    def __init__(self) -> None:
        self.keys = Keys()
        self._pools: dict[tuple[bool, float], Pool] = {}

    def request(
        self,
        provider: Provider,
        method: str,
        path: str,
        key: str,
        *,
        connect: float = 10,
        headers: Mapping[str, str] = _NO_HEADERS,
    ) -> RequestBuilder:
        """`path` follows the provider's base URL, unless it is a URL itself."""
        pool = self._pools.get((provider.local, connect)) or self._pool(provider.local, connect)
        url = path if path.startswith("http") else provider.base_url + path
        return pool.request(method, url).headers(_headers(provider, key, headers))

    async def json(
        self,
        provider: Provider,
        method: str,
        path: str,
        *,
        key: str | None = None,
        body: object = None,
        timeout: float,
    ) -> bytes:
        """One small call outside the inference dialects, with the provider's first key unless one is given."""
        if key is None:
            key = (await self.keys.of(provider))[0]
        try:
            request = self.request(provider, method, path, key).timeout(timedelta(seconds=timeout))
            if body is not None:
                request = request.body_bytes(msgspec.json.encode(body))
            response = await request.build().send()
            await check_status(response)
            return (await response.bytes()).to_bytes()
        except TRANSPORT_ERRORS as error:
            raise upstream_error(error, provider, key) from None

    async def answers(self, provider: Provider, timeout: float) -> bool:
        """A health check. A server with no model listing has still answered."""
        try:
            await self.json(provider, "GET", "/models", timeout=timeout)
        except UpstreamError as error:
            return error.failure.status in (404, 405, 501)
        return True

    async def aclose(self) -> None:
        while self._pools:
            await self._pools.popitem()[1].close()

    def _pool(self, local: bool, connect: float) -> Pool:
        # A redirect could carry a key to another host. Proxy variables apply unless the host is local.
        builder = ClientBuilder().user_agent("pointsman").follow_redirects(False)
        builder = builder.connect_timeout(timedelta(seconds=connect))
        pool = self._pools[local, connect] = (builder.no_proxy() if local else builder).build()
        return pool


def _headers(provider: Provider, key: str, passed: Mapping[str, str]) -> dict[str, str]:
    headers = {"content-type": "application/json"}
    if provider.dialect == "messages":
        headers["anthropic-version"] = "2023-06-01"
    if key:
        if provider.dialect == "messages" and not provider.subscription:
            headers["x-api-key"] = key
        elif provider.dialect == "gemini" and not provider.subscription:
            headers["x-goog-api-key"] = key
        else:
            headers["authorization"] = f"Bearer {key}"
    headers.update(passed)
    for name, value in provider.headers:
        headers[name.lower()] = value
    return headers


async def check_status(response: Response) -> None:
    if (status := response.status) >= 400:
        body = (await response.bytes()).to_bytes()
        raise UpstreamError(classify(status, dict(response.headers.items()), body))
    if status >= 300:
        message = f"the provider answered {status}, a redirect, which is never followed: correct its base_url"
        raise UpstreamError(Failure("overloaded", message, status=status, waiting_helps=False))


TRANSPORT_ERRORS = (UpstreamError, DetailedPyreqwestError, ValueError)
"""ValueError is how the HTTP library refuses a URL or a header value."""


def upstream_error(error: Exception, provider: Provider, key: str) -> UpstreamError:
    """Any of `TRANSPORT_ERRORS` as an error that holds no secret."""
    failure = error.failure if isinstance(error, UpstreamError) else _transport_failure(error, provider)
    message = failure.message
    for secret in (key, *provider.keys, *(value for _, value in provider.headers)):
        if len(secret) >= _SHORTEST_SECRET:
            message = message.replace(secret, "[redacted]")
    return UpstreamError(replace(failure, message=message))


def _transport_failure(error: Exception, provider: Provider) -> Failure:
    if not isinstance(error, DetailedPyreqwestError):
        return Failure("auth", f"a key, header or base_url of {provider.name} holds characters that HTTP cannot carry")
    causes = error.details["causes"]
    cause = _URL.sub("", causes[-1]["message"] if causes else error.message)
    if isinstance(error, ConnectError | ConnectTimeoutError):
        return Failure("overloaded", f"cannot connect to {provider.name}: {cause}", unreachable=True)
    if isinstance(error, RequestTimeoutError):
        return Failure("timeout", f"{provider.name} did not answer in time")
    return Failure("overloaded", f"the connection to {provider.name} broke: {cause}")
