"""The steps in which every dialect's request is decoded. The conversation cache takes them one at a time."""

from collections.abc import Callable, Sequence
from itertools import groupby
from operator import attrgetter, eq

from msgspec import Raw, Struct

from pointsman.dialects.request import Foreign, Part, Request, Tool, ToolCall, ToolResult, Turn
from pointsman.dialects.wire.parsing import NULL

Fields = dict[str, Raw]


class Toolset(Struct, frozen=True, gc=False):
    """The tools that one place in a request offers."""

    tools: list[Tool] = []
    hosted: list[Foreign] = []


NO_TOOLS = Toolset()


class Transcript(Struct, frozen=True, gc=False):
    """A list of wire messages, decoded."""

    turns: list[Turn]
    roles: list[str]
    """For each message, the role of the turn that it is in."""
    instruction_count: int
    """How many of the first messages are instructions."""
    toolset: Toolset = NO_TOOLS
    """The tools that are offered among the messages."""


class RequestDecoder(Struct, frozen=True):
    """One dialect's steps. Each raises `RequestError`, naming the field."""

    messages_field: str
    """The field that holds the messages."""
    transcript: Callable[[Raw, int], Transcript]
    """Takes a list of messages and the index of its first.

    A list may be cut after its instructions, and before an assistant's message that follows another role's. The
    pieces must decode to the same turns as the whole.
    """
    toolset: Callable[[Raw], Toolset]
    request: Callable[[Fields, Sequence[Turn], Toolset, int], Request]
    """Reads the settings, and joins them with the turns, the tools and the body's size."""
    instructions: Callable[[Fields], list[Turn]] = lambda _: []
    """Those that stand outside the conversation."""
    conversation_fields: Callable[[Fields], Fields] = lambda fields: fields
    """The members that hold the conversation, the instructions and the tools."""

    def decode(self, fields: Fields, size: int) -> Request:
        """All the steps, on the top level of a body."""
        members = self.conversation_fields(fields)
        transcript = self.transcript(members.get(self.messages_field, NULL), 0)
        listed = members.get("tools", NULL)
        toolset = joined_toolsets([NO_TOOLS if listed == NULL else self.toolset(listed), transcript.toolset])
        return self.request(fields, self.instructions(members) + transcript.turns, toolset, size)


def joined_toolsets(toolsets: list[Toolset]) -> Toolset:
    """The tools of all, in order. A lone toolset stays the same object."""
    offered = [toolset for toolset in toolsets if toolset.tools or toolset.hosted]
    if len(offered) == 1:
        return offered[0]
    return Toolset([tool for it in offered for tool in it.tools], [tool for it in offered for tool in it.hosted])


def gathered(turns: list[Turn]) -> list[Turn]:
    """Returns `turns` with each batch of calls in one turn, and its results at the start of one turn."""
    roles = [turn.role for turn in turns]
    if not any(map(eq, roles, roles[1:])):
        return turns
    done: list[Turn] = []
    for role, alike in groupby(turns, attrgetter("role")):
        run = list(alike)
        done += run if len(run) == 1 or role == "system" else _gather(run)
    return done


def _gather(run: list[Turn]) -> list[Turn]:
    """Merges a run of turns of one role.

    Neighbours of one role stay apart, except as far as the last result, or wholly when they hold a call.
    """
    parts = [part for turn in run for part in turn.parts]
    if any(type(part) is ToolCall for part in parts):
        return [Turn(run[0].role, parts)]
    for end in range(len(run), 1, -1):
        if any(type(part) is ToolResult for part in run[end - 1].parts):
            parts = results_first([part for turn in run[:end] for part in turn.parts])
            return [Turn(run[0].role, parts, needs_reencoding=True), *run[end:]]
    return run


def results_first(parts: list[Part]) -> list[Part]:
    """Returns `parts` with the tool results before the rest, each in their order."""
    return parts if len(parts) < 2 else sorted(parts, key=lambda part: type(part) is not ToolResult)
