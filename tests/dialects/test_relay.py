import json
import random

import pytest

from pointsman.errors import UpstreamError
from pointsman.money import Usage
from pointsman.terms import DIALECTS
from tests.dialects.oracle import Heard, documents, hear
from tests.dialects.rig import HEAD, call_delta, delta, frames, question, read, relay_for, run, target

USAGE = {"choices": [], "usage": {"prompt_tokens": 11, "completion_tokens": 3}}
ITEM = {"type": "message", "id": "msg_1", "role": "assistant", "content": [{"type": "output_text", "text": "Hej då"}]}
STREAMS = {
    # The opening, two pieces of text, and the ending.
    "chat": (
        frames(delta(role="assistant", content="")),
        frames(delta(content="Hej")),
        frames(delta(content=" då")),
        frames(delta("stop"), USAGE, b"[DONE]"),
    ),
    "responses": (
        frames({"type": "response.created", "response": {"id": "resp_1", "model": "raw-id"}}),
        frames({"type": "response.output_text.delta", "output_index": 0, "delta": "Hej"}),
        frames({"type": "response.output_text.delta", "output_index": 0, "delta": " då"}),
        frames(
            {"type": "response.output_item.done", "output_index": 0, "item": ITEM},
            {"type": "response.completed", "response": {"usage": {"input_tokens": 11, "output_tokens": 3}}},
        ),
    ),
    "messages": (
        frames(
            {
                "type": "message_start",
                "message": {"model": "raw-id", "usage": {"input_tokens": 11, "output_tokens": 1}},
            },
            {"type": "content_block_start", "index": 0, "content_block": {"type": "text", "text": ""}},
        ),
        frames({"type": "content_block_delta", "index": 0, "delta": {"type": "text_delta", "text": "Hej"}}),
        frames({"type": "content_block_delta", "index": 0, "delta": {"type": "text_delta", "text": " då"}}),
        frames(
            {"type": "content_block_stop", "index": 0},
            {"type": "message_delta", "delta": {"stop_reason": "end_turn"}, "usage": {"output_tokens": 3}},
            {"type": "message_stop"},
        ),
    ),
    "gemini": (
        b": waiting\n\n",
        frames({"candidates": [{"content": {"parts": [{"text": "Hej"}]}}], "modelVersion": "raw-id"}),
        frames({"candidates": [{"content": {"parts": [{"text": " då"}]}}]}),
        frames(
            {
                "candidates": [{"finishReason": "STOP"}],
                "usageMetadata": {"promptTokenCount": 11, "candidatesTokenCount": 3},
            }
        ),
    ),
}
OVERLOADED = frames({"type": "error", "error": {"type": "overloaded_error", "message": "Overloaded"}})
pairs = pytest.mark.parametrize(("caller", "upstream"), [(one, other) for one in DIALECTS for other in DIALECTS])


def relay_of(caller, upstream, *, stream=True, json_array=False, **options):
    body = question(caller) | ({"stream_options": {"include_usage": True}} if caller == "chat" and stream else {})
    return relay_for(read(caller, body, stream=stream, json_array=json_array), target(upstream), **options)


@pairs
@pytest.mark.parametrize("stream", [False, True])
def test_text_and_the_true_input_size_arrive_however_the_bytes_are_cut(caller, upstream, stream):
    chance = random.Random(5)
    wire = b"".join(STREAMS[upstream])
    for variant in (wire, wire.replace(b"\n", b"\r\n"), wire.rstrip()):
        relay = relay_of(caller, upstream, stream=stream)
        assert hear(caller, run(relay, variant, chance)) == Heard("Hej då", [], 11, 14)
        assert relay.usage == Usage(fresh=11, output=3)


@pytest.mark.parametrize("dialect", ["chat", "responses", "messages"])
def test_its_own_dialect_is_forwarded_byte_for_byte_in_whole_frames(dialect):
    wire, relay = b"".join(STREAMS[dialect]), relay_of(dialect, dialect)
    pieces = [*(relay.feed(wire[at : at + 9]) for at in range(0, len(wire), 9)), relay.close()]
    assert b"".join(pieces) == wire
    assert all(piece.endswith(b"\n\n") for piece in pieces if piece)


