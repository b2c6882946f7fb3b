"""Timers, hang-ups, backpressure and proxies, on real sockets."""

import asyncio
import json
import socket
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import httpx2
import pytest

from pointsman.testing import Say, Verbatim
from pointsman.web.serving import serving
from tests.support.rig import TOKEN, eventually, wire_request

NEVER = 3600


def raw_call(router, path, body, times=1, pause=0):
    connection = socket.create_connection(("127.0.0.1", httpx2.URL(router.url).port))
    data = json.dumps(body).encode()
    head = f"POST {path} HTTP/1.1\r\nhost: localhost\r\nauthorization: Bearer {TOKEN}\r\n"
    head += "content-type: application/json\r\n"
    head = f"{head}content-length: {len(data)}\r\n\r\n".encode()
    connection.sendall(head)
    time.sleep(pause)
    connection.sendall(data + (head + data) * (times - 1))
    return connection


@pytest.mark.parametrize("stream", [False, True])
def test_a_model_that_is_slow_to_start_is_left_for_another(rig, fake, stream):
    fake.script("a", Say("Late", delay=NEVER))
    router = rig(timeouts={"first_token": 2, "reply": 2})
    assert router.ask(stream=stream).headers["x-pointsman-model"] == "two@b"
    assert router.row().attempts[0].failure.kind == "timeout"
    eventually(lambda: fake.received[0].hung_up)


def test_a_stream_that_falls_silent_ends_with_an_error(rig, fake, dialect):
    fake.script("a", Say("One token then silence", breaks="stall", after=1))
    router = rig(timeouts={"idle": 0.1, "first_token": 20})
    assert "fell silent" in router.ask(dialect, stream=True).text
    assert (fake.models_called, router.row().error) == (["a"], "timeout")
    eventually(lambda: fake.received[0].hung_up)


def test_a_stream_that_keeps_talking_may_outlast_the_idle_timer(rig, fake):
    fake.script("a", Say("word " * 60, pace=0.05))
    router = rig(timeouts={"idle": 2})
    router.ask(stream=True)
    assert router.row().outcome == "ok"


def test_the_idle_timer_does_not_cut_a_long_first_wait(rig, fake):
    fake.script("a", Say("Thought", delay=0.6))
    assert rig(timeouts={"idle": 0.3}).ask(stream=True).headers["x-pointsman-model"] == "one@a"


@pytest.mark.parametrize(
    ("stream", "step"),
    [
        (False, Say("Late", delay=NEVER)),
        (True, Say("Late", delay=NEVER)),
        (True, Say("Some words", breaks="stall", after=2)),
    ],
    ids=["unstreamed", "before content", "in the middle"],
)
def test_a_caller_that_hangs_up_cancels_the_call_and_still_gets_a_row(rig, fake, dialect, stream, step):
    fake.script("a", step)
    router = rig(model_info={"one@a": {"price_in": 1, "price_out": 1}})
    with raw_call(router, *wire_request(dialect, stream=stream)) as connection:
        eventually(lambda: fake.received)
        if step.breaks:
            connection.recv(1)
    eventually(lambda: fake.received[0].hung_up)
    row = router.row()
    assert (row.outcome, row.usage.estimated, fake.models_called) == ("cancelled", True, ["a"])
    assert row.cost > 0


def test_a_caller_that_does_not_read_holds_the_provider_back(rig):
    frame = b'data: {"choices":[{"index":0,"delta":{"content":"%b"}}]}\n\n' % (b"x" * 65_536)
    sent = [0]
    blocked = threading.Event()
    total = 4000

    async def firehose(scope, receive, send):
        if scope["type"] != "http":
            return
        await send({"type": "http.response.start", "status": 200, "headers": [(b"content-type", b"text/event-stream")]})
        try:
            for sent[0] in range(total):
                await asyncio.wait_for(send({"type": "http.response.body", "body": frame, "more_body": True}), 0.5)
        finally:
            blocked.set()

    with serving(firehose) as url:
        router = rig({"lab@a": "A"}, providers={"lab": {"base_url": url}})
        with raw_call(router, *wire_request("chat", stream=True)):
            assert blocked.wait(30)
    assert sent[0] < total / 4


def test_a_redirect_is_not_followed(rig, fake):
    with type(fake)() as other:
        fake.script("a", Verbatim("", 307, headers={"location": f"{other.url}/v1/chat/completions"}))
        assert "redirect" in rig({"lab@a": "A"}).ask().json()["error"]["message"]
        assert not other.received


