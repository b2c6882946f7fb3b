"""Pins, launches and cache warmth outlast a router, and routers on one home share them."""

import json
import os
import signal
import sqlite3
import subprocess
import sys
from contextlib import closing, contextmanager

import httpx2
import pytest

from pointsman import PointsmanError, Router
from pointsman.state_store import FILE_NAME, StateStore, file, store
from pointsman.testing import Say
from tests.support.rig import TOKEN, configure, eventually, wire_request

SESSION = {"x-pointsman-session": "work"}
HELLO = {"messages": [{"role": "user", "content": "Hello"}]}


@contextmanager
def killed_router(home):
    """A `pointsman serve` that ends by `kill -9`."""
    command = [sys.executable, "-u", "-m", "pointsman", "serve", "--port", "0"]
    with subprocess.Popen(command, env={**os.environ, "POINTSMAN_TOKEN": TOKEN}, stdout=subprocess.PIPE) as process:
        try:
            origin = process.stdout.readline().split()[4].decode().rstrip(".")
            with httpx2.Client(base_url=origin, headers={"authorization": f"Bearer {TOKEN}"}, timeout=30) as http:
                yield http
        finally:
            process.send_signal(signal.SIGKILL)


def saved(home, table):
    with closing(sqlite3.connect(home / FILE_NAME)) as db:
        return dict(db.execute(f"SELECT key, value FROM {table}"))


def test_a_pin_a_launch_and_a_warm_cache_outlast_kill_9(fake, home, rig):
    home.mkdir()
    (home / "config.json").write_text(json.dumps(configure(fake)))
    path, body = wire_request("chat", "SECRET words " * 2000)
    with killed_router(home) as http:
        launch = http.post("/v1/launch", json={"folder": "/work"}).json()["id"]
        http.post(path, json=body, headers=SESSION).raise_for_status()
        eventually(lambda: "conversation/work" in saved(home, "cache"))
        http.post("/v1/session/work", json={"model": "three@c"}).raise_for_status()
    router = rig()
    assert router.ask(headers=SESSION).headers["x-pointsman-model"] == "three@c"
    assert router.row().snapshot.conversation.warm["one@a"].tokens > 4000
    assert router.http.get(f"/v1/launch/{launch}").status_code == 200
    assert all(b"SECRET" not in path.read_bytes() for path in home.glob(f"{FILE_NAME}*"))
    assert (home / FILE_NAME).stat().st_mode & 0o777 == 0o600


def test_routers_on_one_home_share_a_pin_from_the_next_request_on(fake, rig):
    first = rig()
    with Router.load(configure(fake)) as second:
        for pinned in ("two@b", "three@c", "two@b"):
            first.ask(headers=SESSION)
            second.set_session("work", model=pinned)
            assert first.ask(headers=SESSION).headers["x-pointsman-model"] == pinned
        first.http.post("/v1/session/work", json={"reasoning": "high"})
        decision = second.decide(HELLO, headers=SESSION)
        assert (decision.model, decision.effort) == ("two@b", "high")


def test_no_number_of_newer_sessions_evicts_a_pin(fake, home, monkeypatch):
    monkeypatch.setattr(store, "MAX_IN_MEMORY", 50)
    monkeypatch.setattr(file, "MAX_CACHED", 50)
    with Router.load(configure(fake)) as router:
        router.set_session("work", model="three@c")
        for number in range(200):
            router.set_session(f"newer-{number}", model="two@b")
        assert router.decide(HELLO, headers=SESSION).model == "three@c"
    assert len(saved(home, "cache")) == 50


def test_requests_are_served_while_another_program_holds_the_lock(fake, home, rig):
    router = rig()
    router.ask(headers=SESSION)
    router.http.post("/v1/session/work", json={"model": "three@c"})
    with closing(sqlite3.connect(home / FILE_NAME, isolation_level=None)) as db:
        db.execute("BEGIN EXCLUSIVE")
        assert [router.ask(headers=SESSION).headers["x-pointsman-model"] for _ in range(3)] == ["three@c"] * 3


@pytest.mark.parametrize("damage", ["garbage", "newer format"])
def test_a_session_whose_pin_cannot_be_read_is_refused(fake, home, rig, damage):
    with Router.load(configure(fake)) as earlier:
        earlier.set_session("work", model="three@c")
    if damage == "garbage":
        (home / FILE_NAME).write_bytes(b"not a database" * 100)
    else:
        with closing(sqlite3.connect(home / FILE_NAME)) as db:
            db.execute("PRAGMA user_version = 99")
    router = rig()
    reply = router.ask(headers=SESSION)
    assert (reply.status_code, reply.json()["error"]["code"]) == (503, "state_unavailable")
    assert "aside" in reply.text and not fake.received
    assert router.ask().status_code == 200


def test_a_choice_that_cannot_be_saved_is_refused_and_requests_are_still_served(fake, home, monkeypatch):
    home.mkdir()
    (home / "file").touch()
    monkeypatch.setenv("POINTSMAN_HOME", str(home / "file" / "below"))
    fake.script("a", Say("Hi"))
    with Router.load(configure(fake, ledger={"enabled": False})) as router:
        with pytest.raises(PointsmanError, match="state store"):
            router.set_session("work", model="three@c")
        assert router.complete(HELLO, headers=SESSION).decision.model == "one@a"


def test_changes_from_many_processes_are_all_kept(tmp_path):
    state = StateStore(tmp_path / FILE_NAME)
    counts = state.choices("count", int)
    counts.update("n", lambda _: 0)
    program = (
        "import pathlib, sys; from pointsman.state_store import StateStore\n"
        "counts = StateStore(pathlib.Path(sys.argv[1])).choices('count', int)\n"
        "for _ in range(100): counts.update('n', lambda n: n + 1)"
    )
    workers = [subprocess.Popen([sys.executable, "-c", program, tmp_path / FILE_NAME]) for _ in range(3)]
    assert [worker.wait() for worker in workers] == [0] * 3
    state.refresh()
    assert counts.get("n") == 300
