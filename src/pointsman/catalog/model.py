"""Providers and models, as values."""

from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

from pointsman.catalog import bundled, names
from pointsman.catalog.clouds import Cloud
from pointsman.catalog.quirks import Quirks
from pointsman.money import Prices, Usage, times
from pointsman.terms import Capability, Payer, ProviderDialect, Tier


class Provider(Struct, frozen=True):
    """A server that serves models, and how to sign in to it."""

    name: str
    base_url: str
    dialect: ProviderDialect = "chat"
    """That of the model which holds this value. One provider's models may differ."""
    vendor: str = ""
    keys: tuple[str, ...] = ()
    """From the file or the environment. `repr` never shows them."""
    key_command: tuple[str, ...] = ()
    key_env: str = ""
    """Where a key is looked for, for messages."""
    headers: tuple[tuple[str, str], ...] = ()
    local: bool = False
    """Its address is on the user's machine or network. `Model.local` says whether a prompt stays there."""
    subscription: bool = False
    gateway: bool = False
    open_weights: bool = False
    """A host of open-weight models, which a call never leaves for an own key."""
    cache_seconds: int = 300
    """How long a prompt stays in its cache."""
    known_as: str = ""
    """The well-known provider or local runtime that this is, by its host or its name."""
    decision_url: str = ""
    """Where its hosted decision models answer."""
    auth: Literal["api_key", "bearer"] = "api_key"
    """How a key is presented: in the dialect's own header, or as a bearer token."""
    extra_body: bytes = b""
    """A JSON object that is merged into each request, or empty."""
    cloud: Cloud | None = None
    region: str = ""
    project: str = ""
    profile: str = ""
    """The AWS profile that signs in. Empty: the environment's."""
    query: str = ""
    """What each of its URLs carries after a `?`. It is never shown."""
    dialect_by_model: bool = False
    """Its cloud decides each model's dialect, because the user has named none."""
    unset: tuple[str, ...] = ()
    """The variables that its entry refers to and that are not set. With any, it has no address and takes no call."""

    def __repr__(self) -> str:
        return f"Provider({self.name!r})"

    @property
    def lacks_key(self) -> bool:
        """Whether it needs a key from a variable that is not set."""
        return bool(self.key_env) and not (self.keys or self.key_command or self.local)

    @property
    def uses_chain(self) -> bool:
        """Whether its cloud's own credential chain signs in, which is so when no key is configured."""
        return bool(self.cloud) and not (self.keys or self.key_command or self.key_env)


class Bill(Struct, frozen=True, gc=False):
    """What a call cost, as far as that is known."""

    amount: int
    """Nanodollars. With anything `unpriced` it is only an estimate, which counts unpriced tokens as ordinary ones."""
    unpriced: tuple[str, ...] = ()
    """The models, modes and items that were used and have no known price."""


class Model(Struct, frozen=True):
    """One model on one provider."""

    name: str
    """`provider@id`: the one name used in decisions, headers and the ledger."""
    provider: Provider
    id: str
    """What the provider calls it. Behind a gateway, that is the label."""
    label: str = ""
    vendor: str = ""
    tier: Tier = "A"
    tier_source: Literal["tag", "catalog", "guess"] = "guess"
    tagged_pass: bool = False
    """Tagged `pass`: never chosen automatically."""
    pinnable: bool = True
    payer: Payer = "own_key"
    window: int | None = None
    max_output: int | None = None
    lacks: frozenset[Capability] = frozenset()
    prices: Prices | None = None
    """None when unknown."""
    fallback: tuple[str, ...] | None = None
    """The chain that the user or the gateway declared, as names."""
    catalog_fallback: tuple[str, ...] = ()
    """The catalog's chain, as names of registered models."""
    quirks: Quirks = Quirks()
    extra_body: bytes = b""
    """A JSON object that is merged into each request, its provider's included, or empty."""
    remote: bool = False
    """Its provider passes its prompts on to another host, as Ollama does for a cloud model."""
    price_list: str = ""
    """The provider in the catalog whose prices hold for other models that take part in its calls."""
    other_prices: tuple[tuple[str, Prices], ...] = ()
    """The prices that the user gave for its provider's models, by base name. They come before `price_list`."""
    base_model: str = ""
    """The catalog's name for it, where `id` is only the name of a deployment."""
    embedding: bool = False
    """It turns text into vectors, and cannot chat."""
    token_ids: bool = True
    """It may be sent token ids as input to embed. False where they would usually be another tokenizer's."""

    @property
    def base_id(self) -> str:
        """The name that says which model it is."""
        return self.base_model or self.id

    @property
    def local(self) -> bool:
        """Whether its prompts stay on the user's machine or network."""
        return self.provider.local and not self.remote

    def cost(self, usage: Usage | None, at: float | None = None) -> int | None:
        """Nanodollars for a call made at a Unix time, or at list prices. None: something used has no known price."""
        if usage is None:
            return 0
        bill = self.bill(usage, at)
        return None if bill.unpriced else bill.amount

    def bill(self, usage: Usage, at: float | None = None) -> Bill:
        """The cost that the provider stated, else each pass at the prices of the model that made it."""
        # A gateway may pass on what its operator paid, a subscription what a key would have, and a cloud its maker's 0.
        provider = self.provider
        stated = usage.gateway_cost if provider.gateway else usage.stated_cost
        if stated is not None and not (provider.subscription or provider.cloud):
            return Bill(times(stated, self.prices.markup if self.prices else 1))
        if self.prices is None:
            return Bill(0, (self.id,))
        amount = 0
        unpriced = []
        for part in (replace(usage, iterations=()), *usage.iterations) if usage.iterations else (usage,):
            listed = self.prices_of(part.model) if part.model else self.prices
            prices = (listed or self.prices).at(at)
            amount += prices.cost(part)
            unpriced += prices.unpriced(part) if listed or part.waived else [part.model]
        return Bill(amount, tuple(dict.fromkeys(unpriced)))

    def prices_of(self, model_id: str) -> Prices | None:
        """The prices of a model that the provider brings into this one's call, such as an advisor."""
        name = names.base_name(model_id)
        if self.prices is None or self.prices.free or name == names.base_name(self.base_id):
            return self.prices
        prices = (
            dict(self.other_prices).get(name)
            or bundled.offered(self.price_list, model_id, self.provider.region).prices()
        )
        return prices and prices.marked_up(self.prices.markup)