@pairs
def test_opening_events_are_held_so_that_an_early_error_can_still_fall_back(caller, upstream):
    relay = relay_of(caller, upstream)
    assert relay.feed(STREAMS[upstream][0]) == b""
    with pytest.raises(UpstreamError) as raised:
        relay.feed(OVERLOADED)
    assert (raised.value.failure.kind, relay.started) == ("overloaded", False)


@pairs
def test_an_error_after_output_ends_with_the_text_before_it_and_the_callers_error_event(caller, upstream):
    opening, first, second, _ = STREAMS[upstream]
    relay = relay_of(caller, upstream)
    assert b"Hej" in relay.feed(opening + first)
    with pytest.raises(UpstreamError) as raised:
        relay.feed(second + OVERLOADED)
    tail = relay.fail(raised.value)
    assert 0 < tail.index(b" d") < tail.index(b"Overloaded")


@pairs
def test_a_cut_stream_is_a_failure_with_estimated_usage(caller, upstream):
    opening, first, second, ending = STREAMS[upstream]
    relay = relay_of(caller, upstream)
    for chunk in (opening, first, *[second] * 4000, ending[:30]):
        relay.feed(chunk)
    with pytest.raises(UpstreamError) as raised:
        relay.close()
    assert raised.value.failure.code == "stream_cut"
    assert relay.usage.estimated and relay.usage.input > 0
    assert 2700 < relay.usage.output < 3500


@pairs
@pytest.mark.parametrize(
    "wire", [b"", b"<html>\n\nBad gateway</html>", b"{", b"{}", b"data: {oops\n\n", b"data: [DONE]\n\n"]
)
def test_garbage_is_a_failure_before_anything_is_released(caller, upstream, wire):
    relay = relay_of(caller, upstream)
    with pytest.raises(UpstreamError):
        run(relay, wire)
    assert not relay.started


@pytest.mark.parametrize("caller", DIALECTS)
@pytest.mark.parametrize("stream", [False, True])
def test_a_whole_reply_serves_any_request(caller, stream):
    text = "Hi"
    reply = USAGE | {"choices": [{"message": {"content": text}, "finish_reason": "stop"}]}
    got = run(relay_of(caller, "chat", stream=stream), b"\n \n" + json.dumps(reply).encode())
    assert (hear(caller, got), got.startswith(b"{")) == (Heard(text, [], 11, 14), not stream)


@pytest.mark.parametrize("caller", DIALECTS)
def test_done_alone_ends_a_chat_stream_that_said_something(caller):
    relay = relay_of(caller, "chat")
    assert hear(caller, run(relay, frames(delta(content="Hi"), b"[DONE]"))).text == "Hi"
    assert relay.usage.estimated


@pytest.mark.parametrize("caller", DIALECTS)
def test_a_stream_ends_at_done_whatever_its_connection_does_next(caller):
    relay = relay_of(caller, "chat")
    assert hear(caller, relay.feed(b"".join(STREAMS["chat"]))) == Heard("Hej då", [], 11, 14)
    assert relay.feed(OVERLOADED) + relay.close() == b""


@pytest.mark.parametrize("upstream", DIALECTS)
def test_a_chat_caller_gets_a_usage_chunk_only_if_it_asked(upstream):
    relay = relay_for(read("chat", question("chat"), stream=True), target(upstream))
    assert all(chunk["choices"] for chunk in documents(run(relay, b"".join(STREAMS[upstream]))))
    assert relay.usage == Usage(fresh=11, output=3)


@pytest.mark.parametrize("upstream", DIALECTS)
def test_a_gemini_caller_may_ask_for_a_json_array(upstream):
    relay = relay_of("gemini", upstream, json_array=True)
    got = run(relay, b"".join(STREAMS[upstream]))
    assert (relay.content_type, type(json.loads(got)), hear("gemini", got).text) == ("application/json", list, "Hej då")


def test_a_json_array_from_the_provider_is_read_byte_by_byte():
    texts = ['a "}" \\', "]{"]
    chunks = [{"candidates": [{"content": {"parts": [{"text": text}]}, "finishReason": "STOP"}]} for text in texts]
    relay = relay_of("gemini", "gemini")
    got = b"".join(relay.feed(bytes([byte])) for byte in json.dumps(chunks, indent=2).encode()) + relay.close()
    assert documents(got) == chunks


