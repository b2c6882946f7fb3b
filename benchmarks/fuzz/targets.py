"""What is fuzzed. A target returns for good input and for a typed refusal; anything that it raises is a finding."""

import json
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import cache, partial
from random import Random
from typing import Any, NamedTuple

import msgspec

from benchmarks.fuzz import samples
from pointsman import judge, policy, signals
from pointsman.catalog import inventory, listing
from pointsman.catalog.model import Model, Provider
from pointsman.catalog.quirks import Quirks
from pointsman.config import Settings, parsing
from pointsman.config.settings import build
from pointsman.dialects import ReasoningCache, Target, prepare, read_request, relay_for, render_error
from pointsman.dialects.conversation_cache import ConversationCache
from pointsman.dialects.failures.classification import classify
from pointsman.dialects.parse_request import SMALL_BODY
from pointsman.dialects.request import Request
from pointsman.dialects.wire import sse
from pointsman.errors import ConfigError, PointsmanError, RequestError, UpstreamError
from pointsman.ledger import record
from pointsman.ledger.row import AttemptRecord, Row
from pointsman.money import Usage
from pointsman.policy.decision import StateSnapshot
from pointsman.presets import PRESETS
from pointsman.shrink.outline import ConversationOutline
from pointsman.shrink.trim import trim
from pointsman.signals.model import Signals
from pointsman.terms import DIALECTS, EFFORTS, Dialect

_QUIRKS = (
    Quirks(),
    Quirks(salvage=True, plain_tools=True, call_ids="nine", system_role=False, efforts=()),
    Quirks(thinking="budget", cache_markers=True, reasoning_field="reasoning_content", system_turns=True),
)
_SETTINGS = build(samples.CONFIG, {})
_LENDERS: tuple[Dialect, ...] = ("chat", "responses", "messages")
_NOW = StateSnapshot(now=1.8e9)
_asker = cache(samples.asker)


class Fuzzed(NamedTuple):
    run: Callable[[bytes, Random], None]
    """The generator picks the circumstances: quirks, the caller's dialect, where chunks end."""
    samples: Sequence[Any]
    streams: bool = False
    """A sample that is a list is sent as server-sent events."""


def _request(dialect: Dialect, body: bytes, chance: Random) -> None:
    try:
        request = _read(dialect, body, chance)
        _send_everywhere(request, chance)
        _decide(request, chance.choice([{}, *samples.HEADERS]), _SETTINGS, chance)
    except RequestError as error:
        _show(error, dialect)


def _near_form(body: bytes, chance: Random) -> None:
    """A body of one dialect on any dialect's route."""
    _request(chance.choice(_LENDERS), body, chance)


def _read(dialect: Dialect, body: bytes, chance: Random) -> Request:
    """Now and then the body is padded to the size at which the conversation cache takes it, and read twice."""
    model = "auto" if dialect == "gemini" else None
    if chance.random() < 0.7:
        return read_request(dialect, body, model=model)
    body += b" " * SMALL_BODY
    conversations = ConversationCache()
    conversations.read(dialect, body, model=model)
    request = conversations.read(dialect, body, model=model)
    assert request == read_request(dialect, body, model=model), "the conversation cache changed the request"
    return request


def _send_everywhere(request: Request, chance: Random) -> None:
    shrunk = trim(ConversationOutline(request), None, 0.8, []) if chance.random() < 0.2 else None
    for dialect in DIALECTS:
        try:
            outbound = prepare(shrunk.request if shrunk else request, _target(dialect, chance), ReasoningCache())
        except RequestError as error:
            _show(error, request.dialect)
        else:
            _must_be_json(outbound.body)


def _decide(request: Request, headers: dict[str, str], settings: Settings, chance: Random) -> None:
    found, wording = signals.read(request, headers)
    facts = settings.registry, chance.choice([settings.policy, *PRESETS.values()]), _NOW
    verdict = judge.verdict_without_call(found, wording, *facts)[0] if policy.wants_verdict(found, *facts) else None
    _store(signals=found, verdict=verdict, prompt=wording.words)
    decision = policy.decide(found, verdict, *facts)
    _store(signals=found, decision=decision, cost=settings.registry.models[decision.model].cost(Usage(9, 9, 9, 9)))


def _headers(data: bytes, chance: Random) -> None:
    request = _asker(chance.choice(DIALECTS), stream=False)
    with suppress(RequestError):
        _decide(request, _as_headers(data), _SETTINGS, chance)


