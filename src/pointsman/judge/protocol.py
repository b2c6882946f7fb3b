"""What a program implements to judge turns itself."""

from typing import Protocol

from pointsman.signals.model import JudgeInput, Signals
from pointsman.verdict import Verdict


class Judge(Protocol):
    """Rates one user turn, in place of every other judge. Pass it as `Router.load(judge=...)`.

    It is called on the router's event loop, once for each turn, so it should be quick. Fences, rules and explicit
    choices still hold. When it returns None or raises, the turn is judged as if there were no such judge.
    """

    def __call__(self, signals: Signals, judge_input: JudgeInput, /) -> Verdict | None:
        """Returns the verdict on a user's turn, or None to leave it to the other judges."""
