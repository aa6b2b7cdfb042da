import os
import shutil
from functools import cache, partial

import libraries
import pytest
from browsers import PATIENCE
from playwright.sync_api import expect, sync_playwright

DESKTOP = {"width": 1280, "height": 720}


@pytest.fixture(scope="session")
def browser():
    path = os.environ.get("CHROMIUM") or shutil.which("chromium") or shutil.which("google-chrome")
    if not path:
        reason = "Chromium is not installed: put it on PATH, or name it in CHROMIUM."
        libraries.lacking(reason)
    expect.set_options(timeout=1000 * PATIENCE)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path)


def answer(faults, dialog):
    """The audit's page asks before it is left with decisions. Any other dialog is a fault."""
    if dialog.type != "beforeunload":
        faults.append(dialog.message)
    dialog.accept()


@pytest.fixture(scope="session")
def tab(browser):
    """The tab with or without JavaScript, and its faults. A new tab costs more than most tests."""

    @cache
    def opened(script):
        page, faults = browser.new_page(offline=True, java_script_enabled=script), []
        page.set_default_timeout(1000 * PATIENCE)
        page.on("console", lambda message: faults.append(message.text))
        page.on("pageerror", lambda error: faults.append(error))
        page.on("dialog", partial(answer, faults))
        page.on("request", lambda sent: faults.append(sent.url))
        return page, faults

    return opened


@pytest.fixture
def visit(tab, tmp_path):
    """Opens a result's page, or any HTML, in the place of the last one.

    Errors and requests beyond the file fail the test.
    """
    files, used = [], set()

    def open_page(result, java_script_enabled=True, viewport=DESKTOP, color_scheme="light"):
        path = tmp_path / f"{len(files)}.html"
        if isinstance(result, str):
            path.write_text(result, "utf-8")
        else:
            result.write_html(path)
        files.append(path.as_uri())
        used.add(java_script_enabled)
        page, _ = tab(java_script_enabled)
        page.set_viewport_size(viewport)
        page.emulate_media(media="screen", color_scheme=color_scheme)
        page.goto(path.as_uri())
        # A new size reaches the page some time after it is set.
        expect(page.locator("html")).to_have_js_property("clientWidth", viewport["width"])
        return page

    yield open_page
    seen = []
    for page, faults in map(tab, used):
        page.goto("about:blank")
        seen += faults
        faults.clear()
    assert sorted(map(str, seen)) == sorted(files)
