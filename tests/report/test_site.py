"""The manual as a site: built strictly, served, and used in a browser."""

import subprocess
import sys
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import libraries
import pytest
from browsers import PATIENCE
from playwright.sync_api import expect

ROOT = Path(__file__).parents[2]


@pytest.fixture
def site(tmp_path):
    """The site's folder. With BORDERCASE_DEMO set, building it does not run the demo."""
    libraries.needed("mkdocs")
    command = [sys.executable, "-m", "mkdocs", "build", "--strict", "--site-dir", tmp_path]
    subprocess.run(command, cwd=ROOT, check=True)
    return tmp_path


@pytest.fixture
def address(site):
    handler = partial(SimpleHTTPRequestHandler, directory=site)
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever).start()
        yield f"http://127.0.0.1:{server.server_port}/"
        server.shutdown()


def test_search_and_gallery_work_without_any_other_host(browser, site, address):
    page, faults = browser.new_page(viewport={"width": 1400, "height": 900}), []
    page.set_default_timeout(1000 * PATIENCE)
    page.route(
        lambda url: not url.startswith(address),
        lambda route: (faults.append(route.request.url), route.abort()),
    )
    page.on("response", lambda answer: answer.status >= 400 and faults.append(answer.url))

    page.goto(address)
    expect(page.locator("h1")).to_contain_text("bordercase")
    assert page.locator("article img").first.evaluate("(image) => image.naturalWidth") > 0
    page.get_by_role("textbox", name="Search").click()
    expect(page.get_by_text("Type to start searching")).to_be_visible()
    page.keyboard.type("compare_trees")
    page.locator(".md-search-result a[href*='api.html'][href$='#bccompare_trees']").click()
    expect(page.locator("#bccompare_trees")).to_be_in_viewport()

    page.goto(f"{address}gallery/index.html")
    links = page.locator(".gallery a").evaluate_all("(all) => all.map((a) => a.href)")
    assert {link.rpartition("/")[2] for link in links} | {"index.html"} == {
        path.name for path in (site / "gallery").iterdir()
    }
    page.get_by_role("link", name="Why this prediction?").click()
    expect(page.locator("h1")).to_contain_text("The model calls row")
    page.get_by_role("link", name="All pages of the demo").click()
    expect(page.locator("h1")).to_contain_text("Gallery")
    page.close()
    assert faults == []
