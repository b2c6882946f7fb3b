"""A router on a real socket, in front of a fake provider, on a fake clock."""

import atexit
import json
import socket
import time
from contextlib import ExitStack

import httpx2

from pointsman.config import ConfigSource
from pointsman.router.engine import Engine
from pointsman.server import RouterApp
from pointsman.testing import FakeClock
from pointsman.web.serving import serving

TOKEN = "router-token-for-tests"
THREE = {"one@a": "A", "two@b": "A", "three@c": "A"}


def dead_url():
    """A loopback port that refuses connections. An idle connection holds it, so that no other server can take it."""
    with socket.create_server(("127.0.0.1", 0)) as listener:
        address = listener.getsockname()
        for end in socket.create_connection(address), listener.accept()[0]:
            atexit.register(end.close)
    return f"http://127.0.0.1:{address[1]}/v1"


def free_port():
    """A loopback port that was free a moment ago."""
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def eventually(condition):
    """Waits for another thread."""
    deadline = time.monotonic() + 20
    while not (value := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.005)
    return value


def configure(fake, models=THREE, *, upstream="chat", providers=None, model_info=None, **settings):
    """`models` maps names to tiers. Each provider they name is the fake, unless `providers` says otherwise."""
    entries = {name.partition("@")[0]: fake.provider(upstream) for name in models}
    for name, entry in (providers or {}).items():
        entries[name] = {**entries.get(name, {}), **entry}
    info = {name: {"window": 100_000, **(model_info or {}).get(name, {})} for name in models}
    return {"providers": entries, "models": list(models), "model_tag": dict(models), "model_info": info, **settings}


def wire_request(dialect, text="Hello", *, model="auto", stream=False, **fields):
    """The path and body of a one-message request."""
    if dialect == "gemini":
        verb = "streamGenerateContent?alt=sse" if stream else "generateContent"
        return f"/v1beta/models/{model}:{verb}", {"contents": [{"role": "user", "parts": [{"text": text}]}], **fields}
    path, body = {
        "chat": ("/v1/chat/completions", {"messages": [{"role": "user", "content": text}]}),
        "responses": ("/v1/responses", {"input": text}),
        "messages": ("/v1/messages", {"messages": [{"role": "user", "content": text}], "max_tokens": 1000}),
    }[dialect]
    return path, {"model": model, **body, **({"stream": True} if stream else {}), **fields}


class Rig:
    def __init__(self, fake, home, models=THREE, **settings):
        self.config = configure(fake, models, **settings)
        self.path = home / "config.json"
        home.mkdir(exist_ok=True)
        self.save()
        self.clock = FakeClock(time.time())
        self.engine = Engine(ConfigSource(self.path), clock=self.clock)
        self.rows = []
        self.engine.observers.append(self.rows.append)
        self._stack = ExitStack()

    def save(self):
        self.path.write_text(json.dumps(self.config))
        self.path.chmod(0o600)

    def __enter__(self):
        self.url = self._stack.enter_context(serving(RouterApp(self.engine, TOKEN)))
        client = httpx2.Client(
            base_url=self.url, headers={"authorization": f"Bearer {TOKEN}"}, timeout=30, verify=False, trust_env=False
        )
        self.http = self._stack.enter_context(client)
        return self

    def __exit__(self, *_):
        self._stack.close()

    def ask(self, dialect="chat", text="Hello", *, headers=None, **fields):
        path, body = wire_request(dialect, text, **fields)
        return self.http.post(path, json=body, headers=headers)

    def row(self, index=0):
        eventually(lambda: len(self.rows) > index)
        return self.rows[index]
