"""`pointsman serve`."""

import signal
import sys
from collections.abc import Iterable
from pathlib import Path
from urllib.parse import quote

import click

from pointsman.cli import advice
from pointsman.cli.options import ROUTER_PORT, config_option, host_option, port_option
from pointsman.cli.text import plain


@click.command("serve")
@host_option
@port_option(ROUTER_PORT)
@click.option("--no-auth", is_flag=True, help="Ask for no token. Allowed on loopback only.")
@click.option(
    "--log",
    type=click.Choice(["text", "json", "off"]),
    help="One line a request, on standard error.  [default: text at a terminal, else off]",
)
@config_option
def command(host: str, port: int, no_auth: bool, log: str | None, config: Path | None) -> None:
    """Start the router."""
    from pointsman.config import ConfigSource, locate, router_token
    from pointsman.hosts import is_loopback
    from pointsman.judge.builtin import warm
    from pointsman.launch.running import announced
    from pointsman.router.engine import Engine
    from pointsman.server import RouterApp
    from pointsman.telemetry.logs import request_log
    from pointsman.web.serving import listen, origin_of, serve

    if no_auth and not is_loopback(host):
        raise click.UsageError("--no-auth is allowed on loopback only: anyone who could connect would spend your keys.")
    source = ConfigSource(config)
    for line in source.first_run():
        click.echo(plain(line))
    engine = Engine(source)
    token = None if no_auth else router_token()
    signal.signal(signal.SIGTERM, lambda *_: sys.exit())  # The default would end the process without cleaning up.
    with listen(host, port) as listener, announced(origin := origin_of(listener), config):
        settings = source.current()
        click.echo(plain(_welcome(origin, token, settings.providers)))
        for warning in settings.warnings:
            click.echo(f"Warning: {plain(warning)}", err=True)
        if not (settings.registry.models or settings.registry.endpoint_mode):
            click.echo(plain(advice.no_provider(locate(config))), err=True)
        warm()
        with request_log(engine.observers, log):
            serve(RouterApp(engine, token, any_host=not is_loopback(host)), listener)


def _welcome(origin: str, token: str | None, providers: Iterable[str]) -> str:
    key = token or "none"
    return f"""Pointsman is listening on {origin}. Ask for the model "auto".

  Providers       {", ".join(providers) or "none"}    (`pointsman doctor` checks them)
  The page        {origin}/{f"?key={quote(token)}" if token else ""}
  Coding agents   pointsman run claude    (or codex, opencode, gemini, aider)
  OpenAI SDK      OPENAI_BASE_URL={origin}/v1 OPENAI_API_KEY={key}
  Anthropic SDK   ANTHROPIC_BASE_URL={origin} ANTHROPIC_API_KEY={key}
  Gemini SDK      GOOGLE_GEMINI_BASE_URL={origin} GEMINI_API_KEY={key}
"""
