"""Who gets renewals of a prompt cache, how many, and what is learned from pauses."""

import pytest
from msgspec.structs import replace

from benchmarks.choosing import agent
from pointsman import policy
from pointsman.money import Usage
from pointsman.policy import keep_warm
from pointsman.policy.decision import Decision
from pointsman.presets import PRESETS, Policy
from pointsman.signals.model import Signals
from pointsman.state.values import ConversationState, Pauses

OPUS, ASTRA, GEMINI = agent.registry_of(
    [agent.CLAUDE[0], "openai@gpt-6.3-astra", "gemini@gemini-3.1-pro-preview"]
).models.values()
PERSON = Signals(client="claude-code", interactive=True)
CACHED = Usage(cache_read=90_000, cache_write=2_000, output=300)
UNSEEN = Pauses()


def plan(model=OPUS, signals=PERSON, usage=CACHED, rules=PRESETS["adaptive"], pauses=UNSEEN, **decided):
    decision = Decision(**{"model": model.name, "tier": model.tier, **decided})
    return keep_warm.plan(signals, decision, model, usage, rules, pauses)


def after(*gaps):
    """A gap of None opens a new conversation."""
    pauses = UNSEEN
    for gap in gaps:
        pauses = keep_warm.learn(pauses, PERSON, gap and ConversationState(OPUS.name, 0), OPUS, CACHED, gap or 0)
    return pauses


@pytest.mark.parametrize("seconds", [3, 300])
def test_renewals_come_shortly_before_the_providers_cache_lapses(seconds):
    found = plan(replace(OPUS, provider=replace(OPUS.provider, cache_seconds=seconds)))
    assert 0.9 * seconds < found.every < seconds
    assert 3 <= found.count <= 6


def test_a_longer_cache_is_renewed_later_and_for_two_hours_at_most():
    for found in (plan(ASTRA), plan(usage=replace(CACHED, cache_write_hour=2_000))):
        assert 1_500 < found.every <= found.every * found.count <= 7_200


@pytest.mark.parametrize(
    "call",
    [
        {"signals": replace(PERSON, interactive=False)},
        {"signals": replace(PERSON, subagent=True)},
        {"signals": replace(PERSON, purpose="title")},
        {"basis": "chore"},
    ],
)
def test_a_call_off_the_main_thread_leaves_the_running_renewals_alone(call):
    assert plan(**call) is None


@pytest.mark.parametrize(
    "call",
    [
        {"rules": Policy(keep_warm=False)},
        {"rules": PRESETS["tiers"]},
        {"rules": PRESETS["ladder"]},
        {"usage": Usage(fresh=90_000)},
        {"model": replace(OPUS, payer="subscription")},
        {"model": replace(OPUS, prices=None)},
        {"model": GEMINI},
    ],
)
def test_nothing_is_renewed_that_is_switched_off_uncached_or_not_metered(call):
    assert plan(**call).count == 0


def test_the_number_of_renewals_follows_the_users_own_pauses():
    assert plan(pauses=after(*[2_900] * 100)).count == 10
    assert plan(pauses=after(*[None] * 3_000)).count == 0
    assert after(10, 299) is UNSEEN


def test_what_is_learned_stays_small():
    pauses = after(*[400] * 3_000)
    assert sum(pauses.counts[300]) <= keep_warm.MEMORY
    for seconds in range(1, 30):
        pauses = keep_warm.learn(
            pauses, PERSON, None, replace(OPUS, provider=replace(OPUS.provider, cache_seconds=seconds)), CACHED, 0
        )
    assert len(pauses.counts) == keep_warm.MOST_LIFETIMES


def test_a_cache_lasts_from_the_start_of_its_last_read_and_the_baseline_gets_no_renewals():
    registry = agent.registry_of()
    first = policy.remember(None, PERSON, None, Decision(model=OPUS.name, tier="S"), OPUS, CACHED, 100, started=40)
    assert first.warm[OPUS.name].until == 340
    renewed = keep_warm.renewed(first, OPUS, Usage(cache_read=92_000), 320)
    assert (renewed.warm[OPUS.name].until, renewed.at) == (620, 100)
    assert keep_warm.renewed(first, OPUS, Usage(fresh=92_000), 320) is None
    rewritten = OPUS.cost(Usage(cache_write=92_000, output=300))
    assert policy.top_cost(registry, PERSON, renewed, CACHED, 600, OPUS.name) == rewritten
    assert policy.top_cost(registry, PERSON, renewed, CACHED, 600, OPUS.name, started=330) == OPUS.cost(CACHED)


@pytest.mark.parametrize(
    ("user_agent", "interactive"),
    [
        ("claude-cli/2.1.358 (external, cli)", True),
        ("claude-cli/2.1.358 (external, sdk-cli)", False),
        ("codex-tui/0.177.4 (Debian; x86_64)", True),
        ("codex_exec/0.177.4 (Debian; x86_64)", False),
        ("Anthropic/Python 2.25.0", False),
    ],
)
def test_a_person_is_known_by_the_user_agent(user_agent, interactive):
    assert agent.read([{"role": "user", "content": "hi"}], {"user-agent": user_agent})[0].interactive == interactive


@pytest.mark.parametrize(
    ("purpose", "read", "until"), [("predict", 92_000, 400), ("predict", 0, 340), ("title", 9, 340)]
)
def test_a_side_call_that_reads_the_cache_extends_its_life_and_changes_nothing_else(purpose, read, until):
    decision = Decision(model=OPUS.name, tier="S")
    first = policy.remember(None, PERSON, None, decision, OPUS, CACHED, 90, started=40)
    side = replace(PERSON, purpose=purpose, tools=5)
    after = policy.remember(first, side, None, decision, OPUS, Usage(cache_read=read), 110, started=100)
    assert after == replace(first, warm={OPUS.name: replace(first.warm[OPUS.name], until=until)})


def test_pauses_are_learned_for_the_lifetime_that_the_client_asks_for():
    for_an_hour = replace(CACHED, cache_write_hour=CACHED.cache_write)
    pauses = UNSEEN
    for _ in range(900):
        pauses = keep_warm.learn(pauses, PERSON, None, OPUS, for_an_hour, 0)
    assert plan(usage=for_an_hour).count > 0 == plan(usage=for_an_hour, pauses=pauses).count


def test_a_call_that_only_reads_an_hours_cache_leaves_it_an_hours():
    decision = Decision(model=OPUS.name, tier="S")
    first = policy.remember(None, PERSON, None, decision, OPUS, replace(CACHED, cache_write_hour=2_000), 0)
    read = Usage(cache_read=92_000, output=300)
    assert policy.remember(first, PERSON, None, decision, OPUS, read, 10).warm[OPUS.name].until == 3_610
    assert keep_warm.plan(PERSON, decision, OPUS, read, PRESETS["adaptive"], UNSEEN, first).every > 3_000
