"""`pointsman doctor`."""

import json
import os
import sys

import pytest

from tests.cli.desk import listing, pointsman, write
from tests.support.gateway import CheckingProvider
from tests.support.rig import dead_url

KEY = "good-secret"
FACTS = {"window": 100_000, "price_in": 1, "price_out": 2}
posix = pytest.mark.skipif(sys.platform == "win32", reason="needs file modes")


@pytest.fixture(autouse=True)
def fresh_catalog(monkeypatch):
    monkeypatch.setattr("pointsman.cli.doctor.catalog.STALE_DAYS", 10**6)


@pytest.fixture
def lab():
    with CheckingProvider() as vendor:
        vendor.refused.add("bad-secret")
        vendor.listing = listing("a", "b:latest")
        yield vendor


def healthy(lab, provider=None, **changes):
    return {
        "providers": {"lab": lab.provider(local=False, **({"key": KEY} if provider is None else provider))},
        "models": ["lab@a", "lab@b"],
        "model_tag": {"lab@a": "S", "lab@b": "C"},
        "model_info": {"lab@a": FACTS, "lab@b": FACTS},
        **changes,
    }


def faults(*options, status):
    report = json.loads(pointsman("doctor", "--json", *options, status=status).stdout)
    assert report["ok"] == (status == 0) and "secret" not in json.dumps(report).lower()
    return [finding for finding in report["findings"] if finding["level"] != "ok"]


def test_a_healthy_setup_passes_with_no_paid_call_and_no_file_written(home, lab):
    write(home, healthy(lab))
    assert pointsman("doctor", "--strict").stdout.endswith("0 failures, 0 warnings.\n")
    assert not lab.received and os.listdir(home) == ["config.json"]


@pytest.mark.parametrize(
    ("provider", "message", "fix"),
    [
        ({"key_env": "LAB_KEY"}, "has no key", "Set LAB_KEY"),
        ({"key_env": "gsk_pastedSecret"}, "has no key", "A key itself goes in `key`"),
        ({"key": "bad-secret"}, "refused its key", "providers.lab"),
        ({"keys": [KEY, "bad-secret"]}, "refused key 2 of 2", "providers.lab"),
        ({"key_command": [sys.executable, "-c", "exit(print('secret') or 3)"]}, "status 3", "Run the key_command"),
        ({"base_url": "DEAD"}, "cannot connect", "Check the network"),
    ],
)
def test_a_provider_that_cannot_serve_fails(home, lab, provider, message, fix):
    write(home, healthy(lab, {name: dead_url() if value == "DEAD" else value for name, value in provider.items()}))
    [found] = faults(status=1)
    assert message in found["message"] and fix in found["fix"]


@pytest.mark.parametrize(
    ("changes", "check", "fix"),
    [
        ({"model_tag": {"lab@a": "S"}}, "tiers", "pointsman model tier"),
        ({"model_info": {"lab@a": FACTS, "lab@b": {"window": 100_000}}}, "prices", "price_in"),
        ({"model_info": {"lab@a": FACTS, "lab@b": {**FACTS, "window": None}}}, "windows", '"window"'),
        ({"model_info": {"lab@a": FACTS, "lab@b": {**FACTS, "window": 4096}}}, "windows", "OLLAMA_CONTEXT_LENGTH"),
        ({"models": ["lab@a"], "model_info": {"lab@a": FACTS}}, "config", "remove that entry"),
    ],
)
def test_a_doubt_warns_and_fails_only_when_strict(home, lab, changes, check, fix):
    write(home, healthy(lab, **changes))
    [found] = faults(status=0)
    assert found["check"] == check and "lab@b" in found["message"] and fix in found["fix"]
    assert faults("--strict", status=1) == [found]


def test_a_model_that_its_provider_does_not_list_is_named_unless_offline(home, lab):
    write(home, healthy(lab))
    lab.listing = listing("a")
    [found] = faults(status=0)
    assert "lab@b" in found["message"] and "pointsman model offered lab" in found["fix"]
    assert faults("--offline", status=0) == []


def test_a_missing_or_broken_file_is_a_finding(home, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "sk-secret")
    [found] = faults(status=1)
    assert "OPENAI_API_KEY" in found["fix"] and not home.exists()
    write(home, {"modles": []})
    assert "did you mean 'models'" in faults(status=1)[0]["message"]


@posix
def test_a_key_that_others_can_read_fails(home, lab):
    write(home, healthy(lab))
    (home / "config.json").chmod(0o644)
    [found] = faults(status=1)
    assert found["fix"] == f"chmod 600 {home / 'config.json'}"


def test_a_damaged_ledger_fails(home, lab):
    write(home, healthy(lab))
    (home / "ledger.db").write_text("not a database, " * 100)
    (home / "ledger.db").chmod(0o600)
    [found] = faults(status=1)
    assert found["check"] == "ledger" and found["fix"].startswith("Move the file aside")
