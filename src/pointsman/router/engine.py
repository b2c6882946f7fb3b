"""What lives as long as a router: its configuration, connections, memory and ledger."""

import logging
from collections.abc import Callable

from pointsman.config import Settings, Source, home
from pointsman.deployment import Deployment
from pointsman.dialects import SealBook
from pointsman.ledger import Ledger
from pointsman.ledger.database import FILE_NAME
from pointsman.ledger.row import Row
from pointsman.policy.decision import Situation
from pointsman.policy.tables import drop_tables
from pointsman.router.clock import Clock
from pointsman.signals.model import Signals
from pointsman.state.memory import Memory
from pointsman.telemetry.tracing import trace
from pointsman.upstream import Client

log = logging.getLogger("pointsman")


class Engine:
    def __init__(self, source: Source, *, clock: Clock | None = None, ledger: Ledger | None = None) -> None:
        self.source = source
        self.clock = clock or Clock()
        self.client = Client()
        self.deployment = Deployment(source, self.client, self.clock.now)
        self.memory = Memory()
        self.book = SealBook()
        self.ledger = ledger or Ledger(home() / FILE_NAME)
        self.observers: list[Callable[[Row], None]] = [trace]
        """Called with the row of each finished request."""
        self._settings = self.deployment.now()

    def settings(self) -> Settings:
        """As of now, with whatever facts have been fetched."""
        settings = self.deployment.now()
        if settings is not self._settings:
            models = settings.registry.models
            old, self._settings = self._settings.registry.models, settings
            self.memory.forget(name for name, model in old.items() if models.get(name) != model)
            drop_tables()
        return settings

    async def ready(self) -> Settings:
        """As `settings`, after fetching any facts that choosing needs."""
        settings = self.settings()
        if not self.deployment.stale(settings):
            return settings
        await self.deployment.refresh()
        return self.settings()

    def situation(self, signals: Signals) -> Situation:
        memory, now = self.memory, self.clock.now()
        return Situation(
            cooling=memory.rests.left(now),
            windows=memory.windows,
            lacks=memory.lacks,
            session=memory.sessions.get(signals.session),
            conversation=memory.conversations.get(signals.conversation),
            now=now,
        )

    def record(self, row: Row, settings: Settings) -> None:
        self.ledger.write(row, settings.config.ledger)
        for observer in self.observers:
            try:
                observer(row)
            except Exception:
                log.exception("An observer of finished requests failed.")

    async def aclose(self) -> None:
        await self.client.aclose()
        self.ledger.close()
