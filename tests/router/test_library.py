"""`Router` and `AsyncRouter`."""

import asyncio
import gc
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

import pointsman
from pointsman import AsyncRouter, PointsmanError, RequestError, Router, UpstreamError, Usage
from pointsman.ledger import history
from pointsman.testing import Fail, Say
from tests.support.rig import configure, eventually, wire_request

HELLO = wire_request("chat")[1]
STALLS = Say("Some words", breaks="stall", after=2)


@pytest.fixture
def config(fake):
    return configure(fake, model_info={"one@a": {"price_in": 1, "price_out": 2}})


@pytest.fixture
def router(config):
    with Router.load(config) as router:
        yield router


def text_of(events):
    return "".join(choice["delta"].get("content") or "" for event in events for choice in event["choices"])


def test_every_export_exists():
    assert all(getattr(pointsman, name).__name__ == name for name in pointsman.__all__)


def test_importing_loads_nothing_heavy():
    code = "import sys; from pointsman import Router; print(*{'numpy', 'uvicorn', 'rich'} & set(sys.modules))"
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.split() == []


def test_a_completion_has_its_body_decision_usage_and_cost(router, fake):
    fake.script("a", Say("Hi there", usage=Usage(fresh=10, output=5)))
    reply = router.complete(HELLO)
    assert reply.body["choices"][0]["message"]["content"] == "Hi there"
    assert (reply.decision.model, reply.usage, reply.cost) == ("one@a", Usage(fresh=10, output=5), 20_000)


def test_every_dialect_completes_and_streams(router, dialect):
    body = wire_request(dialect)[1]
    assert "Hello from the fake provider." in str(router.complete(body, dialect=dialect).body)
    stream = router.stream(body, dialect=dialect)
    assert "provider." in str(list(stream))
    assert (stream.decision.model, stream.usage.output) == ("one@a", 5)


def test_a_rescued_reply_names_the_model_that_served(router, fake):
    fake.script("a", Fail(500))
    decision = router.complete(HELLO).decision
    assert decision.model == "two@b"
    assert decision.reasons[-1].startswith("model_error")


def test_deciding_changes_nothing(router, fake, home):
    assert router.decide(HELLO) == router.decide(HELLO)
    assert not (fake.received or home.exists())


def test_a_broken_stream_yields_its_error_event_and_raises(router, fake):
    fake.script("a", Say("Half of it", breaks="cut", after=1, pace=0.02))
    events = []
    with pytest.raises(UpstreamError):
        events.extend(router.stream(HELLO))
    assert "error" in events[-1]


@pytest.mark.parametrize("request_", ["text", {"messages": object()}, {"messages": 7}, {**HELLO, "model": "nonesuch"}])
def test_bad_input_raises_a_request_error(router, request_):
    with pytest.raises(RequestError):
        router.complete(request_)


@pytest.mark.parametrize("how", ["closed", "dropped", "router closed"])
def test_leaving_a_stream_hangs_up(router, fake, how):
    fake.script("a", STALLS)
    rows = []
    router.observe(rows.append)
    stream = router.stream(HELLO)
    next(stream)
    if how == "dropped":
        del stream
        gc.collect()
    else:
        (stream if how == "closed" else router).close()
    eventually(lambda: fake.received[0].hung_up)
    assert [row.outcome for row in eventually(lambda: rows)] == ["cancelled"]


def test_a_closed_router_says_so(router):
    router.close()
    with pytest.raises(PointsmanError, match="closed"):
        router.complete(HELLO)


def test_threads_share_one_router(router, fake):
    fake.default = lambda call: Say(call.body["messages"][0]["content"])
    with ThreadPoolExecutor(8) as pool:
        replies = pool.map(lambda n: text_of(router.stream(wire_request("chat", f"n{n}")[1])), range(40))
    assert list(replies) == [f"n{n}" for n in range(40)]


def test_a_session_can_be_pinned(router):
    router.set_session("mine", model="c")
    assert router.decide(HELLO, headers={"X-Pointsman-Session": "mine"}).model == "three@c"


async def test_the_blocking_router_works_inside_a_running_loop(router):
    assert text_of(router.stream(HELLO)) == "Hello from the fake provider."


async def test_the_async_router_is_the_same_awaited(config, fake):
    async with AsyncRouter.load(config) as router:
        assert (await router.decide(HELLO)).model == (await router.complete(HELLO)).decision.model
        assert text_of([event async for event in router.stream(HELLO)]) == "Hello from the fake provider."
        fake.script("a", Say("Late", delay=3600))
        late = asyncio.create_task(router.complete(HELLO))
        await asyncio.to_thread(eventually, lambda: len(fake.received) == 3)
        with pytest.raises(TimeoutError):
            await asyncio.wait_for(late, 0.01)
        await asyncio.to_thread(eventually, lambda: fake.received[-1].hung_up)


def test_an_async_router_that_is_never_closed_serves_several_loops_quietly(config):
    code = f"""
import asyncio, pointsman
router = pointsman.AsyncRouter.load({config!r})
for _ in range(2):
    print(asyncio.run(router.complete({HELLO!r})).decision.model)
"""
    done = subprocess.run([sys.executable, "-W", "error", "-c", code], capture_output=True, text=True, check=True)
    assert (done.stdout.split(), done.stderr) == (["one@a", "one@a"], "")


@pytest.mark.skipif(sys.platform == "win32", reason="Windows has no fork")
def test_a_forked_child_is_told_to_load_its_own_router_and_repeats_no_row(config, home):
    code = f"""
import os, sys, pointsman
router = pointsman.Router.load({config!r})
router.complete({HELLO!r})
if os.fork() == 0:
    try:
        router.complete({HELLO!r})
    except pointsman.PointsmanError as error:
        sys.exit(print(error))
os.wait()
"""
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True, timeout=60)
    assert "Load one in each process" in done.stdout
    assert len(history.recent(home / "ledger.db", 10)) == 1


def test_an_observer_that_calls_its_router_gets_an_error_and_no_deadlock(fake):
    errors = []

    def observer(row):
        try:
            router.complete({"messages": [{"role": "user", "content": "Again"}]})
        except PointsmanError as error:
            errors.append(error.message)

    with Router.load(configure(fake)) as router:
        router.observe(observer)
        router.complete({"messages": [{"role": "user", "content": "Hi"}]})
    assert len(errors) == 1 and "observer" in errors[0]


async def test_a_stream_whose_read_timed_out_never_ends_as_though_whole(fake):
    fake.script("a", Say("One two three", breaks="stall", after=1))
    async with AsyncRouter.load(configure(fake)) as router:
        stream = router.stream({"messages": [{"role": "user", "content": "Hi"}]})
        await anext(stream)
        with pytest.raises(TimeoutError):
            while True:
                await asyncio.wait_for(anext(stream), 0.05)
        with pytest.raises(PointsmanError, match="cancelled"):
            await anext(stream)
