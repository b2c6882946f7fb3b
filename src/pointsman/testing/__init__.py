"""A scriptable provider that speaks all four dialects on a real loopback socket, and a clock that does not wait.

with FakeProvider() as fake:
    fake.script("big", Fail(429, retry_after=30), Say("Hello"))
    router = Router.load({"providers": {"lab": fake.provider("messages")}, "models": ["lab@big"]})
"""

from pointsman.testing.clock import FakeClock
from pointsman.testing.provider import FakeProvider, Received
from pointsman.testing.script import Call, Fail, Say, Verbatim

__all__ = ["Call", "Fail", "FakeClock", "FakeProvider", "Received", "Say", "Verbatim"]
