"""What one configuration serves: each model under its label, at the price that callers pay."""

from difflib import get_close_matches

from msgspec import Struct
from msgspec.structs import replace

from pointsman.catalog import listing
from pointsman.catalog.model import Model, Provider
from pointsman.config import Settings
from pointsman.errors import RequestError
from pointsman.gateway.accounts import Caller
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

    @property
    def vendor(self) -> str:
        """Whose keys its host takes. That is not always who made the model."""
        return self.model.provider.vendor

    def refusal(self) -> RequestError:
        message = f"{self.label} is served only on your own {self.vendor} key, because {self.obstacle}."
        return RequestError(message, code="unknown_model")


class Menu:
    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.offers: dict[str, Offer] = {}
        self.warnings = list(settings.warnings)
        self.hosts: dict[str, Provider] = {}
        """By vendor: where a user's own key is tried."""
        for model in settings.registry.models.values():
            label = model.label or model.id
            if label in self.offers or label in AUTO:
                self.warnings.append(f"{model.name} is not served, because the label {label} is taken")
                continue
            # A price that was only presumed to be nothing would give away a server that someone pays for.
            prices = None if model.prices is FREE else _marked_up(model.prices, settings.config.gateway.markup_percent)
            offer = self.offers[label] = Offer(label, replace(model, prices=prices), _obstacle(model.provider, prices))
            self.hosts.setdefault(offer.vendor, without_credentials(model.provider))
            if offer.obstacle:
                self.warnings.append(f"{model.name} is served only on users' own keys, because {offer.obstacle}")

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
        if offer.obstacle and offer.vendor not in caller.own:
            raise offer.refusal()
        return offer

    def listing(self, caller: Caller) -> listing.Listing:
        """Only what this caller can be served."""
        registry = replace(self.settings.registry, models={it.model.name: it.model for it in self._for(caller)})
        return listing.publish(registry, keyed=caller.own, credits_exhausted=caller.exhausted)

    def _for(self, caller: Caller) -> list[Offer]:
        return [
            offer
            for label, offer in self.offers.items()
            if (caller.models is None or label in caller.models) and (not offer.obstacle or offer.vendor in caller.own)
        ]


def without_credentials(provider: Provider) -> Provider:
    """The provider as a user's own key meets it: nothing of the operator's can pay for the call."""
    headers = tuple(header for header in provider.headers if header[0].lower() not in _OPERATORS_HEADERS)
    return replace(provider, headers=headers, subscription=False)


def _obstacle(provider: Provider, prices: Prices | None) -> str:
    keyed = provider.keys or provider.key_command or any(n.lower() in _OPERATORS_HEADERS for n, _ in provider.headers)
    if provider.key_env and not keyed and not (provider.local and provider.known_as):
        return "the gateway has no key for its provider"
    return "" if prices else "its price is unknown"


def _marked_up(prices: Prices | None, percent: float) -> Prices | None:
    if prices is None:
        return None
    millionths = 1_000_000 + round(percent * 10_000)
    rates = (prices.fresh, prices.cache_read, prices.cache_write, prices.output)
    fresh, read, write, output = (-(-rate * millionths // 1_000_000) for rate in rates)
    return Prices(fresh, read, write, output, prices.long_above, _marked_up(prices.long, percent))
