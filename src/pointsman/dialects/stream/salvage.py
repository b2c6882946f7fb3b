"""Tool calls that a small model wrote as text, turned into real ones.

Text counts as calls only when it is nothing else: the whole reply, bare or fenced, or tagged blocks that end it.
In a reply with no answer, such blocks may end the reasoning instead.
"""

import re
from contextlib import suppress
from itertools import islice

import msgspec
from msgspec.structs import replace

from pointsman.dialects import ids
from pointsman.dialects.reply import CallDelta, CallStart, Ending, Event, ReasoningDelta, TextDelta
from pointsman.dialects.request import Request, Text, Tool, ToolChoice, ToolResult
from pointsman.dialects.stream.markups import TAGS, Unparsed, WrittenCall, read_calls
from pointsman.dialects.stream.schema_check import conforms

_TAG = re.compile("|".join(map(re.escape, TAGS)))
_TAG_STARTS = frozenset(tag[:end] for tag in TAGS for end in range(1, len(tag)))
_TAG_FIRST = re.compile(r"[<\[`]")
_LONGEST_TAG = max(map(len, TAGS))
_JSON_OPENINGS = tuple(
    f'{lead}{start}"{member}"'
    for lead in ("", "```", "```json", "functools")
    for start in ("{", "[{")
    for member in ("name", "arguments", "function", "type", "id", "tool", "tool_name")
)
"""How a reply that is all calls begins, spaces aside."""
_QUOTING = re.compile(
    r"\b(?:(?:for|an|this) example|example:|e\.g\.|for instance|like (?:this|so)|would (?:be|look|write|call)"
    r"|(?:this|following) format)",
    re.IGNORECASE,
)
_AFFIXES = re.compile(r"^\s*(?:functions|default_api|tools?)[.:/]|(?::\d+|<\|.*)$", re.DOTALL)
_MOST_HELD = 1 << 20
_MOST_TRIES = 8
_DECISIVE = 96
"""Characters after which a reply has shown whether it opens like a call."""
_PYTHON_WORDS = {"True": "true", "False": "false", "None": "null"}


