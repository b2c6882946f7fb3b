"""The page as one response. A browser sends no token for a stylesheet or a script, so they are written into it."""

from base64 import b64encode
from functools import cache
from hashlib import sha256
from importlib.resources import files

from pointsman.web import asgi

_SCRIPTS = "dom.js", "words.js", "api.js", "decision.js", "requests.js", "spend.js", "fleet.js", "main.js"
"""They run as one module, in this order."""


async def send_shell(send: asgi.Send, *, admitted: bool) -> None:
    """A reload comes without the token. It gets the same document, whose script has kept the token or asks for it."""
    body, headers = _assembled()
    if not admitted:
        headers = {**headers, "www-authenticate": "Bearer"}
    await asgi.respond(send, body, headers, status=200 if admitted else 401, content_type="text/html; charset=utf-8")


@cache
def _assembled() -> tuple[bytes, dict[str, str]]:
    style, script = _read("page.css"), "\n".join(map(_read, _SCRIPTS))
    inline = f'<style>{style}</style>\n<script type="module">{script}</script>'
    policy = (
        "default-src 'none'",
        f"script-src {_digest(script)}",
        f"style-src {_digest(style)}",
        "connect-src 'self'",
        "img-src data:",
        "base-uri 'none'",
        "form-action 'none'",
        "frame-ancestors 'none'",
        "require-trusted-types-for 'script'",
    )
    headers = {
        "content-security-policy": "; ".join(policy),
        "cache-control": "no-store",
        "referrer-policy": "no-referrer",
        "x-content-type-options": "nosniff",
    }
    return _read("page.html").replace("<!-- style and script -->", inline).encode(), headers


def _read(name: str) -> str:
    return (files("pointsman.server.page") / name).read_text(encoding="utf-8")


def _digest(text: str) -> str:
    return f"'sha256-{b64encode(sha256(text.encode()).digest()).decode()}'"
