"""What a command takes from its user: answers, keys and messages."""

import os
import sys
from collections.abc import Iterable

import click

from pointsman.cli.text import decoded


def at_terminal() -> bool:
    return sys.stdin.isatty() and sys.stderr.isatty()


def consent(question: str) -> bool:
    """No unless a person says yes. What was typed before the question appeared is not an answer to it."""
    if not at_terminal():
        return False
    from prompt_toolkit.input import create_input

    keyboard = create_input()
    with keyboard.raw_mode():
        while keyboard.read_keys():
            pass
    try:
        return click.confirm(question, err=True)
    except click.Abort:
        click.echo(err=True)
        return False


def refuse_arguments(context: click.Context) -> None:
    """The usual message would repeat them, and one is probably a key."""
    if context.args:
        raise click.UsageError(
            "A key is never taken as an argument, where other users and your history would see it. "
            "Leave it out to be asked for it, or pipe it in."
        )


def secret(label: str) -> str:
    """From a prompt that shows nothing, or else from standard input."""
    if sys.stdin.isatty():
        key: str = click.prompt(label, hide_input=True, err=True).strip()
    else:
        key = decoded(sys.stdin.buffer.read(2**16)).strip()
    if not key:
        raise click.ClickException("No key was given. Run this at a terminal, or pipe the key in.")
    if not (key.isascii() and key.isprintable()) or " " in key:
        raise click.ClickException("That is not a key: it has spaces, lines or unusual characters. Give the key alone.")
    return key


def typed(arguments: Iterable[str]) -> str:
    return decoded(os.fsencode(" ".join(arguments)))


def piped() -> str:
    from pointsman.dialects import MAX_BODY

    data = sys.stdin.buffer.read(MAX_BODY + 1)
    if len(data) > MAX_BODY:
        raise click.ClickException(f"The input is larger than {MAX_BODY // 2**20} MiB. Send a part of it.")
    return decoded(data)
