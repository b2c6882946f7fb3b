"""Calls to providers: where they go, and how each dialect presents its key."""

import asyncio
from collections.abc import Mapping
from typing import TYPE_CHECKING

import msgspec

from pointsman.catalog.model import Provider
from pointsman.dialects.relay import MAX_REPLY
from pointsman.errors import UpstreamError
from pointsman.upstream.keys import Keys

if TYPE_CHECKING:
    from aiohttp import ClientResponse

    from pointsman.upstream.pool import Pool

_NO_HEADERS: Mapping[str, str] = {}


class Client:
    def __init__(self) -> None:
        self.keys = Keys()
        self._pools: dict[asyncio.AbstractEventLoop, Pool] = {}

    async def open(
        self,
        provider: Provider,
        method: str,
        path: str,
        key: str,
        *,
        body: bytes | None = None,
        headers: Mapping[str, str] = _NO_HEADERS,
        connect: float = 10,
    ) -> "ClientResponse":
        """A successful reply, for the caller to read and release. `path` follows the base URL, or is a URL itself."""
        pool = self._pools.get(asyncio.get_running_loop()) or await self._new_pool()
        url = path if path.startswith("http") else provider.base_url + path
        return await pool.open(provider, method, url, _headers(provider, key, headers), body, connect)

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
        """The body alone of `fetch`."""
        return (await self.fetch(provider, method, path, key=key, body=body, timeout=timeout))[1]

    async def fetch(
        self, provider: Provider, method: str, path: str, *, key: str | None = None, body: object = None, timeout: float
    ) -> tuple[str, bytes]:
        """The content type and body of one small call, with the provider's first key unless one is given."""
        from pointsman.upstream import pool

        if key is None:
            key = (await self.keys.of(provider))[0]
        data = None if body is None else msgspec.json.encode(body)
        try:
            async with asyncio.timeout(timeout), await self.open(provider, method, path, key, body=data) as response:
                return response.content_type, await pool.read_up_to(response, MAX_REPLY)
        except pool.ERRORS as error:
            raise pool.upstream_error(error, provider, key) from None

    async def answers(self, provider: Provider, timeout: float) -> bool:
        """A health check. A server with no model listing has still answered."""
        try:
            await self.json(provider, "GET", "/models", timeout=timeout)
        except UpstreamError as error:
            return error.failure.status in (404, 405, 501)
        return True

    async def aclose(self) -> None:
        if pool := self._pools.pop(asyncio.get_running_loop(), None):
            await pool.life.aclose()

    async def _new_pool(self) -> "Pool":
        from pointsman.upstream.pool import Pool

        self._pools = {loop: pool for loop, pool in self._pools.items() if not loop.is_closed()}
        pool = self._pools[asyncio.get_running_loop()] = Pool()
        await anext(pool.life)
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
