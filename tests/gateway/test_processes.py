"""Real processes: started together, crowded, killed and drained."""

import asyncio
import json
import os
import re
import subprocess
import sys
import time
from collections import Counter
from contextlib import closing
from types import SimpleNamespace

import aiohttp
import httpx2
import pytest

from pointsman.config import ConfigSource
from pointsman.gateway import admin, batch, reports
from pointsman.gateway.app import GatewayApp
from pointsman.gateway.database import Database
from pointsman.gateway.meter import Meter
from pointsman.gateway.reconcile import reconcile
from pointsman.gateway.services import Services
from pointsman.money import dollars, nanos
from pointsman.testing import Say
from pointsman.web.serving import serving
from tests.gateway.conftest import COST, USAGE, command
from tests.support.gateway import OWN_KEY, bearer, gateway_config
from tests.support.rig import eventually

CALL = {"model": "big", "messages": [{"role": "user", "content": "abc " * 990}], "max_tokens": USAGE.output}


@pytest.fixture
def start(fake, tmp_path):
    """`start(count, variables)` starts gateways all at once, and returns each one's process with its `url`."""
    config = tmp_path / "gateway.json"
    config.write_text(json.dumps(gateway_config(fake, gateway={"org_rpm": 0})))
    processes = []

    def start(count, environ, *options):
        arguments = [sys.executable, "-m", "pointsman", "gateway", "serve", "--port", "0", "--config", config, *options]
        started = [
            subprocess.Popen(arguments, env=os.environ | environ, stdout=subprocess.PIPE, text=True)
            for _ in range(count)
        ]
        processes.extend(started)
        for process in started:
            process.url = re.search(r"http://\S+", process.stdout.readline())[0]
        return started

    yield start
    for process in processes:
        process.kill()
        process.communicate()


def open_account(database, credit):
    database.write(admin.add_org, "acme", actor="test")
    database.write(admin.grant, "acme", credit, actor="test")
    return database.write(admin.add_key, "acme", "ann", admin.KeyChange(), actor="test")[1]


async def call_all(urls, key):
    """Each call's status and id. A call whose gateway died has the status 0."""
    async with aiohttp.ClientSession(headers=bearer(key), connector=aiohttp.TCPConnector(limit=0)) as session:

        async def call(index, url):
            try:
                async with session.post(f"{url}/v1/chat/completions", json=CALL | {"stream": index % 4 < 2}) as reply:
                    await reply.read()
                    return reply.status, reply.headers.get("x-pointsman-request-id")
            except (aiohttp.ClientError, OSError):
                return 0, None

        return await asyncio.gather(*(call(index, url) for index, url in enumerate(urls)))


async def test_500_calls_with_money_for_50_while_a_gateway_is_killed(start, fake, storage):
    """On PostgreSQL, two replicas. On SQLite, one process, which is then started again."""
    victim, *others = start(2 if storage else 1, storage)
    with closing(Database(os.environ | storage)) as database:
        key = open_account(database, dollars(50 * COST))
        fake.script("raw-big-0501", *[Say("Never sent", delay=60)] * 5, Say("Hello", usage=USAGE, delay=0.02))
        doomed = asyncio.create_task(call_all([victim.url] * 5, key))
        await asyncio.to_thread(eventually, lambda: len(fake.received) == 5)
        crowd = asyncio.create_task(call_all([it.url for it in (victim, *others)] * (250 if others else 500), key))
        await asyncio.to_thread(eventually, lambda: len(database.read(reports.usage)) > 5)
        victim.kill()
        assert nanos(database.read(reports.one_org, "acme")["held_usd"]) >= 5 * COST
        replies = await crowd + await doomed
        assert database.read(reconcile)["problems"] == []

        await Meter(database, lambda: time.time() + batch.LEASE_SECONDS + 1).renew_holds()
        [survivor] = others or start(1, storage)
        while (late := await call_all([survivor.url] * 10, key)) != [(402, None)] * 10:
            replies += late
        entries = database.read(reports.usage)[1:]
        lost = sorted(entry["id"] for entry in entries if entry["outcome"] == "lost")
        charged = {entry["id"]: entry["amount_usd"] for entry in entries if entry["id"] not in lost}
        assert list(charged.values()) == [dollars(-COST)] * 50
        assert {status for status, _ in replies} <= {0, 200, 402}
        assert {call for status, call in replies if status == 200} <= charged.keys()
        assert database.read(reports.one_org, "acme")["balance_usd"] == "0.00"
        books = database.read(reconcile)
        assert (books["problems"], books["holds"], books["lost_ids"]) == ([], 0, lost)
        assert len(lost) >= 5
        assert nanos(books["unpaid_usd"]) == pytest.approx(len(lost) * 1000 * 3000, rel=0.02)  # Their inputs.


