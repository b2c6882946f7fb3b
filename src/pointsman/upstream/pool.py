"""Pooled connections, and the one place where the HTTP library's errors become failures.

The library takes a fifth of a second to import, so this module is loaded by the first call.
"""

import socket
from collections.abc import AsyncGenerator, Mapping
from contextvars import ContextVar
from email.utils import formatdate
from functools import lru_cache
from urllib.request import getproxies, proxy_bypass

import aiohttp
from aiohttp.abc import AbstractStreamWriter
from msgspec.structs import replace
from yarl import URL

from pointsman.catalog.model import Provider
from pointsman.dialects.failures import classify
from pointsman.errors import Failure, UpstreamError
from pointsman.hosts import is_loopback

ERRORS = (UpstreamError, aiohttp.ClientError, OSError, ValueError)
"""What a call may raise. ValueError is how the library refuses a URL or a header value."""

_ERROR_BYTES = 1 << 20
_PIECE = 1 << 16
_SHORTEST_SECRET = 6  # Replacing a placeholder key such as "x" would garble the message.
_url = lru_cache(maxsize=1024)(URL)
_dialled: ContextVar[list[bool]] = ContextVar("dialled")
"""Gains an item when this call opens a connection of its own."""


class _InPieces(aiohttp.BytesPayload):
    """A TLS connection keeps a buffer as large as its largest write for as long as it stays open."""

    async def write_with_length(self, writer: AbstractStreamWriter, content_length: int | None) -> None:
        body = memoryview(await self.as_bytes())[:content_length]
        for at in range(0, len(body), _PIECE):
            await writer.write(body[at : at + _PIECE])


class Pool:
    """Belongs to the event loop that made it."""

    def __init__(self) -> None:
        self._session = aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(limit=0, keepalive_timeout=55, ttl_dns_cache=60, socket_factory=_dial),
            cookie_jar=aiohttp.DummyCookieJar(),
            headers={"user-agent": "pointsman"},
        )
        self._proxies: dict[tuple[str, str | None], str | None] = {}
        self.life = self._life()

    async def _life(self) -> AsyncGenerator[None, None]:
        """A loop closes its generators as it ends, so a program that never closes its router leaks nothing."""
        try:
            yield
        finally:
            await self._session.close()

    async def open(
        self, provider: Provider, method: str, url: str, headers: Mapping[str, str], body: bytes | None, connect: float
    ) -> aiohttp.ClientResponse:
        address = _url(url)
        _dialled.set(dialled := list[bool]())
        for last in (False, True):
            try:
                response = await self._session.request(
                    method,
                    address,
                    data=_InPieces(body) if body and len(body) > _PIECE and address.scheme == "https" else body,
                    headers=headers,
                    allow_redirects=False,  # A redirect could carry a key to another host.
                    proxy=None if provider.local else self._proxy(address),
                    timeout=_timeout(connect),
                )
                break
            except (aiohttp.ServerDisconnectedError, aiohttp.ClientOSError) as error:
                # A server may close an idle connection just as it is taken up again, which is no failure of its model.
                if last or dialled or isinstance(error, aiohttp.ClientConnectorError):
                    raise
        if response.status < 300:
            return response
        async with response:
            if response.status < 400:
                message = f"it answered {response.status}, a redirect, which is never followed: correct its base_url"
                raise UpstreamError(Failure("overloaded", message, status=response.status, waiting_helps=False))
            named = {name.lower(): value for name, value in response.headers.items()}
            named.setdefault("date", formatdate(usegmt=True))
            raise UpstreamError(classify(response.status, named, await read_up_to(response, _ERROR_BYTES)))

    def _proxy(self, address: URL) -> str | None:
        """The library can read the proxy variables itself, but does so on a thread for every call."""
        place = address.scheme, address.host
        if place not in self._proxies:
            direct = is_loopback(address.host or "") or proxy_bypass(address.host or "")
            proxy = None if direct else getproxies().get(address.scheme)
            self._proxies[place] = f"http://{proxy}" if proxy and "://" not in proxy else proxy
        return self._proxies[place]


def _dial(address: aiohttp.AddrInfoType) -> socket.socket:
    _dialled.get().append(True)
    return socket.socket(*address[:3])


@lru_cache(maxsize=16)
def _timeout(connect: float) -> aiohttp.ClientTimeout:
    return aiohttp.ClientTimeout(total=None, connect=connect)


async def read_up_to(response: aiohttp.ClientResponse, limit: int) -> bytes:
    body = bytearray()
    while len(body) < limit and (chunk := await response.content.readany()):
        body += chunk
    return bytes(body)


def upstream_error(error: Exception, provider: Provider, key: str) -> UpstreamError:
    """Any of `ERRORS` as an error that holds no secret."""
    failure = error.failure if isinstance(error, UpstreamError) else _failure(error, provider.name)
    message = failure.message
    for secret in (key, *provider.keys, *(value for _, value in provider.headers)):
        if len(secret) >= _SHORTEST_SECRET:
            message = message.replace(secret, "[redacted]")
    return UpstreamError(replace(failure, message=message))


def _failure(error: Exception, name: str) -> Failure:
    """The library's own messages may hold a URL, and a proxy's URL may hold a password, so few are repeated."""
    match error:
        case aiohttp.ConnectionTimeoutError():
            return Failure("timeout", f"cannot connect to {name}: no answer in time", unreachable=True)
        case aiohttp.ClientHttpProxyError():
            return Failure(
                "overloaded", f"cannot connect to {name}: the proxy answered {error.status}", unreachable=True
            )
        case aiohttp.ClientConnectorCertificateError():
            message = f"cannot connect to {name}: {error.certificate_error}"
            return Failure("overloaded", message, unreachable=True, waiting_helps=False)
        case aiohttp.ClientConnectorError():
            return Failure("overloaded", f"cannot connect to {name}: {error.os_error}", unreachable=True)
        case TimeoutError():
            return Failure("timeout", f"{name} did not answer in time")
        case aiohttp.ClientPayloadError():
            return Failure("overloaded", f"the connection to {name} broke during the reply", code="stream_cut")
        case ValueError():
            return Failure("auth", f"a key, header or base_url of {name} holds characters that HTTP cannot carry")
    return Failure("overloaded", f"the connection to {name} broke ({type(error).__name__})")
