"""`pointsman serve`."""

from pathlib import Path
from urllib.parse import quote

import click

from pointsman.cli.common import config_option, plain

PORT = 7468


@click.command("serve")
@click.option("--host", default="127.0.0.1", show_default=True)
@click.option("--port", default=PORT, type=click.IntRange(0, 65535), show_default=True, help="0 takes a free one.")
@click.option("--no-auth", is_flag=True, help="Ask for no token. Allowed on loopback only.")
@config_option
def command(host: str, port: int, no_auth: bool, config: Path | None) -> None:
    """Start the router."""
    from pointsman.config import Source, router_token
    from pointsman.judge.builtin import warm
    from pointsman.router.engine import Engine
    from pointsman.server import RouterApp
    from pointsman.web.serving import is_loopback, listen, origin_of, serve

    if no_auth and not is_loopback(host):
        raise click.UsageError("--no-auth is allowed on loopback only: anyone who could connect would spend your keys.")
    source = Source(config)
    for line in source.first_run():
        click.echo(plain(line))
    engine = Engine(source)
    token = None if no_auth else router_token()
    with listen(host, port) as listener:
        click.echo(_welcome(origin_of(listener), token))
        warm()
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
