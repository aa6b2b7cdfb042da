import os
import shutil

import libraries
import pytest


@pytest.fixture(scope="session")
def browser():
    path = os.environ.get("CHROMIUM") or shutil.which("chromium") or shutil.which("google-chrome")
    if not path:
        reason = "Chromium is not installed: put it on PATH, or name it in CHROMIUM."
        libraries.lacking(reason)
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path)


@pytest.fixture
def visit(browser, tmp_path):
    """Opens a result's page, or any HTML. Errors and requests beyond the file fail the test."""
    faults, contexts = [], []

    def open_page(result, **options):
        path = tmp_path / f"{len(contexts)}.html"
        if isinstance(result, str):
            path.write_text(result, "utf-8")
        else:
            result.write_html(path)
        contexts.append(browser.new_context(offline=True, **options))
        page = contexts[-1].new_page()
        page.set_default_timeout(10_000)
        page.on("console", lambda message: faults.append(message.text))
        page.on("pageerror", faults.append)
        page.on("dialog", lambda dialog: (faults.append(dialog.message), dialog.dismiss()))
        page.on("request", lambda sent: sent.url == path.as_uri() or faults.append(sent.url))
        page.goto(path.as_uri())
        return page

    yield open_page
    for context in contexts:
        context.close()
    assert faults == []
