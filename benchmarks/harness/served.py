"""What is measured over HTTP. The sides take turns within each round, and a figure is the median of its rounds."""

import asyncio
from collections.abc import AsyncIterator
from itertools import product
from statistics import median

from benchmarks.harness import load
from benchmarks.harness.bodies import DIALECTS
from benchmarks.harness.figures import Figure, Goal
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


async def _costs(stage: Stage, runs: Runs, streams: int = 0, rounds: int = 0) -> dict[str, float]:
    """CPU microseconds a request, by run. Within a round, runs of one size get the same conversations."""
    measured = []
    for _ in range(rounds or stage.rounds):
        talks = {size: load.fresh(size, streams or _CALLS[size][0]) for size in {it.size for _, it in runs.values()}}
        costs = {}
        for name, (side, traffic) in runs.items():
            server, at_once = await stage.server(side, traffic), streams or (1 if traffic.size == HUGE else AT_ONCE)
            if not measured:  # Connections are opened, and code is loaded, before anything is measured.
                warming = load.calls_for(side, traffic, load.fresh(traffic.size, at_once))
                load.check(server, await asyncio.gather(*(load.ask(stage.client, server, it) for it in warming)))
            calls = load.calls_for(
                side, traffic, talks[traffic.size][: streams or _CALLS[traffic.size][side == LITELLM]]
            )
            costs[name] = await load.cost(stage.client, server, calls, at_once)
        measured.append(costs)
    return _medians(measured)


async def _beside(stage: Stage, traffic: Traffic, *peers: str, streams: int = 0) -> dict[str, float]:
    """Streams get three times the rounds: what a wake-up costs changes from one second to the next."""
    runs = {side: (side, traffic) for side in stage.sides if side in (OURS, *peers)}
    return await _costs(stage, runs, streams, 3 * stage.rounds if streams else 0)


def _label(traffic: Traffic) -> str:
    return f"{traffic.caller} to {traffic.upstream}{', TLS' * traffic.tls}{', named model' * traffic.named}"


async def agent(stage: Stage) -> Figures:
    goals = Goal(2, 4, SWITCHYARD), Goal(10, 20, LITELLM)
    for traffic in [Traffic(AGENT, *pair, tls=tls) for tls in (False, True) for pair in PAIRS]:
        yield Figure(f"400 KB, {_label(traffic)}", "µs", await _beside(stage, traffic, SWITCHYARD, LITELLM), goals)


async def small(stage: Stage) -> Figures:
    for traffic in Traffic(KB), Traffic(KB, tls=True), Traffic(KB, named=True):
        goals = Goal(1 / 4, 1 if traffic.named else None, SWITCHYARD), Goal(30, None, LITELLM)
        yield Figure(f"1 KB, {_label(traffic)}", "µs", await _beside(stage, traffic, SWITCHYARD, LITELLM), goals)


async def _streamed(stage: Stage, name: str, traffic: Traffic, goals: tuple[Goal, Goal]) -> Figures:
    """At a concurrency that the peer keeps up with."""
    for goal, streams in zip(goals, (100, 10), strict=True):
        if goal.against in stage.sides:
            values = await _beside(stage, traffic, goal.against, streams=streams)
            yield Figure(f"{name}, {_label(traffic)}, {streams} at once", "µs", values, (goal,))


async def turn(stage: Stage) -> Figures:
    for tls in False, True:
        traffic = Traffic(AGENT, "messages", "chat", stream=True, tls=tls)
        async for figure in _streamed(stage, "Agent turn", traffic, (Goal(1, 2, SWITCHYARD), Goal(10, 25, LITELLM))):
            yield figure


async def stream(stage: Stage) -> Figures:
    goals = Goal(1 / 1.4, 1, SWITCHYARD), Goal(8, None, LITELLM)
    for tls, caller in product((False, True), ("chat", "messages")):
        async for figure in _streamed(stage, "Stream", Traffic(KB, caller, stream=True, tls=tls), goals):
            yield figure


