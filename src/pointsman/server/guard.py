"""Who may call the router."""

from collections.abc import Mapping
from functools import lru_cache
from hmac import compare_digest
from urllib.parse import urlsplit

from pointsman.errors import RequestError
from pointsman.hosts import is_loopback
from pointsman.web.asgi import Scope, keys_of


class Guard:
    def __init__(self, token: str | None, *, any_host: bool) -> None:
        self._token = None if token is None else token.encode()
        self._any_host = any_host

    def check_source(self, headers: Mapping[str, str]) -> None:
        """A page on another site gives itself away by `Origin`; one that rebinds its name, by `Host`."""
        host = headers.get("host", "")
        if not (self._any_host or _names_loopback(f"//{host}")):
            raise forbidden("This router answers only to localhost or a loopback address in the Host header.")
        origin = headers.get("origin")
        if origin is not None and origin.partition("://")[2] != host and not _names_loopback(origin):
            raise forbidden("Pages on other sites may not call this router.")

    def admits(self, scope: Scope, headers: Mapping[str, str]) -> bool:
        token = self._token
        return token is None or any(compare_digest(key.encode(), token) for key in keys_of(scope, headers))

    def check_token(self, scope: Scope, headers: Mapping[str, str]) -> None:
        if not self.admits(scope, headers):
            message = "Give the router's token as the API key. `pointsman env` prints it."
            raise RequestError(message, status=401, code="invalid_api_key")


def forbidden(message: str) -> RequestError:
    return RequestError(message, status=403, code="forbidden")


@lru_cache(maxsize=64)
def _names_loopback(url: str) -> bool:
    try:
        return is_loopback(urlsplit(url).hostname or "")
    except ValueError:
        return False
