"""An interactive agent's prompt cache is renewed through a pause, and nobody else's is."""

import json
import time
from contextlib import ExitStack

import httpx2
import pytest

from pointsman import Router
from pointsman.config import ConfigSource
from pointsman.money import Usage
from pointsman.router.clock import Clock
from pointsman.router.engine import Engine
from pointsman.server import RouterApp
from pointsman.testing import Fail, Say
from pointsman.web.serving import serving
from tests.support.rig import TOKEN, eventually

OPUS, SONNET = "claude-opus-5-5", "claude-sonnet-5-5"
LIFETIME = 10
INTERVAL = 1
"""Seconds between renewals. It is far inside the lifetime, so that a late timer still finds the cache warm."""
AGENT = {"user-agent": "claude-cli/2.1.358 (external, cli)", "x-claude-code-session-id": "work"}
BODY = {
    "model": "auto",
    "max_tokens": 32000,
    "thinking": {"type": "adaptive"},
    "output_config": {"effort": "high"},
    "system": "You are Claude Code.",
    "tools": [{"name": "Bash", "input_schema": {"type": "object"}}],
    "messages": [
        {
            "role": "user",
            "content": [{"type": "text", "text": "Fix the deadlock", "cache_control": {"type": "ephemeral"}}],
        }
    ],
}
WRITTEN = Say("Done.", usage=Usage(cache_write=100_000, output=50))
READ = Say("D", usage=Usage(cache_read=100_000, output=1))


class Server:
    """A router on the real clock, whose provider's cache is short-lived."""

    def __init__(self, stack, fake, home, provider=(), **settings):
        home.mkdir(exist_ok=True)
        self.path = home / "config.json"
        entry = fake.provider("messages", key="k", local=False, cache_seconds=LIFETIME, **dict(provider))
        self.config = {"providers": {"anthropic": entry}, "models": [f"anthropic@{OPUS}"], **settings}
        self.save()
        engine = Engine(ConfigSource(self.path), clock=Clock())
        self.rows = []
        engine.observers.append(self.rows.append)
        url = stack.enter_context(serving(RouterApp(engine, TOKEN)))
        self.http = stack.enter_context(httpx2.Client(base_url=url, headers={"authorization": f"Bearer {TOKEN}"}))

    def save(self):
        self.path.write_text(json.dumps(self.config))

    def ask(self, headers=(), **fields):
        self.http.post("/v1/messages", json=BODY | fields, headers=AGENT | dict(headers)).raise_for_status()

    def launch(self, **options):
        return {"x-pointsman-launch": self.http.post("/v1/launch", json=options).json()["id"]}


@pytest.fixture
def server(fake, home, monkeypatch):
    monkeypatch.setattr("pointsman.policy.keep_warm.RENEW_AT", INTERVAL / LIFETIME)
    fake.script(OPUS, WRITTEN, READ)
    with ExitStack() as stack:
        yield lambda **settings: Server(stack, fake, home, **settings)


def pause():
    time.sleep(1.3 * INTERVAL)


@pytest.mark.parametrize("stream", [False, True])
def test_a_renewal_repeats_the_call_with_a_tiny_answer_and_is_in_the_ledger(server, fake, stream):
    router = server()
    router.ask(stream=stream)
    eventually(lambda: len(router.rows) >= 3)
    first, *renewals = list(fake.received)[:3]
    assert [call.body for call in renewals] == [first.body | {"max_tokens": 1}] * 2
    row = router.rows[1]
    assert (row.attempts[0].job, row.signals.session, row.cost) == ("renewal", "work", 20_020_000)


@pytest.mark.parametrize(
    ("settings", "headers"),
    [
        ({"policy": {"keep_warm": False}}, {}),
        ({"provider": {"subscription": True}}, {}),
        ({}, {"user-agent": "claude-cli/2.1.358 (external, sdk-cli)"}),
        ({}, {"x-claude-code-agent-id": "helper"}),
        ({"budget": {"daily_usd": 0.4}}, {}),
    ],
    ids=["turned off", "subscription", "headless", "subagent", "budget reached"],
)
def test_there_is_no_renewal(server, fake, settings, headers):
    server(**settings).ask(headers)
    pause()
    assert len(fake.received) == 1


def test_there_is_none_in_a_headless_launch_or_after_the_agent_has_exited(server, fake):
    router = server()
    router.ask(router.launch(interactive=False))
    launch = router.launch(interactive=True)
    router.ask(launch | {"x-claude-code-session-id": "other"})
    eventually(lambda: len(router.rows) == 2)
    router.http.delete(f"/v1/launch/{launch['x-pointsman-launch']}").raise_for_status()
    calls = len(fake.received)
    pause()
    assert len(fake.received) == calls


