"""The caller's tools as one target is offered them."""

from msgspec import Raw, Struct
from msgspec.json import encode
from msgspec.structs import replace

from pointsman.dialects.fit import caching, directives
from pointsman.dialects.fit.encoders import ENCODERS
from pointsman.dialects.fit.rules import FitRules
from pointsman.dialects.fit.schemas import CLAUDE_SCHEMAS, Style, fit_schema
from pointsman.dialects.request import Tool
from pointsman.dialects.wire import history, unsupported
from pointsman.dialects.wire.objects import NO_ARGUMENTS, as_text

_TEXT_SCHEMA = Raw(
    b'{"type":"object","properties":{"input":{"type":"string","description":"The whole raw input of the tool."}},'
    b'"required":["input"]}'
)


class OriginalTool(Struct, frozen=True, gc=False):
    """A tool as the caller knows it."""

    name: str
    namespace: str
    custom: bool
    searches: bool = False
    """It is the caller's own search for deferred tools."""


class ToolSelection(Struct, frozen=True, gc=False):
    """What one request asks of its tools, beyond the rules for its target."""

    allowed: tuple[str, ...] = ()
    """When set, only the tools that the target knows by these names are offered."""
    changes: tuple[bytes, ...] = ()
    """Those that the conversation has made."""
    loaded: frozenset[str] = frozenset()
    """Names that the history refers to. Claude refuses it unless each is a tool's."""
    marked: bool = False
    """The last tool gets a cache marker."""


class FittedTools(Struct, frozen=True, gc=False):
    """The fitted tools. Requests share one, so nothing may edit it."""

    tools: list[Tool] = []
    original_tools: dict[str, OriginalTool] = {}
    """The tools that the caller knows differently, by their new names."""
    notes: list[str] = []
    changed: bool = False


_NO_OFFER = FittedTools()


def fit_tools(tools: list[Tool], rules: FitRules, selection: ToolSelection) -> FittedTools:
    """The offer of `tools` to one target. It is made once while an agent keeps sending the same ones."""
    if not (tools or selection.changes or selection.loaded):
        return _NO_OFFER
    return history.for_tools(tools, ("offer", *_key(rules, selection)), lambda: _offer(tools, rules, selection))


def encoded_tools(tools: list[Tool], offer: FittedTools, rules: FitRules, selection: ToolSelection) -> list[object]:
    """The entries of `tools` on the wire, for the `offer` that was made of them."""

    def joined() -> bytes:
        return encode(ENCODERS[rules.dialect].encode_tools(offer.tools, rules.quirks, native=rules.native))[1:-1]

    entries = history.for_tools(tools, ("encoded", *_key(rules, selection)), joined) if offer.tools else b""
    return [Raw(entries)] if entries else []


def _key(rules: FitRules, selection: ToolSelection) -> tuple[object, ...]:
    return rules.source, rules.dialect, rules.quirks, selection


def _offer(given: list[Tool], rules: FitRules, selection: ToolSelection) -> FittedTools:
    names = rules.names
    offered: dict[tuple[str, str], Tool] = {}
    original_tools: dict[str, OriginalTool] = {}
    changes: dict[str, list[str]] = {}
    for tool in directives.changed_tools(given, selection.changes) if selection.changes else given:
        name = names.of(tool.name, tool.namespace)
        key = (name, "" if names.functions_only else tool.namespace)
        if key in offered:
            changes.setdefault("tools offered twice were sent once", []).append(tool.name)
        elif not selection.allowed or name in selection.allowed:
            if name != tool.name or (names.functions_only and tool.custom):
                original_tools[name] = OriginalTool(tool.name, tool.namespace, names.functions_only and tool.custom)
            offered[key] = _with_schema(_renamed(tool, name, functions_only=names.functions_only), rules, changes)
    tools = caching.fit_tool_markers(list(offered.values()), rules, add=selection.marked)
    if gone := sorted(selection.loaded.difference(name for name, _ in offered)):
        changes["tools that the history loads are gone, and were declared so"] = gone
        tools += [Tool(name, "This tool is no longer available. Do not call it.", deferred=True) for name in gone]
    notes = [f"{change}: {unsupported.listed(changed)}" for change, changed in changes.items()]
    return FittedTools(tools, original_tools, notes, tools != given)


def _renamed(tool: Tool, name: str, *, functions_only: bool) -> Tool:
    if functions_only and tool.custom:
        grammar = f"\n\nThe input must follow this format: {as_text(tool.grammar)}" if tool.grammar else ""
        return Tool(name, tool.description + grammar, _TEXT_SCHEMA, cache=tool.cache)
    if functions_only and (tool.namespace or tool.deferred or tool.inline):
        return replace(tool, name=name, namespace="", deferred=False, inline=False)
    return tool if name == tool.name else replace(tool, name=name)


def _with_schema(tool: Tool, rules: FitRules, changes: dict[str, list[str]]) -> Tool:
    """Returns `tool` with a schema that the target accepts, and strict only if the target can enforce that."""
    dialect = rules.dialect
    basic = rules.quirks.schemas == "basic"
    if tool.schema is None:
        return replace(tool, schema=NO_ARGUMENTS) if basic and not tool.custom else tool
    # On Converse, strict tools and structured output are one feature.
    lax = basic or (dialect == "converse" and "json_schema" not in rules.quirks.output_formats)
    enforced = bool(tool.strict) and dialect in CLAUDE_SCHEMAS and not (rules.native or lax)
    fitted = fit_schema(tool.schema, Style(dialect, True, basic, enforced))
    if fitted.schema:
        changes.setdefault("schema adapted", []).append(tool.name)
        tool = replace(tool, schema=fitted.schema)
    if tool.strict and (lax or not (fitted.enforceable or (rules.native and not fitted.schema))):
        changes.setdefault("strict dropped, as the model cannot enforce the schema", []).append(tool.name)
        return replace(tool, strict=False)
    return tool
