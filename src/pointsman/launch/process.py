"""Running an agent as if the shell had: it gets our streams and our signals, and we take its exit code."""

import os
import signal
import subprocess
import sys
from collections.abc import Mapping, Sequence
from contextlib import ExitStack, suppress

from pointsman.errors import PointsmanError

_TYPED = ("SIGINT", "SIGQUIT", "SIGBREAK")
"""A terminal sends these to the agent as well as to us."""
_SENT = ("SIGTERM", "SIGHUP", "SIGUSR1", "SIGUSR2")


def run(command: Sequence[str], environ: Mapping[str, str]) -> int:
    """The exit code as a shell reports it: 128 + N for an agent that signal N ended."""
    child: subprocess.Popen[bytes] | None = None
    early: list[int] = []

    def pass_on(number: int, _frame: object) -> None:
        if child is None:
            early.append(number)
        elif not (signal.Signals(number).name in _TYPED and _in_foreground()):
            child.send_signal(number)  # Twice would not do: to most agents a second Ctrl-C means "quit".

    with ExitStack() as stack:
        for number in signal.Signals:
            if number.name in (*_TYPED, *_SENT) and signal.getsignal(number) != signal.SIG_IGN:  # As under nohup.
                stack.callback(signal.signal, number, signal.signal(number, pass_on))
        try:
            child = subprocess.Popen(command, env=environ, close_fds=False)  # Keeps a shell's `<(...)` readable.
        except OSError as error:
            raise PointsmanError(f"Cannot start {command[0]}: {error.strerror}. Try installing it again.") from None
        for missed in early:
            child.send_signal(missed)
        code = child.wait()
    return code if code >= 0 else 128 - code


def _in_foreground() -> bool:
    if sys.platform == "win32":
        return True
    for stream in range(3):
        with suppress(OSError):
            return os.tcgetpgrp(stream) == os.getpgrp()
    return False
