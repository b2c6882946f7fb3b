"""Host names, looked up once for all the calls that need them.

Left to libcurl, each call would take two of its 20 threads, so one silent name server would hold up every provider.
"""

import asyncio
import socket
from contextlib import suppress
from ipaddress import ip_address
from math import inf

from pointsman.upstream.addresses import Address

FRESH_SECONDS = 60


class Name:
    """Belongs to one event loop."""

    def __init__(self, address: Address) -> None:
        self.entries: list[str] | None = None
        """For libcurl's `RESOLVE`. The last answer stands until there is a better one."""
        self._host, self._port = address.host, address.port
        self._fresh_until = -inf
        self._asking: asyncio.Task[None] | None = None
        with suppress(ValueError):
            ip_address(address.host)
            self.entries, self._fresh_until = [], inf

    def refresh(self, now: float) -> "asyncio.Task[None] | None":
        """The look-up under way. It need be waited for only while there are no `entries`."""
        if now > self._fresh_until and not self._asking:
            self._asking = asyncio.create_task(self._ask())
        return self._asking

    async def _ask(self) -> None:
        loop = asyncio.get_running_loop()
        try:
            with suppress(OSError):
                found = await loop.getaddrinfo(self._host, self._port, type=socket.SOCK_STREAM)
                hosts = dict.fromkeys(str(place[0]).partition("%")[0] for *_, place in found)
                listed = ",".join(f"[{host}]" if ":" in host else host for host in hosts)
                self.entries, self._fresh_until = [f"{self._host}:{self._port}:{listed}"], loop.time() + FRESH_SECONDS
        finally:
            self._asking = None
