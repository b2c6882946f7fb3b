"""Tools that come again are not read again, and no request gets another's."""

import random
import sys

import msgspec

from benchmarks.harness.bodies import conversation, request
from pointsman.dialects import read_request

TALK = conversation(100_000, seed=1)


def read(dialect, tools):
    body = msgspec.json.encode(request(TALK._replace(tools=tools), dialect, "auto")[1])
    return body, read_request(dialect, body, model="auto")


def test_each_request_has_its_own_tools_among_many_that_differ_by_a_letter(dialect):
    draw = random.Random(0)
    for _ in range(60):
        tools = [*TALK.tools[:3], {**TALK.tools[3], "name": f"tool_{draw.choice('abcdefghijkl')}"}]
        assert [tool.name for tool in read(dialect, tools)[1].tools] == [tool["name"] for tool in tools]


def test_remembered_tools_do_not_hold_on_to_the_body_that_they_came_in(dialect):
    tools = [{**TALK.tools[0], "name": "never_seen"}]
    body, first = read(dialect, tools)
    assert read(dialect, tools)[1].tools[0] is first.tools[0]
    del first
    unshared = bytes(bytearray(body))
    assert sys.getrefcount(body) == sys.getrefcount(unshared)
