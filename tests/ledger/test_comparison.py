"""A bill beside its alternatives, from an agent's calls through a real router."""

import json

import pytest
from msgspec.structs import replace

from pointsman import Router, policy
from pointsman.config import ConfigSource
from pointsman.errors import Failure
from pointsman.ledger import reports
from pointsman.ledger.row import AttemptRecord, Check, Row
from pointsman.money import Usage, nanos
from pointsman.policy.decision import StateSnapshot
from pointsman.signals.model import Signals
from pointsman.state.values import ConversationState, Warmth
from pointsman.testing import Fail, FakeClock
from tests.ledger.rows import KEEP, NOON, save, stored
from tests.ledger.traffic import AGENT, HAIKU, OPUS, SONNET, Cache, agent_request, claude


@pytest.fixture
def work(fake, path):
    """Runs one session under a caution, and returns the comparison."""

    def work(caution, pauses=(5, 5, 5)):
        config = claude(fake, caution=caution)
        path.with_name("config.json").write_text(json.dumps(config))
        clock = FakeClock(NOON)
        fake.default = Cache(clock, 300)
        with Router.load(config, clock=clock) as router:
            for steps, pause in enumerate(pauses):
                clock.time += pause
                router.complete(agent_request(steps), dialect="messages", headers=AGENT)
        return reports.compare(path, ConfigSource(config).current(), NOON)

    return work


def test_staying_on_the_top_model_saves_nothing_and_gives_up_nothing(work):
    found = work(0.5)
    top, *others = found.alone
    assert (top.model, top.cost, top.saving, top.points) == (OPUS, found.cost, 0, 0)
    assert [other.model for other in others] == [SONNET, HAIKU]
    assert all(other.saving < 0 and other.points < 0 for other in others)


def test_a_saving_from_lower_effort_is_counted_and_shown_with_the_points_that_it_gave_up(work, fake, path, cli):
    found = work(0.25)
    registry = ConfigSource(claude(fake)).current().registry
    top = found.alone[0]
    assert {(row.model, row.decision.effort) for row in stored(path)} == {(OPUS, "medium")}
    assert top.cost == pytest.approx(found.cost / policy.effort_factor(registry, registry.models[OPUS], "medium"))
    assert (
        top.points == policy.compare(registry, policy.Setting(OPUS, "medium"), policy.Setting(OPUS, "high")).points > 1
    )
    assert f"on {OPUS} alone; about {top.points} points given up" in cli("stats").stdout


def test_the_dial_and_replay_agree_on_what_each_step_would_have_cost(work, cli):
    found = work(0.5)
    costs = {step.caution: step.cost for step in found.dial}
    assert costs[1] == costs[0.5] == found.cost > costs[0.25] > costs[0]
    for step in found.dial[2:]:
        replayed = json.loads(cli("replay", "--caution", str(step.caution), "--json").stdout)
        assert nanos(replayed["replayed_cost_usd"]) == pytest.approx(step.cost, rel=0.001)
        assert (replayed["recorded_points"], replayed["replayed_points"]) == (0, round(step.points, 1))


def test_the_parts_add_up_to_the_bill_and_name_a_rewrite_after_a_pause(work, fake, path):
    found = work(0.5, pauses=(5, 5, 900))
    _, second, third = (row.usage for row in stored(path))
    prices = ConfigSource(claude(fake)).current().registry.models[OPUS].prices
    parts = {part.name: part.cost for part in found.parts}
    assert sum(parts.values()) == found.cost
    assert third.cache_read == 0
    assert parts["rewrites"] == pytest.approx(prices.cost(Usage(cache_write=second.input)))
    assert parts["cache_reads"] == pytest.approx(prices.cost(Usage(cache_read=second.cache_read)))


