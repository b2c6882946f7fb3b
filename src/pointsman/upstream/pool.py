"""How libcurl is set up for a call: options, headers and trust."""

import asyncio
import os
import re
import ssl
from collections.abc import AsyncGenerator, Mapping

import pycurl

from pointsman.catalog.model import Provider
from pointsman.errors import UpstreamError
from pointsman.upstream.addresses import Address, address_of, proxy_for
from pointsman.upstream.faults import bad_proxy, unfit, unresolved
from pointsman.upstream.names import Name
from pointsman.upstream.reactor import KEPT_SECONDS, Reactor
from pointsman.upstream.transfer import Transfer

_MOST_SPARE = 128
_SMALL_BUFFER, _LARGE_BUFFER = 1 << 14, 1 << 16
"""A stream keeps its upload buffer to its end, but each bufferful of a large body takes a turn of the loop."""
_OPTIONS = {
    pycurl.PROTOCOLS: pycurl.PROTO_HTTP | pycurl.PROTO_HTTPS,
    pycurl.HTTP_VERSION: pycurl.CURL_HTTP_VERSION_1_1,  # On HTTP/2, one broken connection would end every stream.
    pycurl.FOLLOWLOCATION: False,  # A redirect could carry a key to another host.
    pycurl.USERAGENT: "pointsman",
    pycurl.ACCEPT_ENCODING: "gzip, deflate",
    pycurl.MAXAGE_CONN: KEPT_SECONDS,
    pycurl.TCP_KEEPALIVE: True,
    pycurl.NOSIGNAL: True,
    pycurl.NOPROXY: "",  # `proxy_for` decides.
}
_CONTROL = re.compile(r"[\x00-\x08\x0a-\x1f\x7f]")


class Pool:
    """Belongs to the event loop that made it."""

    def __init__(self) -> None:
        self._reactor = Reactor()
        self._options = _OPTIONS | _trust()
        self._spare: list[pycurl.Curl] = []
        self._ways: dict[tuple[str, str, int, bool], tuple[str, Name]] = {}
        """By scheme, host, port and whether it is local: the proxy's URL, if any, and the name to connect to."""
        self.life = self._life()

    async def _life(self) -> AsyncGenerator[None, None]:
        """A loop closes its generators as it ends, so a program that never closes its router leaks nothing."""
        try:
            yield
        finally:
            self._reactor.close()

    async def send(
        self, provider: Provider, method: str, url: str, headers: Mapping[str, str], body: bytes | None, connect: float
    ) -> Transfer:
        try:
            address, lines = address_of(url), _lines(headers)
        except ValueError:
            raise UpstreamError(unfit(provider.name)) from None
        place = address.scheme, address.host, address.port, provider.local
        proxy, name = self._ways.get(place) or self._ways.setdefault(place, _way(provider, address))
        asking = name.refresh(self._reactor.loop.time())
        if asking and name.entries is None:
            await asyncio.wait([asking], timeout=connect)
            if name.entries is None:
                raise UpstreamError(unresolved(provider.name, of_proxy=bool(proxy), in_time=asking.done()))
        curl = self._spare.pop() if self._spare else self._new_handle()
        curl.setopt(pycurl.URL, address.url)
        curl.setopt(pycurl.PROXY, proxy)
        if name.entries:
            curl.setopt(pycurl.RESOLVE, name.entries)
        curl.setopt(pycurl.HTTPHEADER, lines)
        curl.setopt(pycurl.CONNECTTIMEOUT_MS, max(1, round(min(connect, 86_400) * 1000)))
        curl.setopt(pycurl.CUSTOMREQUEST, method)
        curl.setopt(pycurl.POST, body is not None)
        curl.setopt(pycurl.POSTFIELDSIZE_LARGE, size := len(body or b""))
        curl.setopt(pycurl.UPLOAD_BUFFERSIZE, _LARGE_BUFFER if size > _LARGE_BUFFER else _SMALL_BUFFER)
        return Transfer(self._reactor, curl, body or b"", provider.name, self._release)

    def _new_handle(self) -> pycurl.Curl:
        curl = pycurl.Curl()
        for option, value in self._options.items():
            curl.setopt(option, value)
        return curl

    def _release(self, curl: pycurl.Curl) -> None:
        if len(self._spare) < _MOST_SPARE:
            self._spare.append(curl)
        else:
            curl.close()


def _way(provider: Provider, address: Address) -> tuple[str, Name]:
    try:
        proxy = None if provider.local else proxy_for(address)
    except ValueError:
        raise UpstreamError(bad_proxy(provider.name)) from None
    return proxy.url if proxy else "", Name(proxy or address)


def _trust() -> dict[int, object]:
    """`SSL_CERT_FILE`, else `SSL_CERT_DIR`, else Python's own file or folder, else the system's store.

    Given both a file and a folder, libcurl would parse the file again for each connection.
    """
    paths = ssl.get_default_verify_paths()
    file, folder = os.environ.get("SSL_CERT_FILE"), os.environ.get("SSL_CERT_DIR")
    if not (file or folder):
        file, folder = paths.cafile, paths.capath
    if not (file or folder):
        return dict.fromkeys((pycurl.SSL_OPTIONS, pycurl.PROXY_SSL_OPTIONS), pycurl.SSLOPT_NATIVE_CA)
    files = dict.fromkeys((pycurl.CAINFO, pycurl.PROXY_CAINFO), os.fsencode(file) if file else None)
    folders = dict.fromkeys((pycurl.CAPATH, pycurl.PROXY_CAPATH), os.fsencode(folder) if folder and not file else None)
    return {**files, **folders}


def _lines(headers: Mapping[str, str]) -> list[bytes]:
    """libcurl sends a line as it is given, so a line break in one would start a header of its own."""
    lines = [f"{name}: {value}" if value.strip() else f"{name};" for name, value in headers.items()]
    if _CONTROL.search("".join(lines)):
        raise ValueError
    return [b"expect:", *map(str.encode, lines)]  # Otherwise a large body waits a second for leave to be sent.
