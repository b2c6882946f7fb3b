"""A real router in front of simulated providers, with a configuration, token and ledger of its own."""
