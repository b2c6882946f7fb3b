"""`pointsman demo`, as a process."""

import json
import os
import re
import signal
import subprocess
import sys

import httpx2
import pytest

DEMO = [sys.executable, "-c", "from pointsman.cli import main; main()", "demo"]


@pytest.fixture
def scratch(tmp_path, monkeypatch):
    (folder := tmp_path / "scratch").mkdir()
    for name in ("TMPDIR", "TEMP"):
        monkeypatch.setenv(name, str(folder))
    return folder


def test_it_shows_routing_an_overflow_and_a_rescue_and_leaves_the_users_files_alone(home, scratch, monkeypatch):
    home.mkdir()
    (home / "config.json").write_text("{ broken, and never read")
    monkeypatch.setenv("POINTSMAN_ENDPOINT_URL", "not even a URL")
    shown = json.loads(subprocess.check_output([*DEMO, "--json"]))
    requests = shown["requests"]
    assert shown["simulated"] and {request["outcome"] for request in requests} == {"ok"}
    easy, _, hard, *_ = (request["decision"]["tier"] for request in requests)
    assert easy in "BC" and hard == "S"
    rescues = [request for request in requests if request["rescued"]]
    assert [request["attempts"][0]["failure"]["kind"] for request in rescues] == ["overflow", "rate_limit"]
    assert all(request["model"] != request["chosen"] for request in rescues)
    assert rescues[-1]["chosen"] in [rejection["model"] for rejection in requests[-1]["decision"]["rejected"]]
    assert (os.listdir(home), os.listdir(scratch)) == (["config.json"], [])


@pytest.mark.skipif(sys.platform == "win32", reason="needs a pseudo-terminal")
def test_at_a_terminal_it_serves_a_filled_page_until_interrupted(home, scratch, monkeypatch):
    monkeypatch.setenv("NO_COLOR", "1")
    ours, theirs = os.openpty()
    with open(ours, "rb", buffering=0) as screen, subprocess.Popen(DEMO, stdout=theirs, stderr=theirs) as demo:
        os.close(theirs)
        try:
            said = ""
            while "Ctrl-C" not in said:
                said += screen.readline().decode()
            origin, token = re.search(r"(http://127\.0\.0\.1:\d+)/\?key=([\w-]+)", said).groups()
            state, calls, spend = (
                httpx2.get(f"{origin}/page/{part}?key={token}").json() for part in ("state", "calls", "spend")
            )
        finally:
            demo.send_signal(signal.SIGINT)
        assert demo.wait() == 0
    assert "simulated" in said.splitlines()[0] and "simulated" in state["notice"]
    assert calls["count"] >= 50 and len(spend["chart"]["points"]) >= 20
    assert (home.exists(), os.listdir(scratch)) == (False, [])
