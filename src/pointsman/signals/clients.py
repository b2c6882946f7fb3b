"""The clients that we know, and how each is recognised."""

from collections.abc import Callable, Sequence

from msgspec import Struct

from pointsman.dialects.request import Request, Tool
from pointsman.signals import labels
from pointsman.signals.chores import edits_files
from pointsman.signals.labels import Headers, Labels
from pointsman.signals.user_turns import UserHistory
from pointsman.signals.words import PLAIN, ClientMarkup
from pointsman.terms import EFFORTS, Effort


class KnownClient(Struct, frozen=True, gc=False):
    """A coding agent, and the ways to recognise and read its requests."""

    name: str
    agents: tuple[str, ...] = ()
    """Prefixes of its User-Agent."""
    marks: tuple[str, ...] = ()
    """Headers and body fields that only it sends."""
    openings: tuple[str, ...] = ()
    """Prefixes of its system prompt."""
    markup: ClientMarkup = PLAIN
    default_efforts: tuple[Effort, ...] = ()
    """What it sends though the user chose nothing."""
    interactive: tuple[str, ...] = ()
    """Parts of its User-Agent that it sends only when a person is at it."""
    family: str = ""
    """The brand of its own vendor's models."""
    compacts: bool = True
    """It shortens its conversation when that has outgrown the window."""
    labels: Callable[[Request, Headers, UserHistory], Labels] | None = None


_AIDER = ClientMarkup(
    canned=(
        "Change the greeting to be more casual",
        "Change get_factorial() to use math.factorial",
        "Refactor hello() into its own file",
        "Replace is_prime with a call to sympy",
        "I switched to a new code base.",
        "I am not sharing any files",
        "I have *added these files to the chat*",
        "Here are summaries of some files present in my git repository",
        "Here are some READ ONLY files",
        "I am working with you on code in a git repository",
        "Don't try and edit any existing code without asking me",
        "I committed the changes with git hash",
        "I updated the files.",
    ),
    appended=(
        "To suggest changes to a file you MUST",
        "# *SEARCH/REPLACE block* Rules:",
        "# File editing rules:",
        "# V4A Diff Format Rules:",
    ),
)

CLIENTS = (
    KnownClient(
        "claude-code",
        agents=("claude-cli/",),
        marks=("x-claude-code-session-id", "x-claude-code-request-class", "x-claude-code-agent-id"),
        openings=("x-anthropic-billing-header:", "You are Claude Code"),
        markup=ClientMarkup(last_part=True),
        default_efforts=("high",),
        interactive=("(external, cli)",),
        family="claude",
        labels=labels.claude_code,
    ),
    KnownClient(
        "codex",
        agents=("codex_", "codex-"),
        marks=("x-codex-turn-metadata", "x-openai-subagent", "x-codex-parent-thread-id", "client_metadata"),
        openings=("You are Codex", "You are a coding agent running in the Codex CLI"),
        interactive=("codex-tui/",),
        family="gpt",
        labels=labels.codex,
    ),
    KnownClient(
        "opencode",
        agents=("opencode/",),
        marks=("x-opencode-session-id", "x-parent-session-id"),
        openings=("You are opencode", "You are OpenCode"),
        markup=ClientMarkup(canned=("What did we do so far?",), wraps_in_quotes=True),
        labels=labels.opencode,
    ),
    KnownClient(
        "gemini-cli",
        agents=("GeminiCLI",),
        openings=("You are Gemini CLI",),
        markup=ClientMarkup(last_part=True, attaches="--- Content from referenced files ---"),
        default_efforts=EFFORTS[1:],  # Its thinking settings follow from the model's name.
        family="gemini",
        labels=labels.gemini_cli,
    ),
    KnownClient(
        "aider",
        openings=(
            *(f"Act as an expert {role}" for role in ("software developer", "code analyst", "architect eng")),
            *labels.AIDER_SIDES,
        ),
        markup=_AIDER,
        labels=labels.aider,
        compacts=False,
    ),
)
UNKNOWN = KnownClient("")
FAMILIES = {client.name: client.family for client in CLIENTS}
COMPACTING = frozenset(client.name for client in CLIENTS if client.compacts)

_SHELLS = ("bash", "shell", "terminal", "command")
_AGENTS = tuple(agent for client in CLIENTS for agent in client.agents)
_MARKS = {mark: client for client in CLIENTS for mark in client.marks}
_OPENINGS = tuple(opening for client in CLIENTS for opening in client.openings)


def recognise(request: Request, headers: Headers, instructions: str) -> KnownClient:
    """The client that sent this. A proxy or the library may lose the headers, so the body alone is enough."""
    if (agent := headers.get("user-agent", "")).startswith(_AGENTS):
        return next(client for client in CLIENTS if agent.startswith(client.agents))
    for mark, client in _MARKS.items():
        if mark in headers or mark in request.fields:
            return client
    if instructions.startswith(_OPENINGS):
        return next(client for client in CLIENTS if instructions.startswith(client.openings))
    return UNKNOWN


def offers_coding_tools(tools: Sequence[Tool]) -> bool:
    """Whether these are a coding agent's tools: a shell, and a way to edit files."""
    names = [tool.name.lower() for tool in tools]
    return any(shell in name for name in names for shell in _SHELLS) and any(map(edits_files, names))
