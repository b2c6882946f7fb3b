"""ASGI plumbing that the router's server and the gateway share."""
