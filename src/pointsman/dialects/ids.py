"""Ids for replies and tool calls."""

from hashlib import blake2b
from os import urandom


def mint(prefix: str = "") -> str:
    """A fresh id: `prefix`, then 24 letters and digits."""
    return prefix + urandom(12).hex()


def derive(*facts: object) -> str:
    """24 letters and digits that are the same whenever `facts` are, in any process."""
    return blake2b(repr(facts).encode(), digest_size=12).hexdigest()
