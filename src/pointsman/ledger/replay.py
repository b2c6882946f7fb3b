"""The recorded traffic under other settings: which calls move, and the bill. It estimates cost, not quality."""

import multiprocessing
import signal
from collections import Counter, deque
from collections.abc import Callable, Iterator, MutableSequence
from pathlib import Path

import msgspec
from msgspec import Struct

from pointsman.catalog.registry import Registry
from pointsman.errors import RequestError
from pointsman.ledger import record
from pointsman.ledger.database import reading
from pointsman.ledger.reports import Progress
from pointsman.ledger.rerun import Rerun
from pointsman.ledger.row import Row
from pointsman.presets import Policy

CAVEAT = (
    "This estimates cost, not quality. It assumes that every model reads and writes as many tokens as the recorded "
    "one did, and it cannot tell whether another model's answers would have been as good."
)
PAGE = 4000
ROWS_PER_PROCESS = 50_000
"""With fewer, a process takes longer to start than it saves."""


class Route(Struct, gc=False):
    """The calls that went to one model and would go to another, or to the same. Money is in nanodollars."""

    recorded: str
    replayed: str
    calls: int = 0
    unpriced: int = 0
    """Calls whose cost is unknown on either side. They are in neither cost."""
    recorded_cost: int | None = None
    replayed_cost: int | None = None

    def add(self, calls: int, unpriced: int, recorded: int | None, replayed: int | None) -> None:
        self.calls += calls
        self.unpriced += unpriced
        if recorded is not None and replayed is not None:
            self.recorded_cost = (self.recorded_cost or 0) + recorded
            self.replayed_cost = (self.replayed_cost or 0) + replayed


class Move(Struct, frozen=True, gc=False):
    at: float
    id: str
    recorded: str
    replayed: str
    recorded_cost: int | None
    replayed_cost: int | None
    reasons: tuple[str, ...]


class Replay(Struct, frozen=True, kw_only=True):
    preset: str
    calls: int
    """Those that were decided again. The costs cover the ones among them that are not `unpriced`."""
    moved: int
    effort_changed: int
    """Calls that keep their model, at another effort."""
    unpriced: int
    unjudged: int
    """Calls for which these settings want a verdict that was never given."""
    refused: dict[str, int]
    """Calls that these settings would turn away, by error code. They are not among `calls`."""
    skipped: int
    """Rows that hold no decision."""
    unreadable: int
    recorded_cost: int | None
    replayed_cost: int | None
    difference: int | None
    routes: list[Route]
    """The busiest first."""
    moves: list[Move]
    """The newest calls that move, oldest first."""
    caveat: str = CAVEAT


class _Task(Struct, frozen=True):
    path: Path
    registry: Registry
    policy: Policy
    since: float
    first: int
    last: int
    listed: int
    shards: int


class _Share:
    """The findings about some of the conversations."""

    def __init__(self, listed: int) -> None:
        self.routes: dict[tuple[str, str], Route] = {}
        self.moves: deque[Move] = deque(maxlen=listed)
        self.refused: Counter[str] = Counter()
        self.effort_changed = self.unjudged = self.skipped = self.unreadable = 0

    def take(self, row: Row, rerun: Rerun) -> None:
        recorded = row.decision
        if recorded is None or row.situation is None:
            self.skipped += 1
            return
        outcome = rerun.run(row, recorded, row.situation)
        if isinstance(outcome, RequestError):
            self.refused[outcome.code] += 1
            return
        decision, cost = outcome.decision, outcome.cost
        way = recorded.model, decision.model
        route = self.routes.get(way) or self.routes.setdefault(way, Route(*way))
        route.add(1, cost is None or row.cost is None, row.cost, cost)
        self.unjudged += outcome.unjudged
        if decision.model != recorded.model:
            self.moves.append(Move(row.at, row.id, *way, row.cost, cost, decision.reasons))
        elif decision.effort != recorded.effort:
            self.effort_changed += 1


