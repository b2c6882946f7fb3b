"""`/metrics`, read with Prometheus's own parser."""

import pytest
from prometheus_client.parser import text_string_to_metric_families

from pointsman.money import Usage
from pointsman.testing import Fail, Say
from tests.support.rig import eventually, wire_request


def scrape(router):
    """By name, then label values in the order of their names."""
    families = text_string_to_metric_families(router.http.get("/metrics").text)
    return {
        (sample.name.removeprefix("pointsman_"), *(value for _, value in sorted(sample.labels.items()))): sample.value
        for family in families
        for sample in family.samples
    }


def test_a_rescue_is_counted_with_its_tokens_cost_and_cooldown(rig, fake):
    prices = {"one@a": {"price_in": 10, "price_out": 20}, "two@b": {"price_in": 1, "price_out": 2}}
    router = rig(model_info=prices)

    def slowly(call):
        router.clock.time += 3
        return Say("Hi", usage=Usage(fresh=1000, output=500))

    fake.script("a", Fail(429, retry_after=60))
    fake.script("b", slowly)
    router.ask("messages")
    eventually(lambda: not scrape(router)["requests_under_way",])
    expected = {
        ("requests_total", "messages", "", "two@b", "ok"): 1,
        ("rescues_total",): 1,
        ("attempts_total", "one@a"): 1,
        ("failures_total", "rate_limit", "one@a"): 1,
        ("tokens_total", "two@b", "fresh"): 1000,
        ("tokens_total", "two@b", "output"): 500,
        ("cost_usd_total", "two@b"): 0.002,
        ("compared_cost_usd_total",): 0.002,
        ("top_model_cost_usd_total",): router.row().top_cost / 1e9,
        ("cooldown_seconds", "one@a"): 57,
        ("request_duration_seconds_bucket", "2.5", "two@b"): 0,
        ("request_duration_seconds_bucket", "5.0", "two@b"): 1,
        ("request_duration_seconds_count", "two@b"): 1,
        ("first_token_seconds_sum", "two@b"): 3,
    }
    found = scrape(router)
    assert {key: found.get(key) for key in expected} == pytest.approx(expected)


def test_no_caller_or_provider_can_add_a_series(rig, fake):
    router = rig()

    def series_after(word):
        fake.script("c", Fail(400, word, code=word))
        router.ask(model=word)
        router.ask(model="three@c")
        router.ask(text=word, headers={"x-pointsman-session": word, "user-agent": word}, pointsman={"skill": word})
        eventually(lambda: not scrape(router)["requests_under_way",])
        return set(scrape(router))

    assert series_after("first") == series_after("second")


def test_an_unknown_price_is_not_reported_as_free(rig):
    router = rig({'one@say "hi"\\': "A"}, providers={"one": {"key": "k"}})
    router.ask()
    eventually(lambda: scrape(router).get(("unpriced_attempts_total", 'one@say "hi"\\')) == 1)
    assert not [key for key in scrape(router) if key[0] == "cost_usd_total"]


def test_gauges_follow_the_configuration_and_the_requests_under_way(rig, fake):
    router = rig()
    fake.default = Say("Some words", breaks="stall", after=1)
    path, body = wire_request("chat", stream=True)
    with router.http.stream("POST", path, json=body):
        before = scrape(router)
    router.path.write_text("{")
    assert [before[name,] for name in ("requests_under_way", "config_ok", "ledger_ok")] == [1, 1, 1]
    assert scrape(router)["config_ok",] == 0
    eventually(lambda: scrape(router)["requests_under_way",] == 0)