async def pairs(stage: Stage) -> Figures:
    every = list(product(DIALECTS, DIALECTS))
    for kind, size, streams, rounds in ("400 KB", AGENT, 0, 0), ("Stream", KB, 100, 1):
        runs = {f"{a} {b}": (OURS, Traffic(size, a, b, stream=bool(streams))) for a, b in every}
        costs = await _costs(stage, runs, streams, rounds)
        spread = max(costs.values()) / min(costs[f"{a} {b}"] for a, b in every if a != b)
        rows = [f"| {a} | " + " | ".join(f"{costs[f'{a} {b}']:,.0f}" for b in DIALECTS) + " |" for a in DIALECTS]
        table = [f"| {kind}, µs | to {' | to '.join(DIALECTS)} |", "|---" + "|--:" * len(DIALECTS) + "|", *rows]
        name = f"{kind}, dearest pair against the best translated"
        yield Figure(name, "times", {OURS: spread}, (Goal(2),), "\n".join(table))


async def huge(stage: Stage) -> Figures:
    for pair in ("chat", "chat"), ("messages", "chat"):
        costs = await _costs(stage, {str(size): (OURS, Traffic(size, *pair)) for size in (AGENT, HUGE)})
        times = costs[str(HUGE)] / costs[str(AGENT)]
        yield Figure(f"4 MB against 400 KB, {_label(Traffic(HUGE, *pair))}", "times", {OURS: times}, (Goal(12),))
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


async def footprint(stage: Stage) -> Figures:
    """Memory is the peak of a new process that has served 100 whole agent turns at once, twice."""
    config, traffic = pointsman_config("chat", [stage.provider.tls]), Traffic(AGENT, "messages", stream=True, tls=True)
    starts, peaks = {side: [] for side in stage.sides}, {}
    for round_, side in product(range(stage.rounds), stage.sides):
        if side == LITELLM and round_:
            continue
        server, seconds = await stage.start(side, config)
        starts[side].append(seconds)
        if not round_:
            calls = load.calls_for(side, traffic, load.fresh(AGENT, 20 if side == LITELLM else 200))
            load.check(server, await load.drive(stage.client, server, calls, len(calls) // 2))
            peaks[side] = server.peak_megabytes()
        stage.stop(server)
    yield Figure("Start to first answer", "s", {side: median(it) for side, it in starts.items()}, (Goal(1, 0.5),))
    yield Figure("Peak memory, 100 agent turns at once (LiteLLM: 10)", "MB", peaks, (Goal(120, 80),))


async def rescue(stage: Stage) -> Figures:
    """The first of three providers is at fault. Each request also goes to a router whose providers are all well."""
    plain = stage.provider.plain
    faults = {"down": stage.provider.down, "answering 503": f"{plain}/broken", "answering 429": f"{plain}/limited"}
    for fault, origin in faults.items():
        servers = [(await stage.start(OURS, pointsman_config("chat", [it, plain, plain])))[0] for it in (plain, origin)]
        calls, twins = load.calls_for(OURS, Traffic(KB), load.fresh(KB, 500)), []
        for call in calls:
            twins.append([await load.ask(stage.client, server, call) for server in servers])
            await asyncio.sleep(0.01)  # Long enough in all for a rest to end and the provider to be tried again.
        if not (rescued := sum(map(stage.stop, servers))):
            raise SystemExit(f"No request met the provider that is {fault}.")
        added = [(faulty.seconds - well.seconds) * 1000 for well, faulty in twins]
        lost = sum(not answer.is_right() for twin in twins for answer in twin)
        name = f"One provider {fault}"
        yield Figure(f"{name}: unanswered of {len(calls)} ({rescued} rescued)", "requests", {OURS: lost}, (Goal(0),))
        yield Figure(f"{name}: added at the median", "ms", {OURS: median(added)}, (Goal(50),))
        yield Figure(f"{name}: added at worst", "ms", {OURS: max(added)})


def _medians(rounds: list[dict[str, float]]) -> dict[str, float]:
    return {side: median(values[side] for values in rounds) for side in rounds[0]}