def replay(
    path: Path,
    registry: Registry,
    policy: Policy,
    *,
    since: float = 0,
    listed: int = 10,
    processes: int = 1,
    progress: Progress | None = None,
) -> Replay:
    """Calls no model. `listed` bounds `moves`. More than one process needs the caller's main module to be guarded."""
    with reading(path) as db:
        query = "SELECT count(*), min(seq), max(seq) FROM requests INDEXED BY figures WHERE at >= ?"
        count, first, last = db.execute(query, (since,)).fetchone()
    shards = max(1, min(processes, count // ROWS_PER_PROCESS))
    task = _Task(path, registry, policy, since, first or 1, last or 0, listed, shards)

    def tell(done: int) -> None:
        if progress:
            progress(done, count)

    return _joined(_in_processes(task, tell) if shards > 1 else [_work(task, 0, tell)], policy, listed)


def _work(task: _Task, shard: int, tell: Callable[[int], None]) -> _Share:
    share, rerun, done = _Share(task.listed), Rerun(task.registry, task.policy), 0
    for page in _pages(task, shard):
        for (body,) in page:
            try:
                row = record.decode(body)
            except msgspec.DecodeError:
                share.unreadable += 1
            else:
                share.take(row, rerun)
        done += len(page)
        tell(done)
    return share


def _pages(task: _Task, shard: int) -> Iterator[list[tuple[bytes]]]:
    """Each is a read of its own, so a long replay never holds back the routers' checkpoints."""
    query = "SELECT body FROM requests NOT INDEXED WHERE seq BETWEEN ? AND ? AND at >= ? AND shard % ? = ? ORDER BY seq"
    with reading(task.path) as db:
        for start in range(task.first, task.last + 1, PAGE):
            yield db.execute(
                query, (start, min(start + PAGE - 1, task.last), task.since, task.shards, shard)
            ).fetchall()


_done: MutableSequence[int]
"""In a worker process: the rows done in each shard, shared with the parent."""


def _in_processes(task: _Task, tell: Callable[[int], None]) -> list[_Share]:
    context = multiprocessing.get_context("spawn")
    done = context.RawArray("q", task.shards)
    with context.Pool(task.shards, _begin, (done,)) as pool:
        shares = pool.starmap_async(_work_apart, [(task, shard) for shard in range(task.shards)])
        while not shares.ready():
            shares.wait(0.1)
            tell(sum(done))
        return shares.get()


def _begin(done: MutableSequence[int]) -> None:
    global _done
    _done = done
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # The parent hears Ctrl-C, and ends the pool.


def _work_apart(task: _Task, shard: int) -> _Share:
    return _work(task, shard, lambda done: _done.__setitem__(shard, done))


def _joined(shares: list[_Share], policy: Policy, listed: int) -> Replay:
    routes: dict[tuple[str, str], Route] = {}
    whole = Route("", "")
    for share in shares:
        for way, part in share.routes.items():
            for route in (whole, routes.setdefault(way, Route(*way))):
                route.add(part.calls, part.unpriced, part.recorded_cost, part.replayed_cost)
    moves = sorted((move for share in shares for move in share.moves), key=lambda move: move.at)
    return Replay(
        preset=policy.preset,
        calls=whole.calls,
        moved=sum(route.calls for route in routes.values() if route.recorded != route.replayed),
        effort_changed=sum(share.effort_changed for share in shares),
        unpriced=whole.unpriced,
        unjudged=sum(share.unjudged for share in shares),
        refused=dict(sum((share.refused for share in shares), Counter())),
        skipped=sum(share.skipped for share in shares),
        unreadable=sum(share.unreadable for share in shares),
        recorded_cost=whole.recorded_cost,
        replayed_cost=whole.replayed_cost,
        difference=None if whole.replayed_cost is None else whole.replayed_cost - (whole.recorded_cost or 0),
        routes=sorted(routes.values(), key=lambda route: (-route.calls, route.recorded, route.replayed)),
        moves=moves[max(0, len(moves) - listed) :],
    )
