import json

import pytest

from pointsman.terms import DIALECTS
from tests.dialects.oracle import hear
from tests.dialects.rig import delta, frames, question, read, relay_for, run, target

CALL = '{"name": "weather", "arguments": {"city": "Oslo"}}'
OSLO = ("weather", {"city": "Oslo"})


def answered(text, caller="chat", stream=True, prompt="Hello", **fields):
    request = read(caller, question(caller, "weather", prompt) | fields, stream=stream)
    if stream:
        wire = frames(*(delta(content=text[at : at + 3]) for at in range(0, len(text), 3)), delta("stop"), b"[DONE]")
    else:
        wire = json.dumps({"choices": [{"message": {"content": text}, "finish_reason": "stop"}]}).encode()
    return hear(caller, run(relay_for(request, target("chat", salvage=True)), wire))


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize(
    ("text", "prose", "count"),
    [
        (CALL, "", 1),
        (f"\n```json\n{CALL}\n```\n", "", 1),
        (f"<tools>{CALL}</tools>", "", 1),
        (f"[TOOL_CALLS][{CALL}, {CALL}]", "", 2),
        (f"Let me look.\n<tool_call>\n{CALL}\n</tool_call>\n<tool_call>{CALL}</tool_call>", "Let me look.\n", 2),
        ('{"name": "weather", "parameters": "{\\"city\\": \\"Oslo\\"}"}', "", 1),
    ],
)
def test_calls_written_as_text_become_calls_with_fresh_ids(text, prose, count, stream):
    for caller in DIALECTS:
        heard = answered(text, caller, stream)
        assert (heard.text, heard.calls, len(set(heard.ids))) == (prose, [OSLO] * count, count)
    assert answered(text, "chat", stream).stop == "tool_calls"


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize("caller", ["chat", "messages"])
@pytest.mark.parametrize(
    "text",
    [
        f"Call it so:\n```json\n{CALL}\n```",
        f"```json\n{CALL}\n```\nThat is how a call looks.",
        f"See:\n```\n<tool_call>{CALL}</tool_call>\n```",
        f"For example:\n<tool_call>{CALL}</tool_call>",
        f"Write `<tool_call>{CALL}</tool_call>`",
        '{"name": "other", "arguments": {"city": "Oslo"}}',
        '{"name": "weather", "arguments": {"city": 5}}',
        '{"name": "weather"}',
        CALL[:-1],
        "<b>Hi</b>\n<",
    ],
)
def test_examples_and_invalid_calls_stay_text(text, caller, stream):
    heard = answered(text, caller, stream)
    assert (heard.text, heard.calls) == (text, [])


def test_nothing_is_salvaged_from_an_echo_or_when_tools_are_off():
    assert answered(CALL, prompt=f"Repeat: {CALL}").calls == answered(CALL, tool_choice="none").calls == []


def test_ordinary_text_is_not_held_back():
    relay = relay_for(read("chat", question("chat", "weather"), stream=True), target("chat", salvage=True))
    chunk = frames(delta(content="Hello\n") | {"novel": 1})
    assert [relay.feed(chunk), relay.feed(chunk)] == [chunk, chunk]
