"""Pointsman picks the right model for each call, says why, and keeps the call alive when a model fails."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from pointsman.errors import ConfigError, PointsmanError, RequestError, UpstreamError
    from pointsman.money import Usage
    from pointsman.policy.decision import Decision
    from pointsman.router.blocking import Router, Stream
    from pointsman.router.library import AsyncRouter, AsyncStream, Completion

__version__ = "0.1.0"
__all__ = [
    "AsyncRouter",
    "AsyncStream",
    "Completion",
    "ConfigError",
    "Decision",
    "PointsmanError",
    "RequestError",
    "Router",
    "Stream",
    "UpstreamError",
    "Usage",
]

_HOMES = {
    "errors": ("ConfigError", "PointsmanError", "RequestError", "UpstreamError"),
    "money": ("Usage",),
    "policy.decision": ("Decision",),
    "router.blocking": ("Router", "Stream"),
    "router.library": ("AsyncRouter", "AsyncStream", "Completion"),
}


def __getattr__(name: str) -> object:
    """Imports on first use, so that the command line and the gateway do not load the router."""
    for module, names in _HOMES.items():
        if name in names:
            return getattr(import_module(f"pointsman.{module}"), name)
    raise AttributeError(f"module 'pointsman' has no attribute {name!r}")
