"""`thinkingConfig`: a level for newer models, a token budget for older ones."""

from collections.abc import Mapping

from msgspec import Raw, Struct
from msgspec.json import Decoder

from pointsman.catalog.quirks import Quirks
from pointsman.dialects.gemini import spelling
from pointsman.dialects.request import Request
from pointsman.dialects.wire import efforts, parsing
from pointsman.dialects.wire.forwarding import Settings
from pointsman.terms import Effort

PLACE = "generationConfig.thinkingConfig"

_LEVELS = {"none": "MINIMAL", "max": "XHIGH"}  # The nearest that exist.


class _Config(Struct, gc=False):
    includeThoughts: bool | None = None
    include_thoughts: bool | None = None
    thinkingBudget: int | None = None
    thinking_budget: int | None = None
    thinkingLevel: str | None = None
    thinking_level: str | None = None


class RequestedThinking(Struct, frozen=True, gc=False):
    """What a Gemini body asks for."""

    effort: Effort | None = None
    auto: bool = False
    budget: int | None = None
    shown: bool = False
    by_level: bool = False


_CONFIG = Decoder(_Config)
_NOTHING = RequestedThinking()


def read(generation: Mapping[str, Raw]) -> RequestedThinking:
    """Returns what a `generationConfig` asks for."""
    if "thinkingConfig" not in generation:
        return _NOTHING
    config = parsing.value(generation["thinkingConfig"], PLACE, _CONFIG)
    shown = bool(config.includeThoughts or config.include_thoughts)
    word = (config.thinkingLevel or config.thinking_level or "").upper().removeprefix("THINKING_LEVEL_UNSPECIFIED")
    if word:
        return RequestedThinking(*efforts.read(word, f"{PLACE}.thinkingLevel"), None, shown, by_level=True)
    budget = config.thinking_budget if config.thinkingBudget is None else config.thinkingBudget
    if budget is None or budget < 0:  # -1 leaves it to the model.
        return RequestedThinking(shown=shown)
    return RequestedThinking(efforts.level(budget), False, budget, shown)


def settings(request: Request, quirks: Quirks) -> Settings:
    """The settings that give the model the effort or budget of the fitted `request`."""
    if request.dialect == "gemini":
        generation = spelling.members(spelling.camel(request.fields).get("generationConfig"), "generationConfig")
        if _can_forward(read(generation), request, quirks):
            return {PLACE: generation.get("thinkingConfig")}
    config: dict[str, object] = {}
    effort = request.effort
    budget = request.thinking_budget
    if budget is not None:
        config["thinkingBudget"] = budget
    elif effort and quirks.thinking == "budget":
        config["thinkingBudget"] = efforts.BUDGETS[effort]
    elif effort:
        config["thinkingLevel"] = _LEVELS.get(effort, effort.upper())
    if request.show_reasoning and effort != "none" and quirks.efforts != ():
        config["includeThoughts"] = True
    return {PLACE: config or None}


def _can_forward(asked: RequestedThinking, request: Request, quirks: Quirks) -> bool:
    """Whether the caller's own settings still say what `request` does, in a form that the model takes."""
    if asked.auto or (asked.effort, asked.shown) != (request.effort, request.show_reasoning) or quirks.efforts == ():
        return False
    if request.thinking_budget is not None:
        return asked.budget == request.thinking_budget
    return quirks.thinking == "level" or not asked.by_level  # Models that take a level still accept a budget.
