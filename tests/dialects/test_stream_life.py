"""Keep-alives, hidden thinking, late errors and the usage of failed replies, as the official SDKs see them."""

import json

import anthropic
import openai
import pytest
from google import genai

from pointsman import dialects
from pointsman.errors import Failure, UpstreamError
from pointsman.money import Usage
from pointsman.terms import DIALECTS
from pointsman.testing import Verbatim
from tests.dialects.oracle import documents, hear
from tests.dialects.rig import call_delta, delta, frames, loop, question, read, relay_for, run, target
from tests.dialects.test_relay import STREAMS, pairs, relay_of

HELLO = [{"role": "user", "content": "Hello"}]
SDK_ERRORS = (openai.APIError, anthropic.APIError, genai.errors.APIError)
THINKING = {
    "messages": frames(
        {"type": "message_start", "message": {"usage": {"input_tokens": 11, "output_tokens": 1}}},
        {"type": "content_block_start", "index": 0, "content_block": {"type": "thinking", "thinking": ""}},
    ),
    "responses": frames(
        {"type": "response.created", "response": {"id": "resp_1"}},
        {"type": "response.output_item.added", "output_index": 0, "item": {"type": "reasoning", "id": "rs_1"}},
    ),
}


def heard_by_sdk(fake, dialect, stream):
    """The text that each SDK's own accumulating helper makes of a stream's bytes."""
    fake.default = Verbatim(stream, content_type="text/event-stream")
    if dialect == "gemini":
        with genai.Client(api_key="key", http_options={"base_url": fake.url}) as client:
            chat = client.chats.create(model="m")
            text = "".join(chunk.text for chunk in chat.send_message_stream("Hello"))
            assert chat.get_history(curated=True), "the SDK took the turn for an invalid one"
            return text
    if dialect == "messages":
        client = anthropic.Anthropic(api_key="key", base_url=fake.url)
        with client, client.messages.stream(model="m", max_tokens=9, messages=HELLO) as events:
            return events.get_final_text()
    with openai.OpenAI(api_key="key", base_url=fake.url + "/v1") as client:
        if dialect == "chat":
            with client.chat.completions.stream(model="m", messages=HELLO) as events:
                return events.get_final_completion().choices[0].message.content
        with client.responses.stream(model="m", input="Hello") as events:
            return events.get_final_response().output_text


def with_keep_alives(request, relay, chunks):
    pieces = []
    for chunk in chunks:
        pieces += [dialects.keep_alive(request, started=relay.started), relay.feed(chunk)]
    return b"".join(pieces) + relay.close()


@pytest.mark.parametrize("caller", DIALECTS)
def test_sdks_pass_over_keep_alives_before_and_after_content(fake, caller):
    request = read(caller, question(caller), stream=True)
    upstream = "chat" if caller == "gemini" else "gemini"
    stream = with_keep_alives(request, relay_for(request, target(upstream)), STREAMS[upstream])
    assert heard_by_sdk(fake, caller, stream) == "Hej då"


@pytest.mark.parametrize("caller", DIALECTS)
def test_sdks_raise_on_an_error_that_follows_only_keep_alives(fake, caller):
    request = read(caller, question(caller), stream=True)
    error = UpstreamError(Failure("rate_limit", "Every model is busy."))
    with pytest.raises(SDK_ERRORS, match="Every model is busy"):
        heard_by_sdk(fake, caller, dialects.keep_alive(request, started=False) + dialects.stream_error(request, error))


@pytest.mark.parametrize("upstream", DIALECTS)
def test_a_json_array_stays_one_array(upstream):
    request = read("gemini", question("gemini"), stream=True, json_array=True)
    stream = with_keep_alives(request, relay_for(request, target(upstream)), STREAMS[upstream])
    assert hear("gemini", stream).text == "Hej då"
    error = dialects.stream_error(request, UpstreamError(Failure("timeout", "Late.")))
    assert json.loads(dialects.keep_alive(request, started=False) + error)[0]["error"]["message"] == "Late."


def test_codex_gets_a_real_event_even_before_content():
    request = read("responses", question("responses"), stream=True)
    assert (
        documents(dialects.keep_alive(request, started=False, user_agent="codex_exec/0.177"))[0]["type"] == "keepalive"
    )


@pytest.mark.parametrize("caller", DIALECTS)
@pytest.mark.parametrize("upstream", THINKING)
def test_thinking_that_shows_nothing_is_content(caller, upstream):
    relay = relay_of(caller, upstream)
    assert relay.feed(THINKING[upstream]).endswith(b"\n\n")
    assert (relay.started, relay.has_finish_reason) == (True, False)


@pytest.mark.parametrize("caller", DIALECTS)
def test_the_finish_reason_is_seen_before_the_usage(caller):
    relay = relay_of(caller, "chat")
    relay.feed(frames(delta(content="Hi")))
    assert not relay.has_finish_reason
    relay.feed(frames(delta("stop")))
    assert (relay.has_finish_reason, relay.ended, relay.reported_usage, relay.usage.estimated) == (
        True,
        False,
        None,
        True,
    )


