"""Calls as the caller knows them: under its own names, with free text unwrapped and slips in the arguments mended."""

from collections.abc import Callable
from functools import partial

import msgspec
from msgspec.structs import replace

from pointsman.dialects.fit import tool_search
from pointsman.dialects.fit.tools import OriginalTool
from pointsman.dialects.reply import CallDelta, CallStart, CompletePart, Ending, Event
from pointsman.dialects.request import Tool
from pointsman.dialects.wire.objects import ANY, as_text, members, opens
from pointsman.dialects.wire.parsing import OBJECT

_NEVER_BLANK = {"Read": ("pages",)}
"""By tool, the optional arguments that GPT fills with nothing, which Claude Code then refuses."""
_OPENINGS = {"array": "[", "object": "{"}

_Edit = Callable[[str], str | None]
"""Gives the caller's form of a call's arguments, or None while they are not whole."""


class ToolRestorer:
    """A filter that restores calls. It holds back the arguments of those that it may have to edit."""

    def __init__(self, original_tools: dict[str, OriginalTool], tools: list[Tool]) -> None:
        """`tools` are those whose arguments may be mended."""
        self._original_tools = original_tools
        self._tools = tools
        self._held: dict[int, tuple[_Edit, list[str]]] = {}
        self._searches: dict[int, str] = {}
        """The ids of the calls that are searches for tools. Each goes out as one item, once it is whole."""
        self._closable: set[int] = set()
        """Held calls that have had a closing brace since they were last tried."""

    def feed(self, events: list[Event]) -> list[Event]:
        """Returns the events that may go on, with each call in the caller's form of its tool."""
        restored: list[Event] = []
        for event in events:
            if type(event) is CallDelta:
                if event.index in self._held:
                    self._held[event.index][1].append(event.arguments)
                    if "}" in event.arguments:
                        self._closable.add(event.index)
                    continue
            elif self._closable:
                restored += self._release(finished=False)
            restored += self._start(event) if type(event) is CallStart else [event]
        return restored

    def close(self, ending: Ending) -> tuple[list[Event], Ending]:
        """Returns the arguments that were still held."""
        return self._release(finished=True), ending

    def _start(self, call: CallStart) -> list[Event]:
        original = self._original_tools.get(call.name)
        if original and original.searches:
            self._searches[call.index] = call.id
            self._held[call.index] = partial(_mended, nested={}, never_blank=()), []
            return []
        tool = next((tool for tool in self._tools if tool.name == call.name), None)
        if edit := _free_text if original and original.custom else tool and _mender(tool):
            self._held[call.index] = edit, []
        if original is None:
            return [call]
        return [replace(call, name=original.name, namespace=original.namespace, custom=original.custom or call.custom)]

    def _release(self, *, finished: bool) -> list[Event]:
        deltas: list[Event] = []
        for index in sorted(self._held if finished else self._closable):
            edit, pieces = self._held[index]
            arguments = "".join(pieces)
            text = edit(arguments)
            if text is not None or finished:
                text = arguments if text is None else text
                search = self._searches.get(index)
                deltas.append(CompletePart(tool_search.call_item(search, text)) if search else CallDelta(index, text))
                del self._held[index]
        self._closable.clear()
        return deltas


def _free_text(arguments: str) -> str | None:
    """The `input` member, or a lone string under any name, since models make up their own. None without either."""
    value = _decoded(arguments)
    if isinstance(value, dict):
        value = next(iter(value.values())) if len(value) == 1 else value.get("input")
    return value if isinstance(value, str) else None


def _mender(tool: Tool) -> _Edit | None:
    """Returns what mends a tool's arguments. None if they can have neither slip, and so stream as they come."""
    properties = members(ANY.decode(tool.schema or b"{}"), "properties")
    kinds = {name: str(members(it).get("type")) for name, it in properties.items()}
    nested = {name: _OPENINGS[kind] for name, kind in kinds.items() if kind in _OPENINGS}
    never_blank = _NEVER_BLANK.get(tool.name, ())
    return partial(_mended, nested=nested, never_blank=never_blank) if nested or never_blank else None


def _mended(arguments: str, nested: dict[str, str], never_blank: tuple[str, ...]) -> str | None:
    """`arguments` without refused blanks, and with each list or object that came as a string of JSON decoded."""
    if not isinstance(_decoded(arguments), dict):
        return None
    given = OBJECT.decode(arguments)
    mended = {name: raw for name, raw in given.items() if not (name in never_blank and as_text(raw) == '""')}
    for name in nested.keys() & mended.keys():
        text = ANY.decode(mended[name]).strip() if opens(mended[name]) == '"' else ""
        if text.startswith(nested[name]) and _decoded(text) is not None:
            mended[name] = msgspec.Raw(text)
    return arguments if mended == given else msgspec.json.encode(mended).decode()


def _decoded(text: str) -> object:
    try:
        return ANY.decode(text)
    except (msgspec.DecodeError, RecursionError):
        return None
