"""The working setting of an agent's conversation, over the catalog's real models, prices and figures."""

from functools import cache

import pytest
from msgspec.structs import replace

from benchmarks.choosing import agent, prompts
from pointsman import policy
from pointsman.catalog.ability import ability_of, bundled
from pointsman.config import ConfigSource
from pointsman.money import Usage
from pointsman.policy.decision import StateSnapshot
from pointsman.policy.settings import allowance
from pointsman.presets import Policy
from pointsman.signals.model import Signals
from tests.policy.fleet import decide, judged, said

OPUS, SONNET, HAIKU = agent.CLAUDE
OLDER_OPUS = "anthropic@claude-opus-5"
ASTRA, SOL, LUNA = "openai@gpt-6.3-astra", "openai@gpt-6.2-sol", "openai@gpt-6-luna"
PRO, FLASH, LITE = "gemini@gemini-3.1-pro-preview", "gemini@gemini-3.8-flash", "gemini@gemini-3.5-flash-lite"
fleet_of = cache(lambda *models: agent.registry_of(models))
CLAUDE = fleet_of(*agent.CLAUDE)
ALL = fleet_of(*agent.CLAUDE, ASTRA, SOL, LUNA, PRO, FLASH, LITE)


def configured(**config):
    return ConfigSource({"models": list(agent.CLAUDE), **config}, environ={}).current().registry


def setting(fleet=CLAUDE, caution=None, verdict=None, **call):
    decision = decide(fleet, verdict, Policy(caution=caution), **{"client": "claude-code", **call})
    return decision.model, decision.effort


class Agent:
    """Claude Code in one session, with a provider that caches every prompt."""

    def __init__(self, caution=None, fleet=CLAUDE, tokens=40_000):
        self.rules = Policy(caution=caution)
        self.fleet = fleet
        self.tokens = tokens
        self.messages = []
        self.conversation = None
        self.now = 0

    def say(self, words, *, pause=10):
        if self.messages:
            self.messages.append({"role": "assistant", "content": "Done."})
        self.now += pause
        return self.send(words)

    def step(self, tool="Bash", *, failed=False, **arguments):
        name = f"call{len(self.messages)}"
        use = {"type": "tool_use", "id": name, "name": tool, "input": arguments or {"command": name}}
        thought = {"type": "thinking", "thinking": "", "signature": "c2lnbmVk"}
        self.messages.append({"role": "assistant", "content": [thought, use]})
        return self.send([{"type": "tool_result", "tool_use_id": name, "content": name, "is_error": failed}])

    def send(self, content):
        self.messages.append({"role": "user", "content": content})
        found, wording = agent.read(self.messages, {"x-claude-code-session-id": "s"})
        found = replace(found, tokens=self.tokens)
        snapshot = StateSnapshot(conversation=self.conversation, now=self.now)
        verdict, self.decision = agent.decide(found, wording, self.fleet, self.rules, snapshot)
        model = self.fleet.models[self.decision.model]
        usage = Usage(cache_write=self.tokens, output=300)
        self.conversation = policy.remember(self.conversation, found, verdict, self.decision, model, usage, self.now)
        return self.decision.model, self.decision.effort


DIAL = {1: (OPUS, "high"), 0.5: (OPUS, "high"), 0.25: (OPUS, "medium"), 0: (HAIKU, "max")}


@pytest.mark.parametrize("fleet", [CLAUDE, ALL])
def test_each_step_of_the_dial_gives_the_documented_setting(fleet):
    assert {caution: setting(fleet, caution) for caution in DIAL} == DIAL
    steps = policy.dial(fleet, Policy(), "claude-code")
    assert {step.caution: (step.model, step.effort) for step in steps} == DIAL
    assert [(step.points, round(step.cost, 2)) for step in steps] == [(0, 1), (0, 1), (3.5, 0.73), (7.6, 0.28)]
    assert policy.dial(fleet, Policy(lane="kind")) == ()


@pytest.mark.parametrize("client", ["claude-code", "codex", "gemini-cli", "opencode"])
def test_no_caution_gives_up_more_than_its_allowance(client):
    for caution in (step / 20 for step in range(21)):
        assert decide(ALL, None, Policy(caution=caution), client=client).points <= allowance(caution)


def test_a_trade_is_stated_and_the_top_model_takes_over_at_its_own_effort():
    decision = decide(ALL, None, Policy(caution=0), client="claude-code")
    assert "gives up 7.6 points" in said(decision)
    assert (decision.fallbacks[0], decision.fallback_effort) == (OPUS, "high")


def test_the_thrifty_auto_is_a_step_down_the_dial():
    assert setting(model="auto-thrifty") == DIAL[0.25]
    assert setting(caution=0, model="auto-thrifty") == DIAL[0]