async def test_calls_on_either_payer_that_outlive_their_gateway_are_reported(start, fake, storage, monkeypatch):
    [victim] = start(1, storage)
    environ = os.environ | storage
    with closing(Database(environ)) as database:
        key = open_account(database, "1")
        own = database.write(admin.add_key, "acme", "bob", admin.KeyChange(), actor="test")[1]
        httpx2.put(f"{victim.url}/v1/byok/keys/north", json={"key": OWN_KEY}, headers=bearer(own), trust_env=False)
        fake.script("raw-big-0501", Say("Never sent", delay=60))
        doomed = asyncio.gather(call_all([victim.url], key), call_all([victim.url], own))
        await asyncio.to_thread(eventually, lambda: len(fake.received) == 2)
        victim.kill()
        await doomed
        an_hour_back = time.time() - 3600
        monkeypatch.setattr("pointsman.gateway.reconcile.time", SimpleNamespace(time=lambda: an_hour_back))
        with_no_gateway = command(SimpleNamespace(environ=environ), "reconcile")
        await Meter(database, lambda: an_hour_back).renew_holds()
        rows = database.read(reports.usage)[1:]
        assert {(row["user"], row["model"], row["payer"], row["outcome"], row["amount_usd"]) for row in rows} == {
            ("ann", "big", "credits", "lost", "0.00"),
            ("bob", "big", "own_key", "lost", "0.00"),
        }
        told = f"2 calls lost when a gateway died: {', '.join(sorted(row['id'] for row in rows))}."
        assert told in with_no_gateway
        assert told in command(SimpleNamespace(environ=environ), "reconcile")


async def test_replicas_share_one_rate_limit(gateway, postgres):
    environ = {"POINTSMAN_GATEWAY_DB": postgres.new_database()}
    gw = gateway(environ=environ, gateway={"org_rpm": 25})
    with serving(GatewayApp(Services(ConfigSource(gw.path), environ))) as second:
        replies = await call_all([gw.url, second] * 40, gw.key)
    assert Counter(status for status, _ in replies) == {200: 25, 429: 55}


def test_first_starts_on_sqlite_may_coincide(home):
    arguments = [sys.executable, "-m", "pointsman", "gateway", "org", "add"]
    processes = [subprocess.Popen([*arguments, name], stdout=subprocess.DEVNULL) for name in "abc"]
    assert [process.wait() for process in processes] == [0, 0, 0]
    with closing(Database()) as database:
        assert [org["org"] for org in database.read(reports.all_orgs)] == ["a", "b", "c"]


@pytest.mark.skipif(sys.platform == "win32", reason="Windows has no SIGTERM to drain on")
async def test_workers_finish_and_charge_their_calls_when_told_to_stop(start, fake):
    [gateway] = start(1, {}, "--workers", "2")
    with closing(Database()) as database:
        key = open_account(database, "1")
        fake.script("raw-big-0501", Say("Hello", usage=USAGE, delay=0.5))
        calls = asyncio.create_task(call_all([gateway.url] * 4, key))
        await asyncio.to_thread(eventually, lambda: len(fake.received) == 4)
        gateway.terminate()
        assert [status for status, _ in await calls] == [200] * 4
        assert gateway.wait() == 0
        assert nanos(database.read(reports.one_org, "acme")["balance_usd"]) == nanos(1) - 4 * COST
