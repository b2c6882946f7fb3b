"""Where a call goes: its URL as libcurl wants it, and the proxy on the way."""

import re
from functools import lru_cache
from urllib.parse import SplitResult, quote, unquote, urlsplit

from msgspec import Struct

from pointsman.hosts import is_loopback

_URL_MARKS = "%/:=&?~+!$,;'@()*[]"
_PORTS = {"http": 80, "https": 443}
_SOCKS_PORT = 1080


class Address(Struct, frozen=True, gc=False):
    url: str
    """All in ASCII."""
    scheme: str
    host: str
    port: int


@lru_cache(maxsize=1024)
def address_of(url: str) -> Address:
    """Raises ValueError, whose message may hold a part of `url`."""
    parts = urlsplit(url)
    host = (parts.hostname or "").encode("idna").decode()
    if not re.fullmatch(r"[\w.:%-]+", host):
        raise ValueError
    port = parts.port or _PORTS.get(parts.scheme, _SOCKS_PORT)
    place = f"[{host}]:{port}" if ":" in host else f"{host}:{port}"
    rest = quote(f"{parts.path}?{parts.query}" if parts.query else parts.path, _URL_MARKS)
    return Address(f"{parts.scheme}://{_credentials(parts)}{place}{rest}", parts.scheme, host, port)


def proxy_for(address: Address) -> Address | None:
    """By Python's rules, which unlike libcurl's take in `HTTP_PROXY` and the settings of macOS and Windows."""
    if is_loopback(address.host):
        return None
    from urllib.request import getproxies, proxy_bypass  # Slow to import.

    proxy = "" if proxy_bypass(address.host) else getproxies().get(address.scheme, "").strip()
    return address_of(proxy if "://" in proxy else f"http://{proxy}") if proxy else None


def _credentials(parts: SplitResult) -> str:
    if parts.username is None:
        return ""
    return ":".join(quote(unquote(it), safe="") for it in (parts.username, parts.password or "")) + "@"
