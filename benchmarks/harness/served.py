"""What is measured over HTTP. The sides take turns within each round, and a figure is the median of its rounds."""

import asyncio
from collections.abc import AsyncIterator
from itertools import product
from statistics import median

from benchmarks.harness import load
from benchmarks.harness.bodies import DIALECTS, STEP_BYTES, Conversation
from benchmarks.harness.figures import Figure, Target
from benchmarks.harness.load import AGENT, HUGE, KB, Traffic
from benchmarks.harness.sides import LITELLM, OURS, SWITCHYARD, Server, pointsman_config
from benchmarks.harness.stage import Stage

Figures = AsyncIterator[Figure]
Runs = dict[str, tuple[str, Traffic]]
"""By name: a side, and what it is sent."""

AT_ONCE = 8
PAIRS = ("chat", "chat"), ("messages", "messages"), ("messages", "chat"), ("chat", "messages")
_CALLS = {KB: (1600, 80), AGENT: (120, 16), HUGE: (8, 0)}
"""Unstreamed calls in a round, by size: for the quick sides, and for LiteLLM."""
_CONVERSATIONS = 3 * AT_ONCE
"""Those that grow in a round of unstreamed calls."""
_STREAMS = {SWITCHYARD: 100, LITELLM: 10}
"""As many at once as each peer keeps up with."""
_TURN = Traffic(AGENT, "messages", "chat", stream=True, growing=True)


async def _costs(stage: Stage, runs: Runs, streams: int = 0, rounds: int = 0) -> dict[str, float]:
    """CPU microseconds a request, by run. Within a round, runs of one size get the same conversations."""
    measured = []
    for _ in range(rounds or stage.rounds):
        kinds = {traffic.size: traffic for _, traffic in runs.values()}
        talks = {size: _conversations(traffic, streams) for size, traffic in kinds.items()}
        costs = {}
        for name, (side, traffic) in runs.items():
            server = await stage.server(side, traffic)
            at_once = streams or (1 if traffic.size == HUGE else AT_ONCE)
            if not measured:  # Connections are opened, and code is loaded, before anything is measured.
                warming = load.calls_for(side, traffic, load.fresh(traffic.size, at_once))
                load.check(server, await asyncio.gather(*(load.ask(stage.client, server, it) for it in warming)))
            seen, wanted = talks[traffic.size]
            if seen:
                await load.serve(stage.client, server, load.calls_for(side, traffic._replace(stream=False), seen), 1)
            calls = load.calls_for(side, traffic, wanted[: streams or _CALLS[traffic.size][side == LITELLM]])
            costs[name] = await load.cost(stage.client, server, calls, at_once)
        measured.append(costs)
    return _medians(measured)