@pytest.mark.parametrize("dialect", DIALECTS)
def test_a_forwarded_reply_can_hide_the_providers_model_id(dialect):
    got = run(relay_of(dialect, dialect, rename=True), b"".join(STREAMS[dialect]), random.Random(1))
    assert b"raw-id" not in got and HEAD.model.encode() in got
    assert hear(dialect, got).text == "Hej då"


@pytest.mark.parametrize(
    ("caller", "stop"), [("chat", "tool_calls"), ("messages", "tool_use"), ("responses", "completed")]
)
def test_two_calls_of_one_tool_stay_apart_and_a_later_stop_does_not_hide_them(caller, stop):
    calls = [{"functionCall": {"name": "weather", "args": {"city": city}}} for city in ("Oslo", "Bern")]
    chunks = [{"candidates": [{"content": {"parts": [call]}}]} for call in calls]
    heard = hear(caller, run(relay_of(caller, "gemini"), frames(*chunks) + STREAMS["gemini"][3]))
    assert heard.calls == [("weather", {"city": "Oslo"}), ("weather", {"city": "Bern"})]
    assert (len(set(heard.ids)), heard.stop) == (2, stop)


def test_each_responses_item_is_added_once_and_finished_once_with_no_empty_message():
    wire = frames(delta(content=""), call_delta(0, "{}", id="a", name="f"), delta("tool_calls"))
    items = [it for it in documents(run(relay_of("responses", "chat"), wire)) if "item" in it]
    assert [(it["type"].rpartition(".")[2], it["item"]["type"]) for it in items] == [
        ("added", "function_call"),
        ("done", "function_call"),
    ]
    assert items[0]["item"]["id"] == items[1]["item"]["id"]


@pytest.mark.parametrize("caller", DIALECTS)
@pytest.mark.parametrize("upstream", ["responses", "messages"])
@pytest.mark.parametrize("by_frame", [False, True])
def test_a_stream_ends_at_its_last_event_whatever_its_connection_does_next(caller, upstream, by_frame):
    relay = relay_of(caller, upstream)
    wire = b"".join(STREAMS[upstream])
    reads = [frame + b"\n\n" for frame in wire.split(b"\n\n")[:-1]] if by_frame else [wire]
    assert hear(caller, b"".join(map(relay.feed, reads))) == Heard("Hej då", [], 11, 14)
    assert (relay.ended, relay.close()) == (True, b"")


@pytest.mark.parametrize("caller", DIALECTS)
@pytest.mark.parametrize("echoed", [40_000, 200_000])
def test_the_request_that_a_stream_echoes_does_not_lower_the_estimate_of_its_output(caller, echoed):
    _, first, second, _ = STREAMS["responses"]
    response = {"id": "resp_1", "instructions": "x" * echoed}
    opening = frames(*({"type": f"response.{kind}", "response": response} for kind in ("created", "in_progress")))
    relay = relay_of(caller, "responses")
    for chunk in (opening + first, *[second] * 8000):
        relay.feed(chunk)
    assert 5400 < relay.usage.output < 7000


@pytest.mark.parametrize("caller", DIALECTS)
@pytest.mark.parametrize("upstream", ["responses", "messages"])
@pytest.mark.parametrize("stream", [False, True])
def test_done_does_not_make_the_usage_of_a_cut_stream_final(caller, upstream, stream):
    opening, first, second, _ = STREAMS[upstream]
    relay = relay_of(caller, upstream, stream=stream)
    with pytest.raises(UpstreamError, match="ended before"):
        run(relay, opening + first + second * 400 + frames(b"[DONE]"))
    assert (relay.ended, relay.usage.estimated, relay.usage.output > 200) == (False, True, True)


@pytest.mark.parametrize("caller", DIALECTS)
def test_done_is_seen_though_a_comment_follows_it(caller):
    reply = relay_of(caller, "chat").feed(frames(delta(content="Hi"), b"[DONE]") + b": bye\n\n")
    assert hear(caller, reply).text == "Hi"


@pytest.mark.parametrize("last", ["response.completed", "response.done"])
def test_a_last_event_that_brings_the_only_text_ends_the_stream(last):
    relay = relay_of("chat", "responses")
    relay.feed(frames({"type": "response.reasoning_text.delta", "output_index": 1, "delta": "Hm"}))
    response = {"output": [ITEM], "usage": {"input_tokens": 11, "output_tokens": 3}}
    assert relay.feed(frames({"type": last, "response": response})).endswith(b"[DONE]\n\n")
