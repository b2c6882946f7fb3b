"""Usage, prices and cost. Money is an integer count of nanodollars."""

from decimal import Decimal
from math import ceil
from typing import TypeAlias

from msgspec import Struct
from msgspec.structs import replace

NANO = 10**9
MILLION = 10**6

Table: TypeAlias = tuple[tuple[str, int], ...]
"""Numbers by name, in a form that can be hashed."""

TOKEN_KINDS = {
    "audio_in": "fresh",
    "audio_cache_read": "cache_read",
    "cache_write_12h": "cache_write",
    "audio_out": "output",
    "image_out": "output",
    "video_out": "output",
}
"""The kinds of token that have a price of their own, and the bucket that each is a share of."""

_MOST_TOKENS = 10**9
_HOUR_WRITE_FACTOR = 2  # Of the input price.
_EPOCH_HOUR_OF_WEEK = 72  # 1970 began on a Thursday.


class Usage(Struct, frozen=True, gc=False):
    """What one call used. The first four fields are counts of tokens that do not overlap."""

    fresh: int = 0
    cache_read: int = 0
    cache_write: int = 0
    output: int = 0
    reasoning: int = 0
    """The share of `output` that was reasoning."""
    cache_write_hour: int = 0
    """The share of `cache_write` that is kept for an hour."""
    estimated: bool = False
    """The provider never reported these counts."""
    items: Table = ()
    """Other billed counts: tokens of the `TOKEN_KINDS`, and uses of hosted tools such as `web_search`."""
    modes: tuple[str, ...] = ()
    """The speed, service tier and region, where they are not the standard ones: `fast`, `flex`, `us`."""
    model: str = ""
    """The provider's id of the model that used these tokens, where the provider chose it and not we."""
    iterations: "tuple[Usage, ...]" = ()
    """Billed passes that the counts above leave out: a compaction, an advisor, a model that declined."""
    stated_cost: int | None = None
    """Nanodollars, where the provider says what it charged."""
    waived: bool = False
    """The provider reports these tokens and does not bill them, as with some refusals."""
    gateway_cost: int | None = None
    """Nanodollars, where a gateway says that its caller pays other than the counts come to."""

    @property
    def plausible(self) -> bool:
        """Whether the counts are possible. Wild ones can only be a fault, and would empty a budget."""
        total = self.input + self.output + self.reasoning
        for _, count in self.items:
            total += count
        return total <= _MOST_TOKENS and all(iteration.plausible for iteration in self.iterations)

    @property
    def input(self) -> int:
        """All the tokens of the prompt."""
        return self.fresh + self.cache_read + self.cache_write


