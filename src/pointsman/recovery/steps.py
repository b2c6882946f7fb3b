"""What recovery is told, and what it can answer."""

from collections.abc import Collection, Mapping, Sequence
from typing import Literal, TypeAlias

from msgspec import Struct
from msgspec.structs import replace

from pointsman.catalog.model import Model
from pointsman.dialects.request import Request
from pointsman.errors import Failure
from pointsman.state.router_state import RequestOverrides
from pointsman.terms import Effort


class Wait(Struct, frozen=True):
    """Send the same call again after a pause."""

    seconds: float


class NextKey(Struct, frozen=True):
    """Send the same call with another of the provider's keys."""


class Repair(Struct, frozen=True):
    """Send a changed call to the same model."""

    overrides: RequestOverrides
    what: str
    lasting: bool = True
    """If it works, it holds for later calls too."""


class Shrink(Struct, frozen=True):
    """Send a smaller conversation to the same model."""

    how: Literal["trim", "summarise"]
    limit: int | None
    """In estimated tokens."""


class Hop(Struct, frozen=True):
    """Send the call to the first of these models that answers."""

    models: tuple[Model, ...]
    back_up: bool = False
    """It undoes the router's choice of a lower model, so it is not a refused request's one try elsewhere."""


class Stop(Struct, frozen=True):
    """Give the caller the error."""

    why: str


Step: TypeAlias = Wait | NextKey | Repair | Shrink | Hop | Stop


class PastAttempt(Struct, frozen=True):
    """An earlier failure of this request, and what was done about it."""

    model: Model
    failure: Failure
    step: Step


class RetryContext(Struct, frozen=True, kw_only=True):
    """The attempt that has just failed, and what is left to try."""

    model: Model
    request: Request
    """As the caller made it."""
    overrides: RequestOverrides
    attempts: Sequence[PastAttempt] = ()
    fallbacks: Sequence[Model] = ()
    pinned: bool = False
    is_agents_work: bool = False
    """The router chose an agent's setting, where the agent by itself would have called the top model."""
    caller_compacts: bool = False
    pool: Collection[str] = ()
    """The members of the model's pool, by name. They are one model, so even a pinned call may move among them."""
    cooling: Mapping[str, float] = {}
    windows: Mapping[str, int] = {}
    elapsed: float = 0.0
    tokens: int = 0
    """The estimated size of the input."""
    effort: Effort | None = None
    max_output: int | None = None
    """The effort and the output cap that were sent."""
    has_spare_key: bool = False

    def repair(self, what: str, *, lasting: bool = True, **quirks: object) -> Repair:
        """The step that changes these quirks."""
        return Repair(replace(self.overrides, quirks=replace(self.overrides.quirks, **quirks)), what, lasting)

    def on_this_model(self, kind: type[Step]) -> list[PastAttempt]:
        """The steps of one kind that were taken on this model."""
        return [past for past in self.attempts if past.model is self.model and isinstance(past.step, kind)]