def test_there_is_none_in_the_library(server, fake):
    with Router.load(server().config) as router:
        router.complete(BODY, dialect="messages", headers=AGENT)
        pause()
    assert len(fake.received) == 1


@pytest.mark.parametrize("ending", [Fail(529, "Overloaded"), Say("D", usage=Usage(fresh=100_000, output=1))])
def test_renewals_stop_at_one_that_fails_or_finds_no_cache(server, fake, ending):
    fake.script(OPUS, WRITTEN, ending)
    router = server()
    router.ask()
    eventually(lambda: len(router.rows) == 2)
    pause()
    assert len(fake.received) == 2


def test_a_fence_that_is_set_during_the_pause_stops_them(server, fake):
    router = server()
    router.ask()
    router.config["deny"] = ["anthropic@*"]
    router.save()
    calls = len(fake.received)
    pause()
    assert len(fake.received) == calls


def test_a_call_that_failed_has_read_no_cache_and_does_not_put_off_the_renewal(server, fake):
    fake.script(OPUS, WRITTEN, lambda call: READ if call.body["max_tokens"] == 1 else Fail(400, "Wrong."))
    router = server(policy={"max_attempts": 1})
    router.ask()

    def renewed_between_failures():
        assert router.http.post("/v1/messages", json=BODY, headers=AGENT).status_code == 400
        time.sleep(INTERVAL / 10)
        return any(call.body["max_tokens"] == 1 for call in list(fake.received))

    eventually(renewed_between_failures)


def renewed(fake):
    """Waits for a renewal, and returns its model and how many messages it repeats."""
    call = eventually(lambda: next((call for call in list(fake.received) if call.body["max_tokens"] == 1), None))
    return call.model, len(call.body["messages"])


def later_turn(words):
    return [*BODY["messages"], {"role": "assistant", "content": "Done."}, {"role": "user", "content": words}]


@pytest.mark.parametrize(("words", "repeated"), [("use opus: fix the race", 3), ("use sonnet: fix the race", 1)])
def test_a_turn_on_a_model_that_was_asked_for_is_renewed_only_if_that_is_the_usual_one(server, fake, words, repeated):
    fake.default = WRITTEN
    router = server(models=[f"anthropic@{OPUS}", f"anthropic@{SONNET}"])
    router.ask()
    router.ask(messages=later_turn(words))
    fake.received.clear()
    assert renewed(fake) == (OPUS, repeated)


def test_a_stand_in_during_a_cooldown_does_not_take_over_the_renewals(server, fake):
    fake.default = WRITTEN
    fake.script(OPUS, WRITTEN, lambda call: READ if call.body["max_tokens"] == 1 else Fail(529, "Overloaded"))
    router = server(models=[f"anthropic@{OPUS}", f"anthropic@{SONNET}"])
    router.ask()
    for words in ("Fix the race", "Fix the leak"):
        router.ask(messages=later_turn(words))
    assert SONNET in fake.models_called
    fake.received.clear()
    assert renewed(fake) == (OPUS, 1)


def test_after_a_hop_within_a_pool_the_member_that_served_is_renewed(server, fake):
    router = server()
    router.config["providers"]["twin"] = router.config["providers"]["anthropic"] | {"key": "k2", "vendor": "anthropic"}
    router.config["models"].append(f"twin@{OPUS}")
    router.save()
    fake.script(OPUS, Fail(529, "Overloaded"), WRITTEN, READ)
    router.ask()
    assert renewed(fake) == (OPUS, 1)
    failed, served, renewal, *_ = (call.key for call in list(fake.received))
    assert failed != served == renewal


def test_a_dearer_host_that_served_one_call_is_not_renewed(server, fake):
    router = server()
    router.config["model_info"] = {f"twin@{OPUS}": {"price_in": 9, "price_out": 45}}
    router.config["providers"]["twin"] = router.config["providers"]["anthropic"] | {"key": "k2", "vendor": "anthropic"}
    router.config["models"].append(f"twin@{OPUS}")
    router.save()
    fake.script(OPUS, Fail(529, "Overloaded"), WRITTEN, READ)
    router.ask()
    pause()
    assert [call.key for call in fake.received] == ["k", "k2"]


def test_a_history_that_has_been_compacted_is_not_renewed(server, fake):
    router = server()
    router.ask()
    router.ask({"x-claude-code-request-class": "compaction"}, messages=later_turn("Summarise"))
    eventually(lambda: any(row.signals.purpose == "compact" for row in router.rows))
    calls = len(fake.received)
    pause()
    assert len(fake.received) == calls
