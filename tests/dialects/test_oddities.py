"""Replies as compatible servers and proxies really write them."""

import json

import pytest

from tests.dialects.oracle import documents, hear
from tests.dialects.rig import delta, frames, question, read, relay_for, run, target
from tests.support.openai_wire import final_response

PAGE = {"url": "https://a.test", "title": "A", "start_index": 0, "end_index": 2}
MESSAGE = [
    {"type": "message_start", "message": {"content": []}},
    {"type": "content_block_start", "index": 0, "content_block": {"type": "text", "text": "So"}},
    {"type": "message_delta", "delta": {"stop_reason": "end_turn"}},
    {"type": "message_stop"},
]


def relayed(caller, upstream, wire, stream=True):
    return run(relay_for(read(caller, question(caller), stream=stream), target(upstream)), wire)


@pytest.mark.parametrize(
    ("upstream", "wire"),
    [
        ("messages", frames(*MESSAGE, b"[DONE]")),
        ("chat", b"\xef\xbb\xbf" + frames(delta(content="So"), delta("stop"))),
        ("chat", frames(delta(reasoning="\ud83d"), delta(content="So"), delta("stop"))),
        ("chat", frames({"choices": [{"message": {"content": "So"}, "finish_reason": "stop"}]})),
        ("chat", frames(delta(content="So"), {"choices": [{"message": {"content": "So"}, "finish_reason": "stop"}]})),
    ],
    ids=["done after messages", "byte order mark", "half an emoji", "whole in a frame", "repeated at the end"],
)
def test_the_text_arrives(upstream, wire):
    assert hear("responses", relayed("responses", upstream, wire)).text == "So"


def test_a_forwarded_messages_stream_may_end_with_done():
    assert documents(relayed("messages", "messages", frames(*MESSAGE, b"[DONE]"))) == MESSAGE


def test_annotations_reach_a_responses_caller():
    notes = [{"type": "url_citation", "url_citation": PAGE}, {"type": "file", "file": {}}]
    stream = relayed("responses", "chat", frames(delta(content="So"), delta("stop", annotations=notes)))
    [annotation] = final_response(stream).output[0].content[0].annotations
    assert annotation.to_dict() == {"type": "url_citation", **PAGE}


@pytest.mark.parametrize("stream", [True, False])
def test_citations_that_every_chunk_repeats_reach_a_gemini_caller_once(stream):
    wire = frames(*(chunk | {"citations": [PAGE["url"]]} for chunk in (delta(content="So"), delta("stop"))))
    [candidate] = documents(relayed("gemini", "chat", wire, stream))[-1]["candidates"]
    assert candidate["groundingMetadata"] == {"groundingChunks": [{"web": {"uri": PAGE["url"], "title": ""}}]}


@pytest.mark.parametrize("stream", [True, False])
def test_annotations_survive_a_chat_reply_that_is_rewritten(stream):
    notes = [{"type": "url_citation", "url_citation": PAGE}]
    whole = {"choices": [{"message": {"content": "So", "annotations": notes}, "finish_reason": "stop"}]}
    request = read("chat", question("chat", "a" * 70), stream=stream)
    got = documents(run(relay_for(request, target("chat")), json.dumps(whole).encode()))
    assert (got[-2]["choices"][0]["delta"] if stream else got[0]["choices"][0]["message"])["annotations"] == notes
