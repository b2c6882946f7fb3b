import asyncio
import random
import sqlite3
from contextlib import closing

import pytest

from pointsman.catalog.model import Model, Provider
from pointsman.config.model import Budget, Config
from pointsman.errors import PointsmanError
from pointsman.ledger import Ledger, budget, store
from pointsman.money import NANO, Prices, Usage, dollars
from tests.ledger.rows import CENT, DAY, KEEP, NOON, Keep, row, save

DIME = Budget(daily_usd=0.1)
MODEL = Model("lab@big", Provider("lab", ""), "big", prices=Prices(10 * NANO, 0, 0, 0))


def refusal(ledger, limits=DIME, session="", now=NOON, *, request="", cents=0, keep=KEEP):
    """What a call is told whose input costs so many cents, or None if it may go."""
    call = (MODEL, Usage(fresh=cents * 1000)) if request else ()
    try:
        asyncio.run(ledger.reserve(Config(budget=limits, ledger=keep), request, session, now, *call))
    except PointsmanError as error:
        assert (error.status, error.code) == (402, "budget_exceeded")
        return error.message
    return None


def test_a_daily_budget_stops_at_its_limit_until_the_next_day(ledger):
    ledger.write(row(cost=10 * CENT - 1), KEEP)
    assert refusal(ledger) is None
    ledger.write(row(cost=1), KEEP)
    assert refusal(ledger) == (
        "Pointsman's daily budget of $0.10 is reached: $0.10 is spent. "
        "Raise budget.daily_usd in Pointsman's configuration, which applies at once, or wait for midnight UTC."
    )
    assert refusal(ledger, Budget()) is None
    assert refusal(ledger, Budget(daily_usd=0.2)) is None
    assert refusal(ledger, now=NOON + DAY / 2) is None


def test_a_session_budget_stops_that_session_alone_and_for_good(ledger):
    limits = Budget(session_usd=0.01)
    ledger.write(row(session="a"), KEEP)
    ledger.write(row(), KEEP)
    assert "start a new session" in refusal(ledger, limits, "a", NOON + DAY)
    assert refusal(ledger, limits, "b") is None
    assert refusal(ledger, limits, "") is None


def test_a_budget_of_zero_allows_nothing(ledger):
    assert refusal(ledger, Budget(daily_usd=0))


def test_earlier_runs_count_even_when_their_rows_are_gone(ledger, path):
    for _ in range(2):
        save(path, *(row() for _ in range(5)), keep=Keep(max_rows=1))
    assert "$0.10 is spent" in refusal(ledger)


def test_every_amount_counts_once_whatever_is_flushed_or_forgotten(path, monkeypatch):
    monkeypatch.setattr(budget, "SCOPES", 4)
    dice, ours, theirs, spent = random.Random(7), Ledger(path), Ledger(path), dict.fromkeys("abcdefgh", 0)
    for _ in range(40):
        session, cost, writer = dice.choice("abcdefgh"), dice.randint(1, CENT), dice.choice([ours, theirs])
        writer.write(row(session=session, cost=cost), KEEP)
        spent[session] += cost
        theirs.flush()
        for _ in range(2):
            assert f"${dollars(spent[session])} is spent" in refusal(ours, Budget(session_usd=0), session)
            assert f"${dollars(sum(spent.values()))} is spent" in refusal(ours, Budget(daily_usd=0))
            dice.choice([ours.flush, ours.close])()
    theirs.close()


@pytest.mark.parametrize("enabled", [False, True])
def test_it_holds_when_the_ledger_is_off_or_broken(ledger, path, enabled):
    path.write_bytes(b"not a database" * 100)
    ledger.write(row(cost=10 * CENT), Keep(enabled=enabled))
    ledger.close()
    assert refusal(ledger, keep=Keep(enabled=enabled))


def test_a_locked_file_does_not_lift_the_budget(ledger, path, monkeypatch):
    monkeypatch.setattr(store, "LOCK_WAIT", 0)
    save(path, row(cost=10 * CENT))
    with closing(sqlite3.connect(path)) as other:
        other.execute("BEGIN EXCLUSIVE")
        assert refusal(ledger)


def test_an_unknown_price_is_never_free(ledger, path):
    save(path, row(cost=None, usage=Usage(fresh=20_000)))
    assert "$0.10 is assumed, for models whose price is unknown" in refusal(ledger)


@pytest.mark.parametrize("enabled", [True, False])
def test_a_call_under_way_holds_its_known_input_until_its_row_is_written(ledger, enabled):
    keep = Keep(enabled=enabled)
    ledger.write(row(cost=1), keep)
    answers = [refusal(ledger, request=str(n), cents=3, keep=keep) for n in range(9)]
    assert answers.count(None) == 4
    ledger.write(row(id="8", model="", cost=0, outcome="error", error="budget_exceeded"), keep)
    assert "calls under way" in refusal(ledger, keep=keep)
    ledger.write(row(id="0", cost=0), keep)
    assert refusal(ledger, keep=keep) is None


def test_what_a_failed_attempt_cost_stays_held_while_a_free_model_takes_over(ledger):
    config = Config(budget=Budget(daily_usd=0.15), ledger=KEEP)
    asyncio.run(ledger.reserve(config, "first", "", NOON, MODEL, Usage(), spent=10 * CENT))
    assert "calls under way" in refusal(ledger)


def test_a_short_prompt_holds_what_the_calls_before_it_cost(ledger):
    ledger.write(row(cost=2 * CENT), KEEP)
    assert [refusal(ledger, request=str(n)) for n in range(9)].count(None) == 4


def test_routers_see_each_others_holds(ledger, path):
    with closing(Ledger(path)) as other:
        assert refusal(other, request="theirs", cents=10) is None
        assert "calls under way" in refusal(ledger)
        other.write(row(id="theirs", cost=CENT), KEEP)
    assert refusal(ledger) is None


def test_a_call_that_never_ends_does_not_hold_for_ever(ledger, path):
    assert refusal(ledger, request="stuck", cents=10) is None
    with closing(Ledger(path)) as other:
        for router in (ledger, other):
            assert refusal(router)
            assert refusal(router, now=NOON + 2 * budget.LONGEST_CALL) is None
