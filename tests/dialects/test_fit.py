import json
import random
import re

import pytest

from pointsman.dialects import ReasoningCache, prepare, read_request
from pointsman.dialects.request import ToolCall, ToolResult
from pointsman.errors import Untranslatable
from pointsman.terms import DIALECTS
from tests.dialects.oracle import documents, hear
from tests.dialects.rig import call_delta, delta, frames, loop, question, read, relay_for, run, sent, target

HOUR = {"type": "ephemeral", "ttl": "1h"}


def arrived(dialect, body, to):
    return read_request(to.dialect, prepare(read(dialect, body), to, ReasoningCache()).body)


def parts(request, kind):
    return [part for turn in request.turns for part in turn.parts if isinstance(part, kind)]


@pytest.mark.parametrize("dialect", DIALECTS)
def test_its_own_dialect_gets_unknown_fields_at_every_depth(dialect):
    body = loop(dialect) | {"novel": {"a": [1]}}
    next(body[name] for name in ("messages", "input", "contents") if name in body)[0]["novel"] = 1
    got, notes = sent(dialect, body, target(dialect))
    assert (got | {"model": ""}, notes) == (body | {"model": ""}, [])


@pytest.mark.parametrize(
    ("upstream", "rule", "shape"),
    [("chat", "short", ".{1,40}"), ("messages", "any", r"[\w-]+"), ("chat", "nine", "[A-Za-z0-9]{9}")],
)
def test_call_ids_suit_the_target_stay_paired_and_map_the_same_on_every_turn(upstream, rule, shape):
    chance = random.Random(3)
    pool = ["functions.Bash:0", "functions_Bash_0", "call_" + "0" * 36, "call_" + "0" * 37, "abcdefghi", "é"]
    for _ in range(20):
        body, earlier = question("chat", "weather"), []
        for _ in range(5):
            body["messages"] += loop("chat", id=chance.choice(pool))["messages"][1:]
            request = arrived("chat", body, target(upstream, call_ids=rule))
            ids = [call.id for call in parts(request, ToolCall)]
            assert ids == [result.call_id for result in parts(request, ToolResult)]
            assert all(re.fullmatch(shape, id) for id in ids)
            assert upstream == "chat" or len(set(ids)) == len(ids)
            assert ids[:-1] == earlier
            earlier = ids


def test_a_target_that_takes_any_id_gets_the_original():
    request = arrived("responses", loop("responses", id="functions.Bash:0"), target("chat", call_ids="any"))
    assert parts(request, ToolCall)[0].id == "functions.Bash:0"


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize("dialect", DIALECTS)
def test_a_long_tool_name_is_shortened_everywhere_and_restored_in_the_reply(dialect, stream):
    name = "mcp__server." + "x" * 70
    body = loop(dialect, name=name) | ({"tool_choice": {"type": "tool", "name": name}} if dialect == "messages" else {})
    request = arrived(dialect, body, target("chat"))
    short = request.tools[0].name
    assert re.fullmatch(r"[\w-]{1,64}", short)
    assert parts(request, ToolCall)[0].name == short
    assert dialect != "messages" or request.tool_choice.names == (short,)
    wire = frames(call_delta(0, "{}", id="c", name=short), delta("tool_calls"))
    assert hear(dialect, run(relay_for(read(dialect, body, stream=stream), target("chat")), wire)).calls == [(name, {})]


CODEX = {
    "input": [
        {"role": "user", "content": "Go"},
        {"type": "custom_tool_call", "call_id": "a", "name": "exec", "input": "ls"},
        {"type": "function_call", "call_id": "b", "name": "spawn", "namespace": "agents", "arguments": "{}"},
        {"type": "custom_tool_call_output", "call_id": "a", "output": "x"},
        {"type": "function_call_output", "call_id": "b", "output": "y"},
    ],
    "tools": [
        {"type": "custom", "name": "exec", "format": {"type": "grammar", "syntax": "lark", "definition": "start: X"}},
        {"type": "namespace", "name": "agents", "tools": [{"type": "function", "name": "spawn"}]},
        {"type": "function", "name": "agents__spawn"},
        {"type": "web_search"},
    ],
}


@pytest.mark.parametrize("upstream", DIALECTS)
def test_namespaced_and_free_text_tools_become_distinct_functions_and_parallel_calls_share_a_turn(upstream):
    request = arrived("responses", CODEX, target(upstream, plain_tools=True))
    assert len({tool.name for tool in request.tools if not tool.custom and not tool.namespace}) == 3
    assert "start: X" in request.tools[0].description
    assert [(call.name, json.loads(call.arguments)) for call in request.turns[1].parts] == [
        ("exec", {"input": "ls"}),
        (request.tools[1].name, {}),
    ]


