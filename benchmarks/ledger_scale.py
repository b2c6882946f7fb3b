"""What a large ledger costs: each row written, `stats` and `replay`, and opening and searching the page.

    python benchmarks/ledger_scale.py [--rows 1000000]

The traffic is simulated: interleaved agent sessions, routed by the real policy over the bundled catalog. The commands
run as a user runs them, in processes of their own, and the page in Chromium. Linux and macOS only.
"""

import argparse
import json
import os
import random
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import islice
from pathlib import Path
from urllib.parse import urlencode

from pointsman import policy
from pointsman.config import ConfigSource, Settings, catalog_registry
from pointsman.errors import Failure
from pointsman.ledger import Ledger, history
from pointsman.ledger.database import FILE_NAME
from pointsman.ledger.row import AttemptRecord, Row
from pointsman.money import Usage
from pointsman.policy.decision import StateSnapshot
from pointsman.policy.warmth import warm_tokens
from pointsman.router.engine import Engine
from pointsman.server import RouterApp
from pointsman.signals.model import Signals
from pointsman.terms import DIFFICULTIES, KINDS
from pointsman.verdict import Verdict
from pointsman.web.serving import serving

AT_ONCE = 8
SPACING = 2.0
"""Seconds between requests: a million take 23 days."""
LIMITED = AttemptRecord("other@busy", failure=Failure("rate_limit", "", 429), then="hop")
TOKEN = "benchmark-token"
BATCH = 200
"""Rows to a flush: what the writer sees at 1,000 requests a second."""


def session(settings: Settings, dice: random.Random, clock: list[float]) -> Iterator[Row]:
    """Yields the rows of one agent's session."""
    registry = settings.registry
    name = dice.randbytes(16).hex()
    project = f"project-{dice.randrange(12)}"
    past = None
    size = 12_000
    for turn in range(dice.randint(1, 8)):
        suffices = sorted(dice.random() ** 0.3 for _ in range(3))
        verdict = Verdict("builtin", dice.choice(KINDS), dice.choice(DIFFICULTIES), "medium", 0.4, 0.9, (*suffices,))
        digest = dice.randbytes(8).hex()
        for step in range(dice.randint(1, 12)):
            clock[0] += SPACING
            now = clock[0]
            size += dice.randint(100, 1500)
            signals = Signals(
                client="claude-code",
                session=name,
                conversation=name,
                user_turn_digest=digest,
                tokens=size,
                user_turns=turn,
                steps=step,
                tools=18,
            )
            snapshot = StateSnapshot(conversation=past, now=now)
            decision = policy.decide(signals, verdict, registry, settings.policy, snapshot)
            model = registry.models[decision.model]
            read = warm_tokens(past, model.name, now) if past else 0
            written = size - read if model.quirks.cache_markers else 0
            usage = Usage(size - read - written, read, written, dice.randint(20, 900))
            top = policy.top_model(registry)
            cost = model.cost(usage, now)
            attempts = (AttemptRecord(model.name, "work", 0.001, 0.4, usage=usage, cost=cost),)
            yield Row(
                id=dice.randbytes(12).hex(),
                at=now,
                dialect="messages",
                stream=True,
                preset=settings.policy.preset,
                project=project,
                signals=signals,
                snapshot=snapshot,
                verdict=verdict,
                decision=decision,
                attempts=(LIMITED, *attempts) if dice.random() < 0.01 else attempts,
                model=model.name,
                payer=model.payer,
                usage=usage,
                cost=cost,
                top_model=top.name if top else "",
                top_cost=policy.top_cost(registry, signals, past, usage, now),
                first_token=0.1,
                seconds=dice.expovariate(1),
            )
            past = policy.remember(past, signals, verdict, decision, model, usage, now)


def traffic(settings: Settings, rows: int) -> Iterator[Row]:
    """Yields the rows of interleaved sessions, which end about now."""
    dice = random.Random(1)
    clock = [time.time() - rows * SPACING]
    sessions = [session(settings, dice, clock) for _ in range(AT_ONCE)]
    while True:
        index = dice.randrange(AT_ONCE)
        if row := next(sessions[index], None):
            yield row
        else:
            sessions[index] = session(settings, dice, clock)


