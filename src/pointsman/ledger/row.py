"""One request, as the ledger keeps it.

A row is stored with every value that it holds, each field under its stored name. Those names are the ledger's record
format, which `tests/ledger/record_format.txt` lists. A new field needs a default, and a field that is renamed keeps its
stored name with `msgspec.field(name=...)`.
"""

from typing import Literal

from msgspec import Struct, field

from pointsman.errors import Failure
from pointsman.money import Usage
from pointsman.policy.decision import Decision, StateSnapshot
from pointsman.signals.model import Signals
from pointsman.terms import Dialect, Effort, Payer, Tier
from pointsman.verdict import Verdict

Job = Literal["work", "judge", "shrink", "renewal"]
"""What an upstream call is for: the answer, a verdict, a summary, or keeping a prompt cache from lapsing."""

QUOTE = "; it said: "
"""In a note, this comes before a provider's own words. The ledger keeps what follows only if it keeps prompts."""


class AttemptRecord(Struct, frozen=True, gc=False, omit_defaults=True):
    """One upstream call made for a request."""

    model: str
    job: Job = "work"
    start: float = 0.0
    """Seconds after the request arrived."""
    seconds: float = 0.0
    failure: Failure | None = None
    """Its message can quote the prompt, so the ledger keeps that only if it keeps prompts."""
    then: str = ""
    """What was done about the failure."""
    usage: Usage | None = None
    cost: int | None = 0
    """Nanodollars. None: the price is unknown."""


class Row(Struct, frozen=True, gc=False, omit_defaults=True, kw_only=True):
    """A finished request: what was asked and decided, each attempt, and what it cost."""

    id: str
    at: float
    """Unix time of arrival."""
    dialect: Dialect
    stream: bool = False
    preset: str = ""
    project: str = ""
    """The name of the folder that the agent was launched in."""
    signals: Signals
    snapshot: StateSnapshot | None = field(default=None, name="situation")
    verdict: Verdict | None = None
    decision: Decision | None = None
    """None when the request was refused before a model was chosen."""
    attempts: tuple[AttemptRecord, ...] = ()
    notes: tuple[str, ...] = ()
    """What happened after the decision: hops, repairs, cuts, dropped fields."""
    outcome: Literal["ok", "error", "cancelled"] = "ok"
    status: int = 200
    error: str = ""
    """The failure class or error code."""
    model: str = ""
    """The model that served, if one did."""
    tier: Tier | None = None
    """That model's tier."""
    effort: Effort | None = None
    """The effort that it was sent."""
    payer: Payer | None = None
    usage: Usage = Usage()
    """Of the answer."""
    cost: int | None = 0
    """Nanodollars, over all attempts. None: a price is unknown."""
    top_model: str = ""
    top_cost: int | None = None
    """What the top model would have charged for this call, with its cache as warm as this conversation allows."""
    first_token: float | None = None
    seconds: float = 0.0
    prompt: str = ""
    """The user's words, only when the configuration asks to keep them."""


class Check(Struct, frozen=True, kw_only=True):
    """How a check of one setting's work ended. It names the request, or the launch, whose work was checked."""

    at: float
    model: str
    effort: Effort | None = None
    passed: bool
    request: str = ""
    launch: str = ""
