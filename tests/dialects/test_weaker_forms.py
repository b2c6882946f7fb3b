"""Schemas, settings and attachments, as models that the catalog describes get them on the first attempt."""

import json

import pytest
from msgspec.structs import replace

from pointsman.dialects import ReasoningCache, prepare
from pointsman.errors import Untranslatable
from pointsman.testing import Fail, Say
from tests.dialects import strict_providers as strict
from tests.dialects.encoding import hosted_at
from tests.dialects.rig import SCHEMA, loop, question, read, sent
from tests.dialects.spelling import PNG, spelled

OPUS = hosted_at("anthropic", "claude-opus-5-5")
GPT = hosted_at("openai", "gpt-6.1-terra")
DEEPSEEK = hosted_at("deepseek", "deepseek-v4-pro")
HI = ("user", "Hi")
FORCED = {
    "chat": {"tool_choice": {"type": "function", "function": {"name": "weather"}}},
    "responses": {"tool_choice": {"type": "function", "name": "weather"}},
    "messages": {"tool_choice": {"type": "tool", "name": "weather"}},
    "gemini": {"toolConfig": {"functionCallingConfig": {"mode": "ANY", "allowedFunctionNames": ["weather"]}}},
}
JSON_MODE = {
    "chat": {"response_format": {"type": "json_object"}},
    "responses": {"text": {"format": {"type": "json_object"}}},
    "gemini": {"generationConfig": {"responseMimeType": "application/json"}},
}


def structured(dialect, schema):
    return {
        "chat": {"response_format": {"type": "json_schema", "json_schema": {"name": "place", "schema": schema}}},
        "responses": {"text": {"format": {"type": "json_schema", "name": "place", "schema": schema}}},
        "messages": {"output_config": {"format": {"type": "json_schema", "schema": schema}}},
        "gemini": {"generationConfig": {"responseMimeType": "application/json", "responseJsonSchema": schema}},
    }[dialect]


@pytest.mark.parametrize("id", ["claude-opus-5-5", "claude-sonnet-5-6", "claude-fable-5-1"])
def test_a_claude_that_cannot_be_forced_is_told_to_call(dialect, id):
    body, notes = sent(dialect, question(dialect, "weather") | FORCED[dialect], hosted_at("anthropic", id))
    assert (body["tool_choice"], notes) == ({"type": "auto"}, ["forced tool sent as an instruction"])
    assert "must call weather" in body["system"][0]["text"]


@pytest.mark.parametrize("id", ["claude-haiku-5-5", "claude-opus-5"])
def test_one_that_can_is_forced(id):
    body, _ = sent("chat", question("chat", "weather") | FORCED["chat"], hosted_at("anthropic", id))
    assert body["tool_choice"] == {"type": "tool", "name": "weather"}


def test_deepseek_gets_json_mode_and_reads_the_schema(dialect):
    body, notes = sent(dialect, question(dialect) | structured(dialect, SCHEMA), DEEPSEEK)
    assert (body["response_format"], notes) == ({"type": "json_object"}, ["the output's schema sent as an instruction"])
    assert json.loads(body["messages"][0]["content"].partition("JSON Schema: ")[2]) == SCHEMA


@pytest.mark.parametrize("caller", JSON_MODE)
def test_lm_studio_gets_json_mode_as_an_open_schema(caller):
    body, _ = sent(caller, question(caller) | JSON_MODE[caller], hosted_at("lmstudio", "qwen3"))
    assert body["response_format"]["json_schema"]["schema"] == {"type": "object", "additionalProperties": True}


def test_openai_is_told_of_json_in_its_input_and_of_a_list_that_it_cannot_enforce():
    body, _ = sent("gemini", question("gemini") | JSON_MODE["gemini"], GPT)
    assert (body["text"], "JSON" in json.dumps(body["input"])) == ({"format": {"type": "json_object"}}, True)
    body, _ = sent("gemini", question("gemini") | structured("gemini", {"type": "array", "items": SCHEMA}), GPT)
    assert ("text" in body, '"city"' in body["instructions"]) == (False, True)


def test_an_open_output_schema_is_not_taken_for_strict():
    body, _ = sent("messages", question("messages") | structured("messages", SCHEMA), GPT)
    assert body["text"]["format"] == {"type": "json_schema", "name": "response", "schema": SCHEMA, "strict": False}


