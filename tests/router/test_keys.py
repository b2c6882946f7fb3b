"""Provider keys: how they travel, take turns and stay secret."""

import logging
import sys

import pytest

from pointsman.testing import Fail, Say
from tests.support.rig import TOKEN

ONE = {"lab@a": "A"}
KEYS = ["first-secret-key", "second-secret-key"]


def test_the_providers_key_goes_in_a_header_and_the_callers_never_travels(rig, fake, dialect):
    router = rig(ONE, upstream=dialect, providers={"lab": {"key": KEYS[0]}})
    router.ask(dialect, headers={"x-api-key": "callers-own", "cookie": "a=b", "x-pointsman-session": "s"})
    (call,) = fake.received
    header = {"messages": "x-api-key", "gemini": "x-goog-api-key"}.get(dialect, "authorization")
    assert call.headers[header].endswith(KEYS[0])
    assert not any(text in str(call.headers) for text in (TOKEN, "callers-own", "cookie", "x-pointsman"))


def test_a_request_cannot_choose_the_host_or_the_key(rig, fake, dialect):
    with type(fake)() as other:
        router = rig(ONE, upstream=dialect, providers={"lab": {"key": KEYS[0]}})
        assert router.ask(dialect, api_base=other.url, base_url=other.url, api_key="mine").status_code == 200
        assert not other.received
    assert fake.received[0].key == KEYS[0]


@pytest.mark.parametrize("stream", [False, True])
def test_a_key_that_the_provider_echoes_appears_nowhere(rig, fake, dialect, stream, home, caplog):
    caplog.set_level(logging.DEBUG)
    fake.script("a", Fail(401, f"Incorrect API key provided: {KEYS[0]}"))
    router = rig(ONE, providers={"lab": {"key": KEYS[0]}})
    reply = router.ask(dialect, stream=stream)
    router.engine.ledger.flush()
    stored = b"".join(path.read_bytes() for path in home.glob("ledger*")).decode("latin-1")
    assert "[redacted]" in reply.text
    assert KEYS[0] not in f"{reply.text}{reply.headers}{router.row()}{caplog.text}{stored}"


def test_keys_are_rested_in_turn_and_a_conversation_stays_on_its_own(rig, fake):
    fake.script("a", Fail(429, retry_after=30), Say("Hi"))
    router = rig(ONE, providers={"lab": {"keys": KEYS}})
    assert router.ask(headers={"x-pointsman-session": "old"}).status_code == 200
    router.clock.time += 31
    router.ask(headers={"x-pointsman-session": "old"})
    router.ask(headers={"x-pointsman-session": "new"})
    assert [KEYS.index(call.key) for call in fake.received] == [0, 1, 1, 0]
    assert router.clock.waits == []


def test_when_every_key_is_limited_the_call_hops(rig, fake):
    fake.script("a", Fail(429, retry_after=30))
    rig(providers={"one": {"keys": KEYS}}).ask()
    assert fake.models_called == ["a", "a", "b"]


def test_a_key_command_runs_without_a_shell_once_and_again_after_a_refusal(rig, fake, tmp_path):
    program = "import sys; f = open(sys.argv[1], 'a'); f.write('x'); print(f'key-{f.tell()}' + sys.argv[2])"
    fake.script("a", Say("Hi"), Fail(401), Say("Hi"))
    router = rig(
        ONE, providers={"lab": {"key_command": [sys.executable, "-c", program, str(tmp_path / "runs"), "$HOME;"]}}
    )
    for _ in range(3):
        router.ask()
    assert [call.key for call in fake.received] == ["key-1$HOME;", "key-1$HOME;", "key-2$HOME;"]


def test_a_failing_key_command_is_named_and_its_output_is_not(rig):
    command = [sys.executable, "-c", "print('half-a-secret'); raise SystemExit(3)"]
    message = rig(ONE, providers={"lab": {"key_command": command}}).ask().json()["error"]["message"]
    assert "key_command of lab exited with status 3" in message
    assert "half-a-secret" not in message


@pytest.mark.parametrize("dead", [Fail(401), Fail(402, "Your credit balance is too low.")])
def test_a_dead_spare_key_does_not_turn_a_short_rate_limit_into_an_outage(rig, fake, dead):
    fake.script("a", Fail(429, retry_after=1), dead, Say("Hi"))
    router = rig(ONE, providers={"lab": {"keys": KEYS}})
    assert (router.ask().status_code, router.clock.waits) == (200, [1])
    assert [KEYS.index(call.key) for call in fake.received] == [0, 1, 0]
    assert router.engine.state.cooldowns.left(router.clock.now()) == {}


@pytest.mark.parametrize(("fault", "next_key"), [(Fail(429, retry_after=30), 0), (Fail(401), 1)])
def test_a_rate_limit_rests_a_key_for_one_model_and_a_refusal_for_all(rig, fake, fault, next_key):
    fake.script("b", fault, Say("Hi"))
    router = rig({"lab@a": "A", "lab@b": "B"}, providers={"lab": {"keys": KEYS}})
    for model in ("lab@a", "lab@b", "lab@a"):
        router.ask(model=model, headers={"x-pointsman-session": "s"})
    assert [KEYS.index(call.key) for call in fake.received] == [0, 0, 1, next_key]


def test_a_conversation_returns_to_the_key_that_served_it_and_not_the_last_one_tried(rig, fake):
    fake.script("a", Say("Hi"), Fail(429, retry_after=30), Fail(429, retry_after=30), Say("Hi"))
    router = rig(providers={"one": {"keys": KEYS}})
    for _ in range(3):
        router.ask(headers={"x-pointsman-session": "s"})
        router.clock.time += 3600
    assert [KEYS.index(call.key) for call in fake.received if call.model == "a"] == [0, 0, 1, 0]


def test_a_stored_response_is_continued_on_its_own_key_whichever_model_follows(rig, fake):
    fake.script("b", Fail(429, retry_after=30), Say("Hi"))
    router = rig({"lab@a": "A", "lab@b": "B"}, upstream="responses", providers={"lab": {"keys": KEYS}})
    session = {"x-pointsman-session": "s"}
    router.ask("responses", model="lab@a", headers=session)
    stored = router.ask("responses", model="lab@b", headers=session).json()["id"]
    assert router.ask("responses", model="lab@a", headers=session, previous_response_id=stored).status_code == 200
    assert [KEYS.index(call.key) for call in fake.received] == [0, 0, 1, 1]
