"""A real terminal: a tmux server of its own, on a private socket."""

import os
import shlex
import shutil
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager

import pytest


class Terminal:
    def __init__(self, socket):
        self._socket = socket

    def tmux(self, *arguments):
        command = ["tmux", "-u", "-f", os.devnull, "-S", self._socket, *arguments]
        return subprocess.check_output(command, encoding="utf-8")

    def screen(self, *flags):
        return self.tmux("capture-pane", "-p", "-J", "-S", "-200", *flags)

    def press(self, *keys):
        self.tmux("send-keys", *keys)

    def enter(self, text):
        self.tmux("send-keys", "-l", text)
        self.press("Enter")

    def until(self, holds):
        deadline = time.monotonic() + 60
        while not holds(screen := self.screen()):
            assert time.monotonic() < deadline, f"the screen stayed:\n{screen}"
            time.sleep(0.02)
        return screen

    def shows(self, text, times=1):
        return self.until(lambda screen: screen.count(text) >= times)

    def say(self, text):
        """At the chat's prompt, once it is there."""
        self.until(lambda screen: screen.rstrip().endswith("\n>"))
        self.enter(text)
        self.until(lambda screen: text in screen)


@contextmanager
def terminal(*arguments):
    """Runs `pointsman` in 80 columns, then shows `exit STATUS`."""
    if not shutil.which("tmux"):
        if os.environ.get("CI") == "true" and sys.platform != "win32":
            pytest.fail("CI must install tmux")
        pytest.skip("needs tmux")
    command = shlex.join([sys.executable, "-m", "pointsman", *arguments])
    with tempfile.TemporaryDirectory() as folder:  # A socket's path must be short.
        screen = Terminal(f"{folder}/tmux")
        # The first line keeps the program off the top row, where tmux takes an erasure for scrolling.
        script = f"trap : INT; echo; {command}; echo exit $?; exec cat"
        screen.tmux("new-session", "-d", "-x", "80", "-y", "24", "sh", "-c", script)
        try:
            yield screen
        finally:
            screen.tmux("kill-server")
