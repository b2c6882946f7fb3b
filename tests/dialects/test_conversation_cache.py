"""A request that comes through the conversation cache is the request that a plain reading gives, for less work."""

import copy
import gc
import json
import random
import sys
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import pytest
from msgspec.structs import replace

from benchmarks.fuzz import samples
from benchmarks.harness import bodies
from pointsman import judge, policy, signals
from pointsman.config.settings import build
from pointsman.dialects import ReasoningCache, prepare, read_request
from pointsman.dialects.conversation_cache import ConversationCache
from pointsman.dialects.parse_request import MAX_DEPTH
from pointsman.dialects.wire import history
from pointsman.errors import RequestError
from pointsman.policy.decision import StateSnapshot
from pointsman.terms import DIALECTS, PROVIDER_DIALECTS
from tests.dialects.rig import target
from tests.support.growing import Client

SETTINGS = build(samples.CONFIG, {})
QUIRKS = [
    {},
    {"plain_tools": True, "call_ids": "nine", "system_role": False},
    {"cache_markers": True, "reasoning_field": "reasoning_content", "system_turns": True},
]
AGENTS = ["", "claude-cli/2", "codex_exec/0", "opencode/1"]


def outcome(request, headers, targets):
    """The signals, the decision, and what each target is sent."""
    found, words = signals.read(request, headers)
    facts = SETTINGS.registry, SETTINGS.policy, StateSnapshot(now=1.8e9)
    decision = policy.decide(found, judge.verdict_without_call(found, words, *facts)[0], *facts)
    sent = []
    for each in targets:
        try:
            outbound = prepare(request, each, ReasoningCache())
            sent.append((outbound.body, outbound.notes))
        except RequestError as error:
            sent.append(error.message)
    return found, words, decision, sent


def spans(request):
    return list(getattr(request.turns, "spans", ()))


@pytest.mark.parametrize("seed", range(6))
@pytest.mark.parametrize("dialect", DIALECTS)
def test_a_warm_request_and_a_cold_one_give_the_same_bytes_signals_and_decision(dialect, seed):
    chance = random.Random(seed)
    client = Client(dialect, chance, odd=seed > 1)
    headers = {"user-agent": chance.choice(AGENTS)}
    targets = [target(upstream, **QUIRKS[seed % 3]) for upstream in PROVIDER_DIALECTS]
    cache = ConversationCache()
    seen = set()
    hits = 0
    for _ in range(30):
        chance.choices([client.step, client.edit, client.rewind, client.compact, client.retool], [24, 2, 3, 1, 1])[0]()
        body = client.body()
        warm = cache.read(dialect, body, model="auto")
        cold = read_request(dialect, body, model="auto")
        asked = chance.sample(targets, chance.choice([1, 5]))
        assert outcome(warm, headers, asked) == outcome(cold, headers, asked)
        assert replace(warm, turns=list(warm.turns)) == cold
        hits += not seen.isdisjoint(spans(warm))
        seen.update(spans(warm))
    assert hits >= 10


def grown(dialect, seed=0, steps=12):
    client = Client(dialect, random.Random(seed))
    for _ in range(steps):
        client.step()
    return client


@pytest.mark.parametrize("dialect", DIALECTS)
def test_each_next_step_repeats_all_but_its_newest_span_though_markers_move(dialect):
    client = grown(dialect)
    cache = ConversationCache()
    before = cache.read(dialect, client.body())
    for _ in range(7):
        client.step()
        request = cache.read(dialect, client.body())
        assert spans(request)[:-1] == spans(before) != []
        assert request.tools is before.tools
        before = request


@pytest.mark.parametrize("agent", AGENTS)
@pytest.mark.parametrize("dialect", DIALECTS)
def test_a_next_step_decodes_no_turn_that_it_repeats(dialect, agent):
    for upstream in PROVIDER_DIALECTS:
        client = grown(dialect)
        cache = ConversationCache()
        for _ in range(4):
            request = cache.read(dialect, client.body())
            outcome(request, {"user-agent": agent}, [target(upstream)])
            for span in spans(request):
                span.decode = pytest.fail
            client.step()
        assert len(spans(request)) == 4


@pytest.mark.parametrize("dialect", DIALECTS)
def test_a_long_conversation_keeps_few_spans_and_encodes_none_of_them_again(dialect, monkeypatch):
    client = Client(dialect, random.Random(3))
    each = target("messages" if dialect == "chat" else "chat")
    cache = ConversationCache()
    for _ in range(12):
        client.step()
    for _ in range(40):
        client.step()
        body = client.body()
        request = cache.read(dialect, body)
        cold = read_request(dialect, body)
        with monkeypatch.context() as patch:
            for span in spans(request)[:-1]:
                patch.setattr(span, "decode", pytest.fail)
            assert prepare(request, each, ReasoningCache()).body == prepare(cold, each, ReasoningCache()).body
        assert signals.read(request, {}) == signals.read(cold, {})
        assert len(spans(request)) <= 14
    fresh = ConversationCache()
    prepare(fresh.read(dialect, body), each, ReasoningCache())
    assert cache.weight < 1.5 * fresh.weight  # What was merged is not kept twice.


def test_conversations_that_branch_from_one_both_stay_cached():
    first = grown("chat")
    cache = ConversationCache()
    trunk = spans(cache.read("chat", first.body()))
    second = copy.deepcopy(first)
    second.chance = random.Random(99)
    for _ in range(30):
        for client in (first, second):
            client.step()
            request = cache.read("chat", client.body())
            assert spans(request)[0] is trunk[0]
            assert list(request.turns) == read_request("chat", client.body()).turns
    assert len(spans(request)) < 15


