"""Make the README's screenshot from the demo's explanation page. Needs Chromium on PATH.

Usage: python -m scripts.screenshot
"""

import shutil
import tempfile
from pathlib import Path

from playwright.sync_api import sync_playwright

from bordercase.demo.tour import tour

PICTURE = Path(__file__).parents[1] / "docs" / "explanation.png"
WIDTH = 960


def main() -> None:
    with tempfile.TemporaryDirectory() as folder, sync_playwright() as playwright:
        tour(Path(folder))
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_page(viewport={"width": WIDTH, "height": 900}, offline=True)
        page.goto(Path(folder, "explanation.html").as_uri())
        cases = page.locator(".bc-trio").bounding_box()
        page.set_viewport_size({"width": WIDTH, "height": round(cases["y"] + cases["height"]) + 10})
        page.screenshot(path=PICTURE)
    print(f"Wrote {PICTURE}")


if __name__ == "__main__":
    main()
