"""The page, as a person uses it."""

import json
import re

from starlette.applications import Starlette
from starlette.routing import Mount

from pointsman.money import Usage
from pointsman.server import create_app
from pointsman.testing import Fail, Say
from pointsman.web.serving import serving
from tests.support.rig import TOKEN, configure, wire_request

COSTLY = Say("Done", usage=Usage(fresh=50_000, output=100_000))
TIERED = {"one@big": "S", "two@small": "C"}
PRICES = {"one@big": {"price_in": 20, "price_out": 40}, "two@small": {"price_in": 5, "price_out": 10}}
MARKUP = "<img/src=x/onerror=document.title='owned'><b>&amp;\"</script>"


def visit(page, router):
    page.goto(f"{router.url}/?key={TOKEN}")


def saved(router):
    return json.loads(router.path.read_text())


def test_the_link_opens_the_page_and_a_reload_needs_no_token(page, expect, rig):
    router = rig({})
    visit(page, router)
    expect(page.locator("#link")).to_contain_text("Live")
    assert (page.url, page.context.cookies()) == (router.url + "/", [])
    assert TOKEN not in page.evaluate("JSON.stringify(localStorage)")
    assert page.reload().status == 401
    expect(page.get_by_text("No request yet")).to_be_visible()
    expect(page.get_by_text("No model is registered")).to_be_visible()
    expect(page.get_by_text("No request in this period")).to_be_visible()


def test_a_stranger_is_told_how_to_get_in(page, expect, rig):
    page.goto(rig().url)
    expect(page.locator("#gate")).to_contain_text("pointsman serve")
    expect(page.locator("#token")).to_be_focused()
    assert "one@a" not in page.content()
    page.keyboard.type("wrong\n")
    expect(page.locator("#refused")).to_contain_text("refused")
    page.keyboard.type(f"{TOKEN}\n")
    expect(page.locator("#models")).to_contain_text("one@a")
    expect(page.locator("#gate")).to_be_hidden()


def test_a_request_opens_to_its_reasons_and_attempts_and_keeps_the_focus(page, expect, rig, fake):
    router = rig()
    fake.script("a", Fail(429, retry_after=240))
    visit(page, router)
    router.ask()
    rescue = page.locator(".request", has_text="rescued")
    rescue.locator("summary").press("Enter")
    expect(rescue.locator(".timeline li")).to_have_text(
        [re.compile("one@a.*429 rate limit"), re.compile("two@b.*answered")]
    )
    expect(rescue).to_contain_text(router.row().decision.reasons[0])
    expect(page.locator("#providers")).to_contain_text("one@a rests for 4 min more: rate limit")

    for number in range(16):
        router.ask(text=f"Question {number}")
    expect(page.locator(".request")).to_have_count(16)  # The newest fifteen, and the one in use.
    expect(rescue.locator("summary")).to_be_focused()
    expect(rescue.locator(".timeline")).to_be_visible()

    page.locator("summary").first.click()
    expect(page.locator(".request").first).to_contain_text(re.compile("Rejected.*one@a: .*cooling"))
    page.get_by_role("button", name="Show older").click()
    expect(page.locator(".request")).to_have_count(17)
    page.get_by_label("Filter requests").fill("RESCUED two@b")
    expect(page.locator(".request")).to_have_count(1)


def test_a_pause_holds_requests_back_and_loses_none(page, expect, rig, fake):
    router = rig()
    visit(page, router)
    page.get_by_label("Pause").check()
    expect(page.locator("#link")).to_contain_text("Paused")
    router.ask()
    expect(page.locator(".ticks span")).to_have_count(1)
    assert page.locator(".request").count() == 0
    page.get_by_label("Pause").uncheck()
    expect(page.locator(".request")).to_have_count(1)

    fake.default = Say("Some words", breaks="stall", after=1)
    path, body = wire_request("chat", stream=True)
    with router.http.stream("POST", path, json=body):
        expect(page.locator("#under-way")).to_contain_text("1 under way: one@a")
    expect(page.locator(".request").first).to_contain_text("cancelled")
    expect(page.locator("#under-way")).to_be_empty()


def test_spend_and_saving_add_up_and_an_unknown_price_is_never_zero(page, expect, rig, fake):
    router = rig({**TIERED, "three@odd": "pass"}, model_info=PRICES, providers={"three": {"key": "k"}})
    fake.default = COSTLY
    router.ask(model="three@odd")
    visit(page, router)
    expect(page.locator(".figure")).to_have_text(["unknown", "unknown", "1", "0"])
    expect(page.locator(".request .cost")).to_have_text("unknown")
    expect(page.locator("#chart")).to_contain_text("No price is known")
    expect(page.locator("#models li").last).to_contain_text("price unknown")

    router.ask(model="two@small", text="Something else")
    expect(page.locator(".figure")).to_have_text(["≥ $1.25", "$3.75", "2", "0"])
    expect(page.locator("#totals")).to_contain_text("75% below the top model")
    expect(page.get_by_role("img", name="$1.25 + unknown spent and $3.75 saved")).to_be_visible()
    expect(page.locator("#shares li")).to_have_text(["two@small$1.25", "three@oddunknown"])
    with page.expect_response("**/spend?period=week"):
        page.get_by_label("Period").select_option("week")


