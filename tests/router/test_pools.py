"""One name for several deployments, under load and failure."""

import asyncio
from collections import Counter, defaultdict

import pytest

from pointsman import AsyncRouter, ConfigError, Router, UpstreamError
from pointsman.money import Usage
from pointsman.testing import Fail, FakeClock, Say
from tests.support.rig import configure

MEMBERS = ["east@m", "west@m", "north@m"]


def pooled(fake, members=MEMBERS, **settings):
    keys = {name.partition("@")[0]: {"key": name} for name in MEMBERS}  # The key tells the members' calls apart.
    models = dict.fromkeys(MEMBERS, "A")
    return configure(fake, models, providers=keys, pools={"big": members}, ledger={"enabled": False}, **settings)


async def ask(router, session, model="big"):
    request = {"model": model, "messages": [{"role": "user", "content": "Hello"}]}
    return (await router.complete(request, headers={"x-pointsman-session": session})).decision.model


@pytest.mark.parametrize("model", ["big", "auto"])
@pytest.mark.parametrize("fault", [Fail(500), Fail(429, retry_after=30), Fail(401, "Bad key")])
async def test_with_one_member_failing_every_call_is_answered_and_healthy_sessions_never_move(fake, model, fault):
    served = defaultdict(list)

    async def one_round():
        sessions = [f"session-{number}" for number in range(30)]
        for session, member in zip(
            sessions, await asyncio.gather(*(ask(router, it, model) for it in sessions)), strict=True
        ):
            served[session].append(member)

    clock = FakeClock()
    async with AsyncRouter.load(pooled(fake), clock=clock) as router:
        await one_round()
        fake.default = lambda call: fault if call.key == "west@m" else Say("Hi")
        await one_round()
        await one_round()
        fake.default = Say("Hi")
        await clock.sleep(400)
        await one_round()
    assert {members[0] for members in served.values()} == set(MEMBERS)
    for first, *later in served.values():
        assert len(set(later)) == 1 and (later[0] == first) == (first != "west@m")


async def test_sessions_spread_by_weight(fake):
    async with AsyncRouter.load(pooled(fake, ["east@m", {"model": "west@m", "weight": 3}])) as router:
        request = {"model": "big", "messages": [{"role": "user", "content": "Hello"}]}
        chosen = Counter(
            [(await router.decide(request, headers={"x-pointsman-session": str(n)})).model for n in range(400)]
        )
    assert 270 < chosen["west@m"] < 330 and chosen.total() == chosen["east@m"] + chosen["west@m"]


async def test_calls_over_a_member_s_limit_wait_their_turn(fake):
    arrived_after = []
    finished = []

    def answer(call):
        arrived_after.append(len(finished))
        return Say("Hi", delay=0.02)

    fake.default = answer
    async with AsyncRouter.load(pooled(fake, [{"model": "east@m", "max_calls": 2}])) as router:
        router.observe(finished.append)
        calls = [asyncio.create_task(ask(router, str(number))) for number in range(9)]
        await asyncio.sleep(0)
        calls.pop().cancel()
        await asyncio.gather(*calls)
        assert not router.engine.slots.full()
    cancelled = sum(row.outcome == "cancelled" for row in finished)
    assert len(arrived_after) == 8 and all(
        place - (done - cancelled) < 2 for place, done in enumerate(arrived_after[2:], 2)
    )


def test_a_pinned_pool_moves_among_its_members_and_a_named_member_does_not(fake):
    fake.default = lambda call: Say("Hi") if call.key == "north@m" else Fail(500)
    request = {"messages": [{"role": "user", "content": "Hello"}]}
    with Router.load(pooled(fake), clock=FakeClock()) as router:
        assert router.set_session("work", model="big").model == "big"
        assert router.complete(request, headers={"x-pointsman-session": "work"}).decision.model == "north@m"
        with pytest.raises(UpstreamError):
            router.complete({**request, "model": "east@m"})


@pytest.mark.parametrize(
    ("members", "advice"),
    [
        (["east@n"], "did you mean 'east@m'"),
        (["zzzzzzzzzz"], "add it to `models`"),
        ([], "no member"),
        (["east@m"] * 2, "twice"),
    ],
)
def test_a_bad_pool_is_named_with_its_fix(fake, members, advice):
    with pytest.raises(ConfigError, match=f"pools.big: .*{advice}"):
        Router.load(pooled(fake, members))


def test_a_hop_within_a_pool_keeps_the_working_effort_for_the_next_step(fake):
    names = ["east@claude-opus-5-5", "west@claude-opus-5-5"]
    providers = {name.partition("@")[0]: {"vendor": "anthropic", "dialect": "messages"} for name in names}
    config = configure(fake, dict.fromkeys(names, "S"), providers=providers, policy={"caution": 0.25})
    headers = {"user-agent": "claude-cli/2", "x-claude-code-session-id": "one"}
    call = {"type": "tool_use", "id": "toolu_1", "name": "Read", "input": {}}
    messages = [
        {"role": "user", "content": "Rework the parser"},
        {"role": "assistant", "content": [call]},
        {"role": "user", "content": [{"type": "tool_result", "tool_use_id": "toolu_1", "content": "code"}]},
    ]
    request = {"max_tokens": 9000, "tools": [{"name": "Read", "input_schema": {"type": "object"}}]}
    fake.script("claude-opus-5-5", Fail(429, retry_after=600), Say("Done", usage=Usage(cache_write=50_000)))
    with Router.load(config, clock=FakeClock()) as router:
        for length in (1, 3):
            router.complete(request | {"messages": messages[:length]}, dialect="messages", headers=headers)
    assert [call.body["output_config"]["effort"] for call in fake.received] == ["medium"] * 3
