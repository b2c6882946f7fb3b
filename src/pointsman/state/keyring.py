"""Which of a provider's several keys a call uses. Keys are known here only by their position."""

from pointsman.errors import Failure
from pointsman.presets import PRESETS
from pointsman.state.cooldowns import Cooldowns
from pointsman.state.recent import Recent

_MAX_HELD = 10_000


class Keyring:
    """Uses a provider's keys in order, keeps each conversation on one, and avoids those that have failed."""

    def __init__(self) -> None:
        self._cooldowns = Cooldowns()
        self._held: Recent[tuple[str, str], int] = Recent(_MAX_HELD)

    def pick(self, provider: str, count: int, conversation: str, now: float, tried: set[int]) -> int:
        """Returns the position of the key to use.

        A conversation stays on one key, since its cache and encrypted reasoning belong to that account.
        """
        if count == 1:
            return 0
        cooling = self._cooldowns.left(now)
        held = self._held.get((provider, conversation))
        index = min(range(count), key=lambda i: (i in tried, cooling.get(f"{provider}#{i}", 0), i != held))
        self._held.put((provider, conversation), index)
        return index

    def cool_down(self, provider: str, index: int, failure: Failure, now: float) -> None:
        """Starts a key's cooldown."""
        # Even under a policy with no cooldowns for models, a refused key gives way to the next.
        self._cooldowns.begin(f"{provider}#{index}", failure, PRESETS["adaptive"], now)

    def has_spare(self, provider: str, count: int, now: float, tried: set[int]) -> bool:
        """Whether the provider has a key that is neither `tried` nor cooling down."""
        cooling = self._cooldowns.left(now)
        return any(i not in tried and f"{provider}#{i}" not in cooling for i in range(count))
