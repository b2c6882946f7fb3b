import msgspec
import pytest

from tests.support.talk import assistant, chat, read, step, system, user

PROMPT = system("You help.")


def test_a_conversation_keeps_its_name_through_its_turns_without_a_session():
    messages, names, turns = [PROMPT], set(), set()
    for number in range(9):
        messages.append(user(f"question {number}"))
        found = read(chat(*messages))[0]
        assert found.user_turns == number + 1
        names.add(found.conversation)
        turns.add(found.user_turn_digest)
        messages.append(assistant("answer"))
    assert (len(names), len(turns)) == (1, 9)


def test_conversations_that_share_a_system_prompt_or_an_opening_differ():
    bodies = [chat(PROMPT, "one"), chat(PROMPT, "two"), chat(system("You judge."), "one")]
    assert len({read(body)[0].conversation for body in bodies}) == 3


def test_a_message_reads_the_same_as_blocks_and_as_a_string():
    assert read(chat(user([{"type": "text", "text": "hi"}])))[0] == read(chat("hi"))[0]


def test_a_turn_lasts_through_its_tool_steps():
    first, later = read(chat("fix it"))[0], read(chat("fix it", *step("a"), *step("b", "done")))
    assert (later[0].user_turn_digest, later[0].steps, first.steps) == (first.user_turn_digest, 2, 0)
    assert later[1].words == "fix it"


def test_words_that_follow_a_result_begin_a_turn():
    found, wording = read(chat("fix it", *step("a"), "no, the other file"))
    assert (wording.words, found.steps) == ("no, the other file", 0)
    assert wording.previous_user_turn_digest == read(chat("fix it"))[0].user_turn_digest


def test_earlier_words_and_context():
    talk = [message for n in range(6) for message in (user(f"q{n}"), *step(f"c{n}"), assistant(f"a{n}"))]
    wording = read(chat(PROMPT, *talk, "last"))[1]
    assert wording.earlier == ("q5", "q4", "q3", "q2")
    assert wording.context == (("user", "q4"), ("assistant", "a4"), ("user", "q5"), ("assistant", "a5"))


def test_long_words_lose_their_middle():
    words = read(chat("Review this: " + "x" * 1_000_000 + " Is it safe?"))[1].words
    assert (len(words), words[:12], words[-11:]) == (2048, "Review this:", "Is it safe?")


def test_an_image_alone_is_a_turn_with_no_words():
    image = user([{"type": "image_url", "image_url": {"url": "data:image/png;base64,AAAA"}}])
    found, wording = read(chat("hi", assistant("hello"), image))
    assert (wording.words, found.user_turns, found.needs) == ("", 2, {"vision"})


def test_our_session_header_beats_a_clients():
    found = read(chat("hi"), {"x-pointsman-session": "mine", "x-session-id": "theirs"})[0]
    assert (found.session, found.conversation) == ("mine", "mine")


@pytest.mark.parametrize("stem", ["s" * 100_000, "a\x1b[2J\n", "\ud800"], ids=["long", "control", "surrogate"])
def test_hostile_session_names_are_bounded_printable_and_still_distinct(stem):
    one, two = (read(chat("hi"), {"x-pointsman-session": stem + end})[0].session for end in "12")
    assert one != two
    assert len(one) < 100
    assert one.isprintable()


def test_a_side_call_has_a_history_of_its_own():
    def name(purpose):
        return read(chat("hi", pointsman={"purpose": purpose}), {"x-pointsman-session": "s"})[0].conversation

    assert name("") == name("main_loop") == name("compact") != name("classify")


def test_signals_hold_no_prompt_text():
    found = read(chat(system("zebra"), "zebra", *step("a", "zebra", command="zebra")))[0]
    assert b"zebra" not in msgspec.json.encode(found)


@pytest.mark.parametrize("messages", [[PROMPT], [assistant("hm")], [user("")], [user([])], step("a")[1:]])
def test_a_request_in_which_the_user_says_nothing(messages):
    found, wording = read(chat(*messages))
    assert (wording.words, found.user_turns) == ("", 0)
