import pytest

from pointsman.dialects import measure, turn_tokens
from pointsman.terms import DIALECTS
from tests.dialects.rig import loop, question, read

ENGLISH = "The points were set for the branch line. " * 100


@pytest.mark.parametrize("dialect", DIALECTS)
def test_calls_results_and_tool_schemas_all_count(dialect):
    bare, offered, used = (
        measure(read(dialect, it)) for it in (question(dialect), question(dialect, "w"), loop(dialect))
    )
    assert bare.tokens + 15 < offered.tokens < used.tokens - 10
    assert (bare.needs, used.needs) == (set(), {"tools"})


@pytest.mark.parametrize(
    ("text", "least", "most"),
    [
        (ENGLISH, 900, 1100),
        (ENGLISH + "—", 900, 1100),
        ("Стрелка переведена на боковой путь. " * 100, 1000, 1500),
        ("道岔已经转向支线方向" * 100, 600, 1000),
    ],
    ids=["english", "one dash", "russian", "chinese"],
)
def test_each_script_is_weighed_fairly(text, least, most):
    request = read("chat", question("chat", text=text))
    assert least <= measure(request).tokens == turn_tokens(request.turns[0]) <= most


def test_a_picture_counts_as_a_picture_even_inside_a_result():
    body = loop("messages")
    picture = {"type": "image", "source": {"type": "base64", "media_type": "image/png", "data": "A" * 400_000}}
    body["messages"][-1]["content"][0]["content"] = [picture]
    size = measure(read("messages", body))
    assert 1000 <= size.tokens < 1200
    assert (size.needs, size.required_dialect) == ({"vision", "tools"}, "")


@pytest.mark.parametrize(
    ("dialect", "fields", "bound"),
    [
        ("chat", {"n": 1}, False),
        ("chat", {"n": 2}, True),
        ("responses", {"previous_response_id": "resp_1"}, True),
        ("gemini", {"generationConfig": {"responseModalities": ["TEXT"]}}, False),
        ("gemini", {"generationConfig": {"responseModalities": ["IMAGE"]}}, True),
    ],
)
def test_some_settings_bind_a_request_to_its_dialect(dialect, fields, bound):
    assert measure(read(dialect, question(dialect) | fields)).required_dialect == (dialect if bound else "")


def test_a_picture_is_required_only_while_the_user_is_asking_about_it():
    picture = {"type": "image_url", "image_url": {"url": "https://example.invalid/a.png"}}
    messages = [{"role": "user", "content": [picture]}]
    assert measure(read("chat", {"messages": messages})).optional_needs == set()
    messages += [{"role": "assistant", "content": "A cat."}, {"role": "user", "content": "Thanks."}]
    later = measure(read("chat", {"messages": messages}))
    assert later.needs == later.optional_needs == {"vision"}