@pytest.mark.parametrize("stream", [False, True])
def test_namespaced_and_free_text_calls_come_back_as_the_caller_offered_them(stream):
    spawn = arrived("responses", CODEX, target("chat")).tools[1].name
    wire = frames(
        call_delta(0, '{"input": "a\\', id="c", name="exec"),
        call_delta(1, "{}", id="d", name=spawn),
        call_delta(0, 'nb"}'),
        delta("tool_calls"),
    )
    last = documents(run(relay_for(read("responses", CODEX, stream=stream), target("chat")), wire))[-1]
    free, named = last.get("response", last)["output"]
    assert (free["type"], free["name"], free["input"]) == ("custom_tool_call", "exec", "a\nb")
    assert (named["name"], named["namespace"]) == ("spawn", "agents")


def test_a_schema_reaches_gemini_whole():
    schema = {"type": "object", "properties": {"const": {"type": ["string", "null"], "const": "a"}}}
    body, _ = sent(
        "messages", question("messages") | {"tools": [{"name": "t", "input_schema": schema}]}, target("gemini")
    )
    assert body["tools"][0]["functionDeclarations"][0]["parametersJsonSchema"] == schema


def test_a_picture_in_a_result_follows_it_in_a_user_message_for_chat():
    body = loop("messages")
    picture = {"type": "image", "source": {"type": "base64", "media_type": "image/png", "data": "AAAA"}}
    body["messages"][-1]["content"][0]["content"] = [picture]
    *_, result, user = sent("messages", body, target("chat"))[0]["messages"]
    assert (result["role"], user["role"], "AAAA" in json.dumps(result)) == ("tool", "user", False)
    assert user["content"][-1]["image_url"]["url"] == "data:image/png;base64,AAAA"


def marked_loop():
    body = loop("messages")
    body["tools"][0]["cache_control"] = body["messages"][-1]["content"][0]["cache_control"] = HOUR
    return body


@pytest.mark.parametrize("upstream", ["chat", "messages"])
def test_cache_markers_keep_their_lifetime_where_they_are_honoured(upstream):
    body, _ = sent("messages", marked_loop(), target(upstream, cache_markers=True))
    assert json.dumps(body).count(json.dumps(HOUR)) == 2


@pytest.mark.parametrize("upstream", ["chat", "responses", "gemini"])
def test_cache_markers_are_removed_elsewhere(upstream):
    assert "cache_control" not in json.dumps(sent("messages", marked_loop(), target(upstream))[0])


@pytest.mark.parametrize("upstream", ["chat", "messages"])
@pytest.mark.parametrize("dialect", DIALECTS)
def test_cache_markers_are_added_for_claude_unless_the_caller_could_have_set_them(dialect, upstream):
    body, _ = sent(dialect, loop(dialect), target(upstream, cache_markers=True))
    assert json.dumps(body).count("cache_control") == (0 if dialect == "messages" else 3)


@pytest.mark.parametrize("field", ["max_tokens", "max_completion_tokens"])
@pytest.mark.parametrize("dialect", ["chat", "messages"])
def test_the_output_cap_gets_the_targets_field_and_size(dialect, field):
    body, notes = sent(dialect, question(dialect) | {"max_tokens": 32000}, target("chat", limit=12288, cap_field=field))
    assert {name: it for name, it in body.items() if name.startswith("max_")} == {field: 12288}
    assert notes == ["output cap 32000 sent as 12288"]


def test_responses_gets_its_least_cap_and_messages_always_gets_one():
    assert sent("chat", question("chat") | {"max_tokens": 1}, target("responses"))[0]["max_output_tokens"] == 16
    assert sent("chat", question("chat"), target("messages", limit=64000))[0]["max_tokens"] == 64000


@pytest.mark.parametrize(
    ("body", "budget"),
    [
        (question("chat") | {"max_tokens": 64000}, 16384),
        (question("chat") | {"max_tokens": 4000}, 3000),
        (question("chat") | {"max_tokens": 1100}, 1024),
        (question("chat") | {"max_tokens": 1024}, None),
        (question("chat", "w") | {"tool_choice": "required"}, None),
        (loop("chat"), None),
    ],
)
def test_claudes_budget_is_valid_or_thinking_is_off_with_a_note(body, budget):
    got, notes = sent(
        "chat", body | {"reasoning_effort": "high", "temperature": 0.5}, target("messages", thinking="budget")
    )
    assert got["thinking"].get("budget_tokens") == budget
    assert ("temperature" in got) == any("thinking turned off" in note for note in notes) == (budget is None)


@pytest.mark.parametrize(
    ("asked", "accepted", "given"),
    [("max", ("low", "high"), "high"), ("minimal", ("none", "low"), "low"), ("high", (), None), ("auto", None, None)],
)
def test_effort_is_clamped_to_the_models_levels(asked, accepted, given):
    body, _ = sent("chat", question("chat") | {"reasoning_effort": asked}, target("chat", efforts=accepted))
    assert body.get("reasoning_effort") == given


