"""The picker: the registered models, with a key for each change."""

import os
from collections.abc import Callable

from prompt_toolkit.input import create_input
from rich.cells import cell_len, set_cell_size

from pointsman.catalog.providers import KNOWN
from pointsman.cli.context import CliContext
from pointsman.cli.menu import Menu, choose
from pointsman.cli.model import adding, listing
from pointsman.cli.model.pinning import pin_session
from pointsman.cli.text import line
from pointsman.config import edits
from pointsman.errors import PointsmanError
from pointsman.terms import ROLES

_HINT = (
    "a add · x remove · K J move up, down · t tier · r role · d dispatcher\n"
    "s summariser · m decision model · p pin the newest session · q quit"
)
_TIERS = {
    "S     the strongest, for code and depth": "S",
    "A     for most work": "A",
    "B     the middle of the range": "B",
    "C     fast and cheap": "C",
    "pass  never chosen automatically": "pass",
    "none  leave it to the catalog": "",
}
_WIDEST_NAME = 60


class Picker:
    """The interactive list of models. Each action saves at once, and returns a message for the user."""

    def __init__(self, context: CliContext) -> None:
        self._context = context
        self._keyboard = create_input()
        self._cursor = 0
        self._on_list: dict[str, Callable[[], str]] = {"a": self._add, "m": self._decision}
        self._on_model: dict[str, Callable[[str], str]] = {
            "x": self._remove,
            "K": lambda name: self._move(name, -1),
            "J": lambda name: self._move(name, 1),
            "s-up": lambda name: self._move(name, -1),
            "s-down": lambda name: self._move(name, 1),
            "t": self._tier,
            "enter": self._tier,
            "r": self._role,
            "d": self._dispatcher,
            "s": self._summariser,
            "p": lambda name: pin_session(context, name),
        }

    def run(self) -> None:
        """Shows the list until the user quits."""
        with self._keyboard.raw_mode():  # A key pressed between two menus must not be echoed.
            self._loop()

    def _loop(self) -> None:
        message = " ".join(listing.remarks(self._context.settings()))
        while True:
            self._registry = self._context.settings().registry
            names = list(self._registry.models)
            head, *rows = self._table()
            hint = f"\n{line(message)}\n{_HINT}"
            menu = Menu(f"  {head}", rows, hint, at=self._cursor, keys=["q", *self._on_list, *self._on_model])
            if (key := menu.run()) in ("", "q"):
                return
            self._cursor = menu.current or 0
            try:
                if key in self._on_list:
                    message = self._on_list[key]()
                else:
                    message = self._on_model[key](names[self._cursor]) if names else "Add a model first."
            except PointsmanError as error:
                message = error.message

    def _table(self) -> list[str]:
        assignments = listing.assignments(self._registry)
        table = [[*listing.COLUMNS[:2], "Duties", *listing.COLUMNS[2:]]]
        for name, model in self._registry.models.items():
            cells = [line(cell) for cell in listing.cells(model)]
            table.append([*cells[:2], ", ".join(job for job in assignments if assignments[job] == name), *cells[2:]])
        widths = [min(max(map(cell_len, column)), _WIDEST_NAME) for column in zip(*table, strict=True)]
        return ["  ".join(map(set_cell_size, row, widths)) for row in table]

    def _save(self, change: edits.Change, message: str) -> str:
        self._context.edit(change)
        return message

    def _add(self) -> str:
        if self._registry.endpoint_mode:
            return "An endpoint's models are all listed already."
        saved = self._context.settings().providers
        known = sorted(
            (name for name, known in KNOWN.items() if known.starters or known.runtime),
            key=lambda n: KNOWN[n].key_env not in os.environ,
        )
        own = [name for name, provider in saved.items() if not provider.gateway]
        options = [*own, *(name for name in known if name not in saved), "another"]
        if not (provider := choose("Add from which provider?", options)):
            return ""
        if provider == "another":
            return "Quit, then run: pointsman model add NAME --url URL --key-env VARIABLE"
        with self._keyboard.cooked_mode():  # Ctrl-C works while it waits, and a key_command may ask a question.
            listed = adding.offered_models(self._context, provider, {})
        offered = [name for name in listed if name not in self._registry.models]
        if not offered:
            return f"Every model of {provider} is registered already."
        if not (names := adding.pick(offered)):
            return ""
        self._cursor = len(self._registry.models)
        return self._save(edits.add(names), f"Added {', '.join(names)}.")

    def _remove(self, name: str) -> str:
        change = edits.remove(self._registry, [name])
        if choose(f"Remove {line(name)}, with its settings?", ["no", "yes"]) != "yes":
            return ""
        return self._save(change, f"Removed {name}.")

    def _move(self, name: str, step: int) -> str:
        names = [other for other in self._registry.models if other != name]
        if self._registry.endpoint_mode:  # It has no order, only a model that serves.
            self._cursor = 0
            return self._save(edits.priority(self._registry, [name]), f"{name} is remembered for this endpoint.")
        before = self._cursor
        self._cursor = max(0, min(self._cursor + step, len(names)))
        names.insert(self._cursor, name)
        return self._save(edits.priority(self._registry, names[: max(before, self._cursor) + 1]), "")

    def _tier(self, name: str) -> str:
        model = self._registry.models[name]
        current = next(option for option, tag in _TIERS.items() if tag == ("pass" if model.tagged_pass else model.tier))
        if not (option := choose(f"The tier of {line(name)}", list(_TIERS), current=current)):
            return ""
        return self._save(edits.tier(self._registry, name, _TIERS[option]), f"Set the tier of {name}.")

    def _role(self, name: str) -> str:
        if not (role := choose(f"Give {line(name)} which role, or take which away?", ROLES)):
            return ""
        return self._toggle(role, name, lambda holder: edits.role(self._registry, role, holder))

    def _dispatcher(self, name: str) -> str:
        return self._toggle("dispatcher", name, lambda holder: edits.dispatcher(self._registry, holder))

    def _summariser(self, name: str) -> str:
        return self._toggle("summariser", name, lambda holder: edits.summary(self._registry, holder))

    def _toggle(self, job: str, name: str, change: Callable[[str], edits.Change]) -> str:
        held = listing.assignments(self._registry).get(job) == name
        return self._save(change("" if held else name), f"{job}: {'not set by you' if held else name}.")

    def _decision(self) -> str:
        current = self._context.settings().config.decision_model
        options = list(dict.fromkeys(["builtin", "off", current, "a hosted one"]))
        if not (option := choose("The decision model", options, current=current)):
            return ""
        if option == options[-1]:
            return "Quit, then run: pointsman model decision PROVIDER@MODEL"
        return self._save(edits.decision(option), f"decision: {option}.")
