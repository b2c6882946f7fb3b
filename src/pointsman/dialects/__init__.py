"""Four wire dialects and one neutral model between them. Nothing here does I/O."""

from pointsman.dialects.book import SealBook
from pointsman.dialects.codec import Head
from pointsman.dialects.codecs import CODECS, render_error
from pointsman.dialects.intake import MAX_BODY, read_request, shelved, unshelved
from pointsman.dialects.outbound import Outbound, prepare
from pointsman.dialects.relay import Relay
from pointsman.dialects.size import Measure, measure, turn_tokens
from pointsman.dialects.target import Target

__all__ = [
    "CODECS",
    "MAX_BODY",
    "Head",
    "Measure",
    "Outbound",
    "Relay",
    "SealBook",
    "Target",
    "measure",
    "prepare",
    "read_request",
    "render_error",
    "shelved",
    "turn_tokens",
    "unshelved",
]
