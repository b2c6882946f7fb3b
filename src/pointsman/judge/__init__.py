"""The verdict on a user turn, from the built-in judge, a dispatcher, a difficulty judge or a hosted decision model."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from pointsman.judge.bench import local_verdict, remote_verdict
    from pointsman.judge.command import explain_command

__all__ = ["explain_command", "local_verdict", "remote_verdict"]

_HOMES = {"local_verdict": "bench", "remote_verdict": "bench", "explain_command": "command"}


def __getattr__(name: str) -> object:
    # The policy imports `judge.verdict`, and the judges import the policy's tables, so they load on first use.
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    value = globals()[name] = getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
    return value