@pytest.mark.parametrize(
    ("given", "target", "fitted"),
    [
        (
            {"type": "string", "pattern": r"^\p{L}{1,40}$"},
            GPT,
            {"type": "string", "description": r'Must satisfy {"pattern":"^\\p{L}{1,40}$"}'},
        ),
        ({"type": "array"}, GPT, {"type": "array", "items": {}}),
        ({"type": "string", "nullable": True}, OPUS, {"type": ["string", "null"]}),
        ({"type": "string", "pattern": r"^\p{L}$"}, OPUS, None),
        ({"type": "string", "pattern": r"^\\p[a-z]+\d$", "format": "uri"}, GPT, None),
    ],
)
def test_a_schema_changes_only_where_its_provider_would_refuse_it(dialect, given, target, fitted):
    tool = {"name": "f", "parameters": {"type": "object", "properties": {"x": given}}}
    body, notes = sent(dialect, spelled(dialect, [HI], [tool]), target)
    schema = body["tools"][0].get("parameters") or body["tools"][0]["input_schema"]
    assert (schema["properties"]["x"], notes) == (fitted or given, ["schema adapted: f"] if fitted else [])


def test_an_output_schema_that_was_changed_is_sent_once():
    older = {"generationConfig": {"responseMimeType": "application/json", "responseSchema": {"type": "ARRAY"}}}
    body, _ = sent("gemini", question("gemini") | older, hosted_at("gemini", "gemini-3.8-flash"))
    assert body["generationConfig"] == structured("gemini", {"type": "array", "items": {}})["generationConfig"]
    older = {"output_format": {"type": "json_schema", "schema": {"type": "string", "nullable": True}}}
    body, _ = sent("messages", question("messages") | older, OPUS)
    assert body == question("messages") | {"model": OPUS.model.id} | structured(
        "messages", {"type": ["string", "null"]}
    )


def test_references_that_multiply_do_not_blow_a_basic_schema_up():
    levels = {f"n{it}": {"properties": {key: {"$ref": f"#/$defs/n{it + 1}"} for key in "ab"}} for it in range(60)}
    tool = {"name": "f", "parameters": {"$ref": "#/$defs/n0", "$defs": levels}}
    body, _ = sent("chat", spelled("chat", [HI], [tool]), hosted_at("lab", "m", "chat", schemas="basic"))
    assert 1000 < len(json.dumps(body)) < 200_000


def test_a_changed_tool_leaves_the_callers_messages_as_they_were_written():
    body = spelled("responses", [HI], [{"name": "f", "parameters": {"type": "array"}}])
    body["input"][0]["novel"] = 1
    assert sent("responses", body, GPT)[0]["input"] == body["input"]


@pytest.mark.parametrize(
    ("asked", "id", "given"),
    [
        ("between_tools", "claude-sonnet-5-5", {"type": "between_tools"}),
        ("disabled", "claude-sonnet-5-5", {"type": "between_tools"}),
        ("between_tools", "claude-haiku-5-5", {"type": "disabled"}),
        ("between_tools", "claude-opus-5-5", {"type": "adaptive"}),
    ],
)
def test_thinking_is_turned_off_in_each_models_own_way(asked, id, given):
    body = question("messages") | {"thinking": {"type": asked}}
    assert read("messages", body).effort == "none"
    assert sent("messages", body, hosted_at("anthropic", id))[0]["thinking"] == given


@pytest.mark.parametrize(
    ("refused", "header", "edits"),
    [(("other-1",), "context-management-2", True), (("context-management-2",), "other-1", False), (("*",), "", False)],
)
def test_a_refused_beta_flag_goes_with_the_setting_that_needs_it(refused, header, edits):
    request = read("messages", question("messages") | {"context_management": {"edits": []}})
    outbound = prepare(request, hosted_at("anthropic", "claude-opus-5-5", refused_betas=refused), ReasoningCache())
    assert outbound.beta_header("other-1, context-management-2") == header
    assert (b"context_management" in outbound.body) == edits


def test_an_old_image_does_not_end_a_session_with_a_model_that_cannot_see(rig, fake, dialect):
    fake.default = lambda call: Fail(400, "unknown variant `image_url`") if PNG in json.dumps(call.body) else Say("Ok")
    router = rig({"deepseek@deepseek-v4-pro": "A"})
    events = [HI, ("call", "a", "read", "{}"), ("result", "a", "Read", ("image/png", PNG)), ("say", "A cat."), HI]
    reply = router.ask(dialect, **spelled(dialect, events))
    assert (reply.status_code, len(fake.received)) == (200, 1)
    assert "replaced by a note" in reply.headers["x-pointsman-reason"]
    assert router.ask(dialect, **spelled(dialect, [HI, ("image", "image/png", PNG)])).status_code == 400


