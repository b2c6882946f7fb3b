"""What is known about one request, and what has happened to it so far."""

from collections.abc import Mapping

from msgspec import Struct, field

from pointsman.catalog.model import Model
from pointsman.catalog.steering import Steering
from pointsman.config import Settings
from pointsman.dialects import ids
from pointsman.launch_api import LaunchOptions
from pointsman.ledger.row import AttemptRecord
from pointsman.money import Usage
from pointsman.policy import Fence, fence_for
from pointsman.policy.decision import Decision, StateSnapshot
from pointsman.router.agent_login import AgentLogin
from pointsman.router.engine import Engine
from pointsman.router.sessions import may_have_stored_state
from pointsman.signals.model import JudgeInput, Signals
from pointsman.verdict import Verdict

NO_SIGNALS = Signals()


class RequestContext(Struct):
    """The facts of one request, shared by its own call and the internal calls made for it. Later steps fill it in."""

    engine: Engine
    settings: Settings
    at: float
    """When the request arrived."""
    signals: Signals = NO_SIGNALS
    judge_input: JudgeInput = JudgeInput()
    dry: bool = False
    """This is a dry run: only a decision is wanted, so nothing is learned."""
    id: str = field(default_factory=ids.mint)
    launch: LaunchOptions | None = None
    login: AgentLogin | None = None
    """The agent's own login, while its plan serves the request."""
    inherited_fences: Mapping[str, Steering] = {}
    """Those of the stored response that it continues, by name."""
    snapshot: StateSnapshot | None = None
    verdict: Verdict | None = None
    decision: Decision | None = None
    attempts: list[AttemptRecord] = []
    notes: list[str] = []
    """What happened after the decision: hops, repairs, cuts."""

    def elapsed(self) -> float:
        """Returns the seconds since the request arrived."""
        return self.engine.clock.now() - self.at

    def take_snapshot(self) -> StateSnapshot:
        """Reads the state that concerns this request as of now, with its launch, and keeps both."""
        engine = self.engine
        if may_have_stored_state(self.signals):
            engine.store.refresh()
        self.launch = engine.launches.get(self.signals.launch)
        self.snapshot = engine.snapshot(self.signals, self.launch, self.inherited_fences)
        return self.snapshot

    def fence(self) -> Fence:
        """Returns the fences that every call made for this request must keep within."""
        kind = self.verdict.kind if self.verdict else None
        return fence_for(self.signals, self.settings.registry, self.snapshot or StateSnapshot(), kind)

    async def reserve(self, model: Model | None = None, usage: Usage | None = None, spent: int = 0) -> None:
        """Reserves the cost of `usage` in the budgets until the row is written. Raises a 402 if one is used up."""
        if not self.dry:
            await self.engine.ledger.reserve(
                self.settings.config, self.id, self.signals.session, self.at, model, usage, spent
            )

    def cost(self) -> int | None:
        """Returns the nanodollars spent on every attempt so far. None: a price is unknown."""
        total = 0
        for attempt in self.attempts:
            if attempt.cost is None:
                return None
            total += attempt.cost
        return total