BILLED = {"input_tokens": 100_000, "output_tokens": 5000}
GEMINI_BILLED = {
    "candidates": [{"finishReason": "MALFORMED_FUNCTION_CALL"}],
    "usageMetadata": {"promptTokenCount": 100_000, "candidatesTokenCount": 5000},
}


@pytest.mark.parametrize("caller", DIALECTS)
@pytest.mark.parametrize(
    ("upstream", "wire"),
    [
        ("gemini", frames(GEMINI_BILLED)),
        ("gemini", json.dumps(GEMINI_BILLED).encode()),
        ("messages", json.dumps({"content": [], "stop_reason": "schema_enforcement_failed", "usage": BILLED}).encode()),
        (
            "messages",
            frames({"type": "message_delta", "delta": {"stop_reason": "schema_enforcement_failed"}, "usage": BILLED}),
        ),
        ("responses", frames({"type": "response.failed", "response": {"status": "failed", "usage": BILLED}})),
    ],
)
def test_a_failed_reply_keeps_the_usage_that_it_reported(caller, upstream, wire):
    relay = relay_of(caller, upstream)
    with pytest.raises(UpstreamError):
        run(relay, wire)
    assert relay.reported_usage == relay.usage == Usage(fresh=100_000, output=5000)


@pytest.mark.parametrize("code", ["insufficient_quota", "cyber_policy"])
def test_openais_own_code_survives_a_failure_after_content(code):
    relay = relay_of("responses", "responses")
    relay.feed(b"".join(STREAMS["responses"][:2]))
    with pytest.raises(UpstreamError) as raised:
        relay.feed(frames({"type": "response.failed", "response": {"error": {"code": code, "message": "No."}}}))
    first, second = documents(relay.fail(raised.value))
    assert first["error"]["code"] == second["response"]["error"]["code"] == code


@pairs
def test_an_empty_reply_fails_before_anything_is_released_unless_it_follows_a_tool_result(caller, upstream):
    after_result = read(upstream, loop(upstream) | {"stream_options": {"include_usage": True}}, stream=True)
    empty = run(
        relay_for(after_result, target("chat")),
        frames(delta("stop"), {"usage": {"prompt_tokens": 9, "completion_tokens": 1}}),
    )
    assert hear(caller, run(relay_for(read(caller, loop(caller), stream=True), target(upstream)), empty)).text == ""
    relay = relay_of(caller, upstream)
    with pytest.raises(UpstreamError) as raised:
        run(relay, empty)
    assert (raised.value.failure.kind, relay.started) == ("bad_generation", False)


def test_renaming_the_model_leaves_arguments_that_came_as_an_object():
    wire = frames(delta(content="Hi"), call_delta(0, {"model": "haiku"}, id="a", name="f"), delta("tool_calls"))
    got = run(relay_of("chat", "chat", rename=True), wire)
    assert hear("chat", got.replace(b'{"model": "haiku"}', b'"{\\"model\\": \\"haiku\\"}"')).calls == [
        ("f", {"model": "haiku"})
    ]
    assert b"raw-id" not in got


@pytest.mark.parametrize("arguments", ['{"patch": "*** x"}', '{"input": "*** x", "why": "y"}', '"*** x"'])
def test_a_lone_string_is_a_custom_tools_input(arguments):
    body = question("responses") | {"tools": [{"type": "custom", "name": "apply_patch"}]}
    wire = frames(call_delta(0, arguments, id="a", name="apply_patch"), delta("tool_calls"))
    assert documents(run(relay_for(read("responses", body), target("chat")), wire))[0]["output"][0]["input"] == "*** x"


@pytest.mark.parametrize("caller", ["chat", "responses", "gemini"])
@pytest.mark.parametrize("stream", [False, True])
def test_claudes_reason_for_a_refusal_reaches_other_dialects(caller, stream):
    end = {"stop_reason": "refusal", "stop_details": {"type": "refusal", "explanation": "It may do harm."}}
    wire = frames({"type": "message_delta", "delta": end}) if stream else json.dumps({"content": [], **end}).encode()
    assert hear(caller, run(relay_of(caller, "messages", stream=stream), wire)).text == "It may do harm."


def test_a_server_timeout_is_passed_on_with_its_token():
    wire = json.dumps({"content": [], "stop_reason": "server_timeout", "stop_details": {"resumption": {"token": "t"}}})
    assert run(relay_of("messages", "messages", stream=False), wire.encode()) == wire.encode()


def test_geminis_continuation_is_a_cut_for_a_caller_that_cannot_get_its_token():
    wire = frames({"candidates": [{"content": {"parts": [{"text": "Hi"}]}, "finishReason": "CONTINUATION"}]})
    assert hear("messages", run(relay_of("messages", "gemini"), wire)).stop == "max_tokens"
