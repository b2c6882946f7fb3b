"""What users choose for their sessions, and how each conversation was last served."""

from msgspec.structs import replace

from pointsman.catalog.registry import Registry
from pointsman.errors import RequestError
from pointsman.policy import with_pin
from pointsman.signals.model import Signals
from pointsman.state.recent import Recent
from pointsman.state.router_state import CONVERSATIONS
from pointsman.state.values import ConversationState, Session
from pointsman.state_store import StateStore
from pointsman.terms import AUTO, EFFORT_NAMES, EFFORTS

LEVELS = ("auto", *EFFORTS)

_LEAST_SHARED_TOKENS = 512
"""A shorter prompt is in no provider's cache, so a conversation of that size with no session is not worth saving."""


class Sessions:
    """Sessions and conversations, as every router on this home sees them."""

    def __init__(self, store: StateStore) -> None:
        self._store = store
        self.choices = store.choices("session", Session)
        self._seen = store.cache("seen", bool)
        self._roots = store.cache("root", str)
        self._conversations = store.cache("conversation", ConversationState)
        self._small_conversations: Recent[str, ConversationState] = Recent(CONVERSATIONS)

    def mark_seen(self, session_id: str) -> None:
        """Notes that a session exists, so that it can be given choices."""
        if not self._seen.get(session_id):
            self._seen.put(session_id, True)

    def find(self, session_id: str) -> Session | None:
        """Returns the choices of a session that has any, or that has been seen."""
        self._store.refresh()
        return self.choices.get(session_id) or (Session() if self._seen.get(session_id) else None)

    def chosen_for(self, signals: Signals) -> Session | None:
        """Returns the choices of a request's session. With no session, a conversation has its own once it has begun."""
        return self.choices.get(session_key(signals)) if signals.session or _has_begun(signals) else None

    def with_top_level_session(self, signals: Signals) -> Signals:
        """Returns a subagent's signals with the top-level agent's session, whose choices and fences it shares.

        opencode gives each subagent a session of its own, and a request names only the one above it.
        """
        if not (signals.subagent and signals.client == "opencode"):
            return signals
        self._store.refresh()
        root = self._roots.get(signals.session) or signals.session
        own = signals.conversation.removeprefix(f"{signals.session}/").partition("/")[0]
        self._roots.put(own, root)
        return replace(signals, session=root)

    def with_owner_fences(self, signals: Signals, owner: str) -> Signals:
        """Returns the signals of a request that continues a response of the session `owner`, within its fences."""
        session = None if owner == session_key(signals) else self.find(owner)
        if not (session and (session.local or session.vendor)):
            return signals
        if signals.session:
            message = (
                "Nothing was sent. That response belongs to a fenced session, so only that session can continue it."
            )
            raise RequestError(message, code="model_not_allowed")
        return replace(signals, session=owner)

    def keep_local(self, signals: Signals) -> None:
        """Keeps a request's session on local models from now on, and waits until that is saved."""
        self.choices.update(session_key(signals), lambda before: replace(before or Session(), local=True))

    def choose(
        self,
        registry: Registry,
        session_id: str,
        *,
        model: str | None = None,
        effort: str | None = None,
        vendor: str | None = None,
    ) -> Session:
        """Changes a session's choices, and waits until they are saved.

        None leaves a choice as it is, and an empty string clears it. A vendor and a pin each clear the other.
        """

        def change(before: Session | None) -> Session | None:
            after = _chosen(before or Session(), registry, model, effort, vendor)
            return None if after == Session() else after

        self.mark_seen(session_id)
        return self.choices.update(session_id, change) or Session()

    def unpin(self, models: list[str]) -> None:
        """Returns to `auto` the sessions that are pinned to any of these models. One that was local stays local."""
        for session_id, session in self.choices.items():
            if session.model in models:
                self.choices.update(session_id, lambda now: now and replace(now, model="auto"))

    def conversation(self, signals: Signals) -> ConversationState | None:
        """Returns how the request's conversation was last served."""
        shared = self._conversations.get(signals.conversation) if _is_shared(signals) else None
        return shared or self._small_conversations.get(signals.conversation)

    def remember(self, signals: Signals, conversation: ConversationState) -> None:
        """Records how the request's conversation has now been served."""
        table = self._conversations if _is_shared(signals) else self._small_conversations
        table.put(signals.conversation, conversation)


def may_have_stored_state(signals: Signals) -> bool:
    """Whether the state store may hold anything about a request. It holds nothing about a small, lone prompt."""
    return _is_shared(signals) or _has_begun(signals)


def _has_begun(signals: Signals) -> bool:
    return signals.user_turns > 1 or signals.steps > 0


def session_key(signals: Signals) -> str:
    """Returns the name under which a request's choices are kept."""
    return signals.session or signals.conversation


def _is_shared(signals: Signals) -> bool:
    return bool(signals.session or signals.launch) or signals.tokens >= _LEAST_SHARED_TOKENS


def _chosen(session: Session, registry: Registry, model: str | None, effort: str | None, vendor: str | None) -> Session:
    if vendor is not None:
        if vendor and registry.vendor(vendor) not in {model.vendor for model in registry.models.values()}:
            raise RequestError(f"No registered model has the vendor {vendor!r}.")
        session = replace(with_pin(session, None) if vendor else session, vendor=vendor and registry.vendor(vendor))
    if model is not None:
        found = None if model in AUTO else registry.find(model)
        if found is None and model not in AUTO:
            raise RequestError(f"{model!r} is not a registered model.", code="unknown_model")
        session = with_pin(session, found, pool=model if model in registry.pools else "")
        if found and vendor is None:
            session = replace(session, vendor="")
    if effort is not None:
        if effort not in ("", "auto", *EFFORT_NAMES):
            raise RequestError(f"{effort!r} is not an effort. Use one of: {', '.join(LEVELS)}.")
        session = replace(session, effort="auto" if effort == "auto" else EFFORT_NAMES.get(effort))
    return session
