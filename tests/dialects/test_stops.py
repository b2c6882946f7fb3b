"""Stop sequences hold whether or not the provider can be given them."""

import json
import random

import pytest

from pointsman.errors import Untranslatable
from tests.dialects.oracle import documents, hear
from tests.dialects.rig import call_delta, delta, frames, question, read, relay_for, run, sent, target

USAGE = {"choices": [], "usage": {"prompt_tokens": 5, "completion_tokens": 40}}
REFUSING = target("chat", refuses=("stop",))


@pytest.mark.parametrize(
    ("upstream", "expected"),
    [("chat", ["\n", *"abc"]), ("responses", None), ("messages", list("abcde")), ("gemini", ["\n", *"abcd"])],
)
def test_a_provider_gets_only_the_sequences_that_it_takes(upstream, expected):
    stop = ["\n", *"abcde"]
    caller, fields = ("messages", {"stop_sequences": stop}) if upstream == "chat" else ("chat", {"stop": stop})
    body, notes = sent(caller, question(caller) | fields, target(upstream))
    assert (
        body.get("stop") or body.get("stop_sequences") or body.get("generationConfig", {}).get("stopSequences")
    ) == expected
    assert notes == []


@pytest.mark.parametrize("stream", [True, False])
def test_the_reply_is_cut_at_the_first_sequence_however_it_arrives(stream):
    chance, stops = random.Random(1), ["aab", "bba", "c\n"]
    request = read("messages", question("messages") | {"stop_sequences": stops}, stream=stream)
    for _ in range(200):
        pieces = ["".join(chance.choices("abc\n", k=chance.randint(1, 3))) for _ in range(5)]
        text = "".join(pieces)
        end, reached = min([(text.index(stop), stop) for stop in stops if stop in text], default=(len(text), None))
        wire = frames(*(delta(content=piece) for piece in pieces), delta("stop"), USAGE, b"[DONE]")
        got = run(relay_for(request, REFUSING), wire, chance)
        heard, last = hear("messages", got), documents(got)[-2]["delta"] if stream else json.loads(got)
        assert (heard.text, heard.total, last["stop_sequence"]) == (text[:end], 45, reached)


@pytest.mark.parametrize(("text", "said", "calls"), [("Go EN", "Go EN", [("f", {})]), ("Go END", "Go ", [])])
def test_a_call_counts_only_before_the_cut(text, said, calls):
    request = read("chat", question("chat", "f") | {"stop": "END"}, stream=True)
    wire = frames(delta(content=text), call_delta(0, "{}", id="a", name="f"), delta("tool_calls"), b"[DONE]")
    heard = hear("chat", run(relay_for(request, REFUSING), wire))
    assert (heard.text, heard.calls) == (said, calls)


def test_too_much_to_watch_for_is_refused():
    with pytest.raises(Untranslatable, match="stop sequences"):
        sent("chat", question("chat") | {"stop": "x" * 2000}, target("responses"))
