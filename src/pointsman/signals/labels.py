"""What each coding agent says about a call, in its headers or else in the shape of the body.

Labels are hints from an untrusted caller: one that cannot be read is ignored, and never refuses a request.
"""

from collections.abc import Mapping
from typing import TypeVar

from msgspec import DecodeError, Raw, Struct
from msgspec.json import Decoder

from pointsman.dialects.request import Request, Text, Turn
from pointsman.dialects.wire.history import instructions_and_recent, newest
from pointsman.signals.user_turns import UserHistory, instructions
from pointsman.signals.words import own_words

T = TypeVar("T")
Headers = Mapping[str, str]

_LONGEST_LABEL = 64 * 1024


class Labels(Struct, frozen=True, gc=False):
    """What a known client says about one call."""

    session: str = ""
    thread: str = ""
    """One line of history among those of a session."""
    subagent: bool = False
    purpose: str = ""
    planning: bool = False
    compacted: bool = False
    agent_chose_model: bool = False


class _ClaudeUser(Struct, gc=False):
    session_id: str = ""


class _Context(Struct, gc=False):
    permission_mode: str = ""


class _Safeguard(Struct, gc=False):
    classifier_context: _Context | None = None


class _Schema(Struct, gc=False):
    properties: dict[str, Raw] = {}


class _CodexTurn(Struct, gc=False):
    session_id: str | None = None
    thread_id: str | None = None
    thread_source: str | None = None
    request_kind: str | None = None
    window_number: int | None = None


class _CodexMetadata(_CodexTurn, rename={"turn": "x-codex-turn-metadata"}):
    turn: str = ""


_CLAUDE_USER = Decoder(_ClaudeUser)
_SAFEGUARDS = Decoder(list[_Safeguard])
_SCHEMA = Decoder(_Schema)
_CODEX_TURN = Decoder(_CodexTurn)
_CODEX_METADATA = Decoder(_CodexMetadata)

_CODEX_COMPACTS = "You are performing a CONTEXT CHECKPOINT COMPACTION"
_CLAUDE_COMPACTS = ("CRITICAL: Respond with TEXT ONLY", "Your task is to create a detailed summary of the conversation")
_CLAUDE_GUARDS = "You are a security monitor"
_CLAUDE_PLANS = ("Plan mode is active", "Plan mode still active")
AIDER_SIDES = {
    "You are an expert software engineer that generates concise, one-line Git commit messages": "title",
    "*Briefly* summarize this partial conversation about programming": "compact",
}


def claude_code(request: Request, headers: Headers, history: UserHistory) -> Labels:
    """Reads Claude Code's labels."""
    session = headers.get("x-claude-code-session-id")
    if not session and (user := _decoded(request.user, _CLAUDE_USER)):
        session = user.session_id
    agent = headers.get("x-claude-code-agent-id", "")
    kind = headers.get("x-claude-code-request-class")
    purpose = ""
    if kind == "compaction" or "x-claude-code-compaction" in headers:
        purpose = "compact"
    elif not request.tools and _wants_title(request):
        purpose = "title"
    elif not request.tools and any(text.startswith(_CLAUDE_GUARDS) for text in instructions(request.turns)):
        purpose = "permission"
    elif kind == "auxiliary":
        purpose = "predict" if request.tools else "classify"
    elif kind is None and history.last_user_turn.words.startswith(_CLAUDE_COMPACTS):
        purpose = "compact"
    return Labels(
        session=session or "",
        thread=agent,
        subagent=bool(agent) or kind == "subagent" or "cc_is_subagent=true" in _opening(request),
        purpose=purpose,
        planning=_claude_is_planning(request),
        compacted=headers.get("x-claude-code-context-compacted", "") not in ("", "0", "false"),
    )


def _claude_is_planning(request: Request) -> bool:
    for safeguard in _decoded(request.fields.get("safeguards"), _SAFEGUARDS) or ():
        if safeguard.classifier_context and (mode := safeguard.classifier_context.permission_mode):
            return mode == "plan"
    prompt = next(
        iter(instructions_and_recent(request.turns)[0]), None
    )  # It describes plan mode whether or not that is on.
    return bool(newest(request.turns, "claude plans", lambda turn: None if turn is prompt else _claude_plans(turn)))


def _claude_plans(turn: Turn) -> bool | None:
    for notice in _notices(turn):
        if "Exited Plan Mode" in notice:
            return False
        if any(phrase in notice for phrase in _CLAUDE_PLANS):
            return True
    return None


