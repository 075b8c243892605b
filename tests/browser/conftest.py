import uuid

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.browser import chromium

PATIENCE_MS = 180_000


@pytest.fixture(scope="module")
def browser():
    """Per module: Playwright's event loop would make Django refuse the queries of later tests."""
    program = chromium.find()
    if program is None:
        pytest.skip("Chromium is not installed")
    expect.set_options(timeout=PATIENCE_MS)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=["--disable-gpu"])


@pytest.fixture
def visitor(browser, site):
    """A page that fails its test on any console error, or any request to another host."""
    problems = []
    size = {"width": 1440, "height": 1000}
    # With no GPU, drawing the dot that pulses during a run takes the CPU from that run.
    with browser.new_context(base_url=site.url, viewport=size, reduced_motion="reduce") as context:
        page = context.new_page()
        page.set_default_timeout(PATIENCE_MS)
        page.on("console", lambda message: message.type == "error" and problems.append(message.text))
        page.on("pageerror", lambda error: problems.append(error))
        page.on("request", lambda r: r.url.startswith((site.url, "data:", "blob:")) or problems.append(r.url))
        yield page
    assert problems == []


@pytest.fixture
def page(visitor, site):
    """Signed in as somebody new."""
    visitor.goto(site.link_for(uuid.uuid4().hex))
    return visitor
