"""Which member of a pool serves a call, and which of the operator's keys pays. Whatever fails gets a cooldown."""

import time
import zlib
from collections.abc import AsyncIterator, Collection, Mapping, Sequence
from contextlib import asynccontextmanager

from pointsman.catalog.model import Provider
from pointsman.catalog.pools import ranked
from pointsman.dialects.request import Request, Text, Turn
from pointsman.dialects.wire import history
from pointsman.errors import Failure
from pointsman.gateway.served import ServedModel
from pointsman.presets import PRESETS
from pointsman.state.cooldowns import Cooldowns
from pointsman.upstream import Client
from pointsman.upstream.slots import Slots

FAULTS_OF_A_KEY = frozenset({"auth", "quota", "rate_limit"})
FAULTS_OF_A_HOST = frozenset({"overloaded", "timeout", "model_not_found"})

_SESSION_HEADERS = ("x-pointsman-session", "x-claude-code-session-id", "session-id", "x-session-id")
_OPENING_CHARS = 200


class Balancer:
    """Keeps a session on one member and a user on one key, and so on one prompt cache, until that fails."""

    def __init__(self, client: Client) -> None:
        self._client = client
        self._members = Cooldowns()
        self._keys = Cooldowns()
        self._slots = Slots()

    def order(self, members: Sequence[ServedModel], session: str) -> list[ServedModel]:
        """Returns the members in the order in which a session tries them. Those cooling down or full come last."""
        by_name = {served.member.model: served for served in members}
        cooling = self._members.left(time.monotonic())
        full = self._slots.full()
        names = (member.model for member in ranked((served.member for served in members), session))
        return [by_name[name] for name in sorted(names, key=lambda name: (cooling.get(name, 0), name in full))]

    @asynccontextmanager
    async def slot(self, served: ServedModel) -> AsyncIterator[None]:
        """Waits for a turn at a member that limits its calls at once, and keeps it for the block."""
        member = served.member
        if member.max_calls:
            await self._slots.acquire(member.model, member.max_calls)
        try:
            yield
        finally:
            if member.max_calls:
                self._slots.release(member.model)

    async def key(self, provider: Provider, tenant: str, tried: Collection[str]) -> str:
        """The operator's key for a user's call. Raises `UpstreamError` if its command fails."""
        keys = await self._client.keys.of(provider)
        first = zlib.crc32(tenant.encode()) % len(keys)
        cooling = self._keys.left(time.monotonic())
        return min(keys[first:] + keys[:first], key=lambda key: (key in tried, cooling.get(key, 0)))

    def cool_down_key(self, provider: Provider, tried: Sequence[str], failure: Failure) -> bool:
        """Starts a cooldown of the last key tried, if it is at fault. Returns whether another is worth trying."""
        if failure.kind == "auth":
            self._client.keys.forget(provider)
        if failure.kind not in FAULTS_OF_A_KEY or len(provider.keys) < 2 or not tried:
            return False
        now = time.monotonic()
        self._keys.begin(tried[-1], failure, PRESETS["adaptive"], now)
        return bool(set(provider.keys).difference(tried, self._keys.left(now)))

    def cool_down_member(self, served: ServedModel, failure: Failure) -> None:
        """Starts a member's cooldown."""
        self._members.begin(served.member.model, failure, PRESETS["adaptive"], time.monotonic())

    def answered(self, served: ServedModel) -> None:
        """Ends a member's cooldown, so that its next failure counts as a first one."""
        self._members.end(served.member.model)


def named_session(headers: Mapping[str, str]) -> str:
    """The session that a caller names in its headers, or empty."""
    return next(filter(None, map(headers.get, _SESSION_HEADERS)), "")


def session_of(request: Request, headers: Mapping[str, str]) -> str:
    """Returns what stays the same over a conversation: a name that its caller gives it, or else its opening words."""
    if named := named_session(headers) or request.cache_key or request.user:
        return named
    return _opening(
        history.fold(request.turns, "opening", _opening, ""), history.instructions_and_recent(request.turns)[1]
    )


def _opening(earlier: str, turns: list[Turn]) -> str:
    texts = (part.text for turn in turns for part in turn.parts if type(part) is Text)
    return earlier or next(texts, "")[-_OPENING_CHARS:]
