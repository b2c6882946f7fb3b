"""Callers that leave, and callers that wait a long time."""

import asyncio
import json
import random
import socket
import threading
from contextlib import contextmanager

import pytest

from pointsman.gateway import call
from pointsman.gateway.call import GatewayCall
from pointsman.money import NANO, Usage, nanos
from pointsman.terms import DIALECTS
from pointsman.testing import Call, Fail, Say, provider
from tests.gateway.conftest import COST
from tests.support.gateway import MODELS
from tests.support.rig import eventually, wire_request

BIG = "raw-big-0501"
PRICED = {f"north@{BIG}": {"label": "big", "price_in": 5, "price_out": 25, "window": 1_000_000}}


class Pause:
    """Holds the provider's stream before one frame: the one with this number, or the first that holds these bytes."""

    def __init__(self):
        self.noticed = threading.Event()
        self.before(None)

    def before(self, point):
        self.point = point
        self.reached = threading.Event()
        self.over = threading.Event()
        self.frames = 0

    async def pass_on(self, send, message):
        if message["type"] != "http.response.body":
            await send(message)
            return
        for frame in message["body"].replace(b"\r\n", b"\n").split(b"\n\n")[:-1]:
            if self.point == self.frames or (isinstance(self.point, bytes) and self.point in frame):
                self.reached.set()
                while not self.over.is_set():
                    await asyncio.sleep(0.001)
            self.frames += 1
            await send(message | {"body": frame + b"\n\n", "more_body": True})
        if not message.get("more_body"):
            await send(message | {"body": b""})


@pytest.fixture
def pause(monkeypatch):
    """Its `noticed` is set when the gateway learns of a hang-up."""
    pause = Pause()
    send_reply = provider.send_reply
    reads_on = GatewayCall._reads_on
    monkeypatch.setattr(
        provider,
        "send_reply",
        lambda step, request, send: send_reply(step, request, lambda it: pause.pass_on(send, it)),
    )
    monkeypatch.setattr(GatewayCall, "_reads_on", lambda self: pause.noticed.set() or reads_on(self))
    yield pause
    pause.over.set()


@contextmanager
def calling(gw, dialect="chat", text="Hello", *, stream=True, **fields):
    """Sends a call, and hangs up at the end of the block."""
    path, body = wire_request(dialect, text, model="big", stream=stream, **fields)
    data = json.dumps(body).encode()
    head = f"POST {path} HTTP/1.1\r\nhost: a\r\nauthorization: Bearer {gw.key}\r\ncontent-type: application/json\r\n"
    with socket.create_connection(("127.0.0.1", gw.http.base_url.port), timeout=20) as line:
        line.sendall(f"{head}content-length: {len(data)}\r\n\r\n".encode() + data)
        yield line


def leave_at(gw, pause, point, dialect="chat", text="Hello"):
    """Hangs up while the provider is paused, lets it go on, and returns the call's row."""
    earlier = len(gw.calls())
    pause.before(point)
    pause.noticed.clear()
    with calling(gw, dialect, text):
        assert pause.reached.wait(20)
    eventually(lambda: pause.noticed.is_set() or gw.calls()[earlier:])
    pause.over.set()
    [row] = eventually(lambda: gw.calls()[earlier:])
    return row


def test_leaving_just_before_the_usage_pays_for_the_hidden_reasoning(gateway, fake, pause, storage):
    gw = gateway(PRICED, environ=storage)
    fake.default = Say("The answer is 42.", usage=Usage(output=30_000, reasoning=29_990))
    row = leave_at(gw, pause, b'"completion_tokens"')
    assert (row["amount_usd"], row["outcome"], row["estimated"]) == ("-0.75", "cancelled", False)


def test_leaving_after_the_first_word_of_a_cached_prompt_costs_no_more_than_finishing(gateway, fake, pause, storage):
    gw = gateway(PRICED, environ=storage)
    fake.default = Say("One two three", usage=Usage(fresh=1500, cache_read=148_500, output=3))
    assert leave_at(gw, pause, b"two", text="abc " * 150_000)["amount_usd"] == "-0.081825"


def test_leaving_while_the_providers_connection_is_opening_is_free(gateway, storage):
    with socket.create_server(("127.0.0.1", 0)) as listener:  # It never answers the TLS handshake.
        url = f"https://127.0.0.1:{listener.getsockname()[1]}/v1"
        gw = gateway(PRICED, environ=storage, providers={"north": {"base_url": url}})
        with calling(gw, text="abc " * 150_000):
            connection, _ = listener.accept()
        with connection:
            [row] = eventually(gw.calls)
    assert (row["outcome"], row["amount_usd"], row["unpaid_usd"]) == ("cancelled", "0.00", "0.00")


def test_leaving_an_unstreamed_call_pays_for_the_reply_that_the_provider_wrote(gateway, fake):
    gw = gateway()
    fake.script(BIG, Say("Nobody reads this", usage=fake.default.usage, delay=0.2))
    with calling(gw, stream=False):
        eventually(lambda: fake.received)
    assert nanos(eventually(gw.calls)[0]["amount_usd"]) == -COST


