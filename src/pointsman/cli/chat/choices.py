"""The model, vendor and effort that the user has chosen for a chat. The model or vendor is saved for the next chat."""

from typing import Literal

import msgspec

from pointsman.cli.chat.reply_view import print_note
from pointsman.cli.chat.session import ChatSession
from pointsman.cli.model.listing import NO_MODELS, remarks
from pointsman.cli.model.pinning import pinnable
from pointsman.config import edits, files
from pointsman.errors import PointsmanError, RequestError
from pointsman.terms import AUTO

_MOST_REMEMBERED = 100


class _SavedChoices(msgspec.Struct):
    """The format of `chat.json`."""

    version: Literal[1]
    chosen: dict[str, str] = {}
    """By configuration file. An endpoint's model is remembered in the configuration, where a router also finds it."""


class ChatChoices:
    """Applies the user's choices to one chat's session. `current` is a model, a vendor or `auto`."""

    def __init__(self, chat: ChatSession) -> None:
        self._chat = chat
        self._context = chat.context
        self._path = files.home() / "chat.json"
        self.current = "auto"
        self.effort = "auto"

    def begin(self, model: str | None, effort: str | None) -> None:
        """Applies the command's options. With no `model`, it restores the last chat's choice."""
        settings = self._context.settings()
        for remark in remarks(settings):
            print_note(f"Note: {remark}")
        if model:
            self.pin(model)
        elif not settings.registry.endpoint_mode and (remembered := self._read().chosen.get(str(self._context.path))):
            try:
                self.pin(remembered)
            except RequestError:
                print_note(
                    f"{remembered}, which you chose last time, cannot be chosen now, so the choice is automatic."
                )
        if effort:
            self.set_effort(effort)

    def options(self) -> list[str]:
        """Returns the models and vendors that can be chosen."""
        registry = self._context.engine.settings().registry
        models = [name for name, model in registry.models.items() if model.pinnable]
        return models if registry.endpoint_mode else ["auto", *models, *registry.vendor_tiers]

    def describe(self) -> str:
        """Returns the current choice as a sentence."""
        registry = self._context.engine.settings().registry
        if not registry.models:
            return NO_MODELS
        if self.current in registry.models:
            return f"Pinned to {self.current}."
        if registry.endpoint_mode:
            return f"The endpoint's model is {next(iter(registry.models))}."
        among = "" if self.current == "auto" else f", among the models of {self.current}"
        return f"The choice of model is automatic{among}."

    def pin(self, word: str) -> None:
        """Pins the session to a model or a vendor, or unpins it with `auto`. Raises `RequestError`."""
        registry = self._context.settings().registry
        model = "auto"
        vendor = ""
        if not registry.find(word) and registry.vendor(word) in registry.vendor_tiers:
            vendor = registry.vendor(word)
        elif word not in AUTO and word != "automatic":
            model = pinnable(self._context, word)
        self._chat.router.set_session(self._chat.session, model=model, vendor=vendor)
        self.current = vendor or model

    def set_effort(self, word: str) -> None:
        """Sets the session's effort. Raises `RequestError` for an unknown level."""
        self.effort = self._chat.router.set_session(self._chat.session, effort=word).effort or "auto"

    def remember(self) -> None:
        """Saves the current choice for the next chat with this configuration."""
        registry = self._context.engine.settings().registry
        if registry.endpoint_mode:
            if self.current in registry.models:
                self._context.edit(edits.priority(registry, [self.current]))
            return
        with files.locked(self._path):
            others = [item for item in self._read().chosen.items() if item[0] != str(self._context.path)]
            chosen = dict([*others, (str(self._context.path), self.current)][-_MOST_REMEMBERED:])
            files.save(self._path, msgspec.json.encode(_SavedChoices(1, chosen)))

    def _read(self) -> _SavedChoices:
        try:
            return msgspec.json.decode(self._path.read_bytes(), type=_SavedChoices)
        except FileNotFoundError:
            return _SavedChoices(1)
        except (OSError, ValueError) as error:
            # A forgotten pin could send to a cloud what was meant for a local model.
            raise PointsmanError(
                f"Cannot read {self._path} ({error}). Delete it, and choose the model again."
            ) from None
