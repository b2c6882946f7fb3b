"""What the server allows a caller."""

import socket
from contextlib import suppress
from urllib.parse import urlsplit

from pointsman.testing import Say
from pointsman.web import callers


def test_headers_without_end_are_refused(rig):
    router, sent = rig(), 0
    with socket.create_connection(("127.0.0.1", urlsplit(router.url).port), timeout=20) as connection:
        connection.sendall(b"POST /v1/responses HTTP/1.1\r\n")
        with suppress(ConnectionError):
            while sent < 64 * callers.MAX_HEAD:
                sent += connection.send(b"x-a: " + b"b" * 60_000 + b"\r\n")
    assert sent < 64 * callers.MAX_HEAD
    assert router.ask().status_code == 200


def test_a_body_larger_than_the_limit_on_headers_is_served(rig):
    assert rig().ask(padding="x" * 3 * callers.MAX_HEAD).status_code == 200


def test_waiting_for_a_slow_model_is_not_held_against_the_caller(rig, fake, monkeypatch):
    monkeypatch.setattr(callers, "PATIENCE", 0.3)
    fake.default = Say("Late", delay=0.8)
    assert "Late" in rig().ask().text
