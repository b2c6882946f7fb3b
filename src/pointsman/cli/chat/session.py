"""One conversation: its history, and each turn from the message to the last word of the reply."""

from contextlib import aclosing
from pathlib import Path
from typing import Any

from pointsman.cli import user_input
from pointsman.cli.chat.reply_view import ReplyView, print_note
from pointsman.cli.context import CliContext
from pointsman.config.project import find_projects
from pointsman.dialects import ids
from pointsman.errors import PointsmanError, UpstreamError
from pointsman.ledger.row import Row
from pointsman.policy.decision import Decision
from pointsman.router.library import AsyncRouter


class ChatSession:
    """One chat with the router. It keeps the history, and the ledger row of each request."""

    def __init__(self, context: CliContext, system: str, *, as_json: bool) -> None:
        self.context = context
        context.engine.projects = find_projects(Path.cwd())
        self.router = AsyncRouter(context.engine)
        self.session = ids.mint("chat-")
        self.history: list[dict[str, str]] = []
        self.decision: Decision | None = None
        """Of the last reply."""
        self.rows: list[Row] = []
        self._system = [{"role": "system", "content": system}] if system else []
        self._as_json = as_json
        self.router.observe(self.rows.append)

    def say(self, text: str) -> bool:
        """Sends a message, shows the reply, and returns whether it came whole. An unanswered message is forgotten."""
        message = {"role": "user", "content": text}
        request = {"messages": [*self._system, *self.history, message]}
        turn = self._request_reply(request)
        if self._credits_could_pay(turn):
            if user_input.ask_consent("Send this message again on credits?"):
                turn = self._request_reply({**request, "pointsman": {"billing": "credits"}})
            else:
                print_note("No credits were spent: that takes your consent, at a terminal.")
        if turn.text:
            self.history += [message, {"role": "assistant", "content": turn.text}]
        return turn.error is None

    def _request_reply(self, request: dict[str, Any]) -> ReplyView:
        turn = ReplyView(self.decision, as_json=self._as_json)
        recorded = len(self.rows)
        try:
            with turn:
                self.context.run(self._stream(request, turn))
        except (PointsmanError, KeyboardInterrupt) as error:
            turn.error = error
        self.decision = turn.decision or self.decision
        turn.close(self.rows[-1] if len(self.rows) > recorded else None, self.context.engine.settings().registry)
        return turn

    async def _stream(self, request: dict[str, Any], turn: ReplyView) -> None:
        async with aclosing(self.router.stream(request, headers={"x-pointsman-session": self.session})) as stream:
            async for event in stream:
                if turn.decision is None and stream.decision:
                    turn.open(stream.decision)
                turn.read(event)

    def _credits_could_pay(self, turn: ReplyView) -> bool:
        """Whether the user's own key or plan failed before any reply, and a gateway could serve the call instead."""
        error = turn.error
        row = turn.row
        if not isinstance(error, UpstreamError) or turn.text or not (row and row.decision):
            return False
        registry = self.context.engine.settings().registry
        if error.code == "byok_key_failed":
            return not registry.credits_exhausted
        chosen = registry.models.get(row.decision.model)
        return (
            error.failure.kind in ("auth", "quota")
            and not (row.decision.pinned or registry.credits_exhausted or chosen is None or chosen.provider.gateway)
            and any(model.payer == "credits" and not model.tagged_pass for model in registry.models.values())
        )