def test_a_provider_that_stalls_after_its_caller_left_is_dropped_and_the_least_is_charged(gateway, fake, monkeypatch):
    monkeypatch.setattr(call, "ABANDONED_SECONDS", 0.05)
    gw = gateway(PRICED)
    fake.script(BIG, Say("abc " * 1000, breaks="stall", after=50))
    with calling(gw, text="abc " * 100_000) as line:
        line.recv(1)
    [row] = eventually(gw.calls)
    eventually(lambda: fake.received[0].hung_up)
    assert (row["outcome"], row["estimated"]) == ("cancelled", True)
    assert (float(row["amount_usd"]), float(row["unpaid_usd"])) == pytest.approx((-0.05, 0.45), abs=0.002)


def test_a_provider_whose_text_is_being_held_back_has_not_stalled(gateway, fake, monkeypatch):
    monkeypatch.setattr(call, "ABANDONED_SECONDS", 1)
    gw = gateway({f"north@{BIG}": MODELS[f"north@{BIG}"] | {"salvage": True}})
    written = '<tool_call>{"name": "weather", "arguments": {"city": "' + "Oslo " * 50 + '"}}</tool_call>'
    fake.script(BIG, Say(f"Let me look. {written}", usage=fake.default.usage, pace=0.04))
    with calling(gw, tools=[{"type": "function", "function": {"name": "weather"}}]) as line:
        line.recv(1)
    [row] = eventually(gw.calls)
    assert (row["estimated"], nanos(row["amount_usd"])) == (False, -COST)


def test_a_model_that_thinks_is_awaited_however_long_it_is_silent(gateway, fake, monkeypatch):
    monkeypatch.setattr(call, "ABANDONED_SECONDS", 0.01)
    gw = gateway()
    fake.script(BIG, Say("One two three", usage=fake.default.usage, pace=0.05))
    with calling(gw, reasoning_effort="high") as line:
        line.recv(1)
    assert nanos(eventually(gw.calls)[0]["amount_usd"]) == -COST


def test_on_an_own_key_a_hang_up_stops_the_provider_at_once(gateway, fake):
    gw = gateway()
    gw.put_own_key()
    fake.script(BIG, Say("Too late", delay=60))
    with calling(gw):
        eventually(lambda: fake.received)
    eventually(lambda: fake.received[0].hung_up)
    assert [(row["outcome"], row["amount_usd"]) for row in eventually(gw.calls)] == [("cancelled", "0.00")]


@pytest.mark.parametrize("upstream", DIALECTS)
def test_a_hang_up_at_any_point_of_a_stream_costs_what_the_finished_call_does(gateway, fake, pause, storage, upstream):
    chance = random.Random(f"{upstream} {bool(storage)}")
    gw = gateway(PRICED, environ=storage, upstream=upstream, credit="100")
    spent = 0
    for dialect in (upstream, chance.choice([other for other in DIALECTS if other != upstream])):
        fresh, cached, hidden = (chance.choice([1, chance.randrange(30_000)]) for _ in range(3))
        fake.default = Say(
            "word " * chance.randint(1, 2),
            calls=[Call("lookup", {"name": "x"})] * chance.randint(0, 1),
            reasoning=chance.choice(["", "Hmm."]),
            usage=Usage(fresh=fresh, cache_read=cached, output=hidden + 5, reasoning=hidden),
        )
        finished = fresh * 5000 + cached * 500 + (hidden + 5) * 25_000
        pause.before(None)
        assert gw.ask(dialect, stream=True).status_code == 200
        points = range(pause.frames)
        assert len(points) >= 2
        assert [nanos(leave_at(gw, pause, point, dialect)["amount_usd"]) for point in points] == [-finished] * len(
            points
        )
        spent += finished * (len(points) + 1)
    assert gw.balance() == 100 * NANO - spent
    assert gw.reconciled().items() >= {"ok": True, "holds": 0, "lost": 0, "unpaid_usd": "0.00"}.items()


@pytest.mark.parametrize("dialect", DIALECTS)
def test_a_silent_provider_has_its_caller_kept_alive(gateway, fake, pause, monkeypatch, dialect):
    monkeypatch.setattr("pointsman.web.responder.KEEP_ALIVE_SECONDS", 0.02)
    gw = gateway()
    path, body = wire_request(dialect, model="big", stream=True)
    for point in (0, b"provider"):
        pause.before(point)
        with gw.http.stream("POST", path, json=body) as reply:
            chunks = reply.iter_bytes()
            assert pause.reached.wait(20)
            assert all(next(chunks) for _ in range(6))
            pause.over.set()
            assert b"provider" in b"".join(chunks)
        assert reply.headers["x-pointsman-request-id"] == gw.calls()[-1]["id"]
    assert gw.balance() == 10 * NANO - 2 * COST


def test_a_failure_after_the_head_is_told_in_the_gateways_words(gateway, fake, monkeypatch):
    head_came = threading.Event()

    async def late(step, request, send):
        assert await asyncio.to_thread(head_came.wait, 20)
        await send_reply(step, request, send)

    send_reply = provider.send_reply
    monkeypatch.setattr(provider, "send_reply", late)
    monkeypatch.setattr("pointsman.web.responder.KEEP_ALIVE_SECONDS", 0.01)
    gw = gateway()
    fake.script(BIG, Fail(500, f"{BIG} crashed in the operator's project"))
    path, body = wire_request("chat", model="big", stream=True)
    with gw.http.stream("POST", path, json=body) as reply:
        head_came.set()
        reply.read()
    assert (reply.status_code, gw.balance()) == (200, 10 * NANO)
    assert "The provider of big failed" in reply.text
    assert "operator" not in reply.text
