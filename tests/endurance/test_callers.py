"""What the server allows a caller."""

import gzip
import json
import random
import re
import socket
import time
import zlib
from contextlib import suppress
from functools import partial
from http.client import HTTPResponse
from itertools import pairwise
from urllib.parse import urlsplit

import brotli
import pytest
import zstandard

from pointsman.dialects import MAX_BODY
from pointsman.server import RouterApp
from pointsman.testing import Say
from pointsman.web import asgi
from pointsman.web.connection import MAX_HEAD
from pointsman.web.serving import serving
from tests.support.rig import TOKEN, eventually, wire_request


def test_headers_without_end_are_refused(rig):
    router = rig()
    sent = 0
    with socket.create_connection(("127.0.0.1", urlsplit(router.url).port), timeout=20) as connection:
        connection.sendall(b"POST /v1/responses HTTP/1.1\r\n")
        with suppress(ConnectionError):
            while sent < 64 * MAX_HEAD:
                sent += connection.send(b"x-a: " + b"b" * 60_000 + b"\r\n")
    assert sent < 64 * MAX_HEAD
    assert router.ask().status_code == 200


def test_a_body_larger_than_the_limit_on_headers_is_served(rig):
    assert rig().ask(padding="x" * 3 * MAX_HEAD).status_code == 200


def test_waiting_for_a_slow_model_is_not_held_against_the_caller(rig, fake, monkeypatch):
    monkeypatch.setattr(asgi, "CLIENT_TIMEOUT", 0.3)
    fake.default = Say("Late", delay=0.8)
    assert "Late" in rig().ask().text


def test_an_offer_of_http2_is_passed_over(rig, caplog):
    """Java's HTTP client makes it by default, and the parser would take the body for the new protocol's."""
    offer = {"Connection": "Upgrade, HTTP2-Settings", "Upgrade": "h2c", "HTTP2-Settings": "AAEAAEAA"}
    router = rig()
    assert [router.ask(headers=offer).status_code for _ in range(2)] == [200, 200]
    assert not caplog.records


def test_an_offer_of_http2_may_arrive_together_with_its_body(rig):
    body = b'{"model":"auto","input":"Hello"}'
    head = (
        f"POST /v1/responses HTTP/1.1\r\nhost: localhost\r\nauthorization: Bearer {TOKEN}\r\nconnection: upgrade\r\n"
        f"upgrade: h2c\r\ncontent-type: application/json\r\ncontent-length: {len(body)}\r\n\r\n"
    )
    with socket.create_connection(("127.0.0.1", urlsplit(rig().url).port), timeout=20) as connection:
        connection.sendall(head.encode() + body)
        assert connection.recv(12) == b"HTTP/1.1 200"


def test_an_offer_of_a_websocket_is_refused_without_noise(rig, caplog):
    reply = rig().http.get("/v1/responses", headers={"connection": "upgrade", "upgrade": "websocket"})
    assert reply.status_code == 426
    assert not caplog.records


def connect(router):
    return socket.create_connection(("127.0.0.1", urlsplit(router.url).port), timeout=20)


def raw_request(version="1.1", **fields):
    path, body = wire_request("chat", **fields)
    data = json.dumps(body)
    head = f"POST {path} HTTP/{version}\r\nhost: localhost\r\nauthorization: Bearer {TOKEN}\r\n"
    return f"{head}content-type: application/json\r\ncontent-length: {len(data)}\r\n\r\n{data}".encode()


def read_reply(connection):
    reply = HTTPResponse(connection)
    reply.begin()
    return reply.status, reply.read()


def test_a_stream_to_an_http_1_0_caller_has_no_chunk_sizes(rig, fake):
    fake.default = Say("One two three", pace=0.01)
    with connect(rig()) as connection:
        connection.sendall(raw_request("1.0", stream=True))
        head, _, body = connection.makefile("rb").read().partition(b"\r\n\r\n")
    assert b"transfer-encoding" not in head.lower()
    assert all(frame.startswith(b"data: ") for frame in body.removesuffix(b"\n\n").split(b"\n\n"))
    assert body.endswith(b"[DONE]\n\n")


