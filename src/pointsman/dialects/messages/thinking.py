"""`thinking` and `output_config.effort`, which together say how hard Claude reasons."""

from collections.abc import Mapping
from typing import Annotated

from msgspec import Meta, Raw, Struct
from msgspec.json import Decoder

from pointsman.catalog.quirks import Quirks
from pointsman.dialects.request import Request
from pointsman.dialects.wire import efforts, parsing
from pointsman.dialects.wire.forwarding import Settings
from pointsman.terms import Effort

_OFF = ("disabled", "between_tools")
"""A model takes one or the other as the way to turn thinking off."""


class _Thinking(Struct, frozen=True, gc=False):
    type: str
    budget_tokens: Annotated[int, Meta(ge=0)] | None = None
    display: str | None = None


class _Output(Struct, frozen=True, gc=False):
    effort: str | None = None


class RequestedThinking(Struct, frozen=True, gc=False):
    """What a Messages body asks for."""

    mode: str = ""
    effort: Effort | None = None
    auto: bool = False
    budget: int | None = None
    display: str | None = None
    word: str | None = None
    """The effort as it was written."""

    @property
    def is_on(self) -> bool:
        """Whether the model is asked to think."""
        return self.mode not in ("", *_OFF)

    @property
    def shown(self) -> bool:
        """Whether the caller wants to read the thinking."""
        return self.is_on and self.display != "omitted"


_THINKING = Decoder(_Thinking)
_OUTPUT = Decoder(_Output)
_NO_THINKING = _Thinking("")
_NO_OUTPUT = _Output()


def read(fields: Mapping[str, Raw]) -> RequestedThinking:
    """Returns what the top level of a Messages body asks for."""
    thinking = parsing.field(fields, "thinking", _THINKING, _NO_THINKING)
    word = parsing.field(fields, "output_config", _OUTPUT, _NO_OUTPUT).effort
    effort, auto = efforts.read(word, "output_config.effort")
    budget = thinking.budget_tokens if thinking.type == "enabled" else None
    if thinking.type in _OFF:
        effort = "none"
    elif budget is not None:
        effort = efforts.level(budget)
    return RequestedThinking(thinking.type, effort, auto, budget, thinking.display, word)


def settings(request: Request, quirks: Quirks) -> Settings:
    """The settings that give the model the effort or budget of the fitted `request`."""
    native = request.dialect == "messages"
    asked = read(request.fields) if native else RequestedThinking()
    if native and _can_forward(asked, request, quirks):
        return {"thinking": request.fields.get("thinking"), "output_config.effort": asked.word}
    display = asked.display if native else "summarized" if request.show_reasoning else None
    shown = {"display": display} if display else {}
    thinking: object = None
    effort = None
    if request.effort == "none":
        thinking = {"type": _OFF[quirks.between_tools]}
    elif request.thinking_budget:
        thinking = {"type": "enabled", "budget_tokens": request.thinking_budget, **shown}
    elif request.effort and quirks.thinking == "level":
        thinking = request.fields["thinking"] if asked.is_on and asked.budget is None else {"type": "adaptive", **shown}
        effort = "low" if request.effort == "minimal" else request.effort
    changes: Settings = {"thinking": thinking, "output_config.effort": effort}
    if "context_management" in request.extras and not (effort or request.thinking_budget):
        changes["context_management.edits"] = _edits_without_thinking(request.extras)
    return changes


def _edits_without_thinking(extras: Mapping[str, Raw]) -> list[Raw] | None:
    """Drops the context edits that clear thinking. An edit that clears thinking is refused while thinking is off."""
    edits = parsing.field(parsing.required(extras, "context_management", parsing.OBJECT), "edits", parsing.ARRAY, ())
    return [edit for edit in edits if b'"clear_thinking_' not in bytes(edit)] or None


def _can_forward(asked: RequestedThinking, request: Request, quirks: Quirks) -> bool:
    """Whether the caller's own settings still say what `request` does, in a form that the model takes."""
    if asked.effort != request.effort or quirks.efforts == ():
        return False
    if asked.mode in _OFF and asked.mode != _OFF[quirks.between_tools]:
        return False
    if asked.word not in (None, "low", "medium", "high", "xhigh", "max"):
        return False
    if asked.budget is None:
        by_level = asked.word is not None or asked.is_on
        return not request.thinking_budget and not (by_level and quirks.thinking == "budget")
    if request.thinking_budget is None:  # Of a model that we know nothing about, the caller knows best.
        return quirks.efforts is None and asked.budget < (request.max_output or 0)
    return asked.budget == request.thinking_budget
