"""Chat messages in few words, and what the router reads from a body."""

import json

from pointsman import signals
from pointsman.dialects import read_request


def system(text):
    return {"role": "system", "content": text}


def user(text):
    return {"role": "user", "content": text}


def assistant(text):
    return {"role": "assistant", "content": text}


def step(call_id, result="ok", name="bash", **arguments):
    """A call and its result. Unless arguments are given, no two steps make the same call."""
    function = {"name": name, "arguments": json.dumps(arguments or {"command": f"cat {call_id}"})}
    return [
        {"role": "assistant", "tool_calls": [{"id": call_id, "type": "function", "function": function}]},
        {"role": "tool", "tool_call_id": call_id, "content": result},
    ]


def chat(*messages, **fields):
    return {"model": "auto", "messages": [user(m) if isinstance(m, str) else m for m in messages], **fields}


def request_of(body, dialect="chat", **path):
    return read_request(dialect, json.dumps(body).encode(), **path)


def read(body, headers=None, dialect="chat", **path):
    return signals.read(request_of(body, dialect, **path), headers or {})
