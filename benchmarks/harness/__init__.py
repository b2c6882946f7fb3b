"""Pointsman and its peers as black boxes, between one load generator and one mock provider."""
