"""Tells the user's own words from what a client writes in the user's name."""

from itertools import takewhile
from typing import Literal

from msgspec import Struct

from pointsman.dialects.request import Media, Part, Text, ToolResult, Turn
from pointsman.signals.text import clip

ClientNotice = Literal["", "summary", "interrupt"]

_TAGS = (
    *("system-reminder", "task-notification", "local-command-caveat", "local-command-stdout"),  # Claude Code, opencode
    *("environment_context", "subagent_notification", "recommended_plugins", "user_shell_command"),  # Codex
    *("session_context", "hook_context"),  # Gemini CLI
)
_OPENERS = tuple(f"<{tag}>" for tag in _TAGS)
_REMINDER = "<system-reminder>"
_REMINDER_END = "</system-reminder>"

_SUMMARIES = (
    "This session is being continued from a previous conversation",  # Claude Code
    "Another language model started to solve this problem",  # Codex
    "Continue if you have next steps",  # opencode, after its summary
    "The previous request exceeded the provider's size limit",  # The same, after an overflow
    "<state_snapshot>",  # Gemini CLI
    "I spoke to you previously about a number of things.",  # aider
)
_INTERRUPTS = ("[Request interrupted by user", "<turn_aborted>", "^C KeyboardInterrupt")
_WRITTEN = (
    *_SUMMARIES,
    *_INTERRUPTS,
    "# AGENTS.md instructions",
    "<skill>\n<name>",
    "Attached image(s) from tool result",
    "Attached media from tool result",
    "Base directory for this skill:",
)


class ClientMarkup(Struct, frozen=True, gc=False):
    """How one client writes a user turn."""

    last_part: bool = False
    """Only the last text that it did not write itself is the user's."""
    canned: tuple[str, ...] = ()
    """Openings of whole messages that it makes up."""
    appended: tuple[str, ...] = ()
    """Openings of what it adds after the user's words."""
    attaches: str = ""
    """The text after which it puts the files that the user referred to."""
    wraps_in_quotes: bool = False


PLAIN = ClientMarkup()


def own_words(turn: Turn, markup: ClientMarkup = PLAIN) -> str | None:
    """The user's words in this turn, clipped. Empty when they only attached something; None when they had no part."""
    said: list[str] = []
    attached = False
    for part in reversed(_before(markup.attaches, turn.parts) if markup.attaches else turn.parts):
        if type(part) is Text and part.origin is None:
            if words := _unwrapped(part.text, markup):
                if markup.last_part:
                    return words
                said.append(words)
        elif type(part) is Media or type(part) is Text:
            attached = True
    if said:
        return said[0] if len(said) == 1 else clip("\n".join(reversed(said)))
    return "" if attached and type(turn.parts[0]) is not ToolResult else None


def client_notice(turn: Turn) -> ClientNotice:
    """Returns what the client reports in this turn about the conversation itself."""
    found: ClientNotice = ""
    for part in turn.parts:
        if type(part) is Text:
            if part.text.startswith(_INTERRUPTS):
                return "interrupt"
            if part.text.startswith(_SUMMARIES):
                found = "summary"
    return found


def _before(heading: str, parts: list[Part]) -> list[Part]:
    return list(takewhile(lambda part: type(part) is not Text or part.text.strip() != heading, parts))


def _unwrapped(text: str, markup: ClientMarkup) -> str:
    text = text.strip()
    if text.startswith("<") or text.endswith(">"):
        text = _between_blocks(text)
    if text.startswith(_WRITTEN) or text.startswith(markup.canned):
        return ""
    for opening in markup.appended:
        text = text.partition(opening)[0].rstrip()
    if markup.wraps_in_quotes and len(text) > 1 and text[0] == text[-1] == '"':
        text = text[1:-1]
    return clip(text)


def _between_blocks(text: str) -> str:
    """The text without the client's tagged blocks at its ends, for a message that came as one string."""
    start = 0
    end = len(text)
    while text.startswith(_OPENERS, start):
        closer = f"</{text[start + 1 : text.index('>', start)]}>"
        if (at := text.find(closer, start)) < 0:
            return ""
        start = at + len(closer)
        while start < end and text[start].isspace():
            start += 1
    while text.endswith(_REMINDER_END, start, end) and (at := text.rfind(_REMINDER, start, end)) >= 0:
        end = at
        while end > start and text[end - 1].isspace():
            end -= 1
    return text[start:end]