@pytest.mark.parametrize("together", [True, False], ids=["in one packet", "during the answer"])
def test_a_hang_up_on_a_pipelined_connection_ends_the_call_quietly(rig, fake, caplog, together):
    fake.default = Say("word " * 10_000, pace=0.01)
    router = rig()
    with connect(router) as connection:
        connection.sendall(raw_request(stream=True) * (1 + together))
        connection.recv(1)
        connection.sendall(raw_request() * (not together))
    assert router.row().outcome == "cancelled"
    eventually(lambda: fake.received[0].hung_up)
    assert not caplog.records


@pytest.mark.parametrize("seed", range(4))
def test_requests_are_answered_in_order_however_their_bytes_are_split(rig, fake, seed):
    rng = random.Random(seed)
    fake.default = lambda call: Say(f"Echo:{call.body['messages'][0]['content']}")
    requests = [raw_request(text=f"number{n}", padding="x" * rng.choice([0, 100_000])) for n in range(5)]
    data = b"".join(requests[1:])
    cuts = sorted([0, len(data), len(requests[1]) // 2 + 150, *rng.sample(range(len(data)), seed)])
    with connect(rig()) as connection:
        connection.sendall(requests[0])
        assert read_reply(connection)[0] == 200
        for start, end in pairwise(cuts):
            connection.sendall(data[start:end])
            time.sleep(0.005)
        answers = b""
        while b"number4" not in answers:
            answers += (chunk := connection.recv(65536))
            assert chunk
    assert re.findall(rb"Echo:number(\d)", answers) == [b"1", b"2", b"3", b"4"]


def test_headers_without_end_are_refused_on_a_connection_that_has_been_served(rig):
    with connect(rig()) as connection:
        connection.sendall(raw_request())
        assert read_reply(connection)[0] == 200
        with pytest.raises(ConnectionError):
            connection.sendall(b"POST / HTTP/1.1\r\n" + b"x-a: b\r\n" * 8 * MAX_HEAD)


@pytest.mark.parametrize("sent", [0, 40, -5], ids=["nothing", "half a head", "half a body"])
def test_a_caller_that_stalls_is_dropped(rig, monkeypatch, sent):
    monkeypatch.setattr(asgi, "CLIENT_TIMEOUT", 1)
    with connect(rig()) as connection:
        connection.sendall(raw_request()[:sent])
        assert connection.makefile("rb").read()[:12] == (b"HTTP/1.1 408" if sent < 0 else b"")


PACKERS = {
    "gzip": gzip.compress,
    "deflate": zlib.compress,
    "zstd": zstandard.compress,
    "br": partial(brotli.compress, quality=1),
}


@pytest.mark.parametrize("encoding", PACKERS)
def test_a_compressed_body_is_read_within_the_size_limit(rig, fake, encoding):
    router = rig()
    path, body = wire_request("chat", "Größe " * 1000)
    packed = PACKERS[encoding](json.dumps(body).encode())
    bomb = PACKERS[encoding](b" " * (MAX_BODY + 1))
    headers = {"content-type": "application/json", "content-encoding": encoding}
    replies = [router.http.post(path, content=it, headers=headers) for it in (packed, packed[:-3], b"{}", bomb)]
    assert [reply.status_code for reply in replies] == [200, 400, 400, 413]
    assert [call.body["messages"] for call in fake.received] == [body["messages"]]


def test_an_unknown_encoding_is_refused_by_name(rig):
    reply = rig().ask(headers={"content-encoding": "compress"})
    assert (reply.status_code, "zstd" in reply.text) == (415, True)


@pytest.mark.parametrize("stream", [False, True])
def test_an_os_error_from_send_is_a_hang_up(rig, fake, caplog, stream):
    fake.default = Say("Some words", breaks="stall", after=1)
    router = rig()
    app = RouterApp(router.engine, TOKEN)

    async def mounted(scope, receive, send):
        async def broken(message):
            raise BrokenPipeError

        if scope["type"] == "http":
            await app(scope, receive, broken)
            await asgi.respond(send, b"returned", {})

    with serving(mounted) as url:
        path, body = wire_request("chat", stream=stream)
        assert router.http.post(url + path, json=body).text == "returned"
    assert router.row().outcome == ("cancelled" if stream else "ok")
    assert not caplog.records
