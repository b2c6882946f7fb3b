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

from pointsman.config import Source
from pointsman.demo.scenes import EVERYDAY, Scene
from pointsman.demo.world import World
from pointsman.errors import PointsmanError
from pointsman.ledger import Ledger
from pointsman.ledger.database import FILE_NAME
from pointsman.ledger.row import Row
from pointsman.router.engine import Engine
from pointsman.server import RouterApp
from pointsman.web.serving import listen, serving

NOTICE = "Demo: the providers, prices and timings are simulated. The router and its decisions are real."
_EARLIER = 44
_LEFT_FOR_SCENES = 30.0
_PATIENCE = 60


class Stage:
    def __init__(self, world: World, engine: Engine, origin: str, token: str) -> None:
        self.link = f"{origin}/?key={token}"
        self._world, self._address, self._token = world, urlsplit(origin).netloc, token
        self._sessions, self._everyday = count(1), cycle(EVERYDAY)
        self._sent = ""
        self._rows: SimpleQueue[Row] = SimpleQueue()
        engine.observers.append(self._collect)

    def play(self, scene: Scene) -> Row:
        self._world.mishap = scene.mishap
        self._sent = f"demo-{next(self._sessions)}"
        body = {"model": "auto", "messages": [{"role": "user", "content": scene.attached + scene.prompt}]}
        headers = {"x-api-key": self._token, "content-type": "application/json", "x-pointsman-session": self._sent}
        with closing(HTTPConnection(self._address, timeout=_PATIENCE)) as connection:
            connection.request("POST", "/v1/chat/completions", msgspec.json.encode(body), headers)
            reply = connection.getresponse()
            reply.read()
        if "x-pointsman-request-id" not in reply.headers:
            raise PointsmanError(f"The demo's router answered {reply.status}.")
        return self._rows.get(timeout=_PATIENCE)

    def fill_history(self) -> None:
        clock = self._world.clock
        for index, scene in enumerate(islice(self._everyday, _EARLIER)):
            self.play(scene)
            clock.skip((clock.behind - _LEFT_FOR_SCENES) / (_EARLIER - index))

    def play_everyday(self) -> None:
        """In the present."""
        self._world.clock.behind = 0
        self.play(next(self._everyday))

    def _collect(self, row: Row) -> None:
        if row.signals.session == self._sent:  # A visitor may send requests too.
            self._rows.put(row)


@contextmanager
def staged(port: int) -> Iterator[Stage]:
    world, token = World(), f"demo-{secrets.token_urlsafe(16)}"
    with listen("127.0.0.1", port) as listener, TemporaryDirectory(prefix="pointsman-demo-") as folder, world.provider:
        source = Source(world.configuration(), environ={})
        engine = Engine(source, clock=world.clock, ledger=Ledger(Path(folder, FILE_NAME)))
        with serving(RouterApp(engine, token, notice=NOTICE), listener) as origin:
            yield Stage(world, engine, origin, token)
