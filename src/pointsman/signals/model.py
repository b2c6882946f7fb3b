"""What a request says about itself."""

from msgspec import Struct, field

from pointsman.catalog.quirks import HostedKind
from pointsman.terms import Billing, Capability, Dialect, Difficulty, Effort

# The risks that tool steps can show, by the names under which a caller may also state them.
KEEPS_FAILING = "room_replan"
KEEPS_BEING_DENIED = "room_repair"
BROKE_SYNTAX = "self_heal"


class JudgeInput(Struct, frozen=True, gc=False):
    """The text that judges read. Every piece is clipped, and none of it reaches the ledger unasked."""

    words: str = ""
    """The user's own words in the newest user turn, without what the client wrapped around them."""
    earlier: tuple[str, ...] = ()
    """The user's words in up to four turns before that, newest first."""
    context: tuple[tuple[str, str], ...] = ()
    """Role and text of up to four user and assistant messages before the newest user turn, oldest first."""
    previous_user_turn_digest: str = ""
    """What `Signals.user_turn_digest` was in the user turn before this one."""


class Signals(Struct, frozen=True, gc=False, omit_defaults=True):
    """Everything the policy reads from a request. It holds no prompt text, so the ledger can keep it for replay."""

    model: str = "auto"
    """The name that the caller asked for."""
    agent_chose_model: bool = field(default=False, name="stock_name")
    """A launched agent put that name on a side call by itself, so it is not the user's choice."""
    client: str = ""
    """`claude-code`, `codex`, `opencode`, `gemini-cli`, `aider`, or empty."""
    session: str = ""
    """The session that the client named, if any."""
    launch: str = ""
    """The `pointsman run` that started the client, if one did."""
    conversation: str = ""
    """One line of history: the session and agent, or a digest of the prefix. Cache warmth is tracked by it."""
    user_turn_digest: str = field(default="", name="turn")
    """A digest that stays the same through the tool steps of one user turn."""
    purpose: str = ""
    """Empty on the main loop; else `classify`, `compact`, `title`, `explore`, `review` and so on."""
    mode: str = ""
    subagent: bool = False
    just_compacted: bool = False
    risks: frozenset[str] = frozenset()

    difficulty: Difficulty | None = None
    """As stated by the caller."""
    effort: Effort | None = None
    """As chosen by the caller, in the `pointsman` field or else in the request."""
    default_effort: Effort | None = field(default=None, name="effort_cap")
    """A known client's default effort. It is the reference of the working setting, and it caps a verdict's effort."""
    effort_auto: bool = False
    """The caller asked for the verdict's effort."""
    vendor: str = ""
    pin: str = ""
    skill: str = ""
    billing: Billing | None = None
    allow: tuple[str, ...] | None = None
    deny: tuple[str, ...] = ()
    """With `allow`, the fence that the `pointsman` field adds."""
    asked_for: str = ""
    """The registered model or the tier that the user's newest words ask for."""
    keywords: frozenset[str] = frozenset()
    """Those of the rules' `words` that the user's newest words hold."""

    needs: frozenset[Capability] = frozenset()
    optional_needs: frozenset[Capability] = field(default=frozenset(), name="prefers")
    """Those of `needs` that only earlier turns and tool results have, so that a note can stand in for their media."""
    hosted: frozenset[HostedKind] = frozenset()
    """The kinds of hosted tool that the call depends on."""
    hosted_dialect: Dialect | None = field(default=None, name="dialect")
    """The dialect in which it asks for those tools."""
    required_dialect: str = field(default="", name="bound_to")
    """The one dialect that can carry this request, if it holds something that no other has."""
    tokens: int = 0
    """The estimated size of the input."""
    max_output: int | None = None
    turn_count: int = 0
    """Turns of every role."""
    user_turns: int = 0
    steps: int = 0
    """Tool steps since the user last spoke."""
    failed_steps: int = 0
    """How many of the newest eight failed, and have not succeeded since."""
    tools: int = 0
    """How many tools are offered."""
    sealed: bool = False
    """This call continues a tool step that carries signed reasoning."""
    chore: bool = False
    """The turn is a plain chore, such as a commit, and has neither edited a file nor failed so far."""
    coding_tools: bool = False
    """The client is not a known one, but it offers both a shell and a way to edit files."""
    interactive: bool = False
    """A person is at the client, so the conversation may go on after a pause."""

    @property
    def agent(self) -> bool:
        """Whether a coding agent is behind this call."""
        return bool(self.client or self.launch or self.coding_tools)
