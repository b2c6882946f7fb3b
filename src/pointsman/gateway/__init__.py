"""The team gateway: a door, a vault and a meter. It serves exactly the model asked for, and never routes."""
