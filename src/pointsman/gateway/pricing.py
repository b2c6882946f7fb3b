"""What may be sold on credits, what a call may cost, and what is charged when its provider never said."""

from collections.abc import Iterator
from contextlib import suppress

from msgspec import Struct
from msgspec.structs import replace

from pointsman.catalog.model import Model
from pointsman.dialects import Measure
from pointsman.dialects.request import Media, Request, Turn
from pointsman.dialects.wire import charges, history, hosted, parsing, unsupported
from pointsman.errors import PointsmanError, RequestError
from pointsman.gateway import checks
from pointsman.gateway.accounts import Caller
from pointsman.gateway.quote import CostEstimate, longest_answer
from pointsman.gateway.served import ServedModels
from pointsman.money import Prices, Usage

_CHOICES = ("n", "generationConfig.candidateCount")
_LEAST_CACHED = 1024
"""No provider caches a shorter prompt."""


class Sale(Struct, frozen=True):
    """A request as it is served on credits."""

    request: Request
    model: Model
    notes: list[str]
    """What was dropped from it."""
    prices: Prices
    """The dearest rates that its tokens can meet."""
    fees: int

    def estimate(self, size: Measure, sent_cap: int | None) -> CostEstimate:
        """Returns what it costs with an input of this size, when the provider is sent this output cap."""
        request = self.request
        choices = max(1, *(parsing.field(request.extras, name, parsing.INT, 1) for name in _CHOICES))
        longest = longest_answer(self.model, size.tokens - size.media_tokens, sent_cap)
        return CostEstimate(self.prices, size.tokens, longest, request.max_output is not None, choices, self.fees)


def on_credits(request: Request, model: Model, at: float) -> Sale:
    """Prices a request. Raises `RequestError` if it depends on anything whose price is unknown.

    A hosted tool with an open-ended fee is dropped if it is merely offered, since coding agents always offer one.
    """
    instructions, recent = history.instructions_and_recent(request.turns)
    audio = _has_audio(history.fold(request.turns, "audio", _has_audio, False), instructions + recent)
    foreseen = charges.expected_charges(request, model, at, audio=audio)
    if foreseen.unpriced:
        raise _unpriced(unsupported.listed(foreseen.unpriced))
    if not (dropped := foreseen.open_tools):
        return Sale(request, model, [], foreseen.prices, foreseen.fees)
    names = unsupported.listed(tool.type for tool in dropped)
    if any(tool in dropped for tool in hosted.needed(request)):
        raise _unpriced(names)
    kept = replace(request, hosted_tools=[tool for tool in request.hosted_tools if tool not in dropped], edited=True)
    return Sale(kept, model, [f"hosted tools dropped on credits: {names}"], foreseen.prices, foreseen.fees)


def payable(models: ServedModels, caller: Caller, request: Request, size: Measure, at: float) -> Iterator[str]:
    """The labels of the models that could take this request, and that the caller can still pay for."""
    for served in models.open_to(caller).values():
        model = served.model
        with suppress(PointsmanError):
            checks.check_kind(request, served)
            checks.check_capabilities(size, served)
            checks.check_size(size, model.window, served)
            if served.own_key(caller):
                yield f"{served.label} (on your own key)"
                continue
            cap = request.max_output and min(request.max_output, model.max_output or request.max_output)
            least = on_credits(request, model, at).estimate(size, cap).quote().least
            if max(least, 1) <= caller.spendable:
                yield served.label


def least_usage(usage: Usage, reported: Usage | None) -> Usage:
    """The least that an unfinished call can have used. An input that was never reported may all have been cached."""
    if (reported and reported.input) or usage.fresh < _LEAST_CACHED:
        return usage
    return replace(usage, fresh=0, cache_read=usage.fresh)


def _has_audio(earlier: bool, turns: list[Turn]) -> bool:
    return earlier or any(type(part) is Media and part.kind == "audio" for turn in turns for part in turn.parts)


def _unpriced(what: str) -> RequestError:
    return RequestError(f"The price of {what} is unknown, so it is served only on your own key.")
