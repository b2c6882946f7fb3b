"""Chat requests: what they decode to, and what a provider is sent."""

import json
from base64 import b64encode

import msgspec
import pytest
from msgspec import Raw
from msgspec.structs import replace
from openai.types.chat.completion_create_params import CompletionCreateParamsBase

from pointsman.catalog.quirks import Quirks
from pointsman.dialects import chat
from pointsman.dialects.fit.encoders import ENCODERS
from pointsman.dialects.request import (
    Foreign,
    Media,
    OutputFormat,
    Reasoning,
    Request,
    Seal,
    Text,
    Tool,
    ToolCall,
    ToolChoice,
    ToolResult,
    Turn,
)
from pointsman.errors import RequestError
from tests.dialects.encoding import body_for
from tests.support.openai_wire import check_params, damaged, decoded, plain

PLAIN = Quirks()
PNG = "data:image/png;base64,iVBORw0KGgo="
PDF = "data:application/pdf;base64,JVBERi0xLjQ="
SCHEMA = {"type": "object", "properties": {"path": {"type": "string"}}}
HELLO = [{"role": "user", "content": "hi"}]
MARK = {"cache_control": {"type": "ephemeral", "ttl": "1h"}}


def call(id, arguments="{}"):
    return {"id": id, "type": "function", "function": {"name": "read", "arguments": arguments}}


EVERYTHING = {
    "model": "m",
    "messages": [
        {"role": "system", "content": [{"type": "text", "text": "Be brief.", **MARK}]},
        {"role": "developer", "content": "Use tools."},
        {
            "role": "user",
            "name": "ops",
            "content": [
                {"type": "text", "text": "Look", "prompt_cache_breakpoint": {"mode": "explicit"}},
                {"type": "image_url", "image_url": {"url": PNG, "detail": "low"}},
                {"type": "file", "file": {"filename": "a.pdf", "file_data": PDF}},
                {"type": "file", "file": {"file_id": "file-1"}},
                {"type": "input_audio", "input_audio": {"data": "AAAA", "format": "mp3"}},
                {"type": "hologram", "text": 7},
            ],
        },
        {
            "role": "assistant",
            "content": None,
            "reasoning_content": "Two reads.",
            "tool_calls": [call("a"), {"id": "b", "type": "custom", "custom": {"name": "sh", "input": "ls"}}],
        },
        {"role": "tool", "tool_call_id": "a", "content": [{"type": "text", "text": "one", **MARK}]},
        {"role": "tool", "tool_call_id": "b", "content": ""},
        {"role": "user", "content": "And?"},
        {
            "role": "assistant",
            "content": "Done.",
            "reasoning_details": [
                {"type": "reasoning.text", "text": "So.", "signature": "sig", "format": "anthropic-v1", "index": 0},
                {"type": "reasoning.summary", "summary": "In short.", "format": "openai-responses-v1", "index": 1},
                {"type": "reasoning.encrypted", "data": "x", "id": "rs", "format": "openai-responses-v1", "index": 2},
            ],
        },
    ],
    "tools": [
        {"type": "function", "function": {"name": "read", "parameters": SCHEMA, "strict": True}, **MARK},
        {
            "type": "custom",
            "custom": {"name": "sh", "format": {"type": "grammar", "grammar": {"syntax": "regex", "definition": ".*"}}},
        },
        {"type": "openrouter:web_search"},
    ],
    "tool_choice": {
        "type": "allowed_tools",
        "allowed_tools": {"mode": "auto", "tools": [{"type": "custom", "custom": {"name": "sh"}}]},
    },
    "parallel_tool_calls": False,
    "response_format": {"type": "json_schema", "json_schema": {"name": "n", "description": "d", "schema": SCHEMA}},
    "stream": True,
    "stream_options": {"include_usage": True, "include_obfuscation": False},
    "max_tokens": 50,
    "reasoning": {"max_tokens": 2000, "exclude": True},
    "stop": ["END"],
    "temperature": 0.5,
    "seed": 3,
    "provider": {"order": ["a"]},
}


def read(**body):
    return decoded(chat, {"messages": HELLO, **body})


def translated(turns, quirks=PLAIN, **settings):
    body = body_for("chat", Request(dialect="messages", model="m", turns=turns, **settings), quirks)
    check_params(CompletionCreateParamsBase, body)
    return body


def forwarded(body, quirks=PLAIN, **changes):
    request = read(**body)
    return plain(ENCODERS["chat"].forward_request(replace(request, **changes), request, quirks))


def test_decoding_then_encoding_gives_the_same_body():
    assert body_for("chat", read(**EVERYTHING), Quirks(cache_markers=True)) == EVERYTHING


