from contextlib import ExitStack

import pytest

from pointsman import Router
from pointsman.testing import FakeClock
from tests.support.hosted import FakeHost
from tests.support.rig import configure

MODELS = {"lab@mid": "A", "lab@top": "S", "lab@low": "B", "lab@secret": "pass", "side@judge": "pass"}


@pytest.fixture
def fake():
    with FakeHost() as host:
        yield host


@pytest.fixture
def load(fake):
    """A router in process, whose `rows` are those of its finished requests."""

    def load(policy, models=MODELS, **settings):
        router = stack.enter_context(Router.load(configure(fake, models, policy=policy, **settings), clock=FakeClock()))
        router.rows = []
        router.observe(router.rows.append)
        return router

    with ExitStack() as stack:
        yield load