@pytest.mark.parametrize("call", [{}, {"subagent": True}, {"chore": True}, {"model": "auto-cheap"}])
@pytest.mark.parametrize("caution", DIAL)
def test_an_effort_that_the_user_chose_is_never_changed(caution, call):
    assert setting(caution=caution, effort="xhigh", **call)[1] == "xhigh"


@pytest.mark.parametrize("name", ["auto", "auto-strong"])
def test_effort_auto_in_an_agent_is_not_lowered_by_short_words(name):
    assert setting(model=name, effort_auto=True, verdict=judged("chat", "lookup")) == (OPUS, "high")


def test_the_agents_own_vendor_comes_first_if_it_has_a_large_model():
    assert [setting(ALL, client=client)[0] for client in ("claude-code", "codex", "gemini-cli")] == [OPUS, ASTRA, PRO]
    assert setting(ALL, client="codex", purpose="title")[0] == LUNA
    assert setting(ALL, client="codex", model="auto-balanced")[0] == SOL
    assert setting(fleet_of(HAIKU, ASTRA))[0] == ASTRA
    assert setting(ALL, client="codex", cooling={ASTRA: 9})[0] == OPUS


def test_a_model_that_is_weaker_and_dearer_is_never_chosen():
    fable = fleet_of("anthropic@claude-fable-5-1", OPUS)
    assert setting(fable, 1)[0] == setting(fable, client="", verdict=judged("code", "deep"))[0] == OPUS
    lookup = judged("fetch", "lookup")
    assert setting(fleet_of(LITE, HAIKU), client="", verdict=lookup)[0] == HAIKU
    assert setting(fleet_of(LITE, HAIKU), client="", verdict=lookup, tokens=150_000)[0] == LITE  # Haiku's long price.


def test_the_top_model_is_left_only_if_every_independent_board_agrees():
    assert setting(fleet_of("anthropic@claude-opus-5", FLASH), 0.3, client="opencode")[0] != FLASH
    assert setting(fleet_of(ASTRA, SOL, LUNA), 0, client="codex")[0] == ASTRA  # Only OpenAI's own chart has the others.
    assert setting(fleet_of(OPUS, SONNET), 0.25) == (OPUS, "medium")  # Sonnet at xhigh saves under a fifth more.


def test_a_newer_model_inherits_its_lines_figures_as_a_guess():
    assert ability_of("claude-opus-5-6").inherited_from == "claude-opus-5-5"
    assert ability_of("anthropic/claude-opus-5.5").inherited_from == ""
    assert ability_of("claude-opus-3").figures == ability_of("mystery-9").figures == ()
    decision = decide(fleet_of("anthropic@claude-opus-5-6", HAIKU), None, Policy(caution=0.25), client="claude-code")
    assert (decision.effort, decision.points) == ("medium", 3.5)
    assert "a guess" in said(decision)


def test_every_figure_has_a_board_with_a_source_and_a_date():
    used = {figure.board for figures in bundled().models.values() for figure in figures}
    assert used == set(bundled().boards)
    assert all(board.source and board.date for board in bundled().boards.values())


def test_the_users_figures_tags_and_roles_outrank_the_catalog():
    own = {name: {"measured": [{"solved": 70, "cost": cost}]} for name, cost in ((OPUS, 4), (HAIKU, 1))}
    assert setting(configured(model_info=own)) == (HAIKU, "high")
    assert setting(configured(model_tag={HAIKU: "C"}), 0)[0] != HAIKU
    assert setting(configured(model_tag={OPUS: "A", SONNET: "S"}))[0] == SONNET
    assert setting(configured(roles={"planner": OPUS}), 0)[0] == OPUS


def test_the_dial_works_with_one_measured_model_and_leaves_an_unmeasured_one_alone():
    assert setting(fleet_of(OPUS), 0.25) == (OPUS, "medium")
    assert setting(fleet_of("anthropic@mystery"), 0.25) == ("anthropic@mystery", None)


def test_a_subagent_runs_lower_until_it_stalls():
    assert setting(subagent=True) == (HAIKU, "high")
    assert setting(fleet_of(OPUS, SONNET), subagent=True) == (SONNET, "high")
    assert setting(ALL, client="codex", subagent=True) == (SOL, "high")
    assert setting(subagent=True, risks={"room_replan"}) == setting(subagent=True, purpose="review") == (OPUS, "high")


@pytest.mark.parametrize("call", [{"subagent": True}, {"chore": True}, {"purpose": "compact"}])
def test_at_full_caution_no_work_goes_lower(call):
    assert setting(caution=1, **call) == (OPUS, "high")


