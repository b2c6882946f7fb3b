"""Keeps the router's model names out of an agent's own settings.

An agent saves the model that is picked in it as the user's default. Started without the router, it would then send
that name to its vendor, so the earlier value is put back at once.
"""

import json
import re
import shutil
import tomllib
from abc import ABC, abstractmethod
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import NamedTemporaryFile
from threading import Event, Thread
from typing import Any

from pointsman.policy import AUTO_CHEAP_FIRST, AUTO_WORKING, PICKER

POLL_SECONDS = 0.2

_AUTOMATIC = frozenset({"auto", AUTO_CHEAP_FIRST, AUTO_WORKING, *PICKER})


class SettingsFile(ABC):
    """A file in which an agent saves its default model."""

    keys: tuple[str, ...] = ("model",)
    """What a pick writes, at the top level."""

    def __init__(self, path: Path, *, native: str) -> None:
        """`native` opens the names of the agent's own vendor's models, which work without the router too."""
        self._path = path
        self._native = native
        self._usable: dict[str, Any] = {}
        self._seen = ""

    def remember(self) -> None:
        """Takes the present choice for the user's own, whatever it is: their settings may lead to a router too."""
        with suppress(OSError, ValueError):
            self._accept(self._path.read_bytes().decode())

    def restore(self, names: Collection[str]) -> None:
        """Puts back the last usable choice, if the file now holds an automatic name or another of the router's."""
        with suppress(OSError, ValueError):  # The file may be absent, broken or half written.
            if (text := self._path.read_bytes().decode()) == self._seen:
                return
            settings = self._parse(text)
            picked = (str(settings.get(key)) for key in self.keys if settings.get(key) != self._usable.get(key))
            if any(self._needs_router(value, names) for value in picked):
                self._replace(self._edited(text, self._usable))
            else:
                self._accept(text)

    def _accept(self, text: str) -> None:
        self._usable = {key: value for key, value in self._parse(text).items() if key in self.keys}
        self._seen = text

    def _needs_router(self, value: str, names: Collection[str]) -> bool:
        return value in _AUTOMATIC or (value in names and ("@" in value or not value.startswith(self._native)))

    def _replace(self, text: str) -> None:
        self._parse(text)  # An edit that broke the file is not saved.
        target = self._path.resolve()
        with NamedTemporaryFile(dir=target.parent, prefix=f".{target.name}.", delete=False) as draft:
            draft.write(text.encode())
        shutil.copymode(target, draft.name)
        Path(draft.name).replace(target)

    @abstractmethod
    def _parse(self, text: str) -> dict[str, Any]:
        """Returns the settings. Raises `ValueError`."""

    @abstractmethod
    def _edited(self, text: str, values: dict[str, Any]) -> str:
        """Returns the text with these values for `keys`. A key with no value is removed."""


class JsonSettings(SettingsFile):
    """Claude Code's settings, in the layout that it writes."""

    def _parse(self, text: str) -> dict[str, Any]:
        settings = json.loads(text.removeprefix("\ufeff"))
        return settings if isinstance(settings, dict) else {}

    def _edited(self, text: str, values: dict[str, Any]) -> str:
        kept = {key: value for key, value in self._parse(text).items() if key in values or key not in self.keys}
        return json.dumps(kept | values, indent=2, ensure_ascii=False) + "\n"


class TomlSettings(SettingsFile):
    """Codex's settings. Only the lines of the picked values change."""

    keys = ("model", "model_reasoning_effort")

    def _parse(self, text: str) -> dict[str, Any]:
        return tomllib.loads(text.removeprefix("\ufeff"))

    def _edited(self, text: str, values: dict[str, Any]) -> str:
        saved = self._parse(text)
        for key in self.keys:
            assignment = rf"""(?m)^([ \t\ufeff]*["']?{key}["']?[ \t]*=[ \t]*)["'][^"'\n]*["'](.*\n?)"""
            value = json.dumps(values.get(key), ensure_ascii=False)
            if key in saved and (found := re.search(assignment, text)):
                line = f"{found[1]}{value}{found[2]}" if key in values else ""
                text = text[: found.start()] + line + text[found.end() :]
            elif key in values:
                text = f"{key} = {value}\n{text}"
        return text


@contextmanager
def kept_usable(files: Sequence[SettingsFile], names: Collection[str]) -> Iterator[None]:
    """Watches the files while the block lasts, so that they are right even if this process is killed.

    `names` are those of the router's models.
    """
    ended = Event()

    def restore() -> None:
        for file in files:
            file.restore(names)

    def watch() -> None:
        while not ended.wait(POLL_SECONDS):
            restore()

    for file in files:
        file.remember()
    (watcher := Thread(target=watch, name="pointsman-saved-model", daemon=True)).start()
    try:
        yield
    finally:
        ended.set()
        watcher.join()
        restore()