def call(fake, model, usage, job="work", *, previous=None, **fields):
    cost = ConfigSource(claude(fake)).current().registry.models[model].cost(usage)
    signals = Signals(client="claude-code", tools=9, conversation="c", steps=1, **fields.pop("signals", {}))
    attempts = (AttemptRecord(model, job, usage=usage, cost=cost),)
    fields = {"id": model + job, "at": NOON, "top_cost": cost, **fields}
    snapshot = StateSnapshot(conversation=previous)
    return Row(
        dialect="messages",
        signals=signals,
        snapshot=snapshot,
        attempts=attempts,
        model=model,
        usage=usage,
        cost=cost,
        **fields,
    )


def test_a_renewal_is_a_cost_and_the_rewrite_that_it_spared_is_the_saving(fake, path):
    settings = ConfigSource(claude(fake)).current()
    prices = settings.registry.models[OPUS].prices
    renewed = ConversationState(OPUS, NOON - 500, warm={OPUS: Warmth(90_000, NOON + 70, unrenewed=NOON - 200)})
    renewal = call(fake, OPUS, Usage(cache_read=90_000), "renewal", top_cost=None)
    answer = call(fake, OPUS, Usage(cache_read=90_000, cache_write=500), previous=renewed)
    save(path, renewal, answer)
    found = reports.compare(path, settings, NOON)
    assert {part.name: part.cost for part in found.parts}["renewals"] == renewal.cost
    assert found.alone[0].saving == prices.cost(Usage(cache_write=90_500)) - answer.cost - renewal.cost


def test_a_long_prompt_is_priced_at_the_other_models_long_rate(fake, path):
    settings = ConfigSource(claude(fake)).current()
    usages = [Usage(cache_write=size, output=100) for size in (90_000, 95_000, 150_000)]
    save(path, *(call(fake, OPUS, usage, signals={"subagent": True}) for usage in usages))
    found = reports.compare(path, settings, NOON)
    assert found.alone[-1].cost == sum(map(settings.registry.models[HAIKU].cost, usages))
    assert [part.name for part in found.parts] == ["subagents"]


@pytest.mark.parametrize("by_launch", [False, True])
def test_work_that_failed_its_check_is_paid_for_and_saves_nothing(fake, path, ledger, cli, by_launch):
    usage = Usage(cache_write=50_000, output=2000)
    cheap = call(fake, HAIKU, usage, signals={"launch": "run", "model": policy.AUTO_CHEAP_FIRST}, top_cost=10**9)
    again = call(fake, OPUS, usage, signals={"launch": "run"}, at=NOON + 9)
    for row, passed in ((cheap, False), (again, True)):
        ledger.write(row, KEEP)
        named = {"launch": "run"} if by_launch else {"request": row.id}
        ledger.write_check(Check(at=row.at + 1, model=row.model, effort="max", passed=passed, **named), KEEP)
    ledger.flush()
    path.with_name("config.json").write_text(json.dumps(claude(fake)))
    found = json.loads(cli("stats", "--json").stdout)
    assert nanos(found["total"]["saving_usd"]) == nanos(found["comparison"]["alone"][0]["saving_usd"]) == -cheap.cost
    assert [(one["model"], one["passed"], one["failed"]) for one in found["checks"]] == [(HAIKU, 0, 1), (OPUS, 1, 0)]
    assert "Work redone after a check" in cli("stats").stdout


def test_embeddings_are_no_saving_against_a_chat_model(fake, path):
    config = claude(fake)
    config["providers"]["openai"] = fake.provider(local=False, key="k")
    config["models"].append("openai@text-embedding-3-small")
    with Router.load(config) as router:
        router.embed({"model": "text-embedding-3-small", "input": "word " * 4000})
        router.complete(agent_request(0), dialect="messages", headers=AGENT)
    found = reports.compare(path, ConfigSource(config).current(), NOON)
    assert all(row.cost for row in stored(path))
    assert (found.alone[0].cost, found.alone[0].saving) == (found.cost, 0)