def _reply(dialect: Dialect, wire: bytes, chance: Random) -> None:
    for caller in DIALECTS:
        stream = chance.random() < 0.7
        request = _asker(caller, stream=stream, json_array=stream and caller == "gemini" and chance.random() < 0.3)
        book = ReasoningCache()
        outbound = prepare(request, _target(dialect, chance), book)
        relay = relay_for(request, outbound, samples.HEAD, book, rename=chance.random() < 0.3)
        size = chance.choice((61, 1500, 65_536))
        out = []
        try:
            for start in range(0, len(wire), size):
                out.append(relay.feed(wire[start : start + size]))
            out.append(relay.close())
        except UpstreamError as error:
            out = [*out, relay.fail(error)] if relay.started else []
            _show(error, caller)
        if caller != dialect and out:  # The same dialect gets the provider's own bytes.
            whole = b"".join(out)
            for document in sse.payloads(whole) if relay.content_type == "text/event-stream" else [whole]:
                _must_be_json(document)
        usage = relay.usage
        counts = [count for count in msgspec.structs.astuple(usage) if isinstance(count, int)]
        assert min(counts) >= 0, "a count of tokens is negative"
        _store(usage=usage, cost=_SETTINGS.registry.models["anthropic@claude-opus-5"].cost(usage))


def _error(body: bytes, chance: Random) -> None:
    _refusal(chance.choice((200, 400, 401, 413, 429, 500, 503)), {}, body)


def _wait(data: bytes, chance: Random) -> None:
    _refusal(429, _as_headers(data), b"")


def _refusal(status: int, headers: dict[str, str], body: bytes) -> None:
    failure = classify(status, headers, body)
    assert 0 <= (failure.retry_after or 0) < float("inf"), "the wait is not a length of time"
    for dialect in DIALECTS:
        _show(UpstreamError(failure), dialect)
    _store(attempts=(AttemptRecord("m", failure=failure),))


def _listing(body: bytes, chance: Random) -> None:
    gateway = msgspec.json.Decoder(listing.Listing, strict=False)
    for name, read in (("team", lambda: listing.read(gateway.decode(body))), ("lab", lambda: inventory.read(body))):
        try:
            findings = read()
        except (msgspec.DecodeError, UnicodeDecodeError, RecursionError):  # The caller reports these as unreadable.
            continue
        with suppress(RequestError):
            _decide(_asker("chat", stream=False), {}, _SETTINGS.with_findings({name: findings}), chance)


def _config(data: bytes, chance: Random) -> None:
    try:
        document = parsing.load(data)
        settings = build(document, {})
    except ConfigError as error:
        _show(error, "chat")
        return
    assert build(parsing.load(parsing.dump(document)), {}).config == settings.config, "saving changed the meaning"
    with suppress(RequestError):
        _decide(_asker("chat", stream=False), {}, settings, chance)


def _target(dialect: Dialect, chance: Random) -> Target:
    model = Model("lab@m", Provider("lab", "http://lab.invalid", dialect), "m", max_output=chance.choice((None, 8192)))
    effort = chance.choice((None, None, *EFFORTS))
    return Target(model, chance.choice(_QUIRKS), dialect, effort=effort, strip_seals=chance.random() < 0.1)


def _as_headers(data: bytes) -> dict[str, str]:
    """A JSON object's members, as a server would hand them over."""
    try:
        members = msgspec.json.decode(data, type=dict[str, str])
    except (ValueError, RecursionError):
        return {}
    return {name: value.encode()[:65_536].decode("latin-1") for name, value in members.items()}


def _show(error: PointsmanError, dialect: Dialect) -> None:
    _must_be_json(render_error(dialect, error))


def _store(signals: Signals = Signals(), **fields: Any) -> None:  # noqa: B008 - it is frozen
    record.decode(record.encode(Row(id="r", at=1.0, dialect="chat", signals=signals, **fields), prompts=True).body)


def _must_be_json(document: bytes) -> None:
    with suppress(RecursionError):
        json.loads(document.decode(), parse_int=len, parse_constant=_not_json)


def _not_json(constant: str) -> None:
    raise ValueError(f"{constant} is not JSON")


TARGETS: dict[str, Fuzzed] = {
    **{f"{name}-request": Fuzzed(partial(_request, name), [samples.REQUESTS[name]]) for name in DIALECTS},
    **{f"{name}-reply": Fuzzed(partial(_reply, name), samples.REPLIES[name], streams=True) for name in DIALECTS},
    "near-forms": Fuzzed(_near_form, [samples.REQUESTS[name] for name in _LENDERS]),
    "headers": Fuzzed(_headers, samples.HEADERS),
    "error": Fuzzed(_error, samples.ERRORS),
    "retry-after": Fuzzed(_wait, samples.WAITS),
    "listing": Fuzzed(_listing, samples.LISTINGS),
    "config": Fuzzed(_config, [samples.CONFIG]),
}
