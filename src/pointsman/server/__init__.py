"""The router over HTTP: inference routes, administration and the page."""

from pointsman.server.app import RouterApp, create_app

__all__ = ["RouterApp", "create_app"]