class Salvager:
    """A filter that holds back text for as long as it may be a call."""

    def __init__(self, request: Request, tools: list[Tool], *, forced: bool) -> None:
        """`forced`: the model was told to call a tool. If only one is meant, bare arguments are a call of it."""
        self.salvaged = False
        choice = request.tool_choice or ToolChoice("auto")
        meant = [tool.name for tool in tools if not choice.names or tool.name in choice.names]
        self._forced = meant[0] if forced and len(meant) == 1 and not choice.foreign else ""
        self._built_in = b"".join(bytes(tool.raw) for tool in request.hosted_tools)
        """The dialect's own tools, some of which are called by name too."""
        self._last_turn = request.turns[-1:]
        self._tools = {tool.name: tool for tool in tools}
        self._said: list[str] = []
        self._undecided = ""
        """Text that may be the start of a tag, or of a reply that is all calls."""
        self._held: list[str] = []
        """The text from where the calls open."""
        self._held_size = 0
        self._thoughts = [""]
        """The reasoning from its first tag on. Until it has one, only its last few characters."""
        self._thought_of_call = False
        self._active = True

    @property
    def holding(self) -> bool:
        """Whether any text is being held back."""
        return bool(self._undecided or self._held or self._thought_of_call)

    def feed(self, events: list[Event]) -> list[Event]:
        """Returns the events that may go on. Text that may be a call waits."""
        passed: list[Event] = []
        for event in events:
            if self._active and type(event) is TextDelta:
                if text := self._sort(event.text):
                    self._said.append(text)
                    self._thought_of_call = self._thought_of_call and text.isspace()
                    passed.append(TextDelta(text, event.phase))
                continue
            if type(event) is CallStart:  # The model can make real calls, so its text is only text.
                self._active = self._thought_of_call = False
                passed += self._release()
                if (name := self._offered(event.name)) != event.name:
                    event = replace(event, name=name)
                    self.salvaged = True
            elif type(event) is ReasoningDelta and self._active and not self._said:
                self._think(event.text)
            passed.append(event)
        return passed

    def close(self, ending: Ending) -> tuple[list[Event], Ending]:
        """Returns the calls that the held text makes, or else that text as it came."""
        calls = self._calls("".join(self._held)) if self._held else []
        if self._thought_of_call and not self._held and ending.stop == "end":
            text = "".join(self._thoughts)
            tails = (text[tag.start() :] for tag in islice(_TAG.finditer(text), _MOST_TRIES))
            calls = next(filter(None, map(self._calls, tails)), [])
        if not calls:
            return self._release(), ending
        self.salvaged = True
        self._held = []
        events: list[Event] = []
        for index, (name, arguments) in enumerate(calls):
            events += [CallStart(index, ids.mint("call_"), name), CallDelta(index, arguments)]
        return events, replace(ending, stop="tool_calls")

    def _think(self, piece: str) -> None:
        if self._thought_of_call:
            self._thoughts.append(piece)
            return
        text = self._thoughts[0] + piece
        self._thought_of_call = _TAG.search(text) is not None
        self._thoughts = [text if self._thought_of_call else text[-_LONGEST_TAG:]]

    def _offered(self, name: str) -> str:
        """The offered tool that a model means, though it kept an affix, left its server out or changed the case."""
        if name in self._tools or msgspec.json.encode(name) in self._built_in:
            return name
        bare = _AFFIXES.sub("", name).strip().lower()
        meant = [offered for offered in self._tools if offered.lower() == bare]
        meant = meant or [offered for offered in self._tools if offered.lower().endswith(f"__{bare}")]
        return meant[0] if len(meant) == 1 else name

    def _release(self) -> list[Event]:
        text = self._take_held()
        return [TextDelta(text)] if text else []

    def _take_held(self) -> str:
        text = "".join(self._held) + self._undecided
        self._held = []
        self._held_size = 0
        self._undecided = ""
        return text

    def _sort(self, piece: str) -> str:
        """Holds what may be a call, and returns the text that cannot be one."""
        if self._held:
            self._held.append(piece)
            self._held_size += len(piece)
            return self._take_held() if self._held_size > _MOST_HELD else ""
        text = self._undecided + piece
        self._undecided = ""
        if not self._said:
            start = "".join(text[:_DECISIVE].split())
            openings = (*_JSON_OPENINGS, *(form % name for name in self._tools for form in ("[%s(", "<%s>{")))
            openings += ("{", "```json{") if self._forced else ()
            if start.startswith(openings):
                self._held = [text]
                return ""
            if len(text) < _DECISIVE and any(opening.startswith(start) for opening in openings):
                self._undecided = text
                return ""
        return self._before_tag(text) if _TAG_FIRST.search(text) else text

    def _before_tag(self, text: str) -> str:
        for tag in _TAG.finditer(text):
            before = text[: tag.start()]
            if not self._said and before.isspace():
                self._held = [text]
                return ""
            if not (before or "".join(self._said[-1:])).endswith("`"):
                self._held = [text[tag.start() :]]
                return before
        tail = range(max(len(text) - _LONGEST_TAG, 0), len(text))
        end = next((place for place in tail if text[place:] in _TAG_STARTS), len(text))
        if not self._said and text[:end].isspace() and len(text) < _DECISIVE:
            end = 0
        self._undecided = text[end:]
        return text[:end]

    def _calls(self, text: str) -> list[tuple[str, str]]:
        """The name and arguments of every call in `text`, or none if anything in it is not a valid call."""
        if self._is_quoted(text):
            return []
        for read in (read_calls, self._bare_arguments):
            with suppress(ValueError, TypeError, msgspec.DecodeError, RecursionError):
                return [self._checked(call) for call in read(text)]
        return []

    def _bare_arguments(self, text: str) -> list[WrittenCall]:
        bare = text.strip().removeprefix("```json").removesuffix("```")
        return [WrittenCall(self._forced, msgspec.json.decode(bare))] if self._forced else []

    def _is_quoted(self, text: str) -> bool:
        """Whether it is shown as an example, or repeats what the model was just given."""
        said = "".join(self._said).rstrip()
        if said.count("```") % 2 or _QUOTING.search(re.split(r"\n|[.!?] (?=[A-Z])", said[-300:])[-1]):
            return True
        bare = "".join(text.split()).removeprefix("```json").removesuffix("```")
        parts = [part for turn in self._last_turn for part in turn.parts]
        parts += [inner for part in parts if isinstance(part, ToolResult) for inner in part.content]
        return any(bare in "".join(part.text.split()) for part in parts if isinstance(part, Text))

    def _checked(self, call: WrittenCall) -> tuple[str, str]:
        tool = self._tools.get(self._offered(call.name))
        if tool is None or not isinstance(call.arguments, dict):
            raise ValueError("not a call of an offered tool")
        schema = msgspec.json.decode(tool.schema) if tool.schema else {}
        properties = schema["properties"] if isinstance(schema.get("properties"), dict) else {}
        arguments = {name: _typed(value, properties.get(name, True)) for name, value in call.arguments.items()}
        if not conforms(arguments, schema):
            raise ValueError("not the tool's arguments")
        return tool.name, msgspec.json.encode(arguments).decode()


def _typed(value: object, schema: object) -> object:
    """Converts an untyped argument. It stays a string if the schema allows one, and is otherwise read as JSON."""
    if not isinstance(value, Unparsed):
        return value
    text = str(value)
    if not conforms(text, schema):
        with suppress(msgspec.DecodeError):
            return msgspec.json.decode(_PYTHON_WORDS.get(text.strip(), text))
    return text
