import shutil
from urllib.parse import urlsplit

import pytest
from playwright.sync_api import expect, sync_playwright

from batchlab.app.export.images import launch
from tests import servers
from tests.prepare import HEADLESS_SHELL

expect.set_options(timeout=60_000)


@pytest.fixture(scope="session")
def browser():
    with sync_playwright() as playwright:
        if shell := shutil.which(HEADLESS_SHELL):
            yield playwright.chromium.launch(executable_path=shell, args=["--disable-gpu"])
        else:
            yield launch(playwright)


@pytest.fixture(scope="session")
def app():
    """One `batchlab serve` for all the tests that do not need their own."""
    with servers.batchlab_serve() as server:
        yield server
        assert "Traceback" not in server.log, server.log


@pytest.fixture
def new_page(browser):
    """Makes pages, each a visitor of its own. Requests to other hosts are aborted.

    The test fails if `page.problems` then lists such a request, or an error in the console.
    """
    pages = []

    def is_foreign(url):
        parts = urlsplit(url)
        return parts.scheme in ("http", "https") and parts.hostname not in (
            "localhost",
            "127.0.0.1",
        )

    def make(width=1280, height=720, **settings):
        context = browser.new_context(viewport={"width": width, "height": height}, **settings)
        context.set_default_timeout(60_000)
        page = context.new_page()
        page.problems = problems = []
        context.route(is_foreign, lambda route: (problems.append(route.request.url), route.abort()))
        page.on("console", lambda line: line.type == "error" and problems.append(line.text))
        page.on("pageerror", lambda error: problems.append(error.stack))
        pages.append(page)
        return page

    yield make
    for page in pages:
        page.context.close()
    assert [problem for page in pages for problem in page.problems] == []


@pytest.fixture
def page(new_page):
    return new_page()
