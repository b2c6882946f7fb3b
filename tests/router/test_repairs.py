"""Changes that let the same model take a call it refused, and which of them are remembered."""

import pytest

from pointsman.dialects.request import Reasoning
from pointsman.testing import Fail, Say

HELLO = {"role": "user", "content": "Hello"}
ONE = {"lab@a": "A"}
TOOLS = [{"type": "function", "function": {"name": "ls", "parameters": {"type": "object"}}}]


def refusing(message, when):
    return lambda call: Fail(400, message) if when(call.body) else Say("Taken")


@pytest.mark.parametrize(
    ("fields", "message", "field", "sent"),
    [
        (
            {"reasoning_effort": "xhigh"},
            "This model does not support effort level 'xhigh'. Supported levels: low, medium, high.",
            "reasoning_effort",
            ["xhigh", "high"],
        ),
        ({"reasoning_effort": "max"}, "This reasoning effort is not supported.", "reasoning_effort", ["max", "xhigh"]),
        ({"reasoning_effort": "none"}, "This reasoning effort is not supported.", "reasoning_effort", ["none", "low"]),
        (
            {"tools": TOOLS, "reasoning_effort": "high"},
            "Function tools with reasoning_effort are not supported for this model in /v1/chat/completions.",
            "reasoning_effort",
            ["high", "none"],
        ),
        (
            {"tools": TOOLS},
            "Function tools with reasoning_effort are not supported for this model in /v1/chat/completions.",
            "reasoning_effort",
            [None, "none"],
        ),
        ({"max_tokens": 32000}, "max_tokens must be less than or equal to 12288", "max_tokens", [32000, 12288]),
        (
            {"max_tokens": 500},
            "Unsupported parameter: 'max_tokens' is not supported. Use 'max_completion_tokens' instead.",
            "max_completion_tokens",
            [None, 500],
        ),
        (
            {"stream": True},
            "Unrecognized request argument supplied: stream_options",
            "stream_options",
            [{"include_usage": True}, None],
        ),
        (
            {"messages": [{"role": "developer", "content": "Be brief."}, HELLO]},
            "messages[0].role: unknown variant `developer`, expected one of `system`, `user`",
            "messages",
            [[{"role": role, "content": "Be brief."}, HELLO] for role in ("developer", "system")],
        ),
        ({"store": False}, "property 'store' is unsupported", "store", [False, None]),
        (
            {"temperature": 0.2},
            "Unsupported parameter: 'temperature' is not supported with this model.",
            "temperature",
            [0.2, None],
        ),
    ],
)
def test_a_repair_is_reported_and_remembered(rig, fake, fields, message, field, sent):
    fake.script("a", refusing(message, lambda body: body.get(field) != sent[-1]))
    router = rig(ONE)
    reply = router.ask(model="lab@a", **fields)
    assert reply.status_code == 200
    assert "on lab@a" in reply.headers["x-pointsman-reason"]
    router.row()
    router.ask(model="lab@a", **fields)
    assert [call.body.get(field) for call in fake.received] == [*sent, sent[-1]]


def test_a_model_that_takes_no_effort_at_all_ends_up_with_none_sent(rig, fake):
    fake.script("a", refusing("This reasoning effort is not supported.", lambda body: "reasoning_effort" in body))
    assert rig(ONE).ask(model="lab@a", reasoning_effort="max").status_code == 200
    assert [call.body.get("reasoning_effort") for call in fake.received] == ["max", "xhigh", "high", None]


def test_a_repair_that_did_not_work_is_not_remembered(rig, fake):
    fake.script("a", Fail(400, "max_tokens must be less than or equal to 100"), Fail(400, "Something else"), Say("Hi"))
    router = rig(ONE)
    assert router.ask(max_tokens=500).status_code == 400
    router.ask(max_tokens=500)
    assert [call.body["max_tokens"] for call in fake.received] == [500, 100, 500]


