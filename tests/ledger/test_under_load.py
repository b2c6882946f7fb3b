"""Budgets hold when calls come together, in one process or many."""

import asyncio
import json
import os
import sqlite3
import subprocess
import sys
import threading
from contextlib import closing

import pytest

from pointsman import AsyncRouter, PointsmanError, Router
from pointsman.ledger import reports, store
from pointsman.money import Usage, nanos
from pointsman.testing import Fail, FakeProvider, Say
from tests.ledger.rows import stored
from tests.ledger.traffic import configuration
from tests.support.rig import configure

TINY = {"model": "lab@big", "messages": [{"role": "user", "content": "Hi"}]}
DIME = {"model": "lab@big", "messages": [{"role": "user", "content": "word " * 16_000}]}
"""Its 20,000 tokens cost $0.10."""
FORKS = """
import json, os, sys
from pointsman import PointsmanError, Router
from pointsman.ledger import store
store.LOCK_WAIT = 60
config, request = json.load(sys.stdin)
for _ in range(10):
    if not os.fork():
        try:
            Router.load(config).complete(request)
        except PointsmanError:
            pass
        os._exit(0)
    if sys.argv[1] == "in turn":
        os.wait()
for _ in range(10 if sys.argv[1] == "at once" else 0):
    os.wait()
"""


async def test_two_hundred_calls_at_once_spend_about_the_budget(fake, path):
    async with AsyncRouter.load(configuration(fake, budget={"daily_usd": 1})) as router:
        await router.complete(TINY)
        fake.default = Say("Hi", usage=Usage(fresh=20_000))
        results = await asyncio.gather(*(router.complete(DIME) for _ in range(200)), return_exceptions=True)
    assert sum(isinstance(result, PointsmanError) and result.status == 402 for result in results) == 190
    assert nanos(1) <= reports.totals(path).cost < nanos(1.01)


async def test_calls_that_fall_back_from_a_free_model_spend_about_the_budget(fake, path):
    config = configure(
        fake,
        {"home@free": "A", "lab@big": "A"},
        model_info={
            "home@free": {"price_in": 0, "price_out": 0, "fallback": ["lab@big"]},
            "lab@big": {"price_in": 5, "price_out": 25},
        },
        roles={"standard": "home@free", "planner": "home@free"},
        budget={"daily_usd": 1},
    )
    fake.script("free", Say("Never", delay=0.5, breaks="cut"))
    fake.script("big", Say("Hi", usage=Usage(fresh=20_000), delay=0.5))

    async def answer(router):
        return [event async for event in router.stream(DIME | {"model": "auto"})]

    async with AsyncRouter.load(config) as router:
        await asyncio.gather(*(answer(router) for _ in range(40)), return_exceptions=True)
    assert fake.models_called.count("free") > 10
    assert fake.models_called.count("big") == 10


def test_an_admitted_call_may_fall_back_on_a_free_model_after_the_budget_is_reached(fake, path):
    prices = {"home@free": {"price_in": 0, "price_out": 0}, "lab@big": {"price_in": 5, "price_out": 25}}

    def load(provider):
        models = {"lab@big": "S", "home@free": "A"}
        roles = {"standard": "lab@big"}
        return Router.load(configure(provider, models, model_info=prices, roles=roles, budget={"daily_usd": 1}))

    def spend_it_and_fail(call):
        with load(dear) as other:
            other.complete(TINY)
        return Fail(503)

    with FakeProvider(Say("Hi", usage=Usage(fresh=300_000))) as dear, load(fake) as router:
        fake.script("big", spend_it_and_fail)
        assert router.complete(TINY | {"model": "auto"}).decision.model == "home@free"
    assert (fake.models_called, dear.models_called) == (["big", "free"], ["big"])


@pytest.mark.skipif(os.name != "posix", reason="needs fork")
@pytest.mark.parametrize("how", ["in turn", "at once"])
def test_ten_forked_workers_share_a_budget_and_each_leaves_a_row(fake, path, how):
    fake.default = Say("Hi", usage=Usage(fresh=20_000))
    given = json.dumps([configuration(fake, budget={"daily_usd": 0.3}), DIME])
    subprocess.run([sys.executable, "-c", FORKS, how], input=given, text=True, check=True)
    assert len(fake.received) == 3
    assert sorted(row.status for row in stored(path)) == [200] * 3 + [402] * 7


async def test_a_locked_ledger_does_not_hold_up_the_event_loop(fake, path, monkeypatch):
    config = configuration(fake, budget={"daily_usd": 1})
    await asyncio.to_thread(_call_once, config)
    waiting = threading.Event()
    transaction = store.Store.transaction
    monkeypatch.setattr(store, "LOCK_WAIT", 60)
    monkeypatch.setattr(store.Store, "transaction", lambda self: waiting.set() or transaction(self))
    async with AsyncRouter.load(config) as router:
        with closing(sqlite3.connect(path)) as other:
            other.execute("BEGIN IMMEDIATE")
            call = asyncio.create_task(router.complete(TINY))
            await asyncio.to_thread(waiting.wait)
            assert not call.done()  # The loop runs while the call waits for the lock.
        assert (await call).cost


def _call_once(config):
    with Router.load(config) as router:
        router.complete(TINY)
