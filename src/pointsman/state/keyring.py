"""Which of a provider's several keys a call uses. Keys are known here only by their position."""

from pointsman.catalog.model import Model
from pointsman.errors import Failure
from pointsman.presets import PRESETS
from pointsman.signals.model import Signals
from pointsman.state.cooldowns import Cooldown, Cooldowns
from pointsman.state.recent import Recent

_MAX_HELD = 20_000
_NO_COOLDOWN = Cooldown(0.0, 0, "auth")


class Keyring:
    """Uses a provider's keys in order, keeps each conversation on one, and avoids those that have failed."""

    def __init__(self) -> None:
        self._cooldowns = Cooldowns()
        self._held: Recent[tuple[str, str], int] = Recent(_MAX_HELD)

    def pick(self, model: Model, count: int, signals: Signals, now: float, tried: set[int]) -> int:
        """Returns the position of the key to use, among `count`.

        A conversation stays on the key that last served it on this model, else on any, since its cache and seals belong
        to that account. A call that may continue what a provider stores goes to the very last key.
        """
        if count == 1:
            return 0
        held = self._held.get((model.name, signals.conversation))
        if held is None or signals.required_dialect:
            held = self._held.get((model.provider.name, signals.conversation))
        return min(range(count), key=lambda i: (i in tried, max(self._cooldown(model, i).until, now), i != held))

    def served(self, model: Model, index: int, conversation: str) -> None:
        """Notes which key has served a conversation."""
        if len(model.provider.keys) > 1:
            self._held.put((model.name, conversation), index)
            self._held.put((model.provider.name, conversation), index)

    def cool_down(self, model: Model, index: int, failure: Failure, now: float) -> None:
        """Starts a key's cooldown. Providers limit the rate of each model apart, so that rests it for one model."""
        scope = model.name if failure.kind == "rate_limit" or failure.one_model else model.provider.name
        # Even under a policy with no cooldowns for models, a refused key gives way to the next.
        self._cooldowns.begin(f"{scope}#{index}", failure, PRESETS["adaptive"], now)

    def has_spare(self, model: Model, now: float, tried: set[int]) -> bool:
        """Whether the model has a key that is neither `tried` nor cooling down."""
        return any(i not in tried and self._cooldown(model, i).until <= now for i in range(len(model.provider.keys)))

    def rate_limit_left(self, model: Model, now: float) -> float | None:
        """Returns the seconds until a key that is only rate-limited is ready again. None if there is no such key."""
        cooldowns = (self._cooldown(model, i) for i in range(len(model.provider.keys)))
        return min((max(it.until - now, 0) for it in cooldowns if it.cause == "rate_limit"), default=None)

    def _cooldown(self, model: Model, index: int) -> Cooldown:
        """The later to end of a key's own cooldown and its cooldown for this model."""
        names = (f"{model.provider.name}#{index}", f"{model.name}#{index}")
        return max((self._cooldowns.by_name.get(name, _NO_COOLDOWN) for name in names), key=lambda it: it.until)
