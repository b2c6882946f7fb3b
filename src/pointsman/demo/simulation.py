"""The simulated providers. Their names, prices, answers and timings are made up."""

import random
import time

from pointsman.config.model import Document
from pointsman.dialects import measure
from pointsman.money import Usage
from pointsman.router.clock import Clock
from pointsman.terms import Dialect
from pointsman.testing import Fail, FakeProvider, Received, Say

HISTORY = 23 * 3600.0
"""The demo begins this many seconds in the past, so that it fills the day that the page opens on."""
WINDOW = 200_000

_PROVIDERS: dict[str, Dialect] = {"sim-north": "messages", "sim-east": "responses", "sim-west": "gemini"}
_MODELS = {
    # The tier, and dollars for a million tokens in and out.
    "sim-north@large": ("S", 5, 25),
    "sim-east@large": ("S", 4, 24),
    "sim-east@medium": ("A", 2, 10),
    "sim-west@medium": ("A", 1.5, 9),
    "sim-west@small": ("B", 0.5, 2),
    "sim-north@tiny": ("C", 0.1, 0.4),
}


class LateClock(Clock):
    """A clock that runs behind the real time, and catches up by skipping waits."""

    def __init__(self, behind: float) -> None:
        self.behind = behind

    def now(self) -> float:
        """Returns the real Unix time, less what it is behind."""
        return time.time() - self.behind

    def skip(self, seconds: float) -> float:
        """Moves the clock on in place of a wait, and returns the seconds that must still be waited."""
        skipped = min(seconds, self.behind)
        self.behind -= skipped
        return seconds - skipped


class Simulation:
    """A fake provider that stands for three vendors, and the clock that it runs on."""

    def __init__(self) -> None:
        self.clock = LateClock(HISTORY)
        self.provider = FakeProvider(self._answer)
        self.fault: Fail | None = None
        """What the next call gets, whichever model it goes to."""
        self._random = random.Random(0)

    def configuration(self) -> Document:
        """Returns a configuration that registers the simulated models."""
        return {
            "providers": {name: self.provider.provider(dialect) for name, dialect in _PROVIDERS.items()},
            "models": list(_MODELS),
            "model_tag": {name: tier for name, (tier, _, _) in _MODELS.items()},
            "model_info": {
                name: {"window": WINDOW, "price_in": price_in, "price_out": price_out}
                for name, (_, price_in, price_out) in _MODELS.items()
            },
        }

    def _answer(self, call: Received) -> Say | Fail:
        fault = self.fault
        self.fault = None
        if fault:
            self.clock.skip(0.4)
            return fault
        context = self._random.randint(2000, 9000)
        output = self._random.randint(100, 700)
        usage = Usage(fresh=measure(call.request).tokens + context, output=output)
        return Say("A simulated answer.", usage=usage, delay=self.clock.skip(0.3 + output / 250))
