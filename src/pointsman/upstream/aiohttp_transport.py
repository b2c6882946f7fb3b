"""The `Transport` on aiohttp. It speaks HTTP/1.1: on HTTP/2, one broken connection would end every stream."""

import asyncio
import re
import socket
import ssl
import time
from collections.abc import Mapping
from functools import cache
from math import inf
from typing import Any
from weakref import WeakSet

import aiohttp
import aiohttp_socks
from aiohttp.http_exceptions import HttpProcessingError
from yarl import URL

from pointsman.upstream import aiohttp_errors
from pointsman.upstream.proxies import proxy_for
from pointsman.upstream.transport import HttpRequest, HttpResponse

IDLE_SECONDS = 55.0
"""How long an idle connection is kept. Servers often close one after 60."""

_DNS_SECONDS = 60
_TCP_OPTIONS = {"TCP_KEEPIDLE": 60, "TCP_KEEPALIVE": 60, "TCP_KEEPINTVL": 15, "TCP_USER_TIMEOUT": 300_000}
"""Each system has only some of them. The last is in milliseconds."""
_LONGEST_HEADER = 1 << 16
_PIECE = 1 << 19
_TLS_PIECE = 1 << 15
"""A TLS connection keeps a buffer as large as its largest write."""
_PAUSE_SECONDS = 0.02
_STALE_SECONDS = 5.0
"""A connection that breaks later than this after a call went out on it was not stale: the call may be billed."""
_UNSENDABLE = re.compile(r"[\x00-\x08\x0a-\x1f\x7f\ud800-\udfff]")
_SOCKS_ERRORS = (
    aiohttp_socks.ProxyError,
    aiohttp_socks.ProxyConnectionError,
    aiohttp_socks.ProxyTimeoutError,
    EOFError,
)
_DROPPED = (aiohttp.ServerDisconnectedError, aiohttp.ClientOSError, aiohttp.ClientConnectionResetError)


class AiohttpTransport:
    """Keeps a pool of connections, and goes through the proxy that the environment names."""

    def __init__(self) -> None:
        self._sessions: dict[URL | None, aiohttp.ClientSession] = {}
        """By SOCKS proxy, each of which needs a connector of its own."""
        self._proxies: dict[tuple[str, str], URL | None] = {}
        self._used_connections: WeakSet[object] = WeakSet()

    async def send(self, request: HttpRequest, connect_timeout: float) -> HttpResponse:
        """Returns the response once its head has come. It sends once more if a pooled connection proves stale."""
        name = request.provider.name
        try:
            # One that is already escaped goes out unchanged, since a signature may cover it.
            url = URL(request.url, encoded=request.url.isascii() and " " not in request.url)
        except ValueError:
            raise aiohttp_errors.unsendable(name) from None
        if not url.raw_host or _UNSENDABLE.search("".join(request.headers.values())):
            raise aiohttp_errors.unsendable(name)
        try:
            proxy = None if request.provider.local else self._proxy(url.scheme, url.raw_host)
        except ValueError:
            raise aiohttp_errors.bad_proxy(name) from None
        upload = _Upload(request, self._used_connections, paced=False)
        try:
            try:
                response = await self._request(request, url, proxy, upload, connect_timeout)
            except _DROPPED:
                # A server may close an idle connection just as it is taken up again. Or it may answer a large upload
                # early and hang up, and the reset then hides its answer. Neither has read the request.
                if not (upload.cut_short or time.monotonic() - upload.reused_at < _STALE_SECONDS):
                    raise
                upload = _Upload(request, self._used_connections, paced=upload.cut_short)
                response = await self._request(request, url, proxy, upload, connect_timeout)
        except (aiohttp.ClientError, OSError, ValueError, *_SOCKS_ERRORS) as error:
            raise aiohttp_errors.before_response(error, name, proxied=proxy is not None) from None
        request.sent = True
        return _Response(response, name)

    async def aclose(self) -> None:
        """Closes every connection, which fails the calls under way."""
        for session in self._sessions.values():
            await session.close()

    async def _request(
        self, request: HttpRequest, url: URL, proxy: URL | None, upload: "_Upload", connect_timeout: float
    ) -> aiohttp.ClientResponse:
        socks = proxy if proxy is not None and proxy.scheme.startswith("socks") else None
        if socks not in self._sessions:
            self._sessions[socks] = _new_session(socks)
        return await self._sessions[socks].request(
            request.method,
            url,
            headers=request.headers,
            data=None if request.body is None else upload,
            proxy=None if socks else proxy,
            allow_redirects=False,
            timeout=aiohttp.ClientTimeout(connect=connect_timeout),
        )

    def _proxy(self, scheme: str, host: str) -> URL | None:
        if (scheme, host) not in self._proxies:
            self._proxies[scheme, host] = proxy_for(scheme, host)
        return self._proxies[scheme, host]


