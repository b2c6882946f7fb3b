"""Putting a coding agent on the router: finding or starting one, the agent's settings, and what the user is told."""
