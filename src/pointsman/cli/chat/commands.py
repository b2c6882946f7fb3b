"""The slash commands."""

from collections.abc import Callable

import click

from pointsman.cli import advice, keys, login, logout
from pointsman.cli.chat.choices import ChatChoices
from pointsman.cli.chat.reply_view import print_note
from pointsman.cli.chat.session import ChatSession
from pointsman.cli.explain import describe
from pointsman.cli.menu import choose
from pointsman.cli.output import print_table
from pointsman.cli.text import counted, plain, usd
from pointsman.cli.user_input import at_terminal
from pointsman.config import edits
from pointsman.config.validation import suggestion
from pointsman.errors import PointsmanError, RequestError
from pointsman.ledger.row import AttemptRecord
from pointsman.router.sessions import LEVELS

HELP = {
    "/model [MODEL|VENDOR|auto]": "Pin a model or a vendor, or neither.",
    "/model dispatch [MODEL|none]": "Set the dispatcher.",
    "/effort [LEVEL|auto]": "Set how hard the model thinks.",
    "/why": "Explain the last choice.",
    "/cost": "Show what this chat has used.",
    "/apikeys [add|validate|delete VENDOR]": "Show or manage your own keys.",
    "/login URL": "Sign in to a gateway.",
    "/logout": "Sign out of it.",
    "/clear": "Forget the conversation so far.",
    "/help": "Show this list.",
    "/quit": "Leave, as Ctrl-D does.",
}
_KEYS = "Ctrl-C stops a reply. Alt-Enter starts a new line. Begin with // to send a message that starts with /."


class Commands:
    """Runs the slash commands of one chat."""

    def __init__(self, chat: ChatSession, choices: ChatChoices) -> None:
        self._chat = chat
        self._choices = choices
        self._context = chat.context
        self._handlers: dict[str, Callable[[list[str]], None]] = {
            "/model": self._model,
            "/effort": self._effort,
            "/why": self._why,
            "/cost": self._cost,
            "/apikeys": self._apikeys,
            "/login": lambda words: self._run_cli_command("/login", login.command, words),
            "/logout": lambda words: self._run_cli_command("/logout", logout.command, words),
            "/clear": self._clear,
            "/help": self._help,
            "/quit": self._quit,
            "/exit": self._quit,
        }

    def run(self, typed: str) -> bool:
        """Runs one typed command, and returns whether it worked. Raises `EOFError` for `/quit`."""
        name, *words = typed.split()
        try:
            if name not in self._handlers:
                hint = suggestion(name, self._handlers) or "."
                raise RequestError(f"There is no command {name}{hint} /help lists them, and // sends a leading slash.")
            self._handlers[name](words)
        except PointsmanError as error:
            print_note(f"■ {error.message}", "red")
        except click.ClickException as error:
            print_note(f"■ {error.format_message()}", "red")
        except (click.Abort, KeyboardInterrupt):
            print_note("Cancelled.")
        else:
            return True
        return False

    def completions(self, before: list[str]) -> list[str]:
        """Returns the words that may follow those typed so far."""
        match before:
            case []:
                return list(self._handlers)
            case ["/model"]:
                return [*self._choices.options(), "dispatch"]
            case ["/model", "dispatch"]:
                return self._dispatchers()
            case ["/effort"]:
                return list(LEVELS)
            case ["/apikeys"]:
                return list(keys.command.commands)
        return []

    def _model(self, words: list[str]) -> None:
        choices = self._choices
        if words[:1] == ["dispatch"]:
            self._dispatch(words[1:])
            return
        self._context.settings()
        if word := _argument_or_menu(words, "Which model, or whose?", choices.options(), choices.current):
            choices.pin(word)
            choices.remember()
        print_note(choices.describe())

    def _dispatchers(self) -> list[str]:
        return ["none", *self._context.engine.settings().registry.models]

    def _dispatch(self, words: list[str]) -> None:
        registry = self._context.settings().registry
        if registry.endpoint_mode:
            raise RequestError("An endpoint has no dispatcher. Unset POINTSMAN_ENDPOINT_URL to use one.")
        if word := _argument_or_menu(words, "Which dispatcher?", self._dispatchers(), registry.dispatcher):
            self._context.edit(edits.dispatcher(registry, "" if word == "none" else word))
        print_note(f"The dispatcher is {self._context.settings().registry.dispatcher or 'not set'}.")

    def _effort(self, words: list[str]) -> None:
        if word := _argument_or_menu(words, "Which effort?", list(LEVELS), self._choices.effort):
            self._choices.set_effort(word)
        print_note(f"The effort is {self._choices.effort}.")

    def _why(self, _words: list[str]) -> None:
        decision = self._chat.decision
        click.echo(plain(describe(decision)) if decision else "No model has been chosen yet. Send a message first.")

    def _cost(self, _words: list[str]) -> None:
        attempts = [attempt for row in self._chat.rows for attempt in row.attempts if attempt.usage]
        groups: dict[str, list[AttemptRecord]] = {}
        for attempt in attempts:
            groups.setdefault(attempt.model + f" ({attempt.job})" * (attempt.job != "work"), []).append(attempt)
        rows = ([name, *_usage_cells(group)] for name, group in {**groups, "Total": attempts}.items())
        print_table(["Model", "Calls", "In", "Cached", "Out", "Cost"], rows)

    def _apikeys(self, words: list[str]) -> None:
        providers = self._context.source.current().providers.values()
        for provider in providers if not words else ():
            if advice.lacks_key(provider):
                print_note(f"{provider.name} has no key. {advice.for_key(provider)}", "")
            elif not provider.gateway:
                held = counted(len(provider.keys), "key") if provider.keys else "no key, and is called without one"
                print_note(f"{provider.name} has {'a key_command' if provider.key_command else held}.", "")
        if words or not providers or any(provider.gateway for provider in providers):
            self._run_cli_command("/apikeys", keys.command, words)

    def _run_cli_command(self, name: str, command: click.Command, words: list[str]) -> None:
        try:
            command.main(words, name, standalone_mode=False, obj=self._context)
        finally:
            for provider in self._context.source.current().providers:
                self._context.engine.live_settings.invalidate(provider)  # Who pays for a model may have changed.

    def _clear(self, _words: list[str]) -> None:
        self._chat.history.clear()
        print_note("The conversation is forgotten.")

    def _help(self, _words: list[str]) -> None:
        print_table(["Command", "What it does"], HELP.items(), names=2)
        print_note(_KEYS)

    def _quit(self, _words: list[str]) -> None:
        raise EOFError


def _argument_or_menu(words: list[str], question: str, options: list[str], current: str) -> str | None:
    """Returns a command's argument. With none, it asks at a terminal."""
    if words:
        return " ".join(words)
    return choose(question, options, current=current) if at_terminal() else None


def _usage_cells(attempts: list[AttemptRecord]) -> list[str]:
    used = [attempt.usage for attempt in attempts if attempt.usage]
    counts = [len(used), *(sum(getattr(usage, name) for usage in used) for name in ("input", "cache_read", "output"))]
    known = sum(attempt.cost or 0 for attempt in attempts)
    if any(attempt.cost is None for attempt in attempts):
        return [*(f"{count:,}" for count in counts), f"{usd(known)} + unknown" if known else "unknown"]
    return [*(f"{count:,}" for count in counts), usd(known)]
