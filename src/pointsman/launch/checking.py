"""Cheap first: an agent tries a cheap setting, and starts afresh on the working one if a check fails."""

import os
import secrets
import shutil
import sys
from collections.abc import Callable
from contextlib import suppress
from datetime import datetime
from subprocess import DEVNULL
from tempfile import TemporaryFile
from typing import IO

from msgspec import Struct
from msgspec.structs import replace

from pointsman.errors import PointsmanError
from pointsman.launch.checkpoint import Checkpoint, GitError
from pointsman.launch.replayed_input import ReplayedInput
from pointsman.launch.runner import Runner
from pointsman.policy import AUTO_CHEAP_FIRST, AUTO_WORKING

CHECK_FAILED = 3
NOT_UNDONE = 4

_CANNOT_START = (126, 127)
"""A shell's exit codes for a command that is not executable, or not found."""
_STANDARD_ERROR = 2


class RunOutcome(Struct, frozen=True):
    """How one run of the agent and its check ended."""

    code: int
    """The launcher's exit code, if this run is the last."""
    words: str
    worth_retrying: bool = False


class CheckedRun:
    """The runs of one `pointsman run --check`."""

    def __init__(self, runner: Runner, check: str, say: Callable[[str], None]) -> None:
        self._runner = runner
        self._check = check
        self._say = say
        self._input = ReplayedInput()
        self.report: list[str] = []
        """What happened, in order."""

    def once(self, model: str, why: str) -> int:
        """Runs and checks the agent one time, for the reason given. Returns the exit code."""
        self.report.append(f"There is no cheap attempt, since {why}.")
        return self._last(self._attempt(model))

    def cheap_first(self, checkpoint: Checkpoint) -> int:
        """Runs the cheap attempt, and if that fails undoes it and runs the working setting. Returns the exit code."""
        expected = self._runner.context.launch.expected
        if expected.get(AUTO_CHEAP_FIRST) == expected.get(AUTO_WORKING):
            return self.once(AUTO_WORKING, "no setting is enough cheaper than the working one")
        with TemporaryFile() as output:  # Standard output is for the run whose work is kept.
            first = self._attempt(AUTO_CHEAP_FIRST, output)
            _copy(output, sys.stderr.buffer if first.worth_retrying else sys.stdout.buffer)
        if not first.worth_retrying:
            return self._last(first)
        ref = f"refs/pointsman/attempts/{datetime.now():%Y%m%d-%H%M%S}-{secrets.token_hex(2)}"
        try:
            set_aside = checkpoint.save_and_undo(ref)
        except GitError as error:
            self.report.append(
                f"{first.words} It could not be undone: {error.message}. Whatever was removed is in {ref}."
            )
            return NOT_UNDONE
        self.report.append(
            f"{first.words} It was undone, and is saved as {ref}{''.join(f' and in {one}' for one in set_aside)}."
        )
        os.chdir(self._runner.folder)  # The attempt may have moved the folder that this process was in.
        if number := self._runner.supervisor.stopped_by:
            self.report.append("The run was interrupted before the second attempt.")
            return 128 + number
        self._say(f"Pointsman: {self.report[-1]} Starting afresh on the working setting.")
        return self._last(self._attempt(AUTO_WORKING))

    def _attempt(self, model: str, output: IO[bytes] | None = None) -> RunOutcome:
        with self._input.pipe() as stdin:
            code = self._runner.run(model, stdin=stdin, stdout=output)
        served = self._served()
        outcome = self._judge(code, reached_a_model=bool(served))
        if served and (outcome.worth_retrying or not outcome.code):
            self._record(model, served, passed=not outcome.code)
        return replace(outcome, words=f"The attempt{f' on {served}' * bool(served)} {outcome.words}.")

    def _judge(self, code: int, *, reached_a_model: bool) -> RunOutcome:
        """Runs the check after the agent has exited with this code, if it may have done its task."""
        runner = self._runner
        supervisor = runner.supervisor
        if supervisor.stopped_by:
            return RunOutcome(128 + supervisor.stopped_by, "was interrupted")
        if code:
            return RunOutcome(code, f"failed: {runner.agent.title} exited with {code}", worth_retrying=reached_a_model)
        if not runner.folder.is_dir():
            return RunOutcome(CHECK_FAILED, f"removed {runner.folder}, where the check runs", worth_retrying=True)
        environ = runner.context.environ
        code = supervisor.run(self._check, environ, folder=runner.folder, stdin=DEVNULL, stdout=_STANDARD_ERROR)
        if supervisor.stopped_by:
            return RunOutcome(128 + supervisor.stopped_by, "was interrupted")
        if code in _CANNOT_START:
            return RunOutcome(code, f"is not checked: the check could not start (exit code {code})")
        if code:
            return RunOutcome(CHECK_FAILED, f"failed the check (exit code {code})", worth_retrying=True)
        return RunOutcome(0, "passed the check")

    def _last(self, outcome: RunOutcome) -> int:
        self.report.append(outcome.words + " Its changes are left in place." * bool(outcome.code))
        return outcome.code

    def _served(self) -> str:
        """Returns the model that last answered the agent, or an empty string."""
        with suppress(PointsmanError):
            return self._runner.totals().latest
        return ""

    def _record(self, asked: str, served: str, *, passed: bool) -> None:
        launch = self._runner.context.launch
        expected = launch.expected.get(asked)
        effort = expected.effort if expected and expected.model == served else None
        with suppress(PointsmanError):  # The summary says so if the router has gone.
            result = {"model": served, "effort": effort, "passed": passed}
            self._runner.link.call("POST", f"/v1/launch/{launch.id}/check", object, body=result)


def _copy(output: IO[bytes], stream: IO[bytes]) -> None:
    output.seek(0)
    with suppress(OSError):  # Its reader may have gone.
        shutil.copyfileobj(output, stream)
        stream.flush()