def test_a_signature_of_unknown_origin_is_sent_once_and_stripped_when_refused(rig, fake):
    history = [
        {"role": "user", "content": "Hello"},
        {
            "role": "assistant",
            "content": [
                {"type": "thinking", "thinking": "Hm", "signature": "elsewhere"},
                {"type": "text", "text": "Hi"},
            ],
        },
        {"role": "user", "content": "And now?"},
    ]
    fake.script(
        "a",
        refusing(
            "messages.1.content.0: Invalid `signature` in `thinking` block", lambda body: "elsewhere" in str(body)
        ),
    )
    router = rig(ONE, upstream="messages")
    assert [router.ask("messages", messages=history).status_code for _ in range(2)] == [200, 200]
    sealed = [
        any(isinstance(part, Reasoning) for turn in call.request.turns for part in turn.parts) for call in fake.received
    ]
    assert sealed == [True, False, False]


@pytest.mark.parametrize("effort", [{}, {"reasoning_effort": "high"}])
def test_tools_get_effort_none_even_when_the_refusal_does_not_speak_of_them(rig, fake, effort):
    fake.script(
        "a", refusing("Bad REASONING_EFFORT for this call", lambda body: body.get("reasoning_effort") != "none")
    )
    assert rig(ONE).ask(tools=TOOLS, **effort).status_code == 200


def test_a_missing_capability_is_learned(rig, fake):
    fake.script("a", Fail(400, "a does not support tools"))
    router = rig()
    for n in range(2):
        assert router.ask(text=f"call {n}", tools=TOOLS).status_code == 200
    assert fake.models_called == ["a", "b", "b"]


def test_a_learned_lack_never_shuts_out_every_model_and_a_success_disproves_it(rig, fake):
    for model in "abc":
        fake.script(model, Fail(400, "tools are not supported"), Say("Fine"))
    router = rig()
    assert [router.ask(text=f"call {n}", tools=TOOLS).status_code for n in range(2)] == [400, 200]
    router.row(1)
    assert not router.engine.state.lacks["one@a"]


def test_a_signature_does_not_go_to_another_account_at_the_same_host(rig, fake):
    fake.script("a", Say("Hi", reasoning="Hm", seal="c2lnbmVk"), Say("Hi"))
    accounts = {"one": {"key": "first"}, "two": {"key": "second"}}
    router = rig({"one@a": "A", "two@a": "A"}, upstream="messages", providers=accounts)
    history = [{"role": "user", "content": "Hello"}]
    reply = router.ask("messages", model="one@a", messages=history, thinking={"type": "adaptive"}).json()
    history += [{"role": "assistant", "content": reply["content"]}, {"role": "user", "content": "And now?"}]
    for model in ("two@a", "one@a"):
        router.ask("messages", model=model, messages=history)
    assert [(call.key, "c2lnbmVk" in str(call.body)) for call in fake.received][1:] == [
        ("second", False),
        ("first", True),
    ]


@pytest.mark.parametrize(
    ("choice", "served", "hears"),
    [
        ({"model": "auto"}, "b", True),
        ({"model": "auto-thrifty"}, "b", True),
        ({"model": "one@a"}, "a", False),
        ({"model": "auto", "pointsman": {"pin": "one@a"}}, "a", False),
    ],
)
def test_earlier_audio_moves_a_call_that_may_move_and_else_becomes_a_note(rig, fake, choice, served, hears):
    router = rig({"one@a": "S", "two@b": "A"}, providers={"one": fake.provider("messages")})
    audio = {"type": "input_audio", "input_audio": {"data": "AAAA", "format": "wav"}}
    history = [
        {"role": "user", "content": [{"type": "text", "text": "Listen"}, audio]},
        {"role": "assistant", "content": "I have."},
        {"role": "user", "content": "Fix the deadlock in the scheduler"},
    ]
    assert router.ask(messages=history, **choice).status_code == 200
    assert (fake.models_called, "AAAA" in str(fake.received[0].body)) == ([served], hears)