def test_https_proxy_carries_remote_calls_and_local_ones_go_direct(rig, fake, monkeypatch):
    with socket.create_server(("127.0.0.1", 0)) as proxy:
        seen = []

        def refuse_one():
            with proxy.accept()[0] as connection:
                seen.append(connection.recv(4096))
                connection.sendall(b"HTTP/1.1 502 No\r\n\r\n")

        threading.Thread(target=refuse_one, daemon=True).start()
        for name in ("HTTPS_PROXY", "HTTP_PROXY"):
            monkeypatch.setenv(name, f"http://127.0.0.1:{proxy.getsockname()[1]}")
        router = rig({"far@a": "A", "near@b": "A"}, providers={"far": {"base_url": "https://provider.invalid/v1"}})
        assert router.ask().headers["x-pointsman-model"] == "near@b"
    assert seen[0].startswith(b"CONNECT provider.invalid:443")


def test_beta_headers_travel_only_from_messages_to_messages(rig, fake, dialect):
    rig({"lab@a": "A"}, upstream=dialect).ask("messages", headers={"anthropic-beta": "some-beta"})
    assert fake.received[0].headers.get("anthropic-beta") == ("some-beta" if dialect == "messages" else None)


def test_beta_flags_may_come_in_a_header_each(rig, fake):
    path, body = wire_request("messages")
    flags = [("anthropic-beta", "one-beta"), ("anthropic-beta", "another-beta")]
    rig({"lab@a": "A"}, upstream="messages").http.post(path, json=body, headers=flags)
    assert fake.received[0].headers["anthropic-beta"] == "one-beta,another-beta"


@pytest.mark.parametrize(("answers", "served"), [(1, ["one@a", "one@a"]), (0, ["two@b", "two@b"])])
def test_a_pooled_connection_that_has_gone_stale_is_not_the_models_failure(rig, answers, served):
    """This server answers so many calls on each connection, and drops the next unanswered."""
    body = b'{"choices":[{"index":0,"message":{"role":"assistant","content":"Hi"},"finish_reason":"stop"}]}'
    calls = []

    class Handler(BaseHTTPRequestHandler):
        protocol_version = "HTTP/1.1"
        answered = 0

        def do_POST(self):
            calls.append(self.rfile.read(int(self.headers["content-length"])))
            self.close_connection = self.answered == answers
            if not self.close_connection:
                self.answered += 1
                self.wfile.write(b"HTTP/1.1 200 OK\r\ncontent-length: %d\r\n\r\n%b" % (len(body), body))

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        router = rig(providers={"one": {"base_url": f"http://127.0.0.1:{server.server_port}"}})
        assert [router.ask(text=text).headers["x-pointsman-model"] for text in ("one", "two")] == served
        server.shutdown()
    assert len(calls) == (3 if answers else 1)


def test_a_hang_up_is_noticed_after_a_large_body(rig, fake):
    fake.script("a", Say("Late", delay=NEVER))
    router = rig()
    with raw_call(router, *wire_request("chat", padding="x" * 66_000), pause=0.1):
        eventually(lambda: fake.received)
    eventually(lambda: fake.received[0].hung_up)
    assert router.row().outcome == "cancelled"


def test_a_slow_caller_gets_all_of_a_long_stream_in_order(rig):
    frames = [b'data: {"choices":[{"index":0,"delta":{"content":"%d%b"}}]}\n\n' % (n, b"x" * 9000) for n in range(2000)]
    frames += [b'data: {"choices":[{"index":0,"delta":{},"finish_reason":"stop"}]}\n\n', b"data: [DONE]\n\n"]

    async def firehose(scope, receive, send):
        if scope["type"] == "http":
            await send({"type": "http.response.start", "status": 200, "headers": []})
            for frame in [*frames, b""]:
                await send({"type": "http.response.body", "body": frame, "more_body": bool(frame)})

    with serving(firehose) as url:
        router = rig({"lab@a": "A"}, providers={"lab": {"base_url": url}}, timeouts={"idle": 0.5})
        path, body = wire_request("chat", stream=True)
        with router.http.stream("POST", path, json=body) as response:
            time.sleep(1)  # Longer than a provider may be silent.
            assert response.read() == b"".join(frames)


def test_a_hang_up_is_noticed_in_a_request_sent_right_behind_another(rig, fake):
    fake.script("a", Say("Keeps it busy", delay=NEVER), Say("Quick"), Say("Late", delay=NEVER))
    router = rig()
    with raw_call(router, *wire_request("chat")):
        eventually(lambda: fake.received)
        with raw_call(router, *wire_request("chat"), times=2):
            eventually(lambda: len(fake.received) == 3)
        eventually(lambda: fake.received[2].hung_up)
