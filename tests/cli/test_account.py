"""`pointsman login`, `logout` and `keys`, against the real gateway."""

import json
import sys

import pytest

from pointsman.money import nanos
from tests.cli.desk import listing, pointsman, saved, write
from tests.support.gateway import OPERATOR_KEY, OWN_KEY, REFUSED_KEY, CheckingProvider, Gateway
from tests.support.rig import configure, dead_url


@pytest.fixture
def vendor():
    with CheckingProvider() as provider:
        yield provider


def test_from_signing_in_to_signing_out(home, fake, vendor):
    mine = configure(fake, {"one@a": "pass"})
    write(home, mine)
    with Gateway(vendor, home) as gateway:
        url, key = gateway.url, gateway.key
        said = pointsman("login", url, input=f"\ufeff{key}\r\n".encode()).output
        pointsman("login", f"{url}/v1/", input=key)
        assert saved(home)["providers"] == {
            **mine["providers"],
            "gateway": {"base_url": f"{url}/v1", "gateway": True, "key": key},
        }
        assert sys.platform == "win32" or (home / "config.json").stat().st_mode & 0o077 == 0

        refusal = pointsman("keys", "add", "north", input=REFUSED_KEY, status=1).output
        assert "refused" in refusal and REFUSED_KEY not in refusal
        said += pointsman("keys", "add", "north", input=OWN_KEY).output + pointsman("keys").output
        assert "...7777" in said and OWN_KEY not in said and key not in said
        pointsman("chat", "hello")
        assert (vendor.received[-1].key, gateway.balance()) == (OWN_KEY, nanos(10))

        assert pointsman("keys", "validate").stdout == "north: valid\n"
        vendor.refused.add(OWN_KEY)
        assert not json.loads(pointsman("keys", "validate", "north", "--json", status=1).stdout)["north"]["ok"]
        assert json.loads(pointsman("keys", "--json").stdout)["keys"][0]["status"] == "invalid"
        pointsman("keys", "delete", "north")
        assert "keys add" in pointsman("keys", "delete", "north", status=1).stderr
        pointsman("chat", "hello")
        assert vendor.received[-1].key == OPERATOR_KEY
        pointsman("model", "role", "planner", "big")
        pointsman("model", "tier", "big", "S")

    pointsman("logout")  # The gateway is down by now.
    assert saved(home) == {"version": 1, **mine, "roles": {}}
    assert "pointsman login URL" in pointsman("logout", status=1).stderr


def test_a_login_that_fails_saves_nothing(home, fake, vendor):
    fake.listing = listing("plain")
    with Gateway(vendor, home, credit=None) as gateway:
        url, key = gateway.url, gateway.key
        for address, typed, advice in [
            (url, "wrong-key", "refused the key"),
            (url, "", "No key was given"),
            (url, "two words", "Give the key alone"),
            (fake.url, key, "not a Pointsman gateway"),
            (dead_url(), key, "Check the network"),
        ]:
            assert advice in pointsman("login", address, input=typed, status=1).stderr
            assert not (home / "config.json").exists()
        assert "No credits are left" in pointsman("login", url, input=key).stdout
        assert "No credits are left" in pointsman("doctor", status=1).stdout
        assert "operator for credit" in pointsman("chat", "hello", status=1).stderr
        refusal = pointsman("keys", "add", "sk-secret", status=2).stderr
        assert "only: north, south" in refusal and "sk-secret" not in refusal


@pytest.mark.parametrize("arguments", [("login", "https://gateway.invalid"), ("keys", "add", "north")])
def test_a_key_is_neither_taken_from_the_arguments_nor_repeated(arguments):
    refusal = pointsman(*arguments, "sk-secret", status=2).stderr
    assert "never taken as an argument" in refusal and "sk-secret" not in refusal


def test_login_sends_no_key_in_the_clear_and_replaces_no_other_provider(home):
    assert "--allow-http" in pointsman("login", "http://gateway.invalid", status=2).stderr
    write(home, {"providers": {"gateway": {"base_url": "https://first.invalid/v1", "gateway": True, "key": "first"}}})
    assert "--name" in pointsman("login", "https://second.invalid", status=2).stderr


def test_logout_of_one_gateway_among_two_keeps_the_other(home):
    entries = {name: {"base_url": dead_url(), "gateway": True, "key": "some-key"} for name in ("red", "blue")}
    write(home, {"providers": entries, "roles": {"planner": "red@big", "reviewer": "blue@big", "standard": "big"}})
    assert "red, blue" in pointsman("logout", status=2).stderr
    pointsman("logout", "red")
    assert (list(saved(home)["providers"]), list(saved(home)["roles"])) == (["blue"], ["reviewer", "standard"])
    pointsman("logout")
    assert saved(home)["roles"] == {}
