"""Valid but uncommon parts of a request keep their meaning."""

import json

import pytest

from pointsman import signals
from pointsman.dialects import measure
from pointsman.dialects.request import Media, Text
from pointsman.errors import RequestError
from pointsman.shrink.outline import ConversationOutline
from pointsman.shrink.trim import trim
from tests.dialects.rig import loop, question, read, sent, target

HELLO = {"role": "user", "content": "Hello"}
CITATIONS = [{"type": "char_location", "cited_text": "a", "document_index": 0}]


def agent_message(payload):
    content = [
        {"type": "input_text", "text": "Payload:\n"},
        {"type": "encrypted_content", "encrypted_content": payload},
    ]
    return {"input": [{"type": "agent_message", "author": "/root", "recipient": "/root/a", "content": content}]}


def test_a_subagent_gets_a_task_that_only_seems_encrypted(dialect):
    arrived, _ = sent("responses", agent_message("Look at the parser."), target(dialect))
    assert "encrypted_content" not in json.dumps(arrived)
    assert "Look at the parser." in "".join(part.text for part in read(dialect, arrived).turns[0].parts)


def test_true_ciphertext_goes_to_its_dialect_or_is_refused():
    body = agent_message("gAAAAABo" + "x-_9" * 40 + "==")
    assert measure(read("responses", body)).required_dialect == "responses"
    assert sent("responses", body, target("responses"))[0]["input"] == body["input"]
    with pytest.raises(RequestError, match="agent_message"):
        sent("responses", body, target("chat"))


def test_audio_may_come_as_a_data_url():
    block = {"type": "input_audio", "audio_url": "data:audio/wav;base64,UklGRg=="}
    body = {"input": [{"role": "user", "content": [block]}]}
    assert read("responses", body).turns[0].parts == [Media("audio", "audio/wav", "UklGRg==")]
    assert sent("responses", body, target("responses"))[0]["input"] == body["input"]


def test_an_output_without_a_call_id_arrives(dialect):
    body = {"input": [HELLO, {"type": "function_call_output", "output": "Rain in Oslo"}]}
    assert "Rain in Oslo" in json.dumps(sent("responses", body, target(dialect))[0])


def test_a_result_whose_status_is_failed_is_an_error_in_other_dialects():
    body = loop("messages")
    body["messages"][2]["content"][0]["status"] = "failed"
    assert sent("messages", body, target("chat"))[0]["messages"][-1]["content"] == "Error:\nRain"


def test_a_system_message_keeps_its_settings():
    notices = [
        {"role": "system", "content": "Once.", "clear_at": "next_user_message"},
        {"role": "system", "output_config": {"effort": "low"}},
    ]
    once, effort = read("messages", {"messages": [HELLO, *notices]}).turns[1:]
    assert json.loads(bytes(once.origin.raw)) == {"clear_at": "next_user_message"}
    assert (effort.effort, effort.parts) == ("low", [])


@pytest.mark.parametrize(
    ("dialect", "body"),
    [
        ("messages", {"messages": [HELLO, {"role": "system", "output_config": {"effort": "low"}}]}),
        ("responses", {"input": [HELLO, {"type": "configuration_update", "reasoning": {"effort": "low"}}]}),
    ],
)
def test_the_effort_last_set_in_the_conversation_is_the_callers(dialect, body):
    high = {"output_config" if dialect == "messages" else "reasoning": {"effort": "high"}}
    assert signals.read(read(dialect, body | high), {})[0].effort == "low"


def test_between_tools_means_no_thinking():
    assert read("messages", question("messages") | {"thinking": {"type": "between_tools"}}).effort == "none"


def test_a_continued_thread_is_bound_to_its_dialect():
    thread = {"thread": {"type": "continue", "previous_message_id": "msg_1"}}
    assert measure(read("messages", question("messages") | thread)).required_dialect == "messages"


def test_citations_are_kept_until_a_cut_would_falsify_them():
    answer = {"role": "assistant", "content": [{"type": "text", "text": "So.", "citations": CITATIONS}]}
    request = read("messages", {"messages": [HELLO, answer] * 6 + [HELLO]})
    assert json.loads(bytes(request.turns[1].parts[0].origin.raw))["citations"] == CITATIONS
    assert trim(ConversationOutline(request), None, 0.5, []).request.turns[1].parts == [Text("So.")]