class _Upload(aiohttp.Payload):
    """A request's body, which notes how far it got and is freed once it has gone out.

    A `paced` one pauses between pieces, so that an early answer is read before the next write can fail.
    """

    _autoclose = True

    def __init__(self, request: HttpRequest, used_connections: WeakSet[object], *, paced: bool) -> None:
        super().__init__(request.body or b"")
        self._size = len(self._value)
        self._request = request
        self._used_connections = used_connections
        self._paced = paced
        self.reused_at = -inf
        """When it went out, if that was on a connection which had carried another."""
        self.cut_short = False
        """Only a part of it went out."""

    async def write(self, writer: Any) -> None:
        connection = writer.transport
        if writer.protocol in self._used_connections:
            self.reused_at = time.monotonic()
        self._used_connections.add(writer.protocol)
        body = memoryview(self._value)
        self._value = b""
        self.cut_short = len(body) > _PIECE
        piece = _TLS_PIECE if self._request.url.startswith("https") else _PIECE
        try:
            if len(body) > _TLS_PIECE:
                writer.send_headers()  # Or the body would be copied, to go out with them.
            while len(body) > piece:
                await writer.write(body[:piece])
                body = body[piece:]
                if self.cut_short:
                    await asyncio.sleep(_PAUSE_SECONDS * piece / _PIECE if self._paced else 0)
            self._request.sent = True
            await writer.write(body)
            self.cut_short = False
        except asyncio.CancelledError:
            if connection:
                connection.abort()  # A plain close would go on sending, for ever if the provider does not read.
            raise

    def decode(self, encoding: str = "utf-8", errors: str = "strict") -> str:
        return str(self._value, encoding, errors)


class _Response:
    """Implements `HttpResponse`. One timer serves all its reads: if it fires early, it is set again."""

    def __init__(self, response: aiohttp.ClientResponse, name: str) -> None:
        self.status = response.status
        self.headers: Mapping[str, str] = {header.lower(): value for header, value in response.headers.items()}
        self._response = response
        self._content = response.content
        self._name = name
        self._loop = asyncio.get_running_loop()
        self._timer: asyncio.TimerHandle | None = None
        self._timer_due = inf
        self._deadline = inf

    async def read(self, timeout: float) -> bytes:
        self._deadline = self._loop.time() + timeout
        if self._deadline < self._timer_due and not self._content.is_eof():
            self._set_timer()
        try:
            return await self._content.readany()
        except TimeoutError:
            raise
        except (aiohttp.ClientError, HttpProcessingError, RuntimeError) as error:  # The last: it closed between reads.
            if rest := self._read_before(error):
                return rest
            raise aiohttp_errors.during_body(error, self._name) from None
        finally:
            self._deadline = inf  # Time spent waiting for a slow caller is not the provider's silence.

    def close(self) -> None:
        if self._timer:
            self._timer.cancel()
        if error := self._content.exception():
            error.__traceback__ = None  # Its frames would hold the whole call in a cycle.
        self._response.close()

    def _read_before(self, error: Exception) -> bytes:
        """Returns what arrived before the connection broke, which aiohttp hides behind the error."""
        self._content.set_exception(None)  # type: ignore[arg-type]
        try:
            return self._content.read_nowait()
        finally:
            self._content.set_exception(error)

    def _set_timer(self) -> None:
        if self._timer:
            self._timer.cancel()
        self._timer_due = self._deadline
        self._timer = None if self._deadline == inf else self._loop.call_at(self._deadline, self._check_deadline)

    def _check_deadline(self) -> None:
        if self._loop.time() < self._deadline:
            self._set_timer()
        else:
            self._content.set_exception(TimeoutError())


def _new_session(socks: URL | None) -> aiohttp.ClientSession:
    options: dict[str, Any] = {"limit": 0, "keepalive_timeout": IDLE_SECONDS, "ssl": _trusted_certificates()}
    connector: aiohttp.BaseConnector
    if socks:
        connector = aiohttp_socks.ProxyConnector.from_url(str(socks), rdns=True, **options)
    else:
        connector = aiohttp.TCPConnector(ttl_dns_cache=_DNS_SECONDS, socket_factory=_keep_alive_socket, **options)
    return aiohttp.ClientSession(
        connector=connector,
        headers={"user-agent": "pointsman", "accept-encoding": "gzip, deflate"},
        cookie_jar=aiohttp.DummyCookieJar(),  # One user's cookie must not go out with another's call.
        max_field_size=_LONGEST_HEADER,
    )


def _keep_alive_socket(address: aiohttp.AddrInfoType) -> socket.socket:
    """Makes a socket with TCP keep-alive, which holds a silent line open through a NAT and notices a dead one."""
    made = socket.socket(*address[:3])
    made.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)
    for option, value in _TCP_OPTIONS.items():
        if hasattr(socket, option):
            made.setsockopt(socket.IPPROTO_TCP, getattr(socket, option), value)
    return made


@cache
def _trusted_certificates() -> ssl.SSLContext | bool:
    """OpenSSL's certificates, which `SSL_CERT_FILE` and `SSL_CERT_DIR` can name. Where it has none, the system's."""
    paths = ssl.get_default_verify_paths()
    if paths.cafile or paths.capath:
        return True
    import truststore

    return truststore.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
