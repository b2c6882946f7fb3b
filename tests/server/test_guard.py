"""The safe defaults, and what bad input gets."""

import httpx2
import pytest

from pointsman.dialects import MAX_BODY
from tests.support.rig import TOKEN, wire_request

JSON = {"content-type": "application/json"}


def message_of(reply, dialect):
    body = reply.json()
    assert (body.get("type") == "error") == (dialect == "messages") or dialect in ("chat", "responses")
    assert ("status" in body["error"]) == (dialect == "gemini")
    return body["error"]["message"]


@pytest.mark.parametrize("key", [None, "wrong", "", "tökén"])
def test_inference_needs_the_token(rig, fake, dialect, key):
    path, body = wire_request(dialect)
    reply = httpx2.post(rig().url + path, json=body, headers={} if key is None else {b"x-api-key": key.encode()})
    assert (reply.status_code, fake.models_called) == (401, [])
    assert "token" in message_of(reply, dialect)


def test_only_health_is_open(rig):
    url = rig().url
    paths = ["/health", "/", "/metrics", "/v1/models", "/v1/model", "/v1/model/priority", "/nowhere"]
    assert [httpx2.get(url + path).status_code for path in paths] == [200] + [401] * 6


@pytest.mark.parametrize(
    "way", [{"headers": {"x-api-key": TOKEN}}, {"headers": {"x-goog-api-key": TOKEN}}, {"params": {"key": TOKEN}}]
)
def test_the_token_may_come_in_any_dialects_way(rig, way):
    assert httpx2.get(rig().url + "/v1/models", **way).status_code == 200


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({"host": "rebound.example"}, 403),
        ({"host": "localhost.example:80"}, 403),
        ({"origin": "https://elsewhere.example"}, 403),
        ({"origin": "null"}, 403),
        ({"host": "localhost:1", "origin": "http://localhost:1"}, 200),
        ({"host": "[::1]:1"}, 200),
        ({"content-type": "text/plain"}, 415),
        ({"content-type": "application/json; charset=utf-8"}, 200),
    ],
)
def test_host_origin_and_content_type_are_checked(rig, headers, status):
    assert rig().ask(headers=headers).status_code == status


@pytest.mark.parametrize("body", [b"", b"{", b"[]", b"\xff\xfe", b'{"model": 7}', b"[" * 100_000, b'{"a":' * 100_000])
def test_a_malformed_body_gets_a_typed_error_and_the_server_goes_on(rig, dialect, body):
    router = rig()
    reply = router.http.post(wire_request(dialect)[0], content=body, headers=JSON)
    assert reply.status_code == 400
    assert message_of(reply, dialect)
    assert router.ask(dialect).status_code == 200


def test_an_unknown_model_is_named_with_the_way_to_register_it(rig, dialect):
    reply = rig().ask(dialect, model="nonesuch")
    assert reply.status_code == 400
    assert "nonesuch" in message_of(reply, dialect)
    assert "alias" in message_of(reply, dialect)


@pytest.mark.parametrize("chunked", [False, True])
def test_an_oversized_body_is_refused(rig, chunked):
    body = b" " * (MAX_BODY + 1)
    assert rig().http.post("/v1/messages", content=iter([body]) if chunked else body, headers=JSON).status_code == 413


def test_with_no_provider_the_server_starts_and_says_how_to_add_one(rig, dialect):
    router = rig({})
    assert "provider" in message_of(router.ask(dialect), dialect)
    assert "catalog" in " ".join(router.http.post("/v1/route", json=wire_request("chat")[1]).json()["reasons"])


def test_users_text_cannot_forge_a_header(rig):
    reply = rig().ask(pointsman={"pin": "é\r\nx-forged: 1"})
    assert (reply.status_code, reply.headers.get("x-forged")) == (200, None)


def test_a_websocket_attempt_is_told_to_fall_back_at_once(rig):
    assert rig().http.get("/v1/responses", headers={"upgrade": "websocket", "connection": "upgrade"}).status_code == 426


def test_a_base_url_without_v1_is_pointed_out(rig):
    assert "Add /v1" in rig().http.post("/chat/completions", json={}).json()["error"]["message"]


def test_a_broken_edit_keeps_the_last_good_configuration(rig):
    router = rig()
    router.path.write_text("{ not json")
    assert router.ask().status_code == 200
