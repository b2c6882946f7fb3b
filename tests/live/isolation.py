"""Third-party agents run with loopback as their only network, and leave no process behind."""

import functools
import os
import shutil
import socket
import subprocess
import sys
from pathlib import Path

import pytest

_INSIDE = "ISOLATED_TEST"
_UNSHARE = ["unshare", "--map-root-user", "--net", "--pid", "--mount-proc", "--fork", "--kill-child"]


def isolated(test):
    """Runs the test again in namespaces of its own, with nothing of the environment but PATH."""

    @functools.wraps(test)
    def outside_or_in(*args, tmp_path, **fixtures):
        if _INSIDE in os.environ:
            assert [name for _, name in socket.if_nameindex()] == ["lo"]
            test(*args, tmp_path=tmp_path, **fixtures)
            return
        if not (shutil.which("unshare") and shutil.which("ip")):
            pytest.skip("needs Linux, with unshare and ip")
        node = os.environ["PYTEST_CURRENT_TEST"].removesuffix(" (call)")
        again = [sys.executable, "-m", "pytest", node, "-m", "live", "--tb=short", f"--basetemp={tmp_path}/in"]
        done = subprocess.run(
            [*_UNSHARE, "sh", "-c", 'ip link set lo up && "$@"', "sh", *again, "-p", "no:cacheprovider"],
            env={"PATH": os.environ["PATH"], "HOME": str(tmp_path), "LANG": "C.UTF-8", _INSIDE: "1"},
            cwd=Path(__file__).parents[2],
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
        )
        if done.returncode or " 1 passed" not in done.stdout:
            pytest.fail(done.stdout + done.stderr, pytrace=False)

    return outside_or_in
