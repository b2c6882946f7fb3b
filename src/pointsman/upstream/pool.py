"""How libcurl is set up for a call: address, headers, proxy and trust."""

import os
import re
import ssl
from collections.abc import AsyncGenerator, Mapping
from functools import lru_cache
from urllib.parse import quote, urlsplit

import pycurl

from pointsman.catalog.model import Provider
from pointsman.errors import UpstreamError
from pointsman.hosts import is_loopback
from pointsman.upstream.faults import unfit
from pointsman.upstream.reactor import KEPT_SECONDS, Reactor
from pointsman.upstream.transfer import Transfer

_MOST_SPARE = 32
_OPTIONS = {
    pycurl.PROTOCOLS: pycurl.PROTO_HTTP | pycurl.PROTO_HTTPS,
    pycurl.HTTP_VERSION: pycurl.CURL_HTTP_VERSION_1_1,  # On HTTP/2, one broken connection would end every stream.
    pycurl.FOLLOWLOCATION: False,  # A redirect could carry a key to another host.
    pycurl.USERAGENT: "pointsman",
    pycurl.ACCEPT_ENCODING: "gzip, deflate",
    pycurl.MAXAGE_CONN: KEPT_SECONDS,
    pycurl.TCP_KEEPALIVE: True,
    pycurl.NOSIGNAL: True,
    pycurl.NOPROXY: "",  # `_proxy` decides.
}
_CONTROL = re.compile(r"[\x00-\x08\x0a-\x1f\x7f]")
_URL_MARKS = "%/:=&?~+!$,;'@()*[]"


class Pool:
    """Belongs to the event loop that made it."""

    def __init__(self) -> None:
        self._reactor = Reactor()
        self._options = _OPTIONS | _trust()
        self._spare: list[pycurl.Curl] = []
        self._proxies: dict[str, bytes] = {}
        self.life = self._life()

    async def _life(self) -> AsyncGenerator[None, None]:
        """A loop closes its generators as it ends, so a program that never closes its router leaks nothing."""
        try:
            yield
        finally:
            self._reactor.close()

    def send(
        self, provider: Provider, method: str, url: str, headers: Mapping[str, str], body: bytes | None, connect: float
    ) -> Transfer:
        try:
            origin, address = _address(url)
            lines = _lines(headers)
        except ValueError:
            raise UpstreamError(unfit(provider.name)) from None
        curl = self._spare.pop() if self._spare else self._new_handle()
        curl.setopt(pycurl.URL, address)
        curl.setopt(pycurl.HTTPHEADER, lines)
        curl.setopt(pycurl.PROXY, b"" if provider.local else self._proxy(origin))
        curl.setopt(pycurl.CONNECTTIMEOUT_MS, max(1, round(min(connect, 86_400) * 1000)))
        curl.setopt(pycurl.CUSTOMREQUEST, method)
        curl.setopt(pycurl.POST, body is not None)
        curl.setopt(pycurl.POSTFIELDSIZE_LARGE, len(body or b""))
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

    def _proxy(self, origin: str) -> bytes:
        """By Python's rules, which unlike libcurl's take in `HTTP_PROXY` and the settings of macOS and Windows."""
        if origin not in self._proxies:
            self._proxies[origin] = os.fsencode(_look_up_proxy(*origin.split("://", 1)))
        return self._proxies[origin]


def _look_up_proxy(scheme: str, host: str) -> str:
    if is_loopback(host):
        return ""
    from urllib.request import getproxies, proxy_bypass  # Slow to import.

    return "" if proxy_bypass(host) else getproxies().get(scheme, "")


def _trust() -> dict[int, object]:
    """Python's file of certificates or its folder, or else the system's own store.

    Given both, libcurl would parse the file again for each connection.
    """
    paths = ssl.get_default_verify_paths()
    names_folder = paths.openssl_capath_env in os.environ and paths.openssl_cafile_env not in os.environ
    if paths.capath and (names_folder or not paths.cafile):
        return {pycurl.CAINFO: None, pycurl.CAPATH: os.fsencode(paths.capath)}
    if paths.cafile:
        return {pycurl.CAINFO: os.fsencode(paths.cafile), pycurl.CAPATH: None}
    return {pycurl.SSL_OPTIONS: pycurl.SSLOPT_NATIVE_CA}


@lru_cache(maxsize=1024)
def _address(url: str) -> tuple[str, str]:
    """Its scheme and host, and the whole of it in ASCII."""
    parts = urlsplit(url)
    host = parts.hostname or ""
    if not host.isascii():
        url = re.sub(re.escape(host), host.encode("idna").decode(), url, count=1, flags=re.IGNORECASE)
    return f"{parts.scheme}://{host}", quote(url, _URL_MARKS)


def _lines(headers: Mapping[str, str]) -> list[bytes]:
    """libcurl sends a line as it is given, so a line break in one would start a header of its own."""
    lines = [f"{name}: {value}" if value.strip() else f"{name};" for name, value in headers.items()]
    if _CONTROL.search("".join(lines)):
        raise ValueError
    return [b"expect:", *map(str.encode, lines)]  # Otherwise a large body waits a second for leave to be sent.
