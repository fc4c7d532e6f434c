import os
import shutil
from contextlib import contextmanager

import pytest
from playwright.sync_api import expect, sync_playwright

from memoryreview.core.accounts.links import operator_link

# The headless shell opens a page in half the time.
NAMES = ("chromium-headless-shell", "chromium", "chromium-browser", "google-chrome")
# Chromium logs every refused request. These two are how a form comes back with its error.
EXPECTED = ("status of 409", "status of 422")
WATCH_POLICY = (
    "addEventListener('securitypolicyviolation', e => console.error('CSP: ' + e.violatedDirective))"
)


@pytest.fixture(scope="module")
def chromium():
    with launch_chromium() as browser:
        yield browser


@contextmanager
def launch_chromium():
    path = next(filter(None, map(shutil.which, NAMES)), None)
    if path is None:
        pytest.skip("The browser tests need chromium on PATH.")
    expect.set_options(timeout=15_000)
    # Playwright's own event loop would make Django refuse queries from the test's thread.
    os.environ["DJANGO_ALLOW_ASYNC_UNSAFE"] = "1"
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=["--disable-background-networking"])
    del os.environ["DJANGO_ALLOW_ASYNC_UNSAFE"]


@pytest.fixture
def open_page(chromium, live_server, transactional_db, world, settings):
    """Signs a person in by their link. A console error or a CSP violation fails the test."""
    settings.PUBLIC_URL = live_server.url
    errors, contexts = [], []

    def note(message):
        if message.type == "error" and not any(status in message.text for status in EXPECTED):
            errors.append(message.text)

    def open_page(role="reviewer", **options):
        contexts.append(chromium.new_context(base_url=live_server.url, **options))
        page = contexts[-1].new_page()
        page.on("console", note)
        page.on("pageerror", lambda error: errors.append(str(error)))
        page.add_init_script(WATCH_POLICY)
        page.goto(operator_link(f"default-{role}"))
        return page

    open_page.errors = errors
    yield open_page
    for context in contexts:
        for page in context.pages:
            # A request still in flight would meet the database being emptied.
            expect(page.locator(".htmx-request")).to_have_count(0)
        context.close()
    assert errors == []


@pytest.fixture
def page(open_page):
    return open_page()