def _conversations(traffic: Traffic, streams: int) -> tuple[list[Conversation], list[Conversation]]:
    """The requests that a server sees first, and those that are measured."""
    calls = streams or _CALLS[traffic.size][0]
    if not traffic.growing:
        return [], load.fresh(traffic.size, calls)
    if traffic.long:
        start = traffic.size // 4
        talks = load.growing(start, AT_ONCE, (traffic.size - start) // STEP_BYTES + calls // AT_ONCE // 2)
        return talks[:-calls], talks[-calls:]
    number = streams or _CONVERSATIONS
    talks = load.growing(traffic.size, number, calls // number)
    return talks[:number], talks[number:]


async def _compared(stage: Stage, name: str, traffic: Traffic, most: float | None = None) -> list[Figure]:
    """One kind of traffic on every side. `most` is its target, as a multiple of Switchyard's CPU."""
    name = f"{name}, {_label(traffic)}"
    target = Target(most, SWITCHYARD) if most else None
    if not traffic.stream:
        return [Figure(name, "µs", await _costs(stage, {side: (side, traffic) for side in stage.sides}), target)]
    figures = []
    for peer, streams in _STREAMS.items():
        if peer in stage.sides or peer == SWITCHYARD:
            runs = {side: (side, traffic) for side in (OURS, peer) if side in stage.sides}
            # More rounds, since what a wake-up costs changes from one second to the next.
            costs = await _costs(stage, runs, streams, 2 * stage.rounds + 1)
            figures.append(Figure(f"{name}, {streams} at once", "µs", costs, target))
    return figures


async def _rows(stage: Stage, rows: list[tuple[str, Traffic, float | None]]) -> Figures:
    for row in rows:
        for figure in await _compared(stage, *row):
            yield figure


def _label(traffic: Traffic) -> str:
    marks = {"TLS": traffic.tls, "named model": traffic.named, "session header": traffic.session}
    marks["after 80 steps"] = traffic.long
    return ", ".join([f"{traffic.caller} to {traffic.upstream}", *(mark for mark, on in marks.items() if on)])


def step(stage: Stage) -> Figures:
    every = [Traffic(AGENT, *pair, growing=True, session=session) for pair in PAIRS for session in (True, False)]
    every += [Traffic(AGENT, caller, growing=True, long=True) for caller in ("chat", "messages")]
    return _rows(stage, [("400 KB, next step", traffic, 0.25) for traffic in every])


def unseen(stage: Stage) -> Figures:
    return _rows(stage, [("400 KB, never seen", Traffic(AGENT, a, b), 0.5 if a == b else 0.6) for a, b in PAIRS])


def turn(stage: Stage) -> Figures:
    return _rows(stage, [("Agent turn", _TURN, 0.85)])


def stream(stage: Stage) -> Figures:
    targets = {"chat": 1.6, "messages": 1.7}
    return _rows(stage, [("Stream", Traffic(KB, caller, stream=True), most) for caller, most in targets.items()])


def small(stage: Stage) -> Figures:
    return _rows(stage, [("1 KB", Traffic(KB), 4.5), ("1 KB", Traffic(KB, named=True), None)])


def tls(stage: Stage) -> Figures:
    every = {"400 KB, next step": _TURN._replace(stream=False), "Agent turn": _TURN, "1 KB": Traffic(KB)}
    return _rows(stage, [(name, traffic._replace(tls=True), None) for name, traffic in every.items()])


async def pairs(stage: Stage) -> Figures:
    every = list(product(DIALECTS, DIALECTS))
    for kind, size, streams, rounds in ("400 KB", AGENT, 0, 0), ("Stream", KB, 100, 1):
        runs = {f"{a} {b}": (OURS, Traffic(size, a, b, stream=bool(streams))) for a, b in every}
        costs = await _costs(stage, runs, streams, rounds)
        spread = max(costs.values()) / min(costs[f"{a} {b}"] for a, b in every if a != b)
        rows = [f"| {a} | " + " | ".join(f"{costs[f'{a} {b}']:,.0f}" for b in DIALECTS) + " |" for a in DIALECTS]
        table = [f"| {kind}, µs | to {' | to '.join(DIALECTS)} |", "|---" + "|--:" * len(DIALECTS) + "|", *rows]
        name = f"{kind}, dearest pair against the best translated"
        yield Figure(name, "times", {OURS: spread}, Target(2), "\n".join(table))


async def huge(stage: Stage) -> Figures:
    for pair in ("chat", "chat"), ("messages", "chat"):
        costs = await _costs(stage, {str(size): (OURS, Traffic(size, *pair)) for size in (AGENT, HUGE)})
        times = costs[str(HUGE)] / costs[str(AGENT)]
        yield Figure(f"4 MB against 400 KB, {_label(Traffic(HUGE, *pair))}", "times", {OURS: times}, Target(12))
    traffic = Traffic(HUGE, "messages")
    servers = {side: await stage.server(side, traffic) for side in stage.sides}
    rounds = [{side: await _stall(stage, it, traffic) for side, it in servers.items()} for _ in range(stage.rounds)]
    yield Figure("Longest pause in a stream beside 4 MB requests", "ms", _medians(rounds))


async def _stall(stage: Stage, server: Server, traffic: Traffic) -> float:
    streams = load.calls_for(server.side, Traffic(KB, stream=True), load.fresh(KB, 4))
    large = load.calls_for(server.side, traffic, load.fresh(HUGE, 3))
    flowing = asyncio.create_task(load.drive(stage.client, server, streams, len(streams)))
    for call in large:
        await asyncio.sleep(0.3)
        load.check(server, [await load.ask(stage.client, server, call)])
    load.check(server, got := await flowing)
    return max(answer.longest_gap for answer in got) * 1000


async def start(stage: Stage) -> Figures:
    config = pointsman_config("chat", [stage.provider.tls])
    starts = {side: [] for side in stage.sides}
    for _, side in product(range(stage.rounds), stage.sides):
        server, seconds = await stage.start(side, config)
        starts[side].append(seconds)
        stage.stop(server)
    yield Figure("Start to first answer", "s", {side: median(it) for side, it in starts.items()}, Target(1))


async def memory(stage: Stage) -> Figures:
    """The peak of a new process: with 100 conversations that take three turns at once, and then with 10,000."""
    traffic = _TURN._replace(tls=True, session=True)
    config = pointsman_config("chat", [stage.provider.tls])
    servers = {side: (await stage.start(side, config))[0] for side in stage.sides if side != LITELLM}
    talks = load.growing(AGENT, 100, 2)
    for side, server in servers.items():
        await load.serve(stage.client, server, load.calls_for(side, traffic, talks), 100)
    peaks = {side: server.peak_megabytes() for side, server in servers.items()}
    yield Figure("Peak memory, 100 conversations of 400 KB", "MB", peaks, Target(200))
    for number in 5_000, 10_000:
        for _ in range(25):
            calls = load.calls_for(OURS, traffic._replace(stream=False), load.fresh(AGENT, 200))
            await load.serve(stage.client, servers[OURS], calls, AT_ONCE)
        bound = Target(round(1.1 * peaks[OURS])) if number == 10_000 else None
        peaks = {OURS: servers[OURS].peak_megabytes()}
        yield Figure(f"Peak memory, {number:,} conversations of 400 KB", "MB", peaks, bound)
    for server in servers.values():
        stage.stop(server)


async def rescue(stage: Stage) -> Figures:
    """The first of three providers is at fault. Each request also goes to a router whose providers are all well."""
    plain = stage.provider.plain
    faults = {"down": stage.provider.down, "answering 503": f"{plain}/broken", "answering 429": f"{plain}/limited"}
    for fault, origin in faults.items():
        servers = [(await stage.start(OURS, pointsman_config("chat", [it, plain, plain])))[0] for it in (plain, origin)]
        calls = load.calls_for(OURS, Traffic(KB), load.fresh(KB, 500))
        twins = []
        for call in calls:
            twins.append([await load.ask(stage.client, server, call) for server in servers])
            await asyncio.sleep(0.01)  # Long enough in all for a rest to end and the provider to be tried again.
        if not (rescued := sum(map(stage.stop, servers))):
            raise SystemExit(f"No request met the provider that is {fault}.")
        added = [(faulty.seconds - well.seconds) * 1000 for well, faulty in twins]
        lost = sum(not answer.is_right() for twin in twins for answer in twin)
        name = f"One provider {fault}"
        yield Figure(f"{name}: unanswered of {len(calls)} ({rescued} rescued)", "requests", {OURS: lost}, Target(0))
        yield Figure(f"{name}: added at the median", "ms", {OURS: median(added)}, Target(50))
        yield Figure(f"{name}: added at worst", "ms", {OURS: max(added)})


def _medians(rounds: list[dict[str, float]]) -> dict[str, float]:
    return {side: median(values[side] for values in rounds) for side in rounds[0]}
