"""What a new user meets: typos, nothing set up yet, odd terminals, and stopping."""

import json
import os
import signal
import socket
import subprocess
import sys

import pytest
from starlette.responses import JSONResponse

from pointsman.launch.router_client import RouterClient
from pointsman.testing import Fail
from pointsman.web.serving import serving
from tests.cli.desk import pointsman, write

COMMAND = [sys.executable, "-m", "pointsman"]
posix = pytest.mark.skipif(os.name == "nt", reason="needs POSIX signals and descriptors")


def test_a_mistyped_command_gets_the_nearest():
    assert "Did you mean 'serve'?" in pointsman("serv", status=2).stderr


def test_before_the_first_run_explain_chooses_among_the_keys_that_are_set(home, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "dummy")
    result = pointsman("explain", "--json", "Hi!")
    decision = json.loads(result.stdout)
    assert all(name.startswith("openai@") for name in (decision["model"], *decision["fallbacks"]))
    assert {"note", "reasons", "rejected", "pinned"} <= decision.keys()
    assert "would add: openai" in result.stderr
    assert not (home / "config.json").exists()


def test_with_no_key_explain_chooses_from_the_catalog_and_says_what_its_figures_are():
    said = pointsman("explain", "Hi!").stdout
    assert all(words in said for words in ("bundled catalog", "% sure)", "need for a stronger model"))


def test_a_missing_configuration_is_not_taken_for_a_first_run(tmp_path, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "dummy")
    typo = str(tmp_path / "typo.json")
    assert "correct the path" in pointsman("explain", "--config", typo, "Hi!", status=1).stderr
    for report in ("log", "stats"):
        assert "does not exist" in pointsman(report, "--config", typo, status=2).stderr


@posix
def test_explain_takes_an_argument_that_is_not_utf8():
    assert "tier" in pointsman("explain", os.fsdecode(b"caf\xe9")).stdout


def test_a_home_that_cannot_be_written_names_the_way_out(tmp_path, monkeypatch):
    (tmp_path / "file").touch()
    monkeypatch.setenv("POINTSMAN_HOME", str(tmp_path / "file" / "home"))
    assert "set POINTSMAN_HOME" in pointsman("model", "add", "openai@gpt-6-luna", status=1).stderr


def test_a_busy_port_is_called_busy():
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        assert f"Port {port} is in use" in pointsman("demo", "--port", str(port), status=1).stderr


def test_a_key_that_the_provider_refuses_points_to_doctor(home, fake):
    fake.script("big", Fail(401, "Incorrect API key provided"))
    write(home, {"providers": {"lab": fake.provider("chat")}, "models": ["lab@big"]})
    assert "`pointsman doctor`" in json.loads(pointsman("chat", "--json", "Hi!", status=1).stdout)["error"]["message"]


def test_an_endpoint_that_refuses_its_key_names_that_variable_alone(monkeypatch):
    async def refuse(scope, receive, send):
        if scope["type"] == "http":
            await JSONResponse({"error": {"message": "Incorrect API key"}}, 401)(scope, receive, send)

    with serving(refuse) as origin:
        monkeypatch.setenv("POINTSMAN_ENDPOINT_URL", f"{origin}/v1")
        message = json.loads(pointsman("chat", "--json", "Hi!", status=1).stdout)["error"]["message"]
    assert "POINTSMAN_ENDPOINT_KEY" in message and "OPENAI_API_KEY" not in message


@posix
def test_serve_names_its_providers_and_ends_quietly_on_ctrl_c(home, fake):
    write(home, {"providers": {"lab": fake.provider("chat")}, "models": ["lab@big"]})
    command = [*COMMAND, "serve", "--port", "0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as server:
        try:
            RouterClient(server.stdout.readline().split()[4].rstrip(".")).call("GET", "/health", object, timeout=60)
            server.send_signal(signal.SIGINT)
            assert "Providers       lab" in server.stdout.read()
            assert (server.wait(), server.stderr.read()) == (0, "")
        finally:
            server.kill()


@posix
@pytest.mark.parametrize("closed", ["<&-", ">&-", "2>&-"])
def test_a_closed_stream_is_no_fault(closed):
    done = subprocess.run(
        ["sh", "-c", f'"$@" {closed}', "sh", *COMMAND, "explain", "-"], input=b"Hi!", capture_output=True
    )
    assert (done.returncode, done.stderr) == (0, b"")


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="needs /dev/full")
def test_a_full_disk_is_an_error_without_a_traceback():
    with open("/dev/full", "w") as full:
        done = subprocess.run([*COMMAND, "model", "schema"], stdout=full, stderr=subprocess.PIPE, text=True)
    assert done.returncode and done.stderr.startswith("Error: ") and "Traceback" not in done.stderr


def test_text_that_the_output_cannot_encode_is_escaped(home, monkeypatch):
    write(home, {"models": ["openai@世界"]})
    monkeypatch.setenv("PYTHONIOENCODING", "cp1252")
    assert b"openai@\\u4e16\\u754c" in subprocess.check_output([*COMMAND, "model", "list"])
