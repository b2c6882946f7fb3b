"""Every test gets an empty home and an environment with no keys, so none can reach a real provider."""

import os
import signal
import time
from contextlib import ExitStack

import pytest

from pointsman.terms import DIALECTS
from pointsman.testing import FakeProvider

_AMBIENT = (
    "POINTSMAN_",
    "OPENAI_",
    "ANTHROPIC_",
    "GEMINI_",
    "GOOGLE_",
    "CONTEXT_OVERFLOW_",
    "AWS_",
    "AZURE_",
    "CLOUD_ML_",
)


def pytest_configure():
    """A shell's background job ignores SIGINT, and so would the programs that tests stop with it."""
    if signal.getsignal(signal.SIGINT) == signal.SIG_IGN:
        signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch, request):
    for name in list(os.environ):
        if name.startswith(_AMBIENT) or name.upper().endswith(("_API_KEY", "_PROXY")):
            monkeypatch.delenv(name)
    monkeypatch.setenv("POINTSMAN_HOME", str(tmp_path / "home"))
    monkeypatch.setenv("AWS_CONFIG_FILE", str(tmp_path / "none"))
    if not request.node.get_closest_marker("live"):
        monkeypatch.setattr(
            "pointsman.upstream.clouds.chains.fetch", lambda _: pytest.fail("a real credential chain was asked")
        )
    return tmp_path / "home"


@pytest.fixture(autouse=True)
def one_day():
    """Waits out the last seconds before midnight UTC, so that no daily budget is renewed in the middle of a test."""
    if (left := -time.time() % 86_400) < 30:
        time.sleep(left)


@pytest.fixture
def fake():
    with FakeProvider() as provider:
        yield provider


@pytest.fixture
def rig(fake, home):
    """Starts a router over HTTP: `rig(models, **settings)`. See `tests.support.rig`."""
    from tests.support.rig import Rig

    with ExitStack() as stack:
        yield lambda *args, **settings: stack.enter_context(Rig(fake, home, *args, **settings))


@pytest.fixture(params=DIALECTS)
def dialect(request):
    return request.param
