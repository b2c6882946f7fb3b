"""Trains and evaluates the built-in judge. Not part of the wheel."""
