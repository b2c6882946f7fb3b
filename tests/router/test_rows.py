"""Every request gets a ledger row that says what happened."""

import pytest

from pointsman import judge
from pointsman.testing import Fail


@pytest.mark.parametrize(
    "body",
    [
        b'{"model": "auto", "messages": [',
        b'{"model": "auto", "messages": [{"role": "user", "content": "Hi"}], "pointsman": 3}',
    ],
)
def test_a_malformed_request_gets_a_row_and_an_id(rig, body):
    router = rig()
    headers = {"content-type": "application/json", "x-pointsman-session": "work"}
    reply = router.http.post("/v1/chat/completions", content=body, headers=headers)
    row = router.row()
    assert (reply.status_code, row.status, row.outcome, row.signals.session) == (400, 400, "error", "work")
    assert reply.headers["x-pointsman-request-id"] == row.id


def test_an_os_error_inside_the_router_is_not_taken_for_a_hang_up(rig, monkeypatch):
    def broken(*_, **__):
        raise OSError("no such file")

    monkeypatch.setattr(judge, "verdict_without_call", broken)
    router = rig()
    assert router.ask().status_code == 500
    assert (router.row().outcome, router.row().error) == ("error", "internal_error")


def test_changing_a_tier_does_not_end_a_cooldown(rig, fake):
    router = rig()
    fake.script("a", Fail(429, retry_after=60))
    router.ask()
    router.http.post("/v1/model/tier", json={"model": "one@a", "tier": "S"}).raise_for_status()
    router.ask()
    assert fake.models_called == ["a", "b", "b"]


def test_an_edit_is_refused_while_the_file_is_gone(rig):
    router = rig()
    router.ask()
    router.path.unlink()
    reply = router.http.post("/v1/model/tier", json={"model": "one@a", "tier": "S"})
    assert reply.status_code == 400 and "gone" in reply.text and not router.path.exists()