@pytest.mark.parametrize("effort", ["high", "max"])
def test_a_chore_gives_up_no_points_and_the_top_of_the_dial_prices_it_on_the_top_model(fake, path, effort):
    chore = {"messages": [{"role": "user", "content": "run the tests"}], "output_config": {"effort": effort}}
    with Router.load(claude(fake)) as router:
        router.complete(agent_request(0) | chore, dialect="messages", headers=AGENT)
        router.complete(agent_request(0), dialect="messages", headers=AGENT)
    found = reports.compare(path, ConfigSource(claude(fake)).current(), NOON)
    assert [row.model for row in stored(path)] == [HAIKU, OPUS]
    assert found.alone[0].points == 0
    assert found.dial[0].cost == found.alone[0].cost > found.dial[1].cost == found.cost


def test_the_log_says_what_a_renewal_is(fake, path, cli):
    save(path, call(fake, OPUS, Usage(cache_read=90_000, output=1), "renewal"))
    assert "A renewal" in cli("log").stdout


def test_a_last_attempt_that_fails_its_check_is_what_the_top_model_alone_would_have_cost(fake, path):
    with Router.load(claude(fake)) as router:
        router.complete(agent_request(0), dialect="messages", check=lambda completion: False)
    cheap, last = stored(path)
    found = reports.compare(path, ConfigSource(claude(fake)).current(), NOON)
    assert found.alone[0].saving == -cheap.cost
    assert {part.name: part.cost for part in found.parts}["discarded"] == cheap.cost < last.cost


def test_an_agents_bill_is_set_against_its_own_vendors_top_model(fake, path, cli):
    config = claude(fake)
    config["providers"]["openai"] = fake.provider("responses", local=False, key="k")
    config["models"].append("openai@gpt-6.3-astra")
    path.with_name("config.json").write_text(json.dumps(config))
    with Router.load(config) as router:
        router.complete({"instructions": "You are Codex", "input": "Add a --verbose flag."}, dialect="responses")
    top = reports.compare(path, ConfigSource(config).current(), NOON).alone[0]
    assert (top.model, top.saving > 0) == ("openai@gpt-6.3-astra", True)
    assert json.loads(cli("replay", "--json").stdout)["recorded_points"] == top.points > 0


def test_replay_turns_a_projects_dial_too_and_marks_its_step(fake, path, cli, tmp_path, monkeypatch):
    (tmp_path / ".pointsman.json").write_text('{"caution": 0.25}')
    monkeypatch.chdir(tmp_path)
    path.with_name("config.json").write_text(json.dumps(claude(fake)))
    with Router.load(claude(fake), project=tmp_path) as router:
        router.complete(agent_request(0), dialect="messages", headers=AGENT)
    assert all("0.25 (now)" in cli(command).stdout for command in ("replay", "stats"))
    assert json.loads(cli("replay", "--json").stdout)["moved"] == 0
    assert json.loads(cli("replay", "--caution", "0", "--json").stdout)["moved"] == 1


def test_replay_lists_a_rescued_call_under_the_model_that_answered(fake, path, cli):
    path.with_name("config.json").write_text(json.dumps(claude(fake)))
    fake.script("claude-opus-5-5", Fail(404, "no such model"))
    with Router.load(claude(fake)) as router:
        router.complete(agent_request(0), dialect="messages", headers=AGENT)
    found = json.loads(cli("replay", "--json").stdout)
    assert [(route["recorded"], route["replayed"]) for route in found["routes"]] == [(SONNET, SONNET)]
    assert found["recorded_points"] == found["recorded_comparison"]["alone"][0]["points"] > 0


def test_the_log_tells_an_unreachable_provider_from_an_overloaded_one(fake, path, cli):
    attempts = (AttemptRecord(OPUS, failure=Failure("overloaded", "cannot connect", unreachable=True)),)
    save(path, replace(call(fake, OPUS, Usage(), outcome="error", status=502, error="overloaded"), attempts=attempts))
    assert "502 unreachable" in cli("log").stdout
