"""Real coding agents wait out a model that sends nothing at all for longer than any of their own timeouts.

Each case waits for over five minutes and needs almost no CPU, so run them at once: `pytest -m live -n 8` and this file.
"""

import shutil
import socket
import subprocess
from contextlib import contextmanager, nullcontext

import pytest

from pointsman.config import ConfigSource, router_token
from pointsman.launch import running
from pointsman.router.engine import Engine
from pointsman.server import RouterApp
from pointsman.testing import Say
from pointsman.web.serving import serving
from tests.live.agent_rig import WINDOW, Model
from tests.live.isolation import isolated
from tests.live.test_agents import AGENTS, DONE, TASK, TOOL_USERS, machine_for
from tests.support.rig import eventually, free_port

pytestmark = [pytest.mark.live, pytest.mark.timeout(600)]

SILENCE = 330
NGINX = """
user root; daemon off; pid nginx.pid; error_log stderr;
events {}
http {
    access_log access.log;
    client_body_temp_path temp; proxy_temp_path temp; fastcgi_temp_path temp; uwsgi_temp_path temp; scgi_temp_path temp;
    server {
        listen 127.0.0.1:PORT;
        location / { proxy_pass ORIGIN; }
    }
}
"""


def accepts(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


@contextmanager
def behind_nginx(folder):
    """Runs a router that the launcher finds only at the address of an nginx with default settings."""
    port = free_port()
    with serving(RouterApp(Engine(ConfigSource(None)), router_token())) as origin:
        (folder / "nginx.conf").write_text(NGINX.replace("PORT", str(port)).replace("ORIGIN", origin))
        command = ["nginx", "-e", "stderr", "-p", folder, "-c", "nginx.conf", "-g", "master_process off;"]
        with subprocess.Popen(command) as nginx, running.announced(f"http://127.0.0.1:{port}", None):
            try:
                eventually(lambda: accepts(port))
                yield
            finally:
                nginx.terminate()


@pytest.mark.parametrize("way", ["direct", "nginx"])
@pytest.mark.parametrize("agent", TOOL_USERS)
@isolated
def test_the_answer_comes_from_one_call(agent, way, tmp_path, monkeypatch):
    assert shutil.which(agent), f"needs {agent} {AGENTS[agent].version} on PATH"
    model = Model(Say(DONE, delay=SILENCE))
    with machine_for(agent, tmp_path, model, "messages", {"one@only": WINDOW}) as machine:
        monkeypatch.setenv("POINTSMAN_HOME", machine.environ["POINTSMAN_HOME"])
        with behind_nginx(tmp_path) if way == "nginx" else nullcontext():
            done = machine.run(agent, *AGENTS[agent].headless, TASK)
        assert (done.returncode, DONE in done.stdout, len(model.main)) == (0, True, 1)
        assert {row.outcome for row in machine.rows()} == {"ok"}
        if way == "nginx":
            lines = (tmp_path / "access.log").read_text().splitlines()
            assert len([line for line in lines if '"POST' in line and "/launch" not in line]) >= len(machine.rows())
