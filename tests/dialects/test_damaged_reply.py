"""Replies that compatible servers get wrong inside a 200: mended where the meaning is plain, and otherwise failed."""

import json

import pytest

from pointsman.dialects.chat.arguments import Arguments
from pointsman.errors import UpstreamError
from pointsman.terms import DIALECTS
from tests.dialects.oracle import hear
from tests.dialects.rig import call_delta, delta, frames, loop, question, read, relay_for, target

OSLO = '{"city": "Oslo"}'
TRANSLATED = ["responses", "messages", "gemini"]
XML_CALL = "<tool_call>\n<function=weather>\n<parameter=city>\nOslo\n</parameter>\n</function>\n</tool_call>"


def heard(caller, *chunks, body=question, upstream="chat", stream=True):
    request = read(caller, question(caller, "weather") if body is question else body(caller), stream=stream)
    relay = relay_for(request, target(upstream, salvage=True))
    return hear(caller, b"".join(relay.feed(frames(chunk)) for chunk in chunks) + relay.close())


def failure_of(*args, **options):
    with pytest.raises(UpstreamError) as raised:
        heard(*args, **options)
    return raised.value.failure.kind


def opening(arguments=""):
    return call_delta(0, arguments, id="a", name="weather")


ARGUMENTS = {
    "each chunk restates all so far": [opening('{"ci'), call_delta(0, '{"city":'), call_delta(0, OSLO)],
    "the last chunk repeats them": [opening(OSLO[:5]), call_delta(0, OSLO[5:]), call_delta(0, OSLO)],
    "the whole call comes twice": [opening(OSLO), opening(OSLO)],
    "an empty object comes first": [opening("{}"), call_delta(0, OSLO)],
    "they are encoded twice": [opening(json.dumps(OSLO))],
}


@pytest.mark.parametrize("how", ARGUMENTS)
def test_arguments_arrive_once_as_an_object(how):
    for caller in TRANSLATED:
        assert heard(caller, *ARGUMENTS[how], delta("tool_calls")).calls == [("weather", {"city": "Oslo"})]


def test_nested_objects_and_calls_without_arguments_are_left_alone():
    chunks = [
        opening('{"a":'),
        call_delta(0, '{"a":1}'),
        call_delta(0, "}"),
        call_delta(1, "{}", id="b", name="weather"),
    ]
    for caller in TRANSLATED:
        assert heard(caller, *chunks, delta("tool_calls")).calls == [("weather", {"a": {"a": 1}}), ("weather", {})]


@pytest.mark.parametrize("name", ["functions.weather", "weather<|channel|>commentary", "Weather"])
def test_a_near_form_of_a_tools_name_is_that_tool(name):
    assert heard("messages", call_delta(0, OSLO, id="a", name=name), delta("tool_calls")).calls[0][0] == "weather"


def test_a_call_that_ends_the_reasoning_of_a_reply_with_no_answer_is_a_call():
    thoughts = [delta(reasoning_content=piece) for piece in ("I use <tool_call> tags. ", XML_CALL[:5], XML_CALL[5:])]
    for caller in DIALECTS:
        assert heard(caller, *thoughts, delta("stop")).calls == [("weather", {"city": "Oslo"})]
        answered = heard(caller, *thoughts, delta(content="No need."), delta("stop"))
        assert (answered.text, answered.calls) == ("No need.", [])


@pytest.mark.parametrize("usage", [{}, {"usage": {"prompt_tokens": 0, "completion_tokens": 0}}])
def test_a_chat_reply_of_no_tokens_at_all_fails_even_after_a_tool_result(usage):
    assert {failure_of(caller, delta("stop") | usage, body=loop) for caller in DIALECTS} == {"bad_generation"}


@pytest.mark.parametrize(
    ("native", "kind"), [("network_error", "overloaded"), ("MALFORMED_FUNCTION_CALL", "bad_generation")]
)
def test_a_resellers_stop_does_not_hide_its_providers_failure(native, kind):
    chunk = {"choices": [{"delta": {}, "finish_reason": "stop", "native_finish_reason": native}]}
    assert failure_of("messages", delta(content="Let me"), chunk) == kind


def test_nor_its_providers_safety_block():
    chunk = {"choices": [{"delta": {}, "finish_reason": "stop", "native_finish_reason": "PROHIBITED_CONTENT"}]}
    assert heard("messages", chunk).stop == "refusal"


def test_a_reply_that_stops_for_a_call_and_holds_none_fails():
    chunks = [delta(content="I will look."), delta("tool_calls")]
    assert {failure_of(caller, *chunks, stream=False) for caller in DIALECTS} == {"bad_generation"}
    assert failure_of("messages", *chunks) == "bad_generation"


def test_so_does_one_of_claudes():
    thinking = {"type": "content_block_start", "index": 0, "content_block": {"type": "thinking", "thinking": "Hm."}}
    ending = {"type": "message_delta", "delta": {"stop_reason": "tool_use"}}
    assert failure_of("responses", thinking, ending, upstream="messages") == "bad_generation"


@pytest.mark.parametrize("lead", [b"", b"data: "])
def test_the_models_words_in_a_cut_reply_are_not_read_as_an_error(lead):
    relay = relay_for(read("chat", question("chat")), target("chat"))
    relay.feed(
        lead + b'{"choices": [{"message": {"content": "That violates our content policy, as the prompt is too lo'
    )
    with pytest.raises(UpstreamError) as raised:
        relay.close()
    assert raised.value.failure.kind == "overloaded"


def test_arguments_that_are_restated_again_and_again_do_not_pile_up():
    arguments = Arguments()
    assert "".join(arguments.add('{"com') for _ in range(1000)) == '{"com'
    assert arguments._pieces == ['{"com']