def test_cheap_first_has_two_settings_with_or_without_an_agent():
    for client in ("", "claude-code"):
        assert setting(client=client, model=policy.AUTO_CHEAP_FIRST, risks={"room_replan"})[0] == HAIKU
        assert setting(client=client, model=policy.AUTO_WORKING, chore=True, verdict=judged("chat")) == (OPUS, "high")
    assert setting(ALL, client="codex", model=policy.AUTO_CHEAP_FIRST) == (LUNA, "high")
    assert setting(fleet_of(OPUS), model=policy.AUTO_CHEAP_FIRST) == (OPUS, "low")


def test_short_serious_prompts_keep_the_working_setting_and_chores_go_down():
    serious = [(decision.model, decision.effort) for _, decision, _ in prompts.decisions("serious")]
    assert serious == [(OPUS, "high")] * 100
    chores = [decision.model for _, decision, _ in prompts.decisions("chores")]
    assert chores.count(HAIKU) >= 0.9 * len(chores)


@pytest.mark.parametrize("caution", [0.5, 1])
@pytest.mark.parametrize(
    "words", ["prod is down", "one tenant can see another tenant's data", "think hard: what are we missing?"]
)
def test_short_words_never_lower_the_setting(words, caution):
    assert Agent(caution).say(words) == (OPUS, "high")


def test_a_short_follow_up_stays():
    session = Agent()
    assert [session.say(words) for words in ("why is prod slow?", "CI is red")] == [(OPUS, "high")] * 2


@pytest.mark.parametrize("chore", ["git status", "run the tests", "create a new branch called fix-login"])
def test_the_turn_after_a_chore_starts_from_the_working_setting(chore):
    session = Agent()
    assert [session.say(chore), session.step()] == [(HAIKU, "high")] * 2
    assert session.say("add a --verbose flag") == (OPUS, "high")


@pytest.mark.parametrize("trouble", [{"tool": "Edit"}, {"failed": True}, {"command": "sed -i s/a/b/ main.py"}])
def test_a_chore_that_edits_or_fails_goes_up_and_stays_up(trouble):
    session = Agent()
    session.say("run the tests")
    assert [session.step(**trouble), *(session.step() for _ in range(3))] == [(OPUS, "high")] * 4


@pytest.mark.parametrize(("tokens", "served"), [(40_000, HAIKU), (180_000, OPUS)])
def test_a_chore_leaves_a_warm_model_only_where_that_saves(tokens, served):
    session = Agent(tokens=tokens)
    session.say("add a --verbose flag")
    assert session.say("commit and push")[0] == served


def test_use_name_holds_for_one_turn():
    session = Agent()
    assert [session.say("use haiku for this: rename foo to bar"), session.step("Edit")] == [(HAIKU, "high")] * 2
    assert session.say("now find the leak") == (OPUS, "high")
    assert Agent(0).say("use opus. say hi") == (OPUS, "high")


def stall(session):
    return [session.step(failed=True) for _ in range(3)][-1]


def test_a_stall_lifts_the_model_at_once_and_for_the_rest_of_the_turn():
    session = Agent(0)
    session.say("add a --verbose flag")
    assert stall(session) == (OPUS, "high")
    assert [session.step() for _ in range(9)][-1] == (OPUS, "high")
    assert session.say("add a --quiet flag", pause=600) == (HAIKU, "max")


def test_an_effort_changes_by_a_turn_that_is_sent_again_with_every_later_call():
    session = Agent(0.25)
    assert session.say("add a --verbose flag") == (OPUS, "medium")
    assert session.say("is it safe to run `rm -rf build`?") == (OPUS, "high")
    assert session.step() == (OPUS, "high")
    assert session.decision.effort_changes == ((0, "medium"), (4, "high"))
    assert session.say("commit and push")[0] == HAIKU
    assert session.decision.effort_changes == ()
    assert session.say("add a --quiet flag", pause=900) == (OPUS, "medium")
    assert session.decision.effort_changes == ((0, "medium"), (4, "high"), (10, "medium"))


def test_where_a_change_of_effort_ends_the_cache_it_rises_at_once_and_falls_only_when_cold():
    session = Agent(0.25, configured(model_info={OPUS: {"effort_turns": False}}), tokens=100_000)
    session.say("add a --verbose flag")
    assert stall(session) == (OPUS, "high")
    assert "ends the cache" in said(session.decision)
    for _ in range(8):
        session.step()
    assert session.say("add a --quiet flag") == (OPUS, "high")
    assert session.say("add a --json flag", pause=600) == (OPUS, "medium")


