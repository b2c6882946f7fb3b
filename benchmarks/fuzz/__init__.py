"""Feeds damaged and oversized input to Pointsman's decoders, in process. Run `python -m benchmarks.fuzz`."""