def codex(request: Request, headers: Headers, history: UserHistory) -> Labels:
    """Reads Codex's labels."""
    turn = _decoded(headers.get("x-codex-turn-metadata"), _CODEX_TURN)
    if turn is None and (body := _decoded(request.fields.get("client_metadata"), _CODEX_METADATA)):
        turn = _decoded(body.turn, _CODEX_TURN) or body
    turn = turn or _CodexTurn()
    helper = headers.get("x-openai-subagent", "")
    purpose = ""
    if turn.thread_source == "thread_title":
        purpose = "title"
    elif turn.request_kind == "compaction" or helper == "compact" or _codex_compacts(request, history):
        purpose = "compact"
    elif helper == "review":
        purpose = "review"
    session = headers.get("session-id") or turn.session_id or request.cache_key
    thread = headers.get("thread-id") or turn.thread_id or session
    return Labels(
        session=session,
        # A compaction opens a new window, which no model has cached.
        thread=f"{thread}#{turn.window_number or 0}" if thread else "",
        subagent=bool(helper) or "x-codex-parent-thread-id" in headers or turn.thread_source == "subagent",
        purpose=purpose,
        planning=bool(newest(request.turns, "codex plans", _codex_plans)),
    )


def _codex_compacts(request: Request, history: UserHistory) -> bool:
    return not request.tools and history.last_user_turn.words.startswith(_CODEX_COMPACTS)


def _codex_plans(turn: Turn) -> bool | None:
    """Whether this turn sets plan mode, by its heading: the text of every mode mentions the others."""
    for text in _notices(turn) if turn.role == "system" else ():
        if text.startswith("<collaboration_mode>"):
            heading = text[:200].removeprefix("<collaboration_mode>").lstrip().partition("\n")[0].lower()
            return "plan mode" in heading or "mode: plan" in heading
    return None


def opencode(request: Request, headers: Headers, history: UserHistory) -> Labels:
    """Reads opencode's labels."""
    own = headers.get("x-opencode-session-id") or headers.get("x-session-id") or headers.get("x-session-affinity", "")
    parent = headers.get("x-parent-session-id", "")
    purpose = ""
    if not request.tools:
        role = _opening(request).partition("\n")[0].lower()
        purpose = "title" if "title" in role else "compact" if "summar" in role else ""
    return Labels(
        session=parent or own,  # A subagent gets a session id of its own, but shares its parent's pin and budget.
        thread=own if parent else "",
        subagent=bool(parent),
        purpose=purpose,
        planning=bool(newest(request.turns, "opencode plans", _opencode_plans)),
    )


def _opencode_plans(turn: Turn) -> bool | None:
    if turn.role != "user" or own_words(turn) is None:
        return None
    return any("plan mode" in reminder[:200].lower() for reminder in _notices(turn))


def gemini_cli(request: Request, headers: Headers, history: UserHistory) -> Labels:
    """Reads Gemini CLI's labels."""
    tools = {tool.name for tool in request.tools}
    compacts = not request.stream and any(
        "<state_snapshot>" in text for text in (history.last_user_turn.words, *instructions(request.turns))
    )
    subagent = "complete_task" in tools
    chosen = f"/{request.model} " in headers.get("user-agent", "")  # That names the model it was started with.
    return Labels(
        subagent=subagent,
        purpose="compact" if compacts else "",
        planning="exit_plan_mode" in tools,
        agent_chose_model=request.model.startswith("gemini-") and (subagent or not request.stream) and not chosen,
    )


def aider(request: Request, headers: Headers, history: UserHistory) -> Labels:
    """Reads aider's labels."""
    opening = _opening(request)
    return Labels(purpose=next((purpose for words, purpose in AIDER_SIDES.items() if opening.startswith(words)), ""))


def _wants_title(request: Request) -> bool:
    schema = _decoded(request.output_format.schema if request.output_format else None, _SCHEMA)
    return schema is not None and "title" in schema.properties


def _opening(request: Request) -> str:
    return next(iter(instructions(request.turns)), "")[:300]


def _notices(turn: Turn) -> list[str]:
    """What the client tells the model in this turn, newest first: a system turn's texts, or a user turn's reminders."""
    texts = [part.text for part in reversed(turn.parts) if type(part) is Text]
    if turn.role == "user":
        return [reminder for text in texts if (reminder := text.partition("<system-reminder>")[2])]
    return texts if turn.role == "system" else []


def _decoded(label: str | Raw | None, decoder: Decoder[T]) -> T | None:
    if not label or len(label) > _LONGEST_LABEL:
        return None
    try:
        return decoder.decode(label)
    except (DecodeError, UnicodeError, RecursionError):
        return None
