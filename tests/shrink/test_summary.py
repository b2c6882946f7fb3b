import pytest
from msgspec.structs import replace

from pointsman.catalog.model import Model, Provider
from pointsman.catalog.registry import Registry
from pointsman.dialects import measure
from pointsman.dialects.reply import Reply
from pointsman.dialects.request import Text
from pointsman.errors import Failure, UpstreamError
from pointsman.presets import Policy
from pointsman.shrink import shrink
from tests.shrink.test_trim import FILLER, exchanges, labels
from tests.support.talk import chat, request_of, step, system

CLOUD, HOME = Provider("cloud", "https://cloud.test"), Provider("home", "http://localhost", local=True)
SMALL = Model("cloud@small", CLOUD, "small", window=3000)
LARGE = Model("cloud@large", CLOUD, "large", window=200_000)
PAID = replace(LARGE, name="cloud@paid", payer="credits")
PASSED = replace(LARGE, name="cloud@passed", tagged_pass=True)
LOCAL = Model("home@local", HOME, "local", window=3000, payer="local")
LONG = [*exchanges(30), "now"]


class Writer:
    def __init__(self, answer="The gist."):
        self.answer, self.asked = answer, []

    async def ask(self, model, request, timeout):
        self.asked.append((model.name, request))
        if isinstance(self.answer, Exception):
            raise self.answer
        return Reply([Text(self.answer)])


async def shrunk(messages, writer, models=(SMALL,), limit=None, how="summarise", **settings):
    registry = Registry({model.name: model for model in models}, **settings)
    request, model = request_of(chat(*messages)), models[0]
    return await shrink(
        request,
        how,
        limit,
        Policy(),
        registry,
        writer,
        model=model,
        words="",
        allowed=lambda it: it.provider.local or model is not LOCAL,
    )


async def test_all_but_the_last_two_turns_become_a_summary_and_an_acknowledgement():
    done = await shrunk([system("rules"), *exchanges(3), "now", *step("s")], writer := Writer())
    assert labels(done.request) == ["rules", "A", "Noted.", "q2", "a2", "now", "s"]
    assert done.request.turns[1].parts[0].text.endswith("The gist.")
    assert "cloud@small summarised 4 messages" in done.note
    transcript = writer.asked[0][1].turns[1].parts[0].text
    assert [word for word in ("rules", "q0", "a1", "q2") if word in transcript] == ["q0", "a1"]


async def test_more_is_summarised_when_two_turns_would_not_fit():
    steps = [message for name in "stu" for message in step(name, FILLER)]
    talk = [*exchanges(3), "now", *steps]
    assert labels((await shrunk(talk, Writer(), limit=500)).request)[2:] == ["now", "s", "t", "u"]
    assert labels((await shrunk(talk, Writer(), limit=200)).request)[2:] == ["now", "u"]


@pytest.mark.parametrize("answer", [UpstreamError(Failure("overloaded", "down")), " "])
async def test_a_failure_keeps_the_history(answer):
    assert await shrunk(LONG, Writer(answer)) is None


@pytest.mark.parametrize(("others", "name", "whole"), [((), "cloud@unsized", False), ((LARGE,), "cloud@large", True)])
async def test_a_writer_that_overflows_gives_way_or_is_shown_less(others, name, whole):
    class Cramped(Writer):
        async def ask(self, model, request, timeout):
            if model.window is None and measure(request).tokens > 2000:
                raise UpstreamError(Failure("overflow", "too long"))
            return await super().ask(model, request, timeout)

    done = await shrunk(LONG, Cramped(), (Model("cloud@unsized", CLOUD, "unsized"), *others))
    assert (f"{name} summarised" in done.note, "could read" not in done.note) == (True, whole)


async def test_a_single_message_cannot_be_summarised():
    assert await shrunk(["now"], writer := Writer()) is None
    assert not writer.asked


@pytest.mark.parametrize(
    ("models", "settings", "name"),
    [
        ((SMALL, LARGE, PAID), {"summariser": "cloud@paid", "roles": {"standard": "cloud@large"}}, "cloud@paid"),
        ((LARGE, PASSED), {"roles": {"standard": "cloud@passed"}}, "cloud@passed"),
        ((SMALL, PAID, PASSED, LARGE), {}, "cloud@large"),
        ((SMALL, PAID), {"roles": {"standard": "cloud@paid"}}, "cloud@small"),
        ((LOCAL, LARGE), {"summariser": "cloud@large"}, "home@local"),
    ],
    ids=["chosen", "role", "one that holds it", "no change of payer", "local stays local"],
)
async def test_who_writes_it(models, settings, name):
    await shrunk(LONG, writer := Writer(), models, **settings)
    assert [asked for asked, _ in writer.asked] == [name]


async def test_a_writer_is_shown_no_more_than_it_can_hold_and_the_note_says_so():
    done = await shrunk(LONG, writer := Writer())
    request = writer.asked[0][1]
    assert measure(request).tokens + request.max_output <= SMALL.window
    assert "of which it could read 3" in done.note


async def test_a_private_conversations_steps_are_not_shown_to_a_hosted_judge():
    talk = ["now", *step("s"), *step("t")]
    done = await shrunk(talk, None, (LOCAL,), how="trim", decision_model=LARGE)
    assert labels(done.request) == ["now", "t"]
