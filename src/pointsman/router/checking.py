"""Cheap first: a request with a check is tried on a cheap setting, and afresh on the working one if that fails."""

from collections.abc import Mapping
from typing import Any

import msgspec
from msgspec.structs import replace

from pointsman import policy
from pointsman.dialects.codecs import READERS
from pointsman.errors import UpstreamError
from pointsman.ledger.row import Check
from pointsman.router.completion import Completion
from pointsman.router.engine import Engine
from pointsman.state.values import CHEAP_FIRST
from pointsman.terms import AUTO, Dialect


class CheckedCall:
    """The attempts at one checked request. The blocking and the async router each drive it.

    While `request` is not None, send it, and pass on the outcome to `checked` or `failed`. `result` is then the answer.
    """

    result: Completion

    def __init__(self, engine: Engine, request: Mapping[str, Any], dialect: Dialect) -> None:
        self._engine = engine
        self._dialect = dialect
        automatic = isinstance(request, Mapping) and str(request.get("model", "auto")) in AUTO
        self._requests = (
            [{**request, "model": name} for name in (policy.AUTO_CHEAP_FIRST, policy.AUTO_WORKING)]
            if automatic
            else [request]
        )
        self._spent: int | None = 0
        self._reasons: tuple[str, ...] = ()

    @property
    def request(self) -> Mapping[str, Any] | None:
        """The body to send next. None once there is a result."""
        return self._requests[0] if self._requests else None

    def checked(self, completion: Completion, outcome: object) -> None:
        """Takes an answer with what the check returned, or with the exception that it raised.

        An exception fails the cheap attempt. After the last attempt it is raised, so that a broken check is seen.
        """
        decision = completion.decision
        passed = bool(outcome) and not isinstance(outcome, Exception)
        check = Check(
            at=self._engine.clock.now(),
            model=decision.model,
            effort=decision.effort,
            passed=passed,
            request=completion.id,
        )
        self._engine.ledger.write_check(check, self._engine.settings().config.ledger)
        self._spend(completion.cost)
        if (
            not passed
            and len(self._requests) > 1
            and decision.basis == CHEAP_FIRST
            and not self._is_blocked(completion)
        ):
            raised = f" with {type(outcome).__name__}" if isinstance(outcome, Exception) else ""
            self._go_on(f"The answer of {decision.model} failed the check{raised}")
            return
        if isinstance(outcome, Exception):
            raise outcome
        self._requests.clear()
        decision = replace(decision, reasons=self._reasons + decision.reasons)
        self.result = replace(completion, decision=decision, cost=self._spent, passed=passed)

    def failed(self, error: UpstreamError, cost: int | None) -> None:
        """Takes a failure and its cost. It is raised, unless the working setting is still to be tried and may be."""
        self._spend(cost)
        if len(self._requests) == 1 or error.failure.kind == "content_filter":
            raise error
        self._go_on(f"The cheap attempt failed ({error.failure.kind})")

    def _spend(self, cost: int | None) -> None:
        self._spent = None if self._spent is None or cost is None else self._spent + cost

    def _is_blocked(self, completion: Completion) -> bool:
        """Whether the provider stopped the answer for safety, so that no other may get the request."""
        try:
            reply = READERS[self._dialect]().read_whole(msgspec.json.encode(completion.body))
        except UpstreamError as error:
            return error.failure.kind == "content_filter"
        return reply.stop in ("content_filter", "refusal")

    def _go_on(self, why: str) -> None:
        del self._requests[0]
        self._reasons = (f"{why}, so the request starts afresh.",)