def fill(path: Path, settings: Settings, rows: int) -> None:
    """Writes the ledger, and prints what that took."""
    ledger = Ledger(path)
    source = islice(traffic(settings, rows), rows)
    cpu = 0.0
    while batch := list(islice(source, BATCH)):
        start = time.process_time()
        for row in batch:
            ledger.write(row, settings.config.ledger)
        ledger.flush()
        cpu += time.process_time() - start
    ledger.close()
    assert not (ledger.problem or ledger.dropped)
    print(f"write: {cpu / rows * 1e6:.1f} µs of CPU and {path.stat().st_size / rows:,.0f} bytes for each row")


def run(*arguments: str) -> dict[str, object]:
    """Runs a command, prints what it took, and returns its JSON."""
    command = [sys.executable, "-c", "from pointsman.cli import main; main()", *arguments, "--json"]
    start = time.perf_counter()
    with subprocess.Popen(command, stdout=subprocess.PIPE) as child:
        output = child.stdout.read()
        _, _, used = os.wait4(child.pid, 0)
    peak = used.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)
    print(
        f"{' '.join(arguments)}: {time.perf_counter() - start:.1f} s, {used.ru_utime + used.ru_stime:.1f} s of CPU, "
        f"{peak:.0f} MB in its largest process"
    )
    return json.loads(output)


def browse(home: Path) -> None:
    """Prints how long the page takes to open, from navigation to figures and sessions, and to answer searches."""
    from playwright.sync_api import sync_playwright

    oldest = next(history.entries(home / FILE_NAME)).row
    searches = {
        "an old session": {"search": oldest.signals.session},
        "part of its name": {"search": oldest.signals.session[5:15]},
        "an old id": {"search": oldest.id[:8]},
        "a model": {"search": oldest.model},
        "a status": {"search": "429"},
        "nothing": {"search": "no-such-thing"},
        "the slowest": {"order": "slowest"},
        "a model's dearest": {"search": oldest.model, "order": "dearest"},
    }
    search = """async (path) => {
        const reply = await fetch(path, { headers: { authorization: `Bearer ${sessionStorage["pointsman.token"]}` } });
        return (await reply.json()).count;
    }"""
    app = RouterApp(Engine(ConfigSource(home / "config.json")), TOKEN)
    with serving(app) as origin, sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        page.goto(f"{origin}/?key={TOKEN}")
        for period in ("day", "all"):
            page.evaluate("(period) => localStorage['pointsman.period'] = period", period)
            with timed(f"the page opens ({period})"):
                page.reload()
                page.wait_for_function("() => document.querySelector('.figure') && document.querySelector('.session')")
        page.get_by_role("link", name="Models").click()  # Its polls read no rows.
        for name, query in searches.items():
            with timed(f"a search for {name}"):
                found = page.evaluate(search, f"page/calls?{urlencode(query)}")
            assert bool(found) == (name != "nothing")


@contextmanager
def timed(label: str) -> Iterator[None]:
    """Prints the time that a block took, and this process's CPU time, which includes the router's."""
    start = time.perf_counter()
    cpu = time.process_time()
    yield
    print(f"{label}: {time.perf_counter() - start:.2f} s, {time.process_time() - cpu:.2f} s of CPU")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--rows", type=int, default=1_000_000)
    rows = parser.parse_args().rows
    with tempfile.TemporaryDirectory() as folder:
        home = Path(folder)
        os.environ["POINTSMAN_HOME"] = folder
        config = {"models": list(catalog_registry().models), "ledger": {"max_rows": rows}}
        (home / "config.json").write_text(json.dumps(config))
        print(f"{rows:,} rows, {len(config['models'])} models, {os.cpu_count()} cores")
        fill(home / FILE_NAME, ConfigSource(config).current(), rows)
        browse(home)
        total = run("stats")["total"]
        same = run("replay")
        assert (same["calls"], same["moved"], same["replayed_cost_usd"]) == (rows, 0, total["cost_usd"])
        run("log")


if __name__ == "__main__":
    main()
