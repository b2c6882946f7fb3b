"""`pointsman serve`."""

import signal
import sys
from pathlib import Path
from urllib.parse import quote

import click

from pointsman.cli.common import config_option, plain

PORT = 7468
NO_PROVIDER = """No provider is set up, so there is no model to choose. To add one, do any of these:
  - Set OPENAI_API_KEY and run `pointsman model add openai`. Likewise for anthropic, gemini and others.
  - List models as provider@model under "models" in {path}.
  - Set POINTSMAN_ENDPOINT_URL to use one server, such as llama.cpp or Ollama.
`pointsman demo` shows routing with no key."""


@click.command("serve")
@click.option("--host", default="127.0.0.1", show_default=True)
@click.option("--port", default=PORT, type=click.IntRange(0, 65535), show_default=True, help="0 takes a free one.")
@click.option("--no-auth", is_flag=True, help="Ask for no token. Allowed on loopback only.")
@click.option(
    "--log",
    type=click.Choice(["text", "json", "off"]),
    help="One line a request, on standard error.  [default: text at a terminal, else off]",
)
@config_option
def command(host: str, port: int, no_auth: bool, log: str | None, config: Path | None) -> None:
    """Start the router."""
    from pointsman.config import Source, router_token
    from pointsman.hosts import is_loopback
    from pointsman.judge.builtin import warm
    from pointsman.launch.running import announced
    from pointsman.router.engine import Engine
    from pointsman.server import RouterApp
    from pointsman.telemetry.logs import request_log
    from pointsman.web.serving import listen, origin_of, serve

    if no_auth and not is_loopback(host):
        raise click.UsageError("--no-auth is allowed on loopback only: anyone who could connect would spend your keys.")
    source = Source(config)
    for line in source.first_run():
        click.echo(plain(line))
    engine = Engine(source)
    token = None if no_auth else router_token()
    signal.signal(signal.SIGTERM, lambda *_: sys.exit())  # The default would end the process without cleaning up.
    with listen(host, port) as listener, announced(origin := origin_of(listener), config):
        click.echo(_welcome(origin, token))
        settings = source.current()
        for warning in settings.warnings:
            click.echo(f"Warning: {plain(warning)}", err=True)
        if not (settings.registry.models or settings.registry.endpoint):
            click.echo(plain(NO_PROVIDER.format(path=source.path)), err=True)
        warm()
        with request_log(engine.observers, log):
            serve(RouterApp(engine, token, any_host=not is_loopback(host)), listener)


def _welcome(origin: str, token: str | None) -> str:
    key = token or "none"
    return f"""Pointsman is listening on {origin}. Ask for the model "auto".

  The page        {origin}/{f"?key={quote(token)}" if token else ""}
  Coding agents   pointsman run claude    (or codex, opencode, gemini, aider)
  OpenAI SDK      OPENAI_BASE_URL={origin}/v1 OPENAI_API_KEY={key}
  Anthropic SDK   ANTHROPIC_BASE_URL={origin} ANTHROPIC_API_KEY={key}
  Gemini SDK      GOOGLE_GEMINI_BASE_URL={origin} GEMINI_API_KEY={key}
"""