def test_forwarding_changes_only_what_was_fitted():
    assert forwarded(EVERYTHING, model="n", temperature=None) == {
        name: value for name, value in EVERYTHING.items() if name != "temperature"
    } | {"model": "n"}


def test_results_and_the_words_after_them_share_a_turn():
    turns = read(**EVERYTHING).turns
    assert [turn.role for turn in turns] == ["system", "system", "user", "assistant", "user", "assistant"]
    assert turns[4].parts == [ToolResult("a", [Text("one")], cache="1h"), ToolResult("b", [Text("")]), Text("And?")]
    assert turns[2].parts[1:3] == [
        Media("image", "image/png", "iVBORw0KGgo=", detail="low"),
        Media("pdf", "application/pdf", "JVBERi0xLjQ=", name="a.pdf"),
    ]
    assert isinstance(turns[2].parts[-1], Foreign)


def test_calls_sent_as_separate_messages_become_one_turn():
    split = [{"role": "assistant", "tool_calls": [call(id)]} for id in "ab"]
    assert read(messages=HELLO + split).turns[1:] == [
        Turn("assistant", [ToolCall("a", "read"), ToolCall("b", "read")], needs_reencoding=True)
    ]


def test_calls_without_ids_get_stable_ones_that_their_results_share():
    messages = [
        {"role": "assistant", "tool_calls": [call(""), call("")]},
        *[{"role": "tool", "tool_call_id": "", "content": text} for text in "12"],
        {"role": "assistant", "function_call": {"name": "read", "arguments": "{}"}},
        {"role": "function", "name": "read", "content": "3"},
    ]
    parts = [part for turn in read(messages=messages).turns for part in turn.parts]
    ids = [part.id for part in parts if isinstance(part, ToolCall)]
    assert len(set(ids)) == 3
    assert ids == [part.call_id for part in parts if isinstance(part, ToolResult)]
    assert read(messages=messages + HELLO).turns[0].parts[0].id == ids[0]


def test_a_text_file_becomes_text():
    file = {"file_data": "data:text/plain;base64," + b64encode("é".encode()).decode()}
    (part,) = read(messages=[{"role": "user", "content": [{"type": "file", "file": file}]}]).turns[0].parts
    assert part.text == "é"
    assert part.origin, "an attachment is not the user's own words"


@pytest.mark.parametrize(
    ("body", "effort"),
    [
        ({}, None),
        ({"reasoning_effort": "high"}, "high"),
        ({"reasoning": {"effort": "low"}}, "low"),
        ({"reasoning": {"max_tokens": 8000}}, "medium"),
        ({"reasoning": {"enabled": False}}, "none"),
        ({"thinking": {"type": "disabled"}}, "none"),
        ({"enable_thinking": False}, "none"),
    ],
)
def test_every_way_of_asking_for_an_effort(body, effort):
    assert read(**body).effort == effort
    assert forwarded(body) == {"messages": HELLO, **body}


@pytest.mark.parametrize(
    ("body", "effort", "sent"),
    [
        ({"reasoning_effort": "auto"}, None, {}),
        ({"reasoning": None}, "low", {"reasoning": None, "reasoning_effort": "low"}),
        ({"reasoning_effort": "ultra"}, "max", {"reasoning_effort": "max"}),
        ({"reasoning": {"max_tokens": 30000}}, "low", {"reasoning": {"effort": "low"}}),
        ({"thinking": {"type": "disabled"}}, "low", {"thinking": {"type": "disabled"}}),
    ],
)
def test_a_changed_effort_is_written_in_the_callers_form_and_never_turns_thinking_on(body, effort, sent):
    assert forwarded(body, effort=effort) == {"messages": HELLO, **sent}


def test_the_cap_goes_in_the_field_that_the_model_takes():
    quirks = Quirks(cap_field="max_completion_tokens")
    assert forwarded({"max_tokens": 99}, quirks, max_output=9) == {"messages": HELLO, "max_completion_tokens": 9}
    assert forwarded({"max_completion_tokens": 99}) == {"messages": HELLO, "max_tokens": 99}
    assert translated([Turn("user", [Text("hi")])], quirks, max_output=9)["max_completion_tokens"] == 9


def test_a_stream_always_asks_for_usage():
    assert not read(stream=True).stream_usage
    assert forwarded({"stream": True})["stream_options"] == {"include_usage": True}
    assert translated([Turn("user", [Text("hi")])], stream=True)["stream_options"] == {"include_usage": True}


