"""Real Chromium. A test fails if its page throws, breaks its content security policy or calls another origin."""

import os
import shutil
from importlib.util import find_spec

import pytest

QUIET = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]
HURRY = "{ const wait = setTimeout; setTimeout = (then, ms) => wait(then, Math.min(ms, 40)); }"


@pytest.fixture(scope="module")  # Playwright holds the thread's event loop, so it must not outlast its tests.
def browser():
    program = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
    if not (program and find_spec("playwright")):
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)("needs Chromium on PATH, and playwright")
    from playwright.sync_api import expect, sync_playwright

    expect.set_options(timeout=20_000)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=QUIET)


@pytest.fixture
def page(browser, rig):  # It asks for `rig` so that it closes first.
    faults = []

    def note_console(message):
        if message.type == "error" and not message.text.startswith("Failed to load resource"):
            faults.append(message.text)

    with browser.new_context(viewport={"width": 1280, "height": 900}) as context:
        context.add_init_script(HURRY)
        page = context.new_page()
        page.on("pageerror", faults.append)
        page.on("console", note_console)
        page.on("request", lambda sent: sent.url.startswith(("http://127.0.0.1:", "data:")) or faults.append(sent.url))
        yield page
    assert faults == []


@pytest.fixture
def expect(browser):
    from playwright.sync_api import expect

    return expect
