"""A request's parameters, fitted to one target: output cap, reasoning, sampling."""

from typing import Any

from pointsman.dialects import ids
from pointsman.dialects.messages import thinking
from pointsman.dialects.request import Request
from pointsman.dialects.target import Target
from pointsman.dialects.wire import efforts, unsupported
from pointsman.terms import Effort, ProviderDialect

Changes = dict[str, Any]
"""New values for fields of `Request`."""

_DEFAULT_CAP = 8192
"""Messages requires a cap. This one is sent when neither the caller nor the catalog has any."""
_LEAST_RESPONSES_CAP = 16
_LEAST_CLAUDE_BUDGET = 1024
_LEAST_GEMINI_BUDGET = 512
_MOST_GEMINI_BUDGET = 24_576
_LONGEST_LABEL = 64
_LEVELS: dict[ProviderDialect, tuple[Effort, ...]] = {
    "messages": ("low", "medium", "high", "xhigh", "max"),
    "gemini": ("minimal", "low", "medium", "high"),
}
"""What a dialect can say, for a model whose own levels are unknown."""
_SAMPLING = ("temperature", "top_p", "top_k")


def fit_parameters(request: Request, target: Target, notes: list[str], *, loop_without_thinking: bool) -> Changes:
    """The parameters for `request`, whose tools and tool choice have been fitted already.

    `loop_without_thinking`: the model is in the middle of a tool loop that it did not open by thinking.
    """
    cap = _cap(request, target, notes)
    effort, budget = _reasoning(request, target, notes)
    if budget and target.follows_claude:
        effort, budget = _claude_budget(request, effort, budget, cap, notes, loop_without_thinking)
    elif budget and cap and budget >= cap and budget != request.thinking_budget and target.dialect == "gemini":
        budget = min(budget, max(_thinking_share(cap), _LEAST_GEMINI_BUDGET))
        notes.append(f"thinking limited to {budget} tokens, since it counts against the output cap")
    elif effort == "high" and target.dialect == "converse" and target.quirks.converse_family == "nova":
        effort = _nova_effort(request, cap, notes)
    changes: Changes = {"max_output": cap, "effort": effort, "thinking_budget": budget, "effort_auto": False}
    if target.quirks.efforts == () or effort == "none":
        changes["show_reasoning"] = False
    if request.dialect != target.dialect:
        changes |= _translated(request, target.dialect, notes)
    return changes | _sampling(request, target, effort, changes, notes)


def _cap(request: Request, target: Target, notes: list[str]) -> int | None:
    asked = request.max_output
    if asked is None and target.max_output is None:
        return (target.model.max_output or _DEFAULT_CAP) if target.follows_claude else None
    cap = min(limit for limit in (asked, target.max_output, target.model.max_output) if limit is not None)
    if target.dialect == "responses" and request.dialect != "responses":
        cap = max(cap, _LEAST_RESPONSES_CAP)
    if asked is not None and cap != asked:
        notes.append(f"output cap {asked} sent as {cap}")
    return cap


def _reasoning(request: Request, target: Target, notes: list[str]) -> tuple[Effort | None, int | None]:
    """The level and the token budget to send."""
    quirks = target.quirks
    if request.tools and not quirks.tools_with_reasoning:
        notes.append("reasoning turned off: the model refuses tools with it")
        return "none", None
    wanted = target.effort or request.effort
    if wanted is None and quirks.thinking == "budget" and request.dialect == target.dialect == "messages":
        wanted = "medium" if thinking.read(request.fields).is_on else None  # It cannot choose for itself.
    if wanted is None:
        return None, None
    as_asked = wanted == request.effort
    if as_asked and request.dialect == target.dialect and (quirks.efforts is None and quirks.thinking == "level"):
        return wanted, request.thinking_budget
    effort = _level(request, target, wanted)
    if effort != wanted and (effort or wanted != "none"):
        notes.append(f"effort {wanted} sent as {effort}" if effort else "effort dropped: the model takes none")
    if effort is None or quirks.thinking == "level" or not _levels(target):
        return effort, None
    budget = (as_asked and effort != "none" and request.thinking_budget) or efforts.BUDGETS[effort]
    if target.dialect == "gemini":
        return effort, min(budget, _MOST_GEMINI_BUDGET)
    return effort, budget or None


