"""Runs libcurl's transfers on an event loop.

pycurl has its own `AsyncCurlMulti`, but that takes more turns of the loop for each call, and refuses the loop that
Windows has by default.
"""

import asyncio
from collections.abc import Callable
from math import inf
from typing import Protocol

import pycurl

KEPT_SECONDS = 55
"""For an idle connection. Servers often close one after 60."""

_MOST_CONNECTIONS = 4096
_POLL_SECONDS = 0.005


class Member(Protocol):
    """A transfer, as the reactor knows it."""

    def notify(self) -> None: ...

    def end(self, code: int, message: str) -> None: ...

    def expire(self, now: float) -> float:
        """Fails if it has waited too long. Returns when to ask again."""


class Alarm:
    """One timer for many deadlines. It rings at the earliest, so putting a deadline off costs nothing."""

    __slots__ = ("_loop", "_ring", "_timer", "due")

    def __init__(self, loop: asyncio.AbstractEventLoop, ring: Callable[[], None]) -> None:
        self.due = inf
        self._loop, self._ring = loop, ring
        self._timer: asyncio.Handle | None = None

    def ring_by(self, due: float) -> None:
        if due < self.due:
            self.stop()
            self.due, self._timer = due, self._loop.call_at(due, self._rung)

    def stop(self) -> None:
        if self._timer:
            self._timer.cancel()
        self.due, self._timer = inf, None

    def _rung(self) -> None:
        self.due, self._timer = inf, None
        self._ring()


class Reactor:
    """Holds the open connections. Belongs to the event loop that made it."""

    def __init__(self) -> None:
        self.loop = asyncio.get_running_loop()
        self.overdue = Alarm(self.loop, self._sweep)
        self.arrived: list[Member] = []
        """Those to notify when libcurl returns, by which time they have all of one read."""
        self._timeouts = Alarm(self.loop, self._time_passed)
        self._members: dict[pycurl.Curl, Member] = {}
        self._watched: dict[int, int] = {}
        """By socket: `POLL_IN`, `POLL_OUT` or both."""
        self._polls = False
        self._used = -inf
        self._multi = self._new_multi()

    def add(self, curl: pycurl.Curl, member: Member) -> None:
        try:
            self._multi.add_handle(curl)
        except pycurl.error:  # Ctrl-C inside one of its callbacks makes it refuse all further work.
            self._restart()
            self._multi.add_handle(curl)
        self._members[curl] = member
        if self._timeouts.due < (now := self.loop.time()):  # Ctrl-C may also have cut off a timer as it rang.
            self._timeouts.stop()
        self._timeouts.ring_by(now)

    def remove(self, curl: pycurl.Curl) -> Member | None:
        """Closes its connection, unless it has ended."""
        if (member := self._members.pop(curl, None)) and not self._multi.closed:
            self._multi.remove_handle(curl)
            self._used = self.loop.time()
            self.overdue.ring_by(self._used + KEPT_SECONDS)
        return member

    def close(self) -> None:
        for curl in list(self._members):
            self._end(curl, pycurl.E_ABORTED_BY_CALLBACK, "")
        for socket in list(self._watched):
            self._watch(pycurl.POLL_REMOVE, socket)
        self._multi.setopt(pycurl.M_SOCKETFUNCTION, lambda *_: None)  # It may yet ask to watch a socket that it closes.
        self._multi.close()
        self.overdue.stop()
        self._timeouts.stop()

    def _restart(self) -> None:
        self.close()
        self._multi = self._new_multi()

    def _new_multi(self) -> pycurl.CurlMulti:
        multi = pycurl.CurlMulti()
        multi.setopt(pycurl.M_SOCKETFUNCTION, self._watch)
        multi.setopt(pycurl.M_TIMERFUNCTION, self._time)
        multi.setopt(pycurl.M_MAXCONNECTS, _MOST_CONNECTIONS)
        return multi

    def _act(self, socket: int, event: int) -> None:
        if self._multi.socket_action(socket, event)[1] != len(self._members):
            _, succeeded, failed = self._multi.info_read()
            for curl in succeeded:
                self._end(curl, pycurl.E_OK, "")
            for outcome in failed:
                self._end(*outcome)
        while self.arrived:
            self.arrived.pop().notify()

    def _end(self, curl: pycurl.Curl, code: int, message: str) -> None:
        if member := self.remove(curl):
            member.end(code, message)

    def _watch(self, wanted: int, socket: int, *_: object) -> None:
        changed = self._watched.pop(socket, 0)
        if wanted := wanted & pycurl.POLL_INOUT:
            self._watched[socket] = wanted
        changed ^= wanted
        try:
            if changed & wanted & pycurl.POLL_IN:
                self.loop.add_reader(socket, self._act, socket, pycurl.CSELECT_IN)
            elif changed & pycurl.POLL_IN:
                self.loop.remove_reader(socket)
            if changed & wanted & pycurl.POLL_OUT:
                self.loop.add_writer(socket, self._act, socket, pycurl.CSELECT_OUT)
            elif changed & pycurl.POLL_OUT:
                self.loop.remove_writer(socket)
        except NotImplementedError:  # The default loop on Windows cannot watch a socket.
            self._polls = True
            self._timeouts.ring_by(self.loop.time())

    def _time(self, milliseconds: int) -> None:
        if milliseconds >= 0:
            self._timeouts.ring_by(self.loop.time() + milliseconds / 1000)

    def _time_passed(self) -> None:
        self._act(pycurl.SOCKET_TIMEOUT, 0)
        if self._polls and self._watched:
            for socket in list(self._watched):
                self._act(socket, 0)
            self._timeouts.ring_by(self.loop.time() + _POLL_SECONDS)

    def _sweep(self) -> None:
        now = self.loop.time()
        if self._members:
            self.overdue.ring_by(min([member.expire(now) for member in self._members.values()]))
        elif now < self._used + KEPT_SECONDS:
            self.overdue.ring_by(self._used + KEPT_SECONDS)
        else:  # libcurl closes idle connections only while it has work.
            self._restart()
