"""What lives as long as a router: its configuration, connections, state and ledger."""

import logging
from collections.abc import Callable, Mapping
from pathlib import Path

from pointsman import state_store
from pointsman.catalog.model import Model
from pointsman.catalog.steering import Steering
from pointsman.config import ConfigSource, Settings, home
from pointsman.dialects import ReasoningCache
from pointsman.dialects.conversation_cache import ConversationCache
from pointsman.judge import Judge
from pointsman.launch_api import LaunchOptions
from pointsman.ledger import Ledger
from pointsman.ledger.database import FILE_NAME
from pointsman.ledger.row import Row
from pointsman.live_settings import LiveSettings
from pointsman.policy.decision import StateSnapshot
from pointsman.router.agent_login import AgentLogins
from pointsman.router.clock import Clock
from pointsman.router.launches import Launches
from pointsman.router.sessions import Sessions
from pointsman.router.stored_responses import StoredResponses
from pointsman.signals.model import Signals
from pointsman.state.router_state import RouterState
from pointsman.telemetry.tracing import trace
from pointsman.upstream import Client
from pointsman.upstream.slots import Slots

log = logging.getLogger("pointsman")


class Engine:
    """The parts that every request of one router shares."""

    def __init__(
        self,
        source: ConfigSource,
        *,
        clock: Clock | None = None,
        folder: Path | None = None,
        judge: Judge | None = None,
    ) -> None:
        """`folder` holds the ledger and the state store. The default is the user's Pointsman home."""
        folder = folder or home()
        self.judge = judge
        """The program's own judge, if it passed one."""
        self.source = source
        self.clock = clock or Clock()
        self.client = Client()
        self.store = state_store.StateStore(folder / state_store.FILE_NAME)
        self.live_settings = LiveSettings(source, self.client, self.clock.now, self.store)
        self.state = RouterState()
        self.projects: Mapping[str, Steering] = {}
        """The project files that steer every request, by path."""
        self.sessions = Sessions(self.store)
        self.launches = Launches(self.store)
        self.logins = AgentLogins()
        self.conversations = ConversationCache()
        self.stored_responses = StoredResponses()
        self.slots = Slots()
        self.reasoning_cache = ReasoningCache()
        self.ledger = Ledger(folder / FILE_NAME)
        self.observers: list[Callable[[Row], None]] = [trace]
        """Called with the row of each finished request."""
        self._settings = self.live_settings.now()

    def settings(self) -> Settings:
        """Returns the settings in force, with whatever facts have been fetched."""
        settings = self.live_settings.now()
        if settings is not self._settings:
            models = settings.registry.with_embeddings.models
            old = self._settings.registry.with_embeddings.models
            self._settings = settings
            self.state.forget(name for name, model in old.items() if _endpoint(models.get(name)) != _endpoint(model))
        return settings

    async def ready(self) -> Settings:
        """Returns the settings in force, after asking gateways and local servers again if their facts are stale."""
        return await self.refreshed(self.settings())

    async def refreshed(self, settings: Settings) -> Settings:
        """As `ready`, given what `settings` has just returned."""
        if not self.live_settings.stale(settings):
            return settings
        await self.live_settings.refresh()
        return self.settings()

    def snapshot(
        self, signals: Signals, launch: LaunchOptions | None = None, fences: Mapping[str, Steering] | None = None
    ) -> StateSnapshot:
        """Returns the state that concerns one request, as of now. Further `fences` apply as a project's do."""
        state = self.state
        now = self.clock.now()
        return StateSnapshot(
            cooling=state.cooldowns.left(now),
            windows=state.windows,
            lacks=state.lacks,
            session=self.sessions.chosen_for(signals),
            conversation=self.sessions.conversation(signals),
            now=now,
            full=self.slots.full(),
            projects={**(launch.projects if launch else {}), **self.projects, **(fences or {})},
        )

    def record(self, row: Row, settings: Settings) -> None:
        """Gives a finished request's row to the ledger and the observers."""
        self.ledger.write(row, settings.config.ledger)
        for observer in self.observers:
            try:
                observer(row)
            except Exception:
                log.exception("An observer of finished requests failed.")

    async def aclose(self) -> None:
        """Closes the connections, and saves what the ledger and the state store still hold."""
        await self.client.aclose()
        self.close_files()

    def close_files(self) -> None:
        """Saves what the ledger and the state store still hold. It waits for the disk."""
        self.ledger.close()
        self.store.close()


def _endpoint(model: Model | None) -> object:
    """Returns the facts that a model's cooldown and learned limits rest on. Its tier and price are not among them."""
    return model and (model.provider, model.window, model.max_output, model.lacks, model.quirks, model.payer)
