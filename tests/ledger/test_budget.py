import random
import sqlite3
from contextlib import closing

import pytest

from pointsman.config.model import Budget
from pointsman.errors import PointsmanError
from pointsman.ledger import Ledger, budget
from pointsman.money import Usage, dollars
from tests.ledger.rows import CENT, DAY, KEEP, NOON, Keep, row, save

DIME = Budget(daily_usd=0.1)


def refusal(ledger, limits=DIME, session="", now=NOON):
    try:
        ledger.check_budget(limits, session, now)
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
    for _ in range(150):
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
    assert refusal(ledger)


def test_a_locked_file_does_not_lift_the_budget(ledger, path):
    save(path, row(cost=10 * CENT))
    with closing(sqlite3.connect(path)) as other:
        other.execute("BEGIN EXCLUSIVE")
        assert refusal(ledger)


def test_an_unknown_price_is_never_free(ledger, path):
    save(path, row(cost=None, usage=Usage(fresh=20_000)))
    assert "$0.10 is assumed, for models whose price is unknown" in refusal(ledger)


def test_calls_under_way_hold_their_share(ledger):
    ledger.write(row(cost=2 * CENT), KEEP)
    answers = [refusal(ledger) for _ in range(100)]
    assert answers.count(None) == 4
    ledger.write(row(model="", cost=0, outcome="error", error="budget_exceeded"), KEEP)
    assert "calls under way" in refusal(ledger)
    ledger.write(row(cost=0), KEEP)
    assert refusal(ledger) is None


def test_a_call_that_never_ends_does_not_hold_for_ever(ledger):
    ledger.write(row(cost=6 * CENT), KEEP)
    assert refusal(ledger) is None
    assert refusal(ledger)
    assert refusal(ledger, now=NOON + 2 * budget.LONGEST_CALL) is None
