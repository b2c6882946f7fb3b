"""The load generator. Every answer is checked, and a wrong one ends the run."""

import asyncio
import sys
import time
from itertools import count, pairwise
from statistics import median
from typing import NamedTuple

import aiohttp
import msgspec

from benchmarks.harness import answers, bodies
from benchmarks.harness.sides import KEY, LITELLM, MODELS, OURS, Route, Server

KB = 1000
AGENT = 400_000
HUGE = 4_000_000
_HEADERS = {"content-type": "application/json", "authorization": f"Bearer {KEY}", "anthropic-version": "2023-06-01"}
_LEDGER_WAIT = 0.25
_STREAM_SECONDS = answers.CHUNKS * answers.PACE
_seeds = count(1)


class Traffic(NamedTuple):
    size: int
    caller: str = "chat"
    upstream: str = "chat"
    stream: bool = False
    tls: bool = False
    named: bool = False
    """Pointsman is given a model, not `auto`."""
    growing: bool = False
    """Each request is the next step of a conversation that the server has seen."""
    long: bool = False
    """The server has also seen the conversation grow from a quarter of its size, a step at a time."""
    session: bool = False
    """Requests name their session in a header."""


class Call(NamedTuple):
    traffic: Traffic
    path: str
    body: bytes
    expected: str
    headers: dict[str, str]


class Answer(NamedTuple):
    call: Call
    status: int
    body: bytes
    times: list[float]
    """When it was sent, and when each read returned."""

    @property
    def seconds(self) -> float:
        return self.times[-1] - self.times[0]

    @property
    def longest_gap(self) -> float:
        return max(later - earlier for earlier, later in pairwise(self.times[1:]))

    def is_right(self) -> bool:
        if self.status != 200:
            return False
        caller = self.call.traffic.caller
        if self.call.traffic.stream:
            return answers.text_of_stream(caller, self.body) == self.call.expected
        return answers.text_of(caller, msgspec.json.decode(self.body)) == self.call.expected


def fresh(size: int, number: int) -> list[bodies.Conversation]:
    return [bodies.conversation(size, next(_seeds)) for _ in range(number)]


def growing(size: int, number: int, steps: int) -> list[bodies.Conversation]:
    """The first requests of `number` conversations, then their second ones, and so on for `steps` more."""
    talks = fresh(size, number)
    for _ in range(steps):
        talks += [bodies.grown(talk, next(_seeds)) for talk in talks[-number:]]
    return talks


def calls_for(side: str, traffic: Traffic, talks: list[bodies.Conversation]) -> list[Call]:
    if side == OURS:
        model = f"host0@{MODELS[traffic.upstream][1][0]}" if traffic.named else "auto"
    else:
        twin = side == LITELLM and (traffic.caller, traffic.upstream) == ("messages", "chat")
        model = Route(traffic.upstream, "https" if traffic.tls else "http").name + "-twin" * twin
    rest = "".join(answers.FILLER) if traffic.stream else answers.SHORT
    calls = []
    for talk in talks:
        path, body = bodies.request(talk, traffic.caller, model, stream=traffic.stream)
        headers = {"x-pointsman-session": talk.session} if traffic.session else {}
        calls.append(Call(traffic, path, msgspec.json.encode(body), talk.receipt(traffic.upstream) + rest, headers))
    return calls


def session() -> aiohttp.ClientSession:
    return aiohttp.ClientSession(connector=aiohttp.TCPConnector(limit=0), headers=_HEADERS)


async def started(client: aiohttp.ClientSession, server: Server) -> None:
    """Waits until Pointsman's server answers."""
    while True:
        server.check_alive()
        try:
            async with client.get(f"{server.origin}/health"):
                return
        except aiohttp.ClientConnectionError:
            await asyncio.sleep(0.05)


async def ask(client: aiohttp.ClientSession, server: Server, call: Call) -> Answer:
    times = [time.perf_counter()]
    chunks = []
    async with client.post(server.origin + call.path, data=call.body, headers=call.headers) as response:
        while chunk := await response.content.readany():
            chunks.append(chunk)
            times.append(time.perf_counter())
    server.answered += 1
    return Answer(call, response.status, b"".join(chunks), times)


async def drive(client: aiohttp.ClientSession, server: Server, calls: list[Call], at_once: int) -> list[Answer]:
    """Sends the calls. Streams begin spread over the length of one, as unrelated callers' do."""
    spread = _STREAM_SECONDS if calls[0].traffic.stream else 0

    async def caller(delay: float, waiting: list[Call]) -> list[Answer]:
        await asyncio.sleep(delay)
        return [await ask(client, server, call) for call in waiting]

    shares = (caller(spread * number / at_once, calls[number::at_once]) for number in range(at_once))
    return [answer for share in await asyncio.gather(*shares) for answer in share]


def check(server: Server, got: list[Answer]) -> None:
    for answer in got:
        if not answer.is_right():
            call = answer.call
            said = f"{answer.status} {answer.body[:1000]!r}"
            raise SystemExit(f"{server.side} answered {call.traffic} with {said}, not {call.expected[:80]!r}.")


async def serve(client: aiohttp.ClientSession, server: Server, calls: list[Call], at_once: int) -> None:
    """Sends calls that are not measured, and waits until the server has done with them."""
    check(server, await drive(client, server, calls, at_once))
    await asyncio.sleep(_LEDGER_WAIT)


async def cost(client: aiohttp.ClientSession, server: Server, calls: list[Call], at_once: int) -> float:
    """CPU microseconds for each call, with whatever the server still does just after the last."""
    before = server.cpu()
    got = await drive(client, server, calls, at_once)
    await asyncio.sleep(_LEDGER_WAIT)
    spent = server.cpu() - before
    check(server, got)
    if calls[0].traffic.stream and (seconds := median(it.seconds for it in got)) > 1.5 * _STREAM_SECONDS:
        print(f"{server.side} fell behind: {calls[0].traffic} took {seconds:.1f} s.", file=sys.stderr)
    return spent / len(calls) * 1e6