def test_media_in_results_move_to_a_user_message_after_the_batch():
    image = Media("image", "image/png", "iVBORw0KGgo=")
    results = [ToolResult("a", [image]), ToolResult("b", [Text("no such file")], is_error=True), Text("Go on")]
    _, first, second, user = translated(
        [Turn("assistant", [ToolCall(id, "read") for id in "ab"]), Turn("user", results)]
    )["messages"]
    assert (first["role"], first["content"]) == ("tool", "The result is attached to the next user message.")
    assert (second["role"], second["content"]) == ("tool", "Error:\nno such file")
    assert user["content"][1:] == [{"type": "image_url", "image_url": {"url": PNG}}, {"type": "text", "text": "Go on"}]


@pytest.mark.parametrize("honoured", [True, False])
def test_cache_markers_go_only_where_they_are_honoured(honoured):
    turns = [Turn("system", [Text("s", "1h")]), Turn("user", [ToolResult("a", [Text("r")], cache="5m")])]
    body = translated(turns, Quirks(cache_markers=honoured), tools=[Tool("read", cache="5m")])
    assert json.dumps(body).count("cache_control") == 3 * honoured
    assert body["messages"][0]["content"] == ([{"type": "text", "text": "s", **MARK}] if honoured else "s")


def test_leading_instructions_become_one_system_message():
    turns = [
        Turn("system", [Text("a")]),
        Turn("system", [Text("b")], wire_role="developer"),
        Turn("user", [Text("hi")]),
    ]
    assert translated(turns)["messages"] == [{"role": "system", "content": "a\n\nb"}, *HELLO]


def test_reasoning_returns_in_the_field_that_the_server_wants():
    turns = [Turn("assistant", [Reasoning("why"), ToolCall("a", "read")])]
    message = {"role": "assistant", "content": None, "tool_calls": [call("a")]}
    quirks = Quirks(reasoning_field="reasoning_content")
    assert translated(turns)["messages"][0] == message
    assert translated(turns, quirks)["messages"][0] == message | {"reasoning_content": "why"}
    answered = [message | {"reasoning": "why"}, {"role": "tool", "tool_call_id": "a", "content": "ok"}]
    sent = body_for("chat", read(messages=answered), quirks, rebuilt=False)
    assert sent["messages"][0] == message | {"reasoning_content": "why"}


def test_googles_signature_returns_on_the_call():
    signed = call("a") | {"extra_content": {"google": {"thought_signature": "sig"}}}
    request = read(messages=[{"role": "assistant", "tool_calls": [signed, call("b")]}])
    assert request.turns[0].parts[0].seal == Seal("chat", "sig", "google:")
    assert translated(request.turns)["messages"][0]["tool_calls"] == [signed, call("b")]


def test_a_forced_tool_and_a_schema():
    body = translated(
        [Turn("user", [Text("hi")])],
        tools=[Tool("read")],
        tool_choice=ToolChoice("required", ("read",)),
        output_format=OutputFormat(Raw(msgspec.json.encode(SCHEMA))),
    )
    assert body["tool_choice"] == {"type": "function", "function": {"name": "read"}}
    assert body["response_format"] == {"type": "json_schema", "json_schema": {"name": "response", "schema": SCHEMA}}


@pytest.mark.parametrize(
    ("body", "named"),
    [
        ({"messages": []}, "`messages`"),
        ({"messages": "hi"}, "`messages`"),
        ({"messages": [{"role": "robot", "content": "x"}]}, "messages[0].role"),
        ({"messages": [*HELLO, {"role": "user", "content": 7}]}, "messages[1].content"),
        ({"messages": [{"role": "user"}]}, "`content`"),
        ({"messages": [{"role": "user", "content": [{"type": "text", "text": 7}]}]}, "messages[0].content[0].text"),
        ({"messages": [{"role": "user", "content": [{"type": "image_url"}]}]}, "`image_url`"),
        ({"messages": [{"role": "tool", "content": "x"}]}, "`tool_call_id`"),
        ({"tools": [{"type": "function", "name": "flat"}]}, "tools[0]"),
        ({"tools": [{"function": {"name": "f", "parameters": []}}]}, "tools[0].function.parameters"),
        ({"tool_choice": "sometimes"}, "tool_choice"),
        ({"temperature": "hot"}, "temperature"),
        ({"max_tokens": -5}, "max_tokens"),
        ({"reasoning_effort": "lots"}, "reasoning_effort"),
        ({"response_format": {"type": "json_schema"}}, "response_format"),
    ],
)
def test_a_wrong_field_is_named(body, named):
    with pytest.raises(RequestError) as caught:
        read(**body)
    assert named in caught.value.message


def test_a_damaged_request_is_refused_or_can_be_sent():
    refused = 0
    for body in damaged(EVERYTHING):
        try:
            request = decoded(chat, body)
        except RequestError:
            refused += 1
        else:
            assert body_for("chat", request, PLAIN)["messages"]
            assert plain(ENCODERS["chat"].forward_request(request, request, PLAIN))["messages"]
    assert refused > 100
