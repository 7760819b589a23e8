"""Fixtures that open a page in headless Chromium. A test module must import both."""

import shutil

import pytest


@pytest.fixture(scope="module")
def browser():
    playwright = pytest.importorskip("playwright.sync_api")
    if not (executable := shutil.which("chromium") or shutil.which("google-chrome")):
        pytest.skip("needs Chromium on the PATH")
    with playwright.sync_playwright() as driver:
        arguments = ["--disable-background-networking", "--disable-gpu"]
        yield (chromium := driver.chromium.launch(executable_path=executable, args=arguments))
        chromium.close()


@pytest.fixture
def open_page(browser):
    """Yield a function that opens a page. Any page error, dialog or request for another URL fails the test."""
    context, errors = browser.new_context(viewport={"width": 1440, "height": 900}, offline=True), []

    def open_page(path):
        page, page_url = context.new_page(), path.resolve().as_uri()
        page.on("pageerror", lambda error: errors.append(str(error)))
        page.on("console", lambda message: message.type == "error" and errors.append(message.text))
        page.on("dialog", lambda dialog: (errors.append(dialog.message), dialog.dismiss()))
        page.on("request", lambda request: request.url != page_url and errors.append(request.url))
        page.goto(page_url)
        return page

    yield open_page
    context.close()
    assert errors == []
