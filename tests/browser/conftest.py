import os

import pytest
from playwright.sync_api import expect

from benchmarks.processes import chromium, dashboard, find_chromium

expect.set_options(timeout=60_000)


@pytest.fixture(scope="session")
def browser():
    if not find_chromium():
        (pytest.fail if os.environ.get("CI") else pytest.skip)("Chromium is not installed.")
    with chromium() as browser:
        yield browser


@pytest.fixture
def server(browser, home):
    with dashboard() as (address, process):
        yield address, process


@pytest.fixture
def page(browser, server):
    """Fails the test if a page throws, or asks any other host for anything."""
    context = browser.new_context(base_url=server[0], viewport={"width": 1280, "height": 720})
    page, faults = context.new_page(), []
    page.on("pageerror", lambda error: faults.append(error))
    own = (server[0], "blob:", "data:")
    page.on("request", lambda request: request.url.startswith(own) or faults.append(request.url))
    yield page
    faults += page.get_by_test_id("stException").all_inner_texts()
    context.close()
    assert not faults
