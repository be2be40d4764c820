import os
import shutil
import socket
import subprocess
import sys
import time
from contextlib import contextmanager, suppress

import psutil
import pytest
from playwright.sync_api import expect, sync_playwright

expect.set_options(timeout=60_000)
QUIET = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"]


def find_chromium():
    return os.environ.get("CLOFAI_CHROMIUM") or shutil.which("chromium") or shutil.which("chromium-browser")


@contextmanager
def dashboard(command=(sys.executable, "-m", "clofai_core"), **options):
    """The address of a server started as a user starts it, and its process."""
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    server = psutil.Popen([*command, "--no-browser", "--port", str(port)], stdout=subprocess.DEVNULL, **options)
    try:
        for _ in range(1200):
            with suppress(OSError), socket.create_connection(("127.0.0.1", port)):
                break
            time.sleep(0.05)
        yield f"http://127.0.0.1:{port}", server
    finally:
        with suppress(psutil.NoSuchProcess):
            for process in [*server.children(recursive=True), server]:
                process.kill()
        server.wait()


@pytest.fixture(scope="session")
def browser():
    if not find_chromium():
        (pytest.fail if os.environ.get("CI") else pytest.skip)("Chromium is not installed.")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=find_chromium(), args=QUIET)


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
