"""A real llama.cpp server. Set POINTSMAN_TEST_LLAMA to `llama-server` and POINTSMAN_TEST_GGUF to a small chat model."""

import os
import subprocess
from contextlib import ExitStack, contextmanager

import httpx2
import pytest

from tests.router.test_tiers import history
from tests.support.rig import dead_url, eventually, free_port

pytestmark = pytest.mark.live
PROGRAM, WEIGHTS = os.environ.get("POINTSMAN_TEST_LLAMA"), os.environ.get("POINTSMAN_TEST_GGUF")
FRANCE = "What is the capital of France?"


@contextmanager
def llama(window, *options):
    url = f"http://127.0.0.1:{free_port()}/v1"
    arguments = [
        "-m",
        WEIGHTS,
        "--host",
        "127.0.0.1",
        "--port",
        httpx2.URL(url).port,
        "-c",
        window,
        "-np",
        1,
        "-t",
        1,
        "--temp",
        0,
        "-n",
        24,
        "--jinja",
        *options,
    ]
    with subprocess.Popen([PROGRAM, *map(str, arguments)], env={}, stderr=subprocess.DEVNULL) as server:

        def ready():
            try:
                return httpx2.get(f"{url}/health").is_success
            except httpx2.TransportError:
                return False

        try:
            eventually(ready)
            yield url
        finally:
            server.terminate()


@pytest.fixture(scope="module")
def servers():
    if not (PROGRAM and WEIGHTS):
        pytest.skip("set POINTSMAN_TEST_LLAMA and POINTSMAN_TEST_GGUF")
    with ExitStack() as stack:
        yield {
            name: {"base_url": stack.enter_context(llama(window))} for name, window in (("small", 512), ("large", 2048))
        }


@pytest.mark.parametrize("stream", [False, True])
def test_it_answers_after_a_dead_first_choice(rig, servers, dialect, stream):
    router = rig(
        {"dead@d": "B", "large@m": "B"}, providers={"dead": {"base_url": dead_url()}, "large": servers["large"]}
    )
    reply = router.ask(dialect, FRANCE, stream=stream)
    assert (reply.headers["x-pointsman-model"], "Paris" in reply.text) == ("large@m", True)
    assert [attempt.model for attempt in router.row().attempts] == ["dead@d", "large@m"]
    assert not router.row().usage.estimated


@pytest.mark.parametrize(("policy", "served"), [("tiers", "small@s"), ("adaptive", "large@m")])
def test_a_real_overflow_is_recovered(rig, servers, policy, served):
    router = rig({"small@s": "B", "large@m": "B"}, providers=servers, policy=policy)
    reply = router.ask(messages=[*history(12, words=60)[:-1], {"role": "user", "content": FRANCE}])
    assert (reply.status_code, reply.headers["x-pointsman-model"]) == (200, served)
    assert router.row().attempts[0].failure.window == 512


def test_its_window_is_read_from_the_server(rig, servers):
    router = rig({"small@m": "B"}, providers=servers, model_info={"small@m": {"window": None}})
    assert router.http.get("/v1/models/small@m").json()["max_input_tokens"] == 512
