"""Wears a real `pointsman serve` with load and faults, on loopback. Run `python -m benchmarks.soak`."""