class Prices(Struct, frozen=True, gc=False):
    """What a model charges. Rates are nanodollars per million tokens."""

    fresh: int
    cache_read: int
    cache_write: int
    output: int
    long_above: int = 0
    long: "Prices | None" = None
    """The prices of a call whose input exceeds `long_above` tokens."""
    items: Table = ()
    """Nanodollars per million of each of `Usage.items`."""
    modes: Table = ()
    """What each of `Usage.modes` multiplies the token rates by, in millionths. `flex_cache_read` is for one bucket."""
    off_peak: float = 1
    """What the token rates are multiplied by outside the `peak` hours."""
    peak: frozenset[int] = frozenset()
    """Hours of the week, counted from Monday 00:00 UTC."""
    changes: "tuple[tuple[float, Prices], ...]" = ()
    """The prices that replace these, each from its Unix time on, earliest first."""
    markup: float = 1
    """What a reseller has multiplied these by. It also applies to a stated cost and to other models' passes."""

    def at(self, moment: float | None) -> "Prices":
        """The prices in force at a Unix time. With None, the list prices."""
        if moment is None:
            return self
        prices = self
        for since, changed in self.changes:
            if since <= moment:
                prices = changed
        if prices.peak and (int(moment // 3600) + _EPOCH_HOUR_OF_WEEK) % 168 not in prices.peak:
            return replace(prices.scaled(prices.off_peak), off_peak=1, peak=frozenset(), changes=())
        return prices

    def cost(self, usage: Usage) -> int:
        """The cost of every pass at these prices, rounded up so that no call on a paid model is free.

        Whatever `unpriced` names counts as ordinary tokens, or as nothing. `Model.cost` gives the real bill.
        """
        total = self._pass_cost(usage)
        for iteration in usage.iterations:
            total += self._pass_cost(iteration)
        return total

    def unpriced(self, usage: Usage) -> list[str]:
        """The names of the items and modes of this usage that have no price here."""
        if not (usage.items or usage.modes) or usage.waived or self.free:
            return []
        priced = dict(self.items + self.modes)
        return [name for name in (*dict(usage.items), *usage.modes) if name not in priced]

    @property
    def free(self) -> bool:
        """Whether nothing is charged at all."""
        return not (self.fresh or self.output or self.items)

    def scaled(self, factor: float) -> "Prices":
        """These prices with every token rate multiplied. Fees stay as they are."""
        return replace(
            self,
            fresh=times(self.fresh, factor),
            cache_read=times(self.cache_read, factor),
            cache_write=times(self.cache_write, factor),
            output=times(self.output, factor),
            long=self.long and self.long.scaled(factor),
            items=tuple((name, times(rate, factor) if name in TOKEN_KINDS else rate) for name, rate in self.items),
        )

    def marked_up(self, factor: float) -> "Prices":
        """These prices as a reseller charges them: every rate and fee multiplied, now and later."""
        return replace(
            self.scaled(factor),
            long=self.long and self.long.marked_up(factor),
            items=tuple((name, times(rate, factor)) for name, rate in self.items),
            changes=tuple((since, changed.marked_up(factor)) for since, changed in self.changes),
            markup=self.markup * factor,
        )

    def _pass_cost(self, usage: Usage) -> int:
        if usage.waived:
            return 0
        rates = self.long if self.long and usage.input > self.long_above else self
        amounts = {
            "fresh": usage.fresh * rates.fresh,
            "cache_read": usage.cache_read * rates.cache_read,
            "cache_write": (usage.cache_write - usage.cache_write_hour) * rates.cache_write
            + usage.cache_write_hour * _HOUR_WRITE_FACTOR * rates.fresh,
            "output": usage.output * rates.output,
        }
        fees = 0
        for name, count in usage.items:
            rate = dict(rates.items).get(name)
            if rate is not None and name in TOKEN_KINDS:
                bucket = TOKEN_KINDS[name]
                amounts[bucket] += count * (rate - getattr(rates, bucket))
            elif rate is not None:
                fees += count * rate
        for mode in usage.modes:
            factors = dict(self.modes)
            for bucket, amount in amounts.items():
                amounts[bucket] = amount * factors.get(f"{mode}_{bucket}", factors.get(mode, MILLION)) // MILLION
        return -(-(sum(amounts.values()) + fees) // MILLION)


FREE = Prices(0, 0, 0, 0)


def table(**counts: int | None) -> Table:
    """The counts that are above zero."""
    return tuple([(name, count) for name, count in counts.items() if count and count > 0])


def times(amount: int, factor: float) -> int:
    """The product, rounded up. The factor counts as the decimal that it is written as."""
    return amount if factor == 1 else ceil(amount * Decimal(f"{factor:.12g}"))


def nanos(usd: float | str | Decimal) -> int:
    """Dollars as nanodollars."""
    return round(Decimal(str(usd)) * NANO)


def dollars(amount: int) -> str:
    """The exact amount, with at least two decimals: `1.25`, `0.000004`."""
    whole, part = divmod(abs(amount), NANO)
    return f"{'-' * (amount < 0)}{whole}.{f'{part:09}'.rstrip('0'):0<2}"
