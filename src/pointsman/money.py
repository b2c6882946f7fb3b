"""Usage, prices and cost. Money is an integer count of nanodollars."""

from decimal import Decimal

from msgspec import Struct

NANO = 10**9


class Usage(Struct, frozen=True, gc=False):
    """Token counts. The first four are buckets that do not overlap."""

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

    @property
    def input(self) -> int:
        return self.fresh + self.cache_read + self.cache_write


class Prices(Struct, frozen=True, gc=False):
    """Nanodollars per million tokens."""

    fresh: int
    cache_read: int
    cache_write: int
    output: int
    long_above: int = 0
    long: "Prices | None" = None
    """The prices of a call whose input exceeds `long_above` tokens."""

    def cost(self, usage: Usage) -> int:
        """Rounded up, so that no call on a paid model is free."""
        if self.long and usage.input > self.long_above:
            return self.long.cost(usage)
        total = (
            usage.fresh * self.fresh
            + usage.cache_read * self.cache_read
            + (usage.cache_write - usage.cache_write_hour) * self.cache_write
            + usage.cache_write_hour * 2 * self.fresh
            + usage.output * self.output
        )
        return -(-total // 1_000_000)


FREE = Prices(0, 0, 0, 0)


def nanos(usd: float | str | Decimal) -> int:
    return round(Decimal(str(usd)) * NANO)


def dollars(amount: int) -> str:
    """The exact amount, with at least two decimals: `1.25`, `0.000004`."""
    whole, part = divmod(abs(amount), NANO)
    return f"{'-' * (amount < 0)}{whole}.{f'{part:09}'.rstrip('0'):0<2}"
