"""A large request is let go of early, and is whole again when another attempt needs it."""

import asyncio
import gc
import sys
import weakref
from contextlib import suppress

import msgspec
import pytest

from benchmarks.harness.bodies import conversation, request
from pointsman import AsyncRouter
from pointsman.errors import PointsmanError
from pointsman.router.routed_request import RoutedRequest
from pointsman.testing import Fail, Say


def agent_body(dialect):
    _, body = request(conversation(100_000, seed=1), dialect, "auto", stream=True)
    return msgspec.json.encode(body | {"store": False} if dialect == "responses" else body)


def run_of(router, dialect, body):
    return RoutedRequest(router.engine, router.engine.conversations.read(dialect, body, model="auto", stream=True), {})


@pytest.fixture
async def router(fake):
    config = {"providers": {"lab": fake.provider()}, "models": ["lab@a", "lab@b"]}
    async with AsyncRouter.load(
        config | {"model_tag": {"lab@a": "A", "lab@b": "A"}, "timeouts": {"idle": 0.5, "first_token": 20}}
    ) as router:
        yield router


async def test_a_fallback_is_sent_the_whole_conversation(router, fake, dialect):
    fake.script("a", Fail(404, "The model does not exist.", "model_not_found"))
    async with run_of(router, dialect, agent_body(dialect)):
        first, second = (call.body for call in fake.received)
    assert (first["model"], second["model"]) == ("a", "b")
    assert len(second["messages"]) > 20 and len(second["tools"]) == 40
    assert (first["messages"], first["tools"]) == (second["messages"], second["tools"])


async def test_a_stream_does_not_hold_its_request(router, fake, dialect):
    fake.default = Say("one two three", breaks="stall", after=1)
    body = agent_body(dialect)
    unused = sys.getrefcount(body)
    async with run_of(router, dialect, body) as run:
        assert not run.attempt.done
        assert sys.getrefcount(body) == unused


@pytest.mark.parametrize(
    "step",
    [
        Say("Whole"),
        Say("one two", breaks="stall", after=1),
        Say("one two", breaks="error", after=1),
        Fail(404, code="model_not_found"),
    ],
)
async def test_a_finished_run_is_freed_without_the_collector(router, fake, step):
    fake.script("a", step)
    gc.disable()
    try:
        async with run_of(router, "chat", agent_body("chat")) as run:
            with suppress(PointsmanError):
                async for _ in run.attempt:
                    pass
        left = [weakref.ref(run), weakref.ref(run.attempt)]
        del run
        await asyncio.sleep(0)  # Until then the loop holds the future that woke this task.
        assert [reference() for reference in left] == [None, None]
    finally:
        gc.enable()
