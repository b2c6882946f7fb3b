"""A one-sentence account of a command that an agent wants to run."""

from pointsman import judge
from pointsman.dialects import ids
from pointsman.ledger.row import Row
from pointsman.money import Usage
from pointsman.router.engine import Engine
from pointsman.router.journal import Journal
from pointsman.router.side import SideCalls
from pointsman.signals.model import Signals, Wording


async def explain_command(engine: Engine, request: str, tool: str, arguments: str) -> str | None:
    settings = await engine.ready()
    journal = Journal(engine, settings, ids.mint(), engine.clock.now(), Signals(purpose="explain"), Wording())
    try:
        return await judge.explain_command(request, tool, arguments, settings.registry, SideCalls(journal, "judge"))
    finally:
        if journal.attempts:
            last = journal.attempts[-1]
            row = Row(
                id=journal.id,
                at=journal.at,
                dialect="chat",
                signals=journal.signals,
                attempts=tuple(journal.attempts),
                outcome="error" if last.failure else "ok",
                error=last.failure.kind if last.failure else "",
                model=last.model,
                usage=last.usage or Usage(),
                cost=journal.cost(),
                seconds=journal.elapsed(),
            )
            engine.record(row, settings)
