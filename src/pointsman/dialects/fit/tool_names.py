"""The names by which one target knows the caller's tools."""

import re

from msgspec import Struct
from msgspec.json import encode
from msgspec.structs import replace

from pointsman.dialects import ids
from pointsman.dialects.request import Tool, ToolCall
from pointsman.terms import ProviderDialect

_VALID: dict[ProviderDialect, re.Pattern[str]] = {
    "chat": re.compile(r"[\w-]{1,64}", re.ASCII),
    "responses": re.compile(r"[\w-]{1,64}", re.ASCII),
    "messages": re.compile(r"[\w-]{1,128}", re.ASCII),
    "gemini": re.compile(r"[A-Za-z_][\w.:-]{0,127}", re.ASCII),
    "converse": re.compile(r"[\w-]{1,64}", re.ASCII),
}
_UNSAFE = re.compile(r"[^\w-]|^(?=[\d-]|$)", re.ASCII)


class ToolNames(Struct, frozen=True, gc=False):
    """Maps a tool's name and namespace to a name that the target accepts, the same way on every turn."""

    dialect: ProviderDialect
    functions_only: bool
    """The target gets ordinary functions only: no namespaces, free text or deferral."""
    clashes: frozenset[tuple[str, str]] = frozenset()
    """The names and namespaces that, joined, would be the name of another tool."""

    def of(self, name: str, namespace: str = "") -> str:
        """The target's name for a tool."""
        joined = _joined(name, namespace) if self.functions_only else name
        if _VALID[self.dialect].fullmatch(joined) and (name, namespace) not in self.clashes:
            return joined
        return f"{_UNSAFE.sub('_', joined)[:55]}_{ids.derive(name, namespace)[:8]}"

    def suit(self, calls: list[ToolCall]) -> bool:
        """Whether every one of these calls may stay as it is."""
        kinds = {(call.name, self.functions_only and (call.namespace or call.custom)) for call in calls}
        return all(_VALID[self.dialect].fullmatch(name) and not special for name, special in kinds)

    def call(self, call: ToolCall) -> ToolCall:
        """An earlier call, as a call of the tool that the target is offered."""
        if self.suit([call]):
            return call
        # OpenAI gives a deferred tool that has no namespace its own name for one.
        name = self.of(call.name, "" if call.namespace == call.name else call.namespace)
        if not self.functions_only:
            return replace(call, name=name)
        arguments = encode({"input": call.arguments}).decode() if call.custom else call.arguments
        return ToolCall(call.id, name, arguments, seal=call.seal, cache=call.cache)


def names_for(tools: list[Tool], dialect: ProviderDialect, *, functions_only: bool) -> ToolNames:
    """Names under which no two of `tools` are confused."""
    owners = {tool.name: (tool.name, "") for tool in tools if not tool.namespace}
    nested = [(tool.name, tool.namespace) for tool in tools if tool.namespace and functions_only]
    clashes = frozenset(pair for pair in nested if owners.setdefault(_joined(*pair), pair) != pair)
    return ToolNames(dialect, functions_only, clashes)


def _joined(name: str, namespace: str) -> str:
    return f"{namespace.rstrip('_')}__{name}" if namespace else name
