"""What one check found."""

from collections.abc import Sequence
from typing import Literal

from msgspec import Struct

_MOST_NAMED = 8


class Finding(Struct, frozen=True):
    check: str
    level: Literal["ok", "warn", "fail"]
    """`fail`: some calls cannot work, or a secret is exposed. `warn`: calls work, on a guess."""
    message: str
    fix: str = ""


def some(names: Sequence[str]) -> str:
    more = len(names) - _MOST_NAMED
    return ", ".join(names[:_MOST_NAMED]) + f" and {more} more" * (more > 0)
