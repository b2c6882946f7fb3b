"""What a conversation must look like for one target, as a value: turns fitted under equal rules can be reused."""

import re
from collections.abc import Hashable

from msgspec import Raw, Struct
from msgspec.structs import replace

from pointsman.catalog.quirks import Quirks
from pointsman.dialects.fit.tool_names import ToolNames, names_for
from pointsman.dialects.request import Request
from pointsman.dialects.target import Target
from pointsman.dialects.wire import history, unsupported
from pointsman.terms import Capability, Dialect, Effort, ProviderDialect

_ASYNC = re.compile(rb'"async":\s*true')
_FALSE = Raw(b"false")
_PARAMETER_QUIRKS = (
    *("efforts", "effort_turns", "thinking", "thinking_switch", "between_tools", "tools_with_reasoning"),
    *("cap_field", "sampling", "forced_tool", "cache_key", "refused_betas"),
    *("streams", "stream_only", "stream_tools", "starts_thinking", "truncates", "salvage"),
)
"""Those that concern only a request's parameters or its reply. One vendor's models seldom differ in any other."""
_NO_PARAMETER_QUIRKS = {name: getattr(Quirks(), name) for name in _PARAMETER_QUIRKS}


class FitRules(Struct, frozen=True, gc=False, cache_hash=True, kw_only=True):
    """Everything but the turns themselves that fitting and encoding a conversation depends on."""

    source: Dialect
    dialect: ProviderDialect
    native: bool
    """The caller speaks the target's dialect, so what needs no change is left as it was written."""
    quirks: Quirks
    """Only those that concern turns and tools, so that a move to a sibling model reuses what was fitted."""
    lacks: frozenset[Capability]
    names: ToolNames
    reasoning: Hashable
    """What the fitting of earlier reasoning depends on."""
    may_hop: bool
    needs_results: bool
    """Each tool call must be followed by its result, unless the provider holds earlier turns or lets tools run on."""
    tool_blocks: bool
    """Earlier calls and results may be sent as such. Converse refuses them unless the model may call a tool now."""
    stores_items: bool
    """The provider may look up an earlier item by its id."""
    strip_ids: bool
    """The target has refused state that another provider issued, so no item keeps its id."""
    keeps_effort_turns: bool
    """The caller's own changes of effort stay in the conversation."""
    effort_changes: tuple[tuple[int, Effort], ...] = ()
    """The router's changes of effort, each after so many turns, not counting the instructions."""


def rules_for(request: Request, target: Target, reasoning: Hashable) -> FitRules:
    """The rules by which `request` goes to `target`."""
    native = request.dialect == target.dialect
    quirks = target.quirks
    functions_only = not native or quirks.plain_tools
    names = history.for_tools(
        request.tools,
        (target.dialect, functions_only),
        lambda: names_for(request.tools, target.dialect, functions_only=functions_only),
    )
    changes = _effort_changes(request, target)
    return FitRules(
        source=request.dialect,
        dialect=target.dialect,
        native=native,
        quirks=replace(quirks, **_NO_PARAMETER_QUIRKS),
        lacks=target.model.lacks,
        names=names,
        reasoning=reasoning,
        may_hop=target.may_hop,
        needs_results=not (native and _answers_elsewhere(request)),
        tool_blocks=target.dialect != "converse" or _may_call(request),
        stores_items=native and request.extras.get("store") != _FALSE,
        strip_ids=target.strip_seals,
        keeps_effort_turns=native
        and not changes
        and quirks.effort_turns is not False
        and quirks.system_turns is not False,
        effort_changes=changes,
    )


def _effort_changes(request: Request, target: Target) -> tuple[tuple[int, Effort], ...]:
    """The changes to send as turns. There are none unless every one of them can be, in the place where it was made."""
    changes = target.effort_changes
    quirks = target.quirks
    if len(changes) < 2 or not quirks.effort_turns or request.edited or changes[-1][1] != target.effort:
        return ()
    start = len(history.instructions_and_recent(request.turns)[0])
    placed = all(start < after <= len(request.turns) for after, _ in changes[1:])
    taken = all(effort != "none" and effort in (quirks.efforts or (effort,)) for _, effort in changes)
    return tuple((after - start, effort) for after, effort in changes[1:]) if placed and taken else ()


def _may_call(request: Request) -> bool:
    return bool(request.tools) and not (request.tool_choice and request.tool_choice.mode == "none")


def _answers_elsewhere(request: Request) -> bool:
    if not unsupported.STORED.isdisjoint(request.extras):
        return True
    if request.dialect == "responses":
        return history.for_tools(request.tools, "async", lambda: _has_async_tool(request))
    return any(tool.type.startswith("wait_") for tool in request.hosted_tools)


def _has_async_tool(request: Request) -> bool:
    places = ("tools", "input") if any(tool.inline for tool in request.tools) else ("tools",)
    return any(_ASYNC.search(request.fields.get(name, b"")) for name in places)
