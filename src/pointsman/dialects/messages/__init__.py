"""The codec for Anthropic's Messages dialect."""

from pointsman.dialects.messages.decode import decode_request
from pointsman.dialects.messages.encode import encode_request, forward_request, path
from pointsman.dialects.messages.reader import Reader as stream_reader
from pointsman.dialects.messages.reply import count_body, decode_reply, encode_reply, error_body, error_event
from pointsman.dialects.messages.writer import Writer as stream_writer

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