def test_a_move_to_a_model_that_differs_only_in_its_settings_decodes_nothing():
    body = grown("chat").body()
    cache = ConversationCache()
    prepare(cache.read("chat", body), target("messages"), ReasoningCache())
    request = cache.read("chat", body)
    for span in spans(request):
        span.decode = pytest.fail
    sibling = target("messages", efforts=("low",), sampling=False, forced_tool=False)
    cold = prepare(read_request("chat", body), sibling, ReasoningCache())
    assert prepare(request, sibling, ReasoningCache()).body == cold.body


def test_tenants_share_nothing():
    body = grown("chat").body()
    cache = ConversationCache()
    mine, again, theirs = (cache.read("chat", body, tenant=tenant) for tenant in ("a", "a", "b"))
    assert spans(mine) == spans(again)
    assert set(spans(mine)).isdisjoint(spans(theirs))
    assert mine.tools is not theirs.tools
    assert mine.turns[0] is not theirs.turns[0]


@pytest.mark.parametrize("dialect", DIALECTS)
def test_one_changed_byte_anywhere_is_noticed(dialect):
    chance = random.Random(5)
    body = grown(dialect).body()
    cache = ConversationCache()
    for _ in range(120):
        cache.read(dialect, body)
        place = chance.choice([chance.randrange(len(body)), body.rfind(b'"', 0, chance.randrange(9, len(body))) + 1])
        changed = body[:place] + chance.choice([b"x", b'"', b"]", b"}", b",", b"\\", b"\xff", b""]) + body[place + 1 :]
        readings = []
        for read in (cache.read, read_request):
            try:
                request = read(dialect, changed)
                readings.append(replace(request, turns=list(request.turns)))
            except RequestError as error:
                readings.append(error.message)
        assert readings[0] == readings[1]


@pytest.mark.parametrize("warm", [False, True])
@pytest.mark.parametrize(("member", "level"), [("messages", 3), ("tools", 3), ("", 1)])
def test_the_limit_on_nesting_holds_in_every_part_of_a_body(member, level, warm):
    cache = ConversationCache()
    body = json.loads(grown("chat").body())
    if warm:
        cache.read("chat", json.dumps(body).encode())
    (body[member][-1] if member else body)["unknown"] = "NESTED"

    def read(depth):
        nested = "[" * (depth - level) + "]" * (depth - level)
        return cache.read("chat", json.dumps(body).replace('"NESTED"', nested).encode())

    assert spans(read(MAX_DEPTH))
    for depth in (MAX_DEPTH + 1, 100_000):
        with pytest.raises(RequestError, match="nested more than"):
            read(depth)


@pytest.mark.parametrize("place", ["before", "after"])
@pytest.mark.parametrize("name", ["messages", 'x"messages', "nested"])
def test_a_lookalike_is_not_taken_for_the_conversation(name, place):
    cache = ConversationCache()
    known = json.loads(grown("chat").body())["messages"]
    cache.read("chat", json.dumps({"messages": known}).encode())
    decoy = json.dumps({name: {"messages": known} if name == "nested" else known})[1:-1]
    real = '"messages": [{"role": "user", "content": "Hi"}]'
    body = (f"{{{decoy}, {real}}}" if place == "before" else f"{{{real}, {decoy}}}").encode()
    assert list(cache.read("chat", body).turns) == read_request("chat", body).turns


@pytest.mark.parametrize("dialect", DIALECTS)
def test_the_cache_holds_no_body_and_no_more_memory_than_it_may(dialect):
    sent = [grown(dialect, seed).body() for seed in range(25)]
    references = [sys.getrefcount(body) for body in sent]
    outcome(ConversationCache().read(dialect, grown(dialect).body()), {}, [target("chat")])
    cache = ConversationCache(600_000)
    tracemalloc.start()
    try:
        for place in range(len(sent)):
            request = cache.read(dialect, sent[place])
            signals.read(request, {})
            prepare(request, target("chat"), ReasoningCache())
        del request
        gc.collect()
        held = tracemalloc.get_traced_memory()[0]
    finally:
        tracemalloc.stop()
    assert 100_000 < held < 660_000  # Weights are estimates.
    assert [sys.getrefcount(body) for body in sent] == references


@pytest.mark.parametrize("dialect", DIALECTS)
def test_a_translation_adds_no_second_copy_of_the_tool_results(dialect):
    body = json.dumps(bodies.request(bodies.conversation(400_000, seed=1), dialect, "auto")[1]).encode()
    cache = ConversationCache()
    request = cache.read(dialect, body)
    before = cache.weight
    to = target("messages" if dialect == "chat" else "chat")
    first = prepare(request, to, ReasoningCache()).body
    assert 0 < cache.weight - before < len(body) / 2
    assert prepare(cache.read(dialect, body), to, ReasoningCache()).body == first


def test_threads_that_push_each_others_conversations_out_still_read_their_own():
    cache = ConversationCache(250_000)

    def converse(seed):
        client = grown("chat", seed % 3)
        for _ in range(15):
            client.step()
            body = client.body()
            turns = cache.read("chat", body).turns
            plain = read_request("chat", body).turns
            count = history.fold(turns, "count", lambda count, run: count + len(run), 0)
            assert (list(turns), count + sum(map(len, history.instructions_and_recent(turns)))) == (plain, len(plain))

    interval = sys.getswitchinterval()
    sys.setswitchinterval(1e-5)
    try:
        with ThreadPoolExecutor(6) as pool:
            list(pool.map(converse, range(6)))
    finally:
        sys.setswitchinterval(interval)
    assert 0 < cache.weight <= 250_000
