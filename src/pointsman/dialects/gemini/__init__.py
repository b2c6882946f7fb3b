"""The codec for Google's generateContent dialect."""

from pointsman.dialects.gemini.decode import decode_request
from pointsman.dialects.gemini.encode import encode_request, forward_request, path
from pointsman.dialects.gemini.reader import Reader as stream_reader
from pointsman.dialects.gemini.reply import count_body, decode_reply, encode_reply, error_body, error_event
from pointsman.dialects.gemini.writer import Writer as stream_writer

__all__ = [
    "count_body",
    "decode_reply",
    "decode_request",
    "encode_reply",
    "encode_request",
    "error_body",
    "error_event",
    "forward_request",
    "path",
    "stream_reader",
    "stream_writer",
]
