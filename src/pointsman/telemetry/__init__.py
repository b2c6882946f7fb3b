"""Observers of finished requests, one file for each backend. None of them sees a prompt or a provider's words."""
