"""The configuration, joined with what gateways and local servers say about themselves."""

import asyncio
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from math import inf

from msgspec import structs

from pointsman.catalog.findings import NO_FINDINGS, Findings
from pointsman.catalog.info import NOTHING
from pointsman.catalog.model import Model, Provider
from pointsman.config import ConfigSource, Settings
from pointsman.errors import UpstreamError
from pointsman.state_store import StateError, StateStore
from pointsman.upstream import Client, facts

FRESH_SECONDS = 300
LOCAL_FRESH_SECONDS = 60  # A local server may be restarted with another window.
_FENCES = "gateway fences"
_SOONEST_RETRY = 1
_BACKOFF_FACTOR = 30
"""After a failure, wait this many times as long as it took, so that a hung server delays few requests."""


@dataclass
class _Watch:
    """A provider that has to be asked, and its last answer."""

    provider: Provider
    model_ids: tuple[str, ...]
    findings: Findings = NO_FINDINGS
    due: float = -inf
    invalidated: bool = False
    """Set since it was last asked, so an answer already on its way is not fresh."""


class LiveSettings:
    """Gives the current settings, and keeps what servers have said in them fresh.

    Nothing is fetched until a request needs it, and a fetch that fails never fails the request.
    """

    def __init__(
        self,
        source: ConfigSource,
        client: Client,
        clock: Callable[[], float] = time.monotonic,
        store: StateStore | None = None,
    ) -> None:
        """`store` keeps each gateway's fences, for a router that starts while the gateway does not answer."""
        self._store = store
        self.source = source
        self._client = client
        self._clock = clock
        self._watches: dict[str, _Watch] = {}
        self._due = inf
        self._built: tuple[Settings, Settings] | None = None
        """The settings from the file, and the same with the findings."""
        self._fetching = asyncio.Lock()
        self._changing = threading.Lock()  # The synchronous library calls `now` from its caller's thread.

    def now(self) -> Settings:
        """The settings, with the facts fetched so far. The same object is returned until something changes."""
        plain = self.source.current()
        built = self._built
        return built[1] if built is not None and built[0] is plain else self._rebuild(plain)

    def stale(self, settings: Settings) -> bool:
        """Whether to await `refresh` before choosing with these settings, which `now` returned."""
        return self._due <= self._clock() or self._built is None or self._built[1] is not settings

    async def refresh(self) -> Settings:
        """Asks each provider whose answer is due. Concurrent callers share one round of questions."""
        async with self._fetching:
            self.now()
            await asyncio.gather(*(self._ask(watch) for watch in self._watches.values() if watch.due <= self._clock()))
        return self.now()

    def invalidate(self, provider_name: str) -> None:
        """Asks again before the next choice, because a reply has shown that keys, credit or models changed."""
        with self._changing:
            if watch := self._watches.get(provider_name):
                watch.due = self._due = -inf
                watch.invalidated = True

    async def true_window(self, model: Model) -> int:
        """The most that may be sent to a model that truncates silently. Call it just before sending."""
        given = self.now().config.model_info.get(model.name, NOTHING).window
        if loaded := await facts.loaded_window(self._client, model):
            if not given and loaded != model.window:
                self.invalidate(model.provider.name)  # The next choice should know it too.
            return min(loaded, given or loaded)
        return given or min(model.window or facts.ASSUMED_WINDOW, facts.ASSUMED_WINDOW)

    def _rebuild(self, plain: Settings) -> Settings:
        with self._changing:
            self._watches = {watch.provider.name: self._kept(watch) for watch in _to_watch(plain)}
            self._schedule()
            found = {name: watch.findings for name, watch in self._watches.items() if watch.findings is not NO_FINDINGS}
            settings = plain.with_findings(found) if found else plain
            self._built = plain, settings
        return settings

    def _schedule(self) -> None:
        self._due = min((watch.due for watch in self._watches.values()), default=inf)

    def _kept(self, watch: _Watch) -> _Watch:
        """Returns the provider's earlier watch, unless an edit changed whom or what to ask."""
        old = self._watches.get(watch.provider.name)
        if old and (old.provider, old.model_ids) == (watch.provider, watch.model_ids):
            return old
        if old and old.findings.remote:  # Until the next answer, no cloud model passes for a local one.
            watch.findings = Findings(remote=old.findings.remote)
        return watch

    async def _ask(self, watch: _Watch) -> None:
        provider = watch.provider
        started = self._clock()
        watch.invalidated = False
        wait: float = LOCAL_FRESH_SECONDS if provider.local else FRESH_SECONDS
        try:
            if provider.gateway:
                findings = await facts.control_plane(self._client, provider)
                await asyncio.to_thread(self._save_fences, provider, findings)
            else:
                findings = await facts.survey(self._client, provider, watch.model_ids, watch.findings)
        except UpstreamError as error:
            findings = structs.replace(watch.findings, note=_note(watch, error))
            if provider.gateway and not findings.models:
                findings = structs.replace(findings, policy=self._saved_fences(provider))
            has_no_listing = not provider.gateway and 0 < error.failure.status < 500
            if not watch.findings.models and not has_no_listing:
                wait = min(wait, max(_SOONEST_RETRY, _BACKOFF_FACTOR * (self._clock() - started)))
        with self._changing:
            watch.due = -inf if watch.invalidated else self._clock() + wait
            self._schedule()
            if findings != watch.findings:
                watch.findings = findings
                self._built = None

    def _save_fences(self, gateway: Provider, findings: Findings) -> None:
        policy = findings.policy
        fences = {name: policy[name] for name in ("allow", "deny") if name in policy}
        if self._store and fences != self._saved_fences(gateway):
            with suppress(StateError):
                self._store.choices(_FENCES, dict[str, object]).update(gateway.base_url, lambda _: fences or None)

    def _saved_fences(self, gateway: Provider) -> dict[str, object]:
        """The fences that a gateway last published. If they cannot be read, they allow nothing."""
        if self._store is None:
            return {}
        try:
            self._store.refresh()
            return self._store.choices(_FENCES, dict[str, object]).get(gateway.base_url) or {}
        except StateError:
            return {"allow": []}


def _to_watch(settings: Settings) -> list[_Watch]:
    """Gateways, the endpoint, and each local server with a model whose window the configuration does not give.

    Ollama is always asked, since any of its models may be a name for one in its cloud.
    """
    watches = []
    every_model = settings.registry.with_embeddings.models
    for provider in settings.providers.values():
        models = [model for model in every_model.values() if model.provider.name == provider.name]
        unsized = any(settings.config.model_info.get(model.name, NOTHING).window is None for model in models)
        may_relay = bool(models) and provider.known_as == "ollama"
        if provider.gateway:
            watches.append(_Watch(provider, ()))
        elif settings.registry.endpoint_mode or (provider.local and (unsized or may_relay)):
            watches.append(_Watch(provider, tuple(model.id for model in models)))
    return watches


def _note(watch: _Watch, error: UpstreamError) -> str:
    failed = f"could not list the models of {watch.provider.name} ({error.message[:200]})"
    if watch.provider.gateway:
        return f"{failed}: using {'its last list' if watch.findings.models else 'the bundled catalog'}"
    if not watch.model_ids and not watch.findings.models:
        if error.failure.kind == "auth":
            return f"{failed}: set POINTSMAN_ENDPOINT_KEY to a valid key"
        return f"{failed}: start it, or name a model in POINTSMAN_ENDPOINT_MODEL"
    return ""