@pytest.mark.parametrize("call", [{}, {"client": "claude-code", "purpose": "compact", "tools": 9}])
def test_alternating_hard_and_easy_turns_never_change_the_effort_under_a_warm_cache(call):
    hard = judged("code", "deep")
    first = decide(CLAUDE, hard)
    usage = Usage(cache_write=100_000, output=300)
    last = policy.remember(None, Signals(), hard, first, CLAUDE.models[OPUS], usage, 0)
    for easy in (judged("code", "lookup"), judged("code", "standard")):
        decision = decide(CLAUDE, easy, conversation=last, tokens=100_000, now=10, **call)
        assert (decision.model, decision.effort) == (first.model, first.effort) == (OPUS, "high")


@pytest.mark.parametrize(("preset", "assumed"), [("adaptive", ""), ("ladder", "openai")])
def test_behind_a_gateway_adaptive_assumes_no_default_vendor(preset, assumed):
    providers = {"gw": {"base_url": "https://gateway.invalid/v1", "gateway": True, "key": "k"}}
    fleet = ConfigSource({"providers": providers, "policy": preset}, environ={}).current().registry
    assert fleet.default_vendor == assumed
    assert ("opus" in decide(fleet, judged("code", "deep"), preset).model) == (not assumed)


@pytest.mark.parametrize("first", ["anthropic@claude-fable-5-1", "anthropic@claude-opus-5"])
@pytest.mark.parametrize("caution", [1, 0.5, 0.25])
def test_a_weaker_and_dearer_model_at_the_top_of_the_list_lowers_nothing(first, caution):
    assert setting(fleet_of(first, *agent.CLAUDE), caution) == setting(CLAUDE, caution)


def taken_over(session, model, *, rescued):
    """Leaves the conversation on another model, as a hop or a cooldown does."""
    last = session.conversation
    session.conversation = replace(last, model=model, rescued=rescued, warm={**last.warm, model: last.warm[last.model]})


def beside_opus(model, solved):
    """A conversation on Opus, which solves 60 tasks in a hundred, with one other model that costs the same."""
    info = {
        name: {"measured": [{"effort": "high", "solved": score, "cost": 3}]}
        for name, score in ((OPUS, 60), (model, solved))
    }
    session = Agent(fleet=configured(models=[OPUS, model], model_info=info))
    assert session.say("Add a --verbose flag to the importer") == (OPUS, "high")
    assert session.decision.basis == "working"
    return session


@pytest.mark.parametrize("rescued", [False, True])
@pytest.mark.parametrize("weaker", [SONNET, OLDER_OPUS])
def test_neither_a_warm_cache_nor_signed_reasoning_keeps_a_weaker_stand_in(weaker, rescued):
    session = beside_opus(weaker, solved=50)
    taken_over(session, weaker, rescued=rescued)
    assert session.step() == (OPUS, "high")
    taken_over(session, weaker, rescued=rescued)
    assert session.say("Now add a --quiet flag too") == (OPUS, "high")


def test_a_stand_in_that_is_as_good_keeps_the_whole_loop_that_continues_its_signed_reasoning():
    session = beside_opus(OLDER_OPUS, solved=59.5)
    taken_over(session, OLDER_OPUS, rescued=True)
    assert [session.step() for _ in range(3)] == [(OLDER_OPUS, "high")] * 3


def test_a_stand_in_that_no_board_has_measured_is_left_for_one_that_is():
    unknown = "anthropic@claude-opus-4-1"
    session = Agent(fleet=fleet_of(OPUS, unknown))
    assert (session.fleet.models[unknown].tier, session.say("Add a --verbose flag")) == ("S", (OPUS, "high"))
    taken_over(session, unknown, rescued=False)
    assert session.say("Now add a --quiet flag too") == (OPUS, "high")


def test_a_chore_whose_model_is_no_longer_the_cheap_one_goes_to_the_working_setting():
    session = Agent()
    assert session.say("commit and push") == (HAIKU, "high")
    taken_over(session, SONNET, rescued=True)
    assert session.step() == (OPUS, "high")


def test_no_cache_keeps_work_on_a_metered_key_while_a_subscription_is_ready():
    plan = {"base_url": "https://plan.invalid", "dialect": "messages", "vendor": "anthropic", "subscription": True}
    on_plan = "plan@claude-opus-5-5"
    session = Agent(fleet=configured(providers={"plan": plan}, models=[on_plan, *agent.CLAUDE]))
    assert session.say("Add a --verbose flag") == (on_plan, "high")
    cold = replace(session.conversation, warm={})
    assert setting(session.fleet, purpose="compact", tools=5, conversation=cold)[0] == on_plan
    taken_over(session, OPUS, rescued=False)
    assert session.step() == (on_plan, "high")
