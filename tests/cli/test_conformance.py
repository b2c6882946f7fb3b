"""`pointsman conformance`: a sound endpoint passes, and each fault fails its own check."""

import json

from pointsman.conformance.checks import CHECKS
from pointsman.money import Usage
from pointsman.testing import Call, Fail, Say, Verbatim
from tests.cli.desk import listing, pointsman
from tests.support.gateway import REFUSED_KEY, CheckingProvider, Gateway
from tests.support.rig import dead_url

CALL = {"id": "c", "function": {"name": "record_word", "arguments": "{}"}}
TEXT = {"choices": [{"delta": {"content": "Hi"}}]}
COUNTS = {"prompt_tokens": 1, "completion_tokens": 1, "prompt_tokens_details": {"cached_tokens": 0}}


def sound(call):
    if call.request.tools:
        return Say(calls=[Call(call.request.tools[0].name, {"word": "hello"})])
    return Say("Hello there", usage=Usage(fresh=5, cache_read=7, output=2))


def whole(message=None, **fields):
    choices = [{"message": message or {"content": "Hi"}}]
    return Verbatim(json.dumps({"model": "m", "choices": choices, "usage": COUNTS, **fields}))


def frames(*chunks, end="data: [DONE]\r\n\r\n", content_type="text/event-stream"):
    return Verbatim("".join(f"data: {json.dumps(chunk)}\r\n\r\n" for chunk in chunks) + end, content_type=content_type)


def delta(call):
    return frames({"choices": [{"delta": {"tool_calls": [call]}}]})


def kind(body):
    """Which check sent this."""
    content = body["messages"][-1]["content"]
    if isinstance(content, list):
        return content[1]["type"]
    marks = [name for name in ("tools", "stream", "stream_options", "reasoning_effort") if name in body]
    return "+".join(marks) or {1: "plain", 2: "long", 3: "systems"}[len(body["messages"])]


FAULTS = [
    ("model in body", "plain", whole(model=None)),
    ("model in body", "plain", whole({"content": ""})),
    ("multiple system messages", "systems", Fail(400, "System message must be at the beginning.")),
    ("SSE with [DONE]", "stream", frames(TEXT, end="")),
    ("SSE with [DONE]", "stream", frames(TEXT, content_type="text/plain")),
    ("SSE with [DONE]", "stream", frames(TEXT, {"error": {"message": "broke"}})),
    ("SSE with [DONE]", "stream", frames()),
    ("tools with forced choice", "tools", whole()),
    ("tools with forced choice", "tools", Say(calls=[Call("another")])),
    ("tools with forced choice", "tools", whole({"tool_calls": [{**CALL, "id": None}]})),
    ("streamed tool-call deltas", "tools+stream", delta(CALL)),
    ("streamed tool-call deltas", "tools+stream", delta({**CALL, "index": 0, "function": {"name": "record_word"}})),
    ("usage", "plain", whole(usage=None)),
    ("usage", "stream+stream_options", frames(TEXT)),
    ("/models", "listing", None),
    ("reasoning_effort", "reasoning_effort", Fail(400, "Unknown field reasoning_effort.")),
    ("image parts", "image_url", Fail(400, "No images.")),
    ("file parts", "file", Verbatim("<html>\x1b[2J")),
    ("cached tokens", "long", whole(usage={"prompt_tokens": 1, "completion_tokens": 1})),
]


def outcomes(*arguments, status=0):
    report = json.loads(pointsman("conformance", *arguments, "--json", status=status).stdout)
    return {check["name"]: check["outcome"] for check in report["checks"]}


def test_there_are_five_required_checks_and_six_others_and_each_has_a_fault():
    assert [check.required for check in CHECKS] == [True] * 5 + [False] * 6
    assert {check.name for check in CHECKS} == {name for name, *_ in FAULTS}


def test_each_fault_fails_its_check_alone_and_only_a_required_one_fails_the_run(fake, subtests):
    required = {check.name: check.required for check in CHECKS}
    for name, trigger, reply in FAULTS:
        fake.default = lambda call, trigger=trigger, reply=reply: reply if kind(call.body) == trigger else sound(call)
        fake.listing = None if trigger == "listing" else listing("m")
        with subtests.test(name):
            found = outcomes(fake.url, "--model", "m", status=int(required[name]))
            assert [check for check, outcome in found.items() if outcome != "pass"] == [name]


def test_the_url_may_be_given_in_any_form_and_the_rest_in_the_environment(monkeypatch):
    monkeypatch.setenv("CONFORMANCE_API_KEY", "the-key")
    with CheckingProvider() as vendor:
        vendor.default, vendor.listing = sound, listing("first", "second")
        for tail in ("", "/v1/", "/v1/chat/completions"):
            assert "5 of 5 required and 6 of 6 optional" in pointsman("conformance", vendor.url + tail).stdout
        monkeypatch.setenv("CONFORMANCE_MODEL", "second")
        outcomes(vendor.url)
        assert vendor.models_called == ["first"] * 36 + ["second"] * 12
        assert {call.key for call in vendor.received} == {"the-key"}
        shown = pointsman("conformance", vendor.url, "--api-key", REFUSED_KEY, status=1).output
    assert "CONFORMANCE_API_KEY" in shown and REFUSED_KEY not in shown and shown.count("SKIP") == 10


def test_an_endpoint_that_wants_the_newer_cap_gets_it(fake):
    refusal = Fail(400, "Unsupported parameter: 'max_tokens'. Use 'max_completion_tokens' instead.")
    fake.default = lambda call: refusal if "max_tokens" in call.body else sound(call)
    outcomes(fake.url, "--model", "m")


def test_an_endpoint_that_cannot_be_tested_says_what_to_do(fake):
    assert "that the server is running" in pointsman("conformance", dead_url(), status=1).stderr
    assert "that the server is running" in pointsman("conformance", dead_url(), "--model", "m", status=1).stdout
    assert "--model" in pointsman("conformance", fake.url, status=1).stderr


def test_the_gateway_passes_every_check_whatever_its_provider_speaks(fake, home, dialect):
    fake.default = sound
    with Gateway(fake, home, upstream=dialect) as gateway:
        assert outcomes(gateway.url, "--api-key", gateway.key) == {check.name: "pass" for check in CHECKS}