def test_thinking_that_is_off_sends_no_level_that_could_turn_it_on():
    body, _ = sent("messages", question("messages") | {"thinking": {"type": "disabled"}}, target("chat"))
    assert "reasoning_effort" not in body


def test_a_model_that_refuses_tools_while_reasoning_gets_none_and_says_so():
    body, notes = sent("messages", loop("messages"), target("chat", tools_with_reasoning=False))
    assert (body["reasoning_effort"], notes) == ("none", ["reasoning turned off: the model refuses tools with it"])


@pytest.mark.parametrize(
    ("fields", "upstream", "note"),
    [
        ({"temperature": 1.5}, "messages", "temperature 1.5 sent as 1"),
        ({"seed": 0}, "messages", "seed dropped: messages has no such setting"),
        ({"novel\n": 1, "n": 1}, "responses", "settings dropped: novel\\n"),
    ],
)
def test_nothing_that_changes_the_answer_goes_without_a_note(fields, upstream, note):
    body, notes = sent("chat", question("chat") | fields, target(upstream))
    assert notes == [note]
    assert not any(body.get(name) == value for name, value in fields.items())


@pytest.mark.parametrize(
    ("dialect", "fields", "named"),
    [
        ("chat", {"n": 2}, "`n`"),
        ("responses", {"previous_response_id": "resp_1"}, "`previous_response_id`"),
        ("responses", {"tools": [{"type": "web_search"}], "tool_choice": {"type": "web_search"}}, "web_search"),
        (
            "responses",
            {"input": [{"role": "user", "content": [{"type": "input_file", "file_id": "f"}]}]},
            "stored file",
        ),
        ("gemini", {"cachedContent": "cachedContents/1"}, "`cachedContent`"),
    ],
)
def test_what_a_target_cannot_do_is_refused_by_name(dialect, fields, named):
    with pytest.raises(Untranslatable, match=named):
        sent(dialect, question(dialect) | fields, target("messages"))


def test_a_stored_response_is_continued_only_where_it_is_held():
    book, body = ReasoningCache(), question("responses") | {"previous_response_id": "resp_1"}
    with pytest.raises(Untranslatable):
        sent("responses", body, target("responses"), book)
    reply = b'{"id": "resp_1", "status": "completed", "output": [{"type": "message", "content": [{"text": "Hi"}]}]}'
    run(relay_for(read("responses", question("responses")), target("responses"), book), reply)
    assert sent("responses", body, target("responses"), book)[0]["previous_response_id"] == "resp_1"
    with pytest.raises(Untranslatable):
        sent("responses", body, target("responses", issuer="another key"), book)


@pytest.mark.parametrize("upstream", DIALECTS)
def test_late_system_turns_and_searched_tools_reach_any_model(upstream):
    body = loop("messages", name="ToolSearch")
    body["tools"].append({"name": "Fetch", "input_schema": {"type": "object"}, "defer_loading": True})
    body["messages"][-1]["content"][0]["content"] = [{"type": "tool_reference", "tool_name": "Fetch"}]
    body["messages"].append({"role": "system", "content": "Plan mode"})
    request = arrived("messages", body, target(upstream, plain_tools=True, system_turns=upstream == "responses"))
    last = request.turns[-1]
    assert (last.role, "Plan mode" in last.parts[-1].text) == ("system" if upstream == "responses" else "user", True)
    assert [(tool.name, tool.deferred) for tool in request.tools] == [("ToolSearch", False), ("Fetch", False)]
    assert "Fetch" in parts(request, ToolResult)[0].content[0].text


def test_a_model_with_no_system_role_gets_instructions_and_the_note_as_user_text():
    body = {"messages": [{"role": "system", "content": "Be brief."}, {"role": "user", "content": "Hi"}]}
    (message,) = sent("chat", body, target("chat", system_role=False, ask={"extra_instructions": "Delegate."}))[0][
        "messages"
    ]
    assert message["role"] == "user"
    assert "Be brief.\\n\\nDelegate." in json.dumps(message)


def test_a_strict_chat_server_gets_no_developer_role_or_stream_options():
    body = {
        "stream": True,
        "messages": [{"role": "developer", "content": "Be brief."}, {"role": "user", "content": "Hi"}],
    }
    got, _ = sent("chat", body, target("chat", developer_role=False, refuses=("stream_options",)))
    assert (got["messages"][0]["role"], "stream_options" in got) == ("system", False)


@pytest.mark.parametrize("dialect", DIALECTS)
def test_a_gemini_host_that_refuses_call_ids_gets_none(dialect):
    body, _ = sent(dialect, loop(dialect), target("gemini", call_ids="none"))
    call, result = (content["parts"][0] for content in body["contents"][1:])
    assert (set(call["functionCall"]), set(result["functionResponse"])) == ({"name", "args"}, {"name", "response"})
