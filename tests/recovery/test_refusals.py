"""What becomes of a call that a provider refuses, blocks or answers with nothing, over real sockets."""

import json

import pytest

from pointsman.testing import Fail, Say, Verbatim
from tests.dialects.oracle import hear
from tests.dialects.rig import SCHEMA, frames, question
from tests.support.rig import wire_request

ONE = {"one@a": "A"}
TWO_PROVIDERS = {"one@a": "A", "one@b": "A", "two@c": "A"}
UNKNOWN = Fail(400, "Error 7731: the frobnicator is displeased")


def failed(code):
    response = {"status": "failed", "error": {"code": code, "message": "It did not work."}}
    return Verbatim(frames({"type": "response.failed", "response": response}), content_type="text/event-stream")


def refusing(message, when, status=400):
    return lambda call: Fail(status, message) if when(call) else Say("Taken")


def test_unknown_wording_gets_one_try_on_another_provider_and_rests_nothing(rig, fake, dialect):
    fake.script("a", UNKNOWN, Say("Fine"))
    router = rig(TWO_PROVIDERS)
    served = [router.ask(dialect, f"Task {number}").headers["x-pointsman-model"] for number in range(2)]
    assert (served, fake.models_called) == (["two@c", "one@a"], ["a", "c", "a"])


@pytest.mark.parametrize("second", [Fail(400, "Another complaint"), Fail(503), Fail(401)])
def test_after_that_try_the_caller_gets_the_first_refusal(rig, fake, second):
    fake.script("a", UNKNOWN)
    fake.script("b", second)
    reply = rig().ask()
    assert (reply.status_code, fake.models_called) == (400, ["a", "b"])
    assert "frobnicator" in reply.text


def test_a_named_model_gets_no_such_try(rig, fake):
    fake.script("a", UNKNOWN)
    assert (rig().ask(model="one@a").status_code, fake.models_called) == (400, ["a"])


def test_a_fallbacks_refusal_does_not_hide_that_the_first_choice_was_only_busy(rig, fake):
    fake.script("a", Fail(503))
    fake.script("b", UNKNOWN)
    assert rig({"one@a": "A", "two@b": "A"}).ask().status_code == 502


@pytest.mark.parametrize("preset", ["adaptive", "ladder"])
@pytest.mark.parametrize("block", [failed("misalignment_policy_violation"), Fail(403, "We cannot assist with this.")])
def test_a_safety_block_reaches_no_other_provider(rig, fake, dialect, preset, block):
    fake.default = block
    router = rig(upstream="responses", policy={"preset": preset, "judge": "builtin"})
    reply = router.ask(dialect, stream=True)
    assert (reply.status_code, reply.headers["x-pointsman-error"], len(fake.received)) == (400, "content_filter", 1)


def test_a_500_that_blames_the_request_is_no_outage(rig, fake):
    fake.script("a", Fail(500, "Unknown parameter: 'input[3].status'"), Say("Fine"))
    router = rig()
    assert [router.ask(text=f"Task {number}").headers["x-pointsman-model"] for number in range(2)] == ["two@b", "one@a"]


def test_a_model_that_needs_data_retention_is_left_and_rests(rig, fake, dialect):
    fake.script("a", Fail(400, "To access this model, your organization must have data retention enabled."))
    router = rig(TWO_PROVIDERS)
    assert [router.ask(dialect, f"Task {number}").status_code for number in range(2)] == [200, 200]
    assert fake.models_called == ["a", "b", "b"]


def test_a_provider_that_says_not_to_retry_is_called_once_and_the_caller_is_told(rig, fake, dialect):
    fake.default = Verbatim('{"error": {"message": "Down"}}', 503, headers={"x-should-retry": "false"})
    reply = rig(ONE).ask(dialect)
    assert (reply.status_code, reply.headers["x-should-retry"], len(fake.received)) == (502, "false", 1)


@pytest.mark.parametrize("stream", [False, True])
def test_an_empty_first_answer_falls_back_and_its_usage_is_recorded(rig, fake, dialect, stream):
    empty = {"candidates": [{"content": {"role": "model"}, "finishReason": "STOP"}]}
    empty["usageMetadata"] = {"promptTokenCount": 700}
    fake.script("a", Verbatim(frames(empty) if stream else json.dumps(empty)))
    router = rig(upstream="gemini")
    assert hear(dialect, router.ask(dialect, stream=stream).content).text == "Hello from the fake provider."
    first = router.row().attempts[0]
    assert (first.failure.kind, first.usage.input, first.usage.estimated) == ("bad_generation", 700, False)


def test_a_stream_is_gathered_for_a_model_that_refuses_an_unstreamed_call(rig, fake, dialect):
    words = "parameter.enable_thinking must be set to false for non-streaming calls"
    fake.default = refusing(words, lambda call: not call.request.stream)
    router = rig(ONE)
    for number in range(2):
        reply = router.ask(dialect)
        assert (hear(dialect, reply.content).text, reply.headers["content-type"]) == ("Taken", "application/json")
        router.row(number)
    assert [call.request.stream for call in fake.received] == [False, True, True]


@pytest.mark.parametrize(
    "words", ["Requests with max_tokens > 4096 must have stream=true", "That max_tokens is more than the model likes"]
)
def test_a_refusal_of_one_large_call_changes_no_later_call(rig, fake, words):
    fake.script("a", Fail(400, words), Say("Fine"))
    router = rig(ONE)
    assert router.ask(max_tokens=5000).status_code == 200
    router.row()
    router.ask(max_tokens=4000)
    assert (fake.received[-1].body["max_tokens"], fake.received[-1].request.stream) == (4000, False)