def test_old_audio_moves_a_routed_call_but_does_not_end_a_session_with_a_named_model():
    audio = {"role": "user", "content": [{"type": "input_audio", "input_audio": {"data": "AAAA", "format": "wav"}}]}
    body = {"messages": [audio, {"role": "assistant", "content": "A song."}, {"role": "user", "content": "Thanks"}]}
    with pytest.raises(Untranslatable, match="audio"):
        sent("chat", body, replace(OPUS, may_hop=True))
    got, _ = sent("chat", body, OPUS)
    assert got["messages"][0]["content"][0]["text"].startswith("[audio left out")


@pytest.mark.parametrize("caller", ["chat", "responses"])
def test_broken_arguments_are_sent_as_an_object_that_holds_them(caller):
    events = [HI, ("call", "a", "read", '{"path": "uti'), ("result", "a", "Error: bad JSON")]
    body, notes = sent(caller, spelled(caller, events), hosted_at("minimax", "MiniMax-M2", "chat"))
    assert json.loads(strict.calls_of(body)[0]["function"]["arguments"]) == {"input": '{"path": "uti'}
    assert notes == ["history mended: arguments that were not a JSON object were wrapped in one"]


@pytest.mark.parametrize(("target", "kept"), [(GPT, False), (hosted_at("xai", "grok-4.7"), True)])
def test_an_item_id_of_xais_does_not_reach_openai(target, kept):
    body, _ = sent("responses", spelled("responses", [HI, ("say", "Yes"), HI]), target)
    assert ("id" in body["input"][1]) == kept


def test_calls_that_the_provider_holds_or_lets_run_on_are_not_mended():
    answer = {"type": "function_call_output", "call_id": "held", "output": "Rain"}
    body = {"model": "gpt", "previous_response_id": "resp_1", "input": [answer]}
    assert sent("responses", body, GPT)[0]["input"] == [answer]
    body = loop("responses")
    body["tools"][0]["async"] = True
    body["input"][-1] = {"role": "user", "content": "Meanwhile?"}
    assert sent("responses", body, GPT)[0]["input"] == body["input"]
    body = loop("messages")
    body["tools"].append({"type": "wait_20261101", "name": "wait"})
    body["messages"][-1]["content"][0]["status"] = "running"
    body["messages"] += [{"role": "assistant", "content": "Waiting."}, loop("messages")["messages"][-1]]
    assert sent("messages", body, OPUS)[0]["messages"] == body["messages"]


@pytest.mark.parametrize(
    ("caller", "fields"),
    [
        ("messages", {"thread": {"type": "continue", "previous_message_id": "msg_1"}}),
        ("messages", {"thread": {"type": "create"}}),
        ("messages", {"compaction": {}}),
        ("gemini", {"continuationToken": "AAAA"}),
    ],
)
def test_state_at_one_provider_is_not_answered_by_another(rig, fake, caller, fields):
    reply = rig({"lab@plain": "A"}).ask(caller, **fields)
    assert (reply.status_code, fake.models_called) == (400, [])


def test_a_thread_is_continued_where_it_is_held(rig, fake):
    router = rig({"one@a": "A", "two@b": "A"}, upstream="messages")
    held = router.ask("messages", model="two@b", thread={"type": "create"}).json()["id"]
    assert router.ask("messages", thread={"type": "continue", "previous_message_id": held}).status_code == 200
    assert router.ask("messages", thread={"type": "continue", "previous_message_id": "msg_0"}).status_code == 400
    assert fake.models_called == ["b", "b"]


def test_a_thread_keeps_its_effort():
    body = question("messages") | {"thread": {"type": "create"}, "output_config": {"effort": "high"}}
    got, notes = sent("messages", body, hosted_at("anthropic", "claude-opus-5-5", effort="low"))
    assert (got["output_config"], len(notes)) == ({"effort": "high"}, 1)


def test_extra_body_joins_each_request_and_a_models_own_wins(rig, fake, dialect):
    provider = {"extra_body": {"enable_thinking": False, "top_a": 1}}
    router = rig({"lab@a": "A"}, providers={"lab": provider}, model_info={"lab@a": {"extra_body": {"top_a": 2}}})
    assert router.ask(dialect).status_code == 200
    assert (fake.received[0].body["enable_thinking"], fake.received[0].body["top_a"]) == (False, 2)


@pytest.mark.parametrize(("cap", "budget"), [(None, 16_384), (30_000, 16_384), (8192, 6144), (100, 512)])
def test_gemini_is_left_room_to_answer_since_its_thinking_counts_against_the_cap(cap, budget):
    body, notes = sent(
        "chat", question("chat") | {"max_tokens": cap}, hosted_at("gemini", "gemini-2.5-pro", effort="high")
    )
    assert body["generationConfig"]["thinkingConfig"] == {"thinkingBudget": budget}
    assert bool(notes) == (budget < 16_384)