def _level(request: Request, target: Target, wanted: Effort) -> Effort | None:
    accepted = target.quirks.efforts
    if wanted == "none" and (target.quirks.thinking_switch or target.quirks.between_tools):
        return wanted
    if accepted is not None:
        return efforts.clamp(wanted, accepted)
    if wanted == "none" and target.follows_claude:
        # Older models do not think unless asked, and some newer ones refuse being told not to.
        return "none" if request.effort == "none" else None
    if wanted == "none" and not _levels(target):
        # Many servers refuse this level, or take any level at all as the switch that turns reasoning on.
        stated = request.effort == "none" and request.dialect not in _LEVELS
        return "none" if stated or (target.effort and request.tools) else None
    return wanted if target.quirks.thinking == "budget" else efforts.clamp(wanted, _levels(target))


def _levels(target: Target) -> tuple[Effort, ...] | None:
    return _LEVELS.get("messages" if target.follows_claude else target.dialect)


def _nova_effort(request: Request, cap: int | None, notes: list[str]) -> Effort:
    """Returns the effort for Nova, which takes `high` only with no output cap or sampling. The cap bounds the bill."""
    if cap is None and request.temperature is None and request.top_p is None:
        return "high"
    notes.append("effort high sent as medium: the model refuses it beside an output cap or sampling settings")
    return "medium"


def _thinking_share(cap: int) -> int:
    """The tokens of an output cap that thinking may use. The rest is for the answer."""
    return cap * 3 // 4


def _claude_budget(
    request: Request, effort: Effort | None, budget: int, cap: int | None, notes: list[str], loop_without_thinking: bool
) -> tuple[Effort | None, int | None]:
    """A budget that Claude accepts, or no thinking where it accepts none."""
    if cap is not None and budget >= cap:
        budget = _thinking_share(cap)
    budget = max(budget, _LEAST_CLAUDE_BUDGET)
    if cap is not None and budget >= cap:
        obstacle = f"an output cap of {cap} leaves no room for it"
    elif request.tool_choice and request.tool_choice.mode == "required":
        obstacle = "a tool is forced"
    elif loop_without_thinking:
        obstacle = "this tool loop began without it"
    else:
        return effort, budget
    notes.append(f"thinking turned off: {obstacle}")
    return "none", None


def _translated(request: Request, dialect: ProviderDialect, notes: list[str]) -> Changes:
    # Strict Chat servers refuse these two labels, and neither changes an answer.
    changes: Changes = {
        name: "" if dialect == "chat" else label if len(label) <= _LONGEST_LABEL else ids.derive(label)
        for name, label in (("user", request.user), ("cache_key", request.cache_key))
    }
    for name in unsupported.MISSING[dialect]:
        value = getattr(request, name)
        changes[name] = None
        if value is not None and value is not True:
            notes.append(f"{name} dropped: {dialect} has no such setting")
    return changes


def _sampling(request: Request, target: Target, effort: Effort | None, settled: Changes, notes: list[str]) -> Changes:
    given = [name for name in _SAMPLING if getattr(request, name) is not None and name not in settled]
    rewritten = request.dialect != target.dialect or effort != request.effort
    to_claude = given and rewritten and target.follows_claude
    if given and (not target.quirks.sampling or (to_claude and effort not in (None, "none"))):
        notes.append(f"{', '.join(given)} dropped: the model sets its own sampling")
        return dict.fromkeys(given)
    changes: Changes = {}
    if given and (to_claude or target.dialect == "converse") and request.temperature is not None:
        if request.temperature > 1:
            changes["temperature"] = 1.0
            notes.append(f"temperature {request.temperature:g} sent as 1")
        if to_claude and request.top_p is not None:
            changes["top_p"] = None
            notes.append("top_p dropped: the model takes it or temperature, not both")
    return changes
