"""Typed tables over the state file, read from memory for as long as no other router has written."""

import atexit
import logging
import os
import threading
import weakref
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Generic, Literal, TypeVar

import msgspec

from pointsman.state.recent import Recent
from pointsman.state_store.file import StateError, StateFile

log = logging.getLogger("pointsman")
T = TypeVar("T")

MAX_IN_MEMORY = 10_000
SAVE_DELAY = 0.2
"""Seconds for which cached values gather before one transaction saves them."""

_stores: "weakref.WeakSet[StateStore]" = weakref.WeakSet()


class StateStore:
    """The routers' shared state. It is thread-safe, and makes no file until it has a value to save."""

    def __init__(self, path: Path) -> None:
        self.path = path.absolute()
        self._start()
        _stores.add(self)

    def _start(self) -> None:
        self._lock = threading.Lock()  # Over memory and the reader. It is never held while waiting for the file's lock.
        self._reader = StateFile(self.path)
        self._revision: int | None = None
        self._known: Recent[str, object] = Recent(MAX_IN_MEMORY)
        """Values as of `_revision`, with None for a key that has none."""
        self._unsaved: Recent[str, object] = Recent(MAX_IN_MEMORY)
        self._timer: threading.Timer | None = None
        self._writing = threading.Lock()
        self._writer = StateFile(self.path)
        self._read_fault = ""
        self._write_fault = ""

    def choices(self, name: str, shape: type[T]) -> "ChoiceTable[T]":
        """Returns a table of what users chose: saved before a change returns, and never evicted."""
        return ChoiceTable(self, name, shape)

    def cache(self, name: str, shape: type[T]) -> "CacheTable[T]":
        """Returns a table of what was learned: saved in the background, and bounded."""
        return CacheTable(self, name, shape)

    def refresh(self) -> None:
        """Makes the tables show what any router has written so far. Call it before reading them for a request."""
        with self._lock:
            was_open = self._reader.is_open  # A new connection counts its revisions afresh.
            try:
                revision = self._reader.revision()
            except StateError as error:
                self._read_fault = error.message
                return
            self._read_fault = ""
            if revision != self._revision or not was_open:
                self._revision = revision
                self._known.clear()

    def flush(self) -> None:
        """Saves the cached values now. A fault of the file is logged once, and they stay in memory."""
        with self._writing:
            with self._lock:
                batch = dict(self._unsaved)
            try:
                if batch:
                    self._save(batch)
            except StateError as error:
                if error.message != self._write_fault:
                    log.warning("%s Cache warmth will not outlast this router.", error.message)
                self._write_fault = error.message
                self._timer = None  # The next value tries again.
                return
            with self._lock:
                for key, value in batch.items():
                    if self._unsaved.get(key) is value:
                        self._known.put(key, self._unsaved.pop(key))
                self._timer = None
                if self._unsaved:
                    self._save_soon()

    def close(self) -> None:
        """Saves what is left, and lets go of the file. A later use opens it again."""
        self.flush()
        with self._writing, self._lock:
            self._writer.close()
            self._reader.close()

    def _save(self, batch: dict[str, object]) -> None:
        """Writes cached values. What is in memory stays valid, unless another router writes meanwhile."""
        others = self._writer.revision()  # A connection's own writes do not change it.
        self.refresh()
        self._writer.save_cached({key: msgspec.json.encode(value) for key, value in batch.items()})
        with self._lock:
            if self._reader.is_open:
                revision = self._reader.revision()
                if self._writer.revision() == others:
                    self._revision = revision

    def _get(self, table: Literal["choices", "cache"], key: str, decode: Callable[[bytes], object]) -> object:
        with self._lock:
            if key in self._unsaved:
                return self._unsaved[key]
            if self._read_fault:
                raise StateError(self._read_fault)
            if self._revision is not None and key not in self._known:
                stored = self._reader.read(table, key)
                self._known.put(key, stored and decode(stored))
            return self._known.get(key)

    def _put_later(self, key: str, value: object) -> None:
        with self._lock:
            self._unsaved.put(key, value)
            if self._timer is None:
                self._save_soon()

    def _save_soon(self) -> None:
        self._timer = threading.Timer(SAVE_DELAY, self.flush)
        self._timer.daemon = True
        with suppress(RuntimeError):  # No thread starts while the interpreter exits; `close` then saves.
            self._timer.start()


class _Table(Generic[T]):
    def __init__(self, store: StateStore, name: str, shape: type[T]) -> None:
        self._store = store
        self._prefix = f"{name}/"
        self._decoder = msgspec.json.Decoder(shape)


class ChoiceTable(_Table[T]):
    """What users chose, such as pins and fences. It fails closed: a fault of the file raises `StateError`."""

    def get(self, key: str) -> T | None:
        """Returns the value, as of the store's last `refresh` or later."""
        return self._store._get("choices", self._prefix + key, self._decode)  # type: ignore[return-value]

    def update(self, key: str, change: Callable[[T | None], T | None]) -> T | None:
        """Replaces a value with `change` of it, atomically, and returns the result. None removes the key.

        It waits for the disk, so keep it off an event loop.
        """
        key = self._prefix + key
        with self._store._writing, self._store._writer.transaction() as db:
            stored = self._store._writer.read("choices", key)
            value = change(self._decode(stored) if stored else None)
            if value is None:
                db.execute("DELETE FROM choices WHERE key = ?", (key,))
            else:
                db.execute("REPLACE INTO choices VALUES (?, ?)", (key, msgspec.json.encode(value)))
        return value

    def items(self) -> list[tuple[str, T]]:
        """Returns every key with its value. It waits for the disk, so keep it off an event loop."""
        if not self._store.path.exists():
            return []
        with self._store._writing, self._store._writer.transaction() as db:
            rows = db.execute("SELECT key, value FROM choices WHERE key GLOB ?", (f"{self._prefix}*",)).fetchall()
        return [(key.removeprefix(self._prefix), self._decode(value)) for key, value in rows]

    def _decode(self, stored: bytes) -> T:
        try:
            return self._decoder.decode(stored)
        except msgspec.DecodeError as error:
            raise StateError(f"A choice in {self._store.path} cannot be read: {error}. Upgrade Pointsman.") from None


class CacheTable(_Table[T]):
    """What routers learned, such as cache warmth. Losing it costs only money, so no fault of the file is raised."""

    def get(self, key: str) -> T | None:
        """Returns the newest value, as of the store's last `refresh` or later."""
        try:
            return self._store._get("cache", self._prefix + key, self._decoder.decode)  # type: ignore[return-value]
        except (StateError, msgspec.DecodeError):
            return None

    def put(self, key: str, value: T) -> None:
        """Sets a value. It returns at once, and the value must not be edited afterwards."""
        self._store._put_later(self._prefix + key, value)


@atexit.register
def _close_all() -> None:
    for store in list(_stores):
        store.close()


def _restart_all() -> None:
    """Gives a forked child connections, locks and a timer of its own."""
    for store in list(_stores):
        _inherited.append(vars(store).copy())
        store._start()


_inherited: list[object] = []
"""A parent's connections. Closing one in a child would drop the child's own locks on the file."""

if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_restart_all)