def test_a_guessed_window_is_not_remembered(rig, fake):
    fake.script("a", Fail(400, "context length problem: figures 100, 6000 and 50000"))
    router = rig(ONE)
    router.ask()
    assert router.engine.state.windows == {}


FORCED = {
    "chat": {"tool_choice": "required"},
    "responses": {"tool_choice": "required"},
    "messages": {"tool_choice": {"type": "any"}},
    "gemini": {"toolConfig": {"functionCallingConfig": {"mode": "ANY"}}},
}
SCHEMA_OUTPUT = {
    "chat": {"response_format": {"type": "json_schema", "json_schema": {"name": "place", "schema": SCHEMA}}},
    "responses": {"text": {"format": {"type": "json_schema", "name": "place", "schema": SCHEMA}}},
    "messages": {"output_config": {"format": {"type": "json_schema", "schema": SCHEMA}}},
    "gemini": {"generationConfig": {"responseMimeType": "application/json", "responseJsonSchema": SCHEMA}},
}


def test_a_refused_forced_tool_becomes_an_instruction_on_the_same_model(rig, fake, dialect):
    words = 'tool_choice: type "tool" and "any" are not supported for this model.'
    fake.default = refusing(words, lambda call: call.body.get("tool_choice", {}).get("type") in ("any", "tool"))
    router = rig(upstream="messages")
    for number in range(2):
        assert router.ask(dialect, **question(dialect, "weather"), **FORCED[dialect]).status_code == 200
        router.row(number)
    assert fake.models_called == ["a", "a", "a"]


def test_a_refused_output_schema_becomes_json_mode_with_the_schema_as_an_instruction(rig, fake, dialect):
    words = "This response_format type is unavailable now"
    fake.default = refusing(words, lambda call: call.body["response_format"]["type"] == "json_schema")
    path, body = wire_request(dialect)
    assert rig(ONE).http.post(path, json=body | SCHEMA_OUTPUT[dialect]).status_code == 200
    body = fake.received[-1].body
    assert body["response_format"] == {"type": "json_object"} and "city" in str(body["messages"])


@pytest.mark.parametrize(("taken", "calls"), [("json_schema", 2), (None, 3)])
def test_refused_json_mode_becomes_an_open_schema_and_then_an_instruction(rig, fake, taken, calls):
    words = "'response_format.type' must be 'json_schema' or 'text'"
    fake.default = refusing(words, lambda call: call.body.get("response_format", {}).get("type") != taken)
    assert rig(ONE).ask(response_format={"type": "json_object"}).status_code == 200
    assert len(fake.received) == calls


@pytest.mark.parametrize(
    ("words", "sent"),
    [
        ("invalid beta flag", ["both", None, "both", None]),
        ("Unexpected value(s) `new-2026-01-05` for the `anthropic-beta` header.", ["both", "old", "old"]),
    ],
)
def test_a_refused_beta_flag_is_left_out_and_remembered_only_if_it_was_named(rig, fake, words, sent):
    flags = {"both": "old-2025-01-01,new-2026-01-05", "old": "old-2025-01-01", None: None}
    fake.default = refusing(words, lambda call: "new" in call.headers.get("anthropic-beta", ""))
    router = rig(ONE, upstream="messages")
    for number in range(2):
        assert router.ask("messages", headers={"anthropic-beta": flags["both"]}).status_code == 200
        router.row(number)
    assert [call.headers.get("anthropic-beta") for call in fake.received] == [flags[name] for name in sent]


def test_a_refused_tool_schema_is_sent_in_basic_form(rig, fake):
    schema = {"type": "object", "properties": {"n": {"type": "integer", "multipleOf": 5}}}
    fake.default = refusing(
        "Invalid schema for function 'f': 'multipleOf' is not permitted.",
        lambda call: "multipleOf" in call.body["tools"][0]["function"]["parameters"]["properties"]["n"],
    )
    assert (
        rig(ONE).ask(tools=[{"type": "function", "function": {"name": "f", "parameters": schema}}]).status_code == 200
    )


def test_a_refused_old_image_becomes_a_note_only_when_no_other_model_is_left(rig, fake):
    image = {"type": "image_url", "image_url": {"url": "data:image/png;base64,AAAA"}}
    history = [{"role": "user", "content": [image]}, {"role": "assistant", "content": "I see."}]
    history.append({"role": "user", "content": "Go on."})
    fake.default = refusing("Could not process image", lambda call: "AAAA" in str(call.body))
    reply = rig().ask(messages=history)
    assert (reply.status_code, fake.models_called) == (200, ["a", "b", "b"])
    assert "a note stands for all but those of the newest turn" in reply.headers["x-pointsman-reason"]


def test_a_broken_second_provider_does_not_use_up_every_refused_calls_one_try(rig, fake):
    fake.script("a", refusing(UNKNOWN.message, lambda call: "developer" in str(call.body)))
    fake.script("b", Fail(401, "Incorrect API key provided"))
    router = rig({"one@a": "A", "two@b": "A"}, model_info={"one@a": {"developer_role": True}})
    history = [{"role": role, "content": "Hello"} for role in ("developer", "user", "assistant", "user")]
    assert [router.ask(messages=history).status_code for _ in range(2)] == [400, 200]
    assert fake.models_called == ["a", "b", "a", "a"]
