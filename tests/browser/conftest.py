import os
import shutil
from contextlib import ExitStack

import pytest
from playwright.sync_api import expect

from benchmarks.processes import chromium, dashboard, find_chromium
from clofai_core.runs.store import list_runs

expect.set_options(timeout=60_000)


@pytest.fixture(scope="session")
def browser():
    if not find_chromium():
        (pytest.fail if os.environ.get("CI") else pytest.skip)("Chromium is not installed.")
    with chromium() as browser:
        yield browser


@pytest.fixture(scope="session")
def shared_server(browser, tmp_path_factory):
    """Tests that use this fixture share one server and its warm worker. Its home is emptied after each."""
    folder = tmp_path_factory.mktemp("served") / "home"
    with ExitStack() as running:
        with pytest.MonkeyPatch.context() as patch:
            patch.setenv("CLOFAI_HOME", str(folder))
            served = running.enter_context(dashboard())
        yield folder, served


@pytest.fixture(autouse=True)
def home(home, request, monkeypatch):
    if "shared_server" not in request.fixturenames:
        yield home
        return
    folder = request.getfixturevalue("shared_server")[0]
    monkeypatch.setenv("CLOFAI_HOME", str(folder))
    yield folder
    for run in list_runs():
        run.delete()
    for made in ("benchmarks", "strategies"):
        shutil.rmtree(folder / made, ignore_errors=True)


@pytest.fixture
def server(browser, home, request):
    if "shared_server" in request.fixturenames:
        yield request.getfixturevalue("shared_server")[1]
    else:
        with dashboard() as served:
            yield served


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
