"""What one configuration serves: each model under its label, at the price that callers pay."""

import math
from difflib import get_close_matches

from msgspec import Struct
from msgspec.structs import replace

from pointsman.catalog import listing
from pointsman.catalog.model import Model, Provider
from pointsman.config import Settings
from pointsman.errors import RequestError
from pointsman.gateway.accounts import Caller, OwnKey
from pointsman.money import FREE, Prices
from pointsman.terms import AUTO

_OPERATORS_HEADERS = frozenset(
    {"authorization", "x-api-key", "x-goog-api-key", "api-key", "openai-organization", "openai-project"}
)


class Offer(Struct, frozen=True):
    label: str
    model: Model
    obstacle: str
    """Why it cannot be served on credits. Empty when it can."""
    takes_keys: bool
    """False on a server that asks for no key: it would accept any, and a made-up one would make its calls free."""

    @property
    def vendor(self) -> str:
        """Whose keys its host takes. That is not always who made the model."""
        return self.model.provider.vendor

    @property
    def restriction(self) -> str:
        how = f"served only on a user's own {self.vendor} key" if self.takes_keys else "not served"
        return f"{how}, because {self.obstacle}"

    def own_key(self, caller: Caller) -> OwnKey | None:
        return caller.own.get(self.vendor) if self.takes_keys else None

    def refusal(self) -> RequestError:
        return RequestError(f"{self.label} is {self.restriction}.", code="unknown_model")


class Menu:
    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.offers: dict[str, Offer] = {}
        self.warnings = list(settings.warnings)
        self.probes: dict[str, Model] = {}
        """For each vendor that takes users' own keys, its cheapest model, on which a key is tried."""
        for model in settings.registry.models.values():
            label = model.label or model.id
            if label in self.offers or label in AUTO:
                self.warnings.append(f"{model.name} is not served, because the label {label} is taken")
                continue
            # A price that was only presumed to be nothing would give away a server that someone pays for.
            prices = None if model.prices is FREE else _marked_up(model.prices, settings.config.gateway.markup_percent)
            offer = self.offers[label] = _offer(label, replace(model, prices=prices))
            if offer.obstacle:
                self.warnings.append(f"{model.name} is {offer.restriction}")
            if offer.takes_keys:
                probe = replace(model, provider=without_credentials(model.provider))
                self.probes[offer.vendor] = min(self.probes.get(offer.vendor, probe), probe, key=_output_price)

    def find(self, label: str, caller: Caller) -> Offer:
        """The label gate. Its errors never repeat what was asked for, which may be a provider's own id."""
        offer = self.offers.get(label)
        if offer is None:
            near = get_close_matches(label[:100], [offer.label for offer in self._for(caller)], n=1)
            hint = "A gateway never chooses. " if label in AUTO else f"Did you mean {near[0]}? " if near else ""
            message = f"The model is not one of this gateway's labels. {hint}GET /v1/models lists them."
            raise RequestError(message, code="unknown_model")
        if caller.models is not None and label not in caller.models:
            message = f"This key may not use {label}. GET /v1/models lists what it may."
            raise RequestError(message, status=403, code="model_not_allowed")
        if offer.obstacle and not offer.own_key(caller):
            raise offer.refusal()
        return offer

    def listing(self, caller: Caller) -> listing.Listing:
        """Only what this caller can be served."""
        offers = self._for(caller)
        registry = replace(self.settings.registry, models={offer.model.name: offer.model for offer in offers})
        keyed = {offer.model.provider.name for offer in offers if offer.own_key(caller)}
        return listing.publish(registry, keyed=keyed, credits_exhausted=caller.exhausted)

    def _for(self, caller: Caller) -> list[Offer]:
        return [
            offer
            for label, offer in self.offers.items()
            if (caller.models is None or label in caller.models) and (not offer.obstacle or offer.own_key(caller))
        ]


def without_credentials(provider: Provider) -> Provider:
    """The provider as a user's own key meets it: nothing of the operator's can pay for the call."""
    headers = tuple(header for header in provider.headers if header[0].lower() not in _OPERATORS_HEADERS)
    return replace(provider, headers=headers, subscription=False)


def _offer(label: str, model: Model) -> Offer:
    provider = model.provider
    keyed = provider.keys or provider.key_command or any(n.lower() in _OPERATORS_HEADERS for n, _ in provider.headers)
    keyless = not keyed and provider.local and bool(provider.known_as or not provider.key_env)
    obstacle = "" if model.prices else "its price is unknown"
    if provider.key_env and not (keyed or keyless):
        obstacle = "the gateway has no key for its provider"
    return Offer(label, model, obstacle, takes_keys=not keyless)


def _output_price(model: Model) -> float:
    return model.prices.output if model.prices else math.inf


def _marked_up(prices: Prices | None, percent: float) -> Prices | None:
    if prices is None:
        return None
    millionths = 1_000_000 + round(percent * 10_000)
    rates = (prices.fresh, prices.cache_read, prices.cache_write, prices.output)
    fresh, read, write, output = (-(-rate * millionths // 1_000_000) for rate in rates)
    return Prices(fresh, read, write, output, prices.long_above, _marked_up(prices.long, percent))