def test_order_and_tiers_are_edited_by_keyboard(page, expect, rig):
    router = rig()
    visit(page, router)
    up = page.get_by_label("Move three@c up")
    up.press("Enter")
    page.keyboard.press("Enter")
    expect(page.locator("#models li").first).to_contain_text("first in A")
    expect(page.locator("#models .name")).to_have_text(["three@c", "one@a", "two@b"])
    expect(up).to_be_focused()
    assert saved(router)["models"] == ["three@c", "one@a", "two@b"]

    page.keyboard.press("Shift+Tab")
    page.keyboard.press("p")
    expect(page.locator("#models li").nth(1)).to_contain_text("first in A")
    expect(page.get_by_label("Tier of three@c")).to_be_focused()
    assert saved(router)["model_tag"]["three@c"] == "pass"
    assert router.ask().headers["x-pointsman-model"] == "one@a"


def test_on_an_endpoint_moving_a_model_up_puts_it_to_use(page, expect, rig, fake, monkeypatch):
    fake.listing = {"data": [{"id": name} for name in ("first", "second", "third")]}
    monkeypatch.setenv("POINTSMAN_ENDPOINT_URL", f"{fake.url}/v1")
    router = rig({})
    visit(page, router)
    page.get_by_label("third up").click()
    expect(page.locator("#saved")).to_have_text("Saved")
    router.ask()
    assert fake.models_called == ["third"]


def test_a_broken_configuration_is_shown_and_an_edit_to_it_is_taken_back(page, expect, rig):
    router = rig()
    visit(page, router)
    router.path.write_text(json.dumps({MARKUP: 1}))
    expect(page.locator("#problems")).to_contain_text(re.compile("last good one.*<img"))
    page.get_by_label("Tier of one@a").select_option("C")
    expect(page.locator("#saved")).to_contain_text(re.compile("Not saved.*<img"))
    expect(page.get_by_label("Tier of one@a")).to_have_value("A")
    assert page.locator("img, b").count() == 0
    router.save()
    expect(page.locator("#problems")).to_be_empty()


def test_names_and_errors_stay_text(page, expect, rig, fake):
    name = f"{MARKUP}@{MARKUP}"
    router = rig({name: "A", "two@b": "A"}, model_info={name: {"price_in": 1, "price_out": 1}})
    fake.script(MARKUP, Say("Fine"), Fail(500, MARKUP))
    for fields in ({}, {"pointsman": {"pin": MARKUP}}, {"model": MARKUP + "?"}):
        router.ask(headers={"x-pointsman-session": MARKUP}, **fields)
    router.ask(headers={"x-pointsman-session": MARKUP})
    visit(page, router)
    expect(page.locator("summary")).to_have_count(4)
    for summary in page.locator("summary").all():
        summary.click()
    page.get_by_label("Prompt", exact=True).fill(MARKUP)
    page.get_by_role("button", name="Decide").click()
    for part in ("#decided", "#providers", "#models", "#shares", "#legend", ".request >> nth=1 >> .facts"):
        expect(page.locator(part)).to_contain_text(MARKUP)
    assert (page.locator("img, b").count(), page.title()) == (0, "Pointsman")


def test_trying_a_prompt_calls_no_model_and_records_nothing(page, expect, rig, fake):
    router = rig(TIERED)
    visit(page, router)
    prompt = page.get_by_label("Prompt", exact=True)
    prompt.fill("Find the race that deadlocks our job queue")
    prompt.press("Control+Enter")
    decision = router.http.post("/v1/route", json=wire_request("chat", prompt.input_value())[1]).json()
    expect(page.locator("#decided .name").first).to_have_text(decision["model"])
    expect(page.locator("#decided")).to_contain_text(decision["reasons"][0])
    assert (fake.models_called, router.rows) == ([], [])


def test_it_follows_the_theme_and_fits_a_phone(page, expect, rig, fake):
    long = "one@" + "a-very-long-model-name-" * 6
    router = rig({long: "A", "two@b": "A"}, model_info={long: {"price_in": 1, "price_out": 1}})
    fake.script(long[4:], Say("Fine"), Fail(500))
    router.ask(), router.ask()
    page.set_viewport_size({"width": 320, "height": 640})
    page.emulate_media(color_scheme="dark")
    visit(page, router)
    page.locator("summary").first.click()
    expect(page.locator("#chart svg")).to_be_visible()
    expect(page.locator(".timeline")).to_be_visible()
    assert page.evaluate("document.documentElement.scrollWidth") <= 320
    expect(page.locator("body")).to_have_css("background-color", "rgb(15, 18, 22)")
    page.get_by_label("Theme").select_option("light")
    page.reload()
    expect(page.locator("body")).to_have_css("background-color", "rgb(244, 245, 247)")


def test_it_works_mounted_in_another_app_and_says_when_the_router_has_gone(page, expect, fake):
    app = create_app(configure(fake), token=TOKEN)
    with serving(Starlette(routes=[Mount("/llm", app)])) as origin:
        page.goto(f"{origin}/llm?key={TOKEN}")
        expect(page.locator("#models")).to_contain_text("one@a")
        assert page.url == f"{origin}/llm/"
    expect(page.locator("#link")).to_contain_text("not answering")
