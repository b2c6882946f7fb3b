"""What one source says about a model. The catalog, a server and the user all speak in this shape."""

from typing import Annotated, Literal

from msgspec import Meta, Struct, structs

from pointsman.money import NANO, Prices, nanos
from pointsman.terms import Effort, Tier

Tokens = Annotated[int, Meta(gt=0, le=10**9)]
Price = Annotated[float, Meta(ge=0, le=10**6, description="USD per million tokens.")]

_CACHE_READ_SHARE = 10  # Percent of the input price, where a source gives no cache prices.
_CACHE_WRITE_SHARE = 125


class PriceList(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """Prices as people write them."""

    price_in: Price | None = None
    price_out: Price | None = None
    price_cache_read: Price | None = None
    price_cache_write: Price | None = None
    long_above: Tokens | None = None
    long_price_in: Price | None = None
    long_price_out: Price | None = None

    def prices(self) -> Prices | None:
        if self.price_in is None or self.price_out is None:
            return None
        fresh, output = nanos(self.price_in), nanos(self.price_out)
        read = _or(self.price_cache_read, fresh * _CACHE_READ_SHARE // 100)
        write = _or(self.price_cache_write, fresh * _CACHE_WRITE_SHARE // 100)
        if not self.long_above:
            return Prices(fresh, read, write, output)
        # Providers raise their cache prices in step with the input price.
        dearer = _or(self.long_price_in, fresh)
        long_read, long_write = (price * dearer // fresh if fresh else price for price in (read, write))
        long = Prices(dearer, long_read, long_write, _or(self.long_price_out, output))
        return Prices(fresh, read, write, output, self.long_above, long)

    @classmethod
    def of(cls, prices: Prices | None) -> "PriceList":
        if prices is None:
            return PriceList()
        return PriceList(
            price_in=prices.fresh / NANO,
            price_out=prices.output / NANO,
            price_cache_read=prices.cache_read / NANO,
            price_cache_write=prices.cache_write / NANO,
            long_above=prices.long_above or None,
            long_price_in=prices.long.fresh / NANO if prices.long else None,
            long_price_out=prices.long.output / NANO if prices.long else None,
        )


class ModelInfo(PriceList, frozen=True, kw_only=True, omit_defaults=True, forbid_unknown_fields=True):
    """Facts about a model. A fact that is left out is taken from the server, else from the catalog."""

    label: str | None = None
    vendor: str | None = None
    tier: Tier | None = None
    pinnable: bool | None = None
    window: Tokens | None = None
    max_output: Tokens | None = None
    vision: bool | None = None
    pdf: bool | None = None
    tools: bool | None = None
    fallback: tuple[str, ...] | None = None

    # The fields of `Quirks`.
    efforts: tuple[Effort, ...] | None = None
    thinking: Literal["level", "budget"] | None = None
    thinking_switch: bool | None = None
    cap_field: Literal["max_tokens", "max_completion_tokens"] | None = None
    sampling: bool | None = None
    system_role: bool | None = None
    developer_role: bool | None = None
    refuses: tuple[str, ...] | None = None
    system_turns: bool | None = None
    tools_with_reasoning: bool | None = None
    cache_markers: bool | None = None
    call_ids: Literal["any", "short", "word", "nine"] | None = None
    reasoning_field: str | None = None
    truncates: bool | None = None
    salvage: bool | None = None
    plain_tools: bool | None = None

    def without_prices(self) -> "ModelInfo":
        return structs.replace(self, **dict.fromkeys(PriceList.__struct_fields__))


NOTHING = ModelInfo()


def overlay(*layers: ModelInfo) -> ModelInfo:
    """Each layer's facts replace those of the layers before it."""
    merged = NOTHING
    for layer in layers:
        if layer is NOTHING:
            continue
        if layer.price_in is not None:
            # Cache and long-context prices belong to the input price that they came with.
            merged = structs.replace(merged.without_prices(), price_out=merged.price_out)
        stated = {field: value for field, value in structs.asdict(layer).items() if value is not None}
        merged = structs.replace(merged, **stated)
    return merged


def _or(price: float | None, default: int) -> int:
    return default if price is None else nanos(price)
