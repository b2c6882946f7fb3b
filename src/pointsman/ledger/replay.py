"""The recorded traffic under other settings: which calls move, and the bill."""

from collections import Counter, deque
from collections.abc import Callable

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from pointsman.catalog.registry import Registry
from pointsman.errors import RequestError
from pointsman.ledger import history, record, reports
from pointsman.ledger.comparison import Served, main_top_model, points_given_up
from pointsman.ledger.database import LedgerSource
from pointsman.ledger.filters import Filter
from pointsman.ledger.rerun import Rerun
from pointsman.ledger.row import Row
from pointsman.presets import Policy

CAVEAT = (
    "This is an estimate. It assumes that every model reads and writes as many tokens as the recorded one did. For "
    "coding agents' calls, what effort costs and the points given up come from public boards, not from your tasks."
)


class ModelPair(Struct, gc=False):
    """The calls that went to one model and would go to another, or to the same. Money is in nanodollars."""

    recorded: str
    replayed: str
    calls: int = 0
    unpriced: int = 0
    """Calls whose cost is unknown on either side. They are in neither cost."""
    recorded_cost: int | None = None
    replayed_cost: int | None = None

    def add(self, recorded: int | None, replayed: int | None) -> None:
        """Counts one call, with its cost on each side."""
        self.calls += 1
        if recorded is None or replayed is None:
            self.unpriced += 1
        else:
            self.recorded_cost = (self.recorded_cost or 0) + recorded
            self.replayed_cost = (self.replayed_cost or 0) + replayed


class Move(Struct, frozen=True, gc=False):
    """One call that would go to another model."""

    at: float
    id: str
    recorded: str
    replayed: str
    recorded_cost: int | None
    replayed_cost: int | None
    reasons: tuple[str, ...]


class Replay(Struct, frozen=True, kw_only=True):
    """What other settings would have made of the recorded traffic."""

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
    recorded_points: float | None
    """Points of tasks solved that agents' main calls gave up against the top model, by the public boards."""
    replayed_points: float | None
    renewals: int
    """Cache renewals. They are in both costs, and not among `calls`."""
    routes: list[ModelPair]
    """The busiest first."""
    moves: list[Move]
    """The newest calls that move, oldest first."""
    caveat: str = CAVEAT


def replay(
    source: LedgerSource,
    registry: Registry,
    policy: Policy,
    *,
    since: float = 0,
    listed: int = 10,
    every_project: bool = False,
    progress: Callable[[int, int], None] | None = None,
) -> Replay:
    """Decides the recorded requests again, and calls no model.

    `listed` bounds `moves`. `progress` is told how many rows are done, and how many there are.
    With `every_project`, the policy's `caution` also replaces the one that a project's file set.
    """
    findings = _Findings(registry, policy, listed)
    count = reports.totals(source, since=since).calls
    done = 0
    for page in history.pages(source, 0, Filter(since=since)):
        for _, body in page:
            try:
                row = record.decode(body)
                findings.add(_without_project_caution(row) if every_project else row)
            except msgspec.DecodeError:
                findings.unreadable += 1
        done += len(page)
        if progress:
            progress(done, count)
    return findings.report()


def _without_project_caution(row: Row) -> Row:
    if not (row.snapshot and row.snapshot.projects):
        return row
    projects = {path: replace(steering, caution=None) for path, steering in row.snapshot.projects.items()}
    return replace(row, snapshot=replace(row.snapshot, projects=projects))


class _Findings:
    """What the rows so far have shown."""

    def __init__(self, registry: Registry, policy: Policy, listed: int) -> None:
        self._registry = registry
        self._preset = policy.preset
        self._rerun = Rerun(registry, policy)
        self._recorded_settings: Counter[Served] = Counter()
        self._replayed_settings: Counter[Served] = Counter()
        self._clients: Counter[str] = Counter()
        self._renewals = 0
        self._whole = ModelPair("", "")
        self._routes: dict[tuple[str, str], ModelPair] = {}
        self._moves: deque[Move] = deque(maxlen=listed)
        self._refused: Counter[str] = Counter()
        self._effort_changed = 0
        self._unjudged = 0
        self._skipped = 0
        self.unreadable = 0

    def add(self, row: Row) -> None:
        recorded = row.decision
        if recorded is None and any(attempt.job == "renewal" for attempt in row.attempts):
            self._renewals += 1
            self._whole.add(row.cost, self._rerun.renew(row))
            return
        if recorded is None or row.snapshot is None:
            self._skipped += 1
            return
        outcome = self._rerun.run(row, recorded, row.snapshot)
        if isinstance(outcome, RequestError):
            self._refused[outcome.code] += 1
            return
        decision = outcome.decision
        models = row.model or recorded.model, outcome.served
        route = self._routes.get(models) or self._routes.setdefault(models, ModelPair(*models))
        route.add(row.cost, outcome.cost)
        self._whole.add(row.cost, outcome.cost)
        self._unjudged += outcome.unjudged
        signals = row.signals
        self._clients[signals.client] += 1
        if record.is_agents(signals) and not (signals.purpose or signals.subagent):
            asked = record.asked_effort(signals) or ""
            tallies = (self._recorded_settings, self._replayed_settings)
            for settings, one, model in zip(tallies, (recorded, decision), models, strict=True):
                if one.basis != "chore":
                    effort = one.effort if model == one.model else row.effort
                    settings[Served(model, effort or asked, asked)] += 1
        if models[0] != models[1]:
            self._moves.append(Move(row.at, row.id, *models, row.cost, outcome.cost, decision.reasons))
        elif decision.effort != recorded.effort:
            self._effort_changed += 1

    def report(self) -> Replay:
        whole = self._whole
        top = main_top_model(self._clients, self._registry)
        routes = sorted(self._routes.values(), key=lambda route: (-route.calls, route.recorded, route.replayed))
        return Replay(
            preset=self._preset,
            calls=whole.calls - self._renewals,
            moved=sum(route.calls for route in routes if route.recorded != route.replayed),
            effort_changed=self._effort_changed,
            unpriced=whole.unpriced,
            unjudged=self._unjudged,
            refused=dict(self._refused),
            skipped=self._skipped,
            unreadable=self.unreadable,
            recorded_cost=whole.recorded_cost,
            replayed_cost=whole.replayed_cost,
            difference=None if whole.replayed_cost is None else whole.replayed_cost - (whole.recorded_cost or 0),
            recorded_points=points_given_up(self._recorded_settings, top, self._registry),
            replayed_points=points_given_up(self._replayed_settings, top, self._registry),
            renewals=self._renewals,
            routes=routes,
            moves=list(self._moves),
        )
