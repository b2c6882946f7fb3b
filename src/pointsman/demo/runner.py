"""Sets the demo up, and sends its requests over HTTP as any client would."""

import secrets
from collections.abc import Iterator
from contextlib import closing, contextmanager
from http.client import HTTPConnection
from itertools import count, cycle, islice
from pathlib import Path
from queue import SimpleQueue
from tempfile import TemporaryDirectory
from urllib.parse import urlsplit

import msgspec

from pointsman.config import ConfigSource
from pointsman.demo.scenes import EVERYDAY, Scene
from pointsman.demo.simulation import Simulation
from pointsman.errors import PointsmanError
from pointsman.ledger.row import Row
from pointsman.router.engine import Engine
from pointsman.server import RouterApp
from pointsman.web.serving import listen, serving

NOTICE = "Demo: the providers, prices and timings are simulated. The router and its decisions are real."
_PAST_REQUESTS = 44
_SECONDS_FOR_SCENES = 30.0
_TIMEOUT = 60


class DemoRunner:
    """A client of the demo's router. `link` opens its page."""

    def __init__(self, simulation: Simulation, engine: Engine, origin: str, token: str) -> None:
        self.link = f"{origin}/?key={token}"
        self._simulation = simulation
        self._address = urlsplit(origin).netloc
        self._token = token
        self._sessions = count(1)
        self._everyday = cycle(EVERYDAY)
        self._session = ""
        self._rows: SimpleQueue[Row] = SimpleQueue()
        engine.observers.append(self._collect)

    def play(self, scene: Scene) -> Row:
        """Sends one scene's request in a new session, and returns its ledger row."""
        self._simulation.fault = scene.fault
        self._session = f"demo-{next(self._sessions)}"
        body = {"model": "auto", "messages": [{"role": "user", "content": scene.attached + scene.prompt}]}
        headers = {"x-api-key": self._token, "content-type": "application/json", "x-pointsman-session": self._session}
        with closing(HTTPConnection(self._address, timeout=_TIMEOUT)) as connection:
            connection.request("POST", "/v1/chat/completions", msgspec.json.encode(body), headers)
            reply = connection.getresponse()
            reply.read()
        if "x-pointsman-request-id" not in reply.headers:
            raise PointsmanError(f"The demo's router answered {reply.status}.")
        return self._rows.get(timeout=_TIMEOUT)

    def fill_history(self) -> None:
        """Sends the everyday requests of the simulated past day."""
        clock = self._simulation.clock
        for index, scene in enumerate(islice(self._everyday, _PAST_REQUESTS)):
            self.play(scene)
            clock.skip((clock.behind - _SECONDS_FOR_SCENES) / (_PAST_REQUESTS - index))

    def play_everyday(self) -> None:
        """Sends the next everyday request, at the real time."""
        self._simulation.clock.behind = 0
        self.play(next(self._everyday))

    def _collect(self, row: Row) -> None:
        if row.signals.session == self._session:  # A visitor may send requests too.
            self._rows.put(row)


@contextmanager
def running_demo(port: int) -> Iterator[DemoRunner]:
    """Serves a router on simulated providers while the block lasts."""
    simulation = Simulation()
    token = f"demo-{secrets.token_urlsafe(16)}"
    with (
        listen("127.0.0.1", port) as listener,
        TemporaryDirectory(prefix="pointsman-demo-") as folder,
        simulation.provider,
    ):
        source = ConfigSource(simulation.configuration(), environ={})
        engine = Engine(source, clock=simulation.clock, folder=Path(folder))
        with serving(RouterApp(engine, token, notice=NOTICE), listener) as origin:
            yield DemoRunner(simulation, engine, origin, token)
