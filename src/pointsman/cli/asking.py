"""Questions to the person at the terminal."""

import sys

import click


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
        key = sys.stdin.buffer.read(2**16).decode("utf-8-sig", errors="replace").strip()
    if not key:
        raise click.ClickException("No key was given. Run this at a terminal, or pipe the key in.")
    if not (key.isascii() and key.isprintable()) or " " in key:
        raise click.ClickException("That is not a key: it has spaces, lines or unusual characters. Give the key alone.")
    return key
