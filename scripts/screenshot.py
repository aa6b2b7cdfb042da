"""Make the manual's pictures from real pages of the product. Needs Chromium on PATH.

Usage: python -m scripts.screenshot
"""

import io
import shutil
import tempfile
from pathlib import Path

from PIL import Image
from playwright.sync_api import sync_playwright

from bordercase.demo.tour import tour
from scripts.manual_examples import DOCS, run_examples

IMAGES = DOCS / "images"
# For each job's page: the report that its opening lines write, and the stretch of it to show.
JOBS = {
    "trees": ("explanation.html", "h1", ".bc-trio"),
    "reasons": ("why.html", "h1", ".bc-asked"),
    "change": ("diff.html", ".bc-decision", ".bc-tiles"),
    "novelty": ("novelty.html", ".bc-group h2", ".bc-versus > *"),
    "audit": ("audit.html", ".bc-entry", ".bc-entry"),
    "streams": ("stream.html", "h2:text('Error over time')", ".bc-chart + p"),
}
# About as wide as a column of text, so that the page's words are shown at their own size.
WIDTH = 800
# Pixels of the picture for each of the page's. More are sharper on a fine screen, and cost bytes.
SCALE = 1.5
MARGIN = 10


def screenshot(page: Path, name: str, first: str = "h1", last: str = "h1") -> None:
    """Save a stretch of the HTML file `page` as docs/images/NAME.png.

    The stretch runs from the top of the first element that the selector `first` finds to the
    bottom of the first that `last` finds. Both are Playwright's selectors.
    """
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        viewport = {"width": WIDTH, "height": 900}
        tab = browser.new_page(viewport=viewport, device_scale_factor=SCALE, offline=True)
        tab.goto(page.absolute().as_uri())
        upper, lower = (tab.locator(selector).first.bounding_box() for selector in (first, last))
        top, bottom = max(upper["y"] - MARGIN, 0), lower["y"] + lower["height"] + MARGIN
        clip = {"x": 0, "y": top, "width": WIDTH, "height": bottom - top}
        shot = Image.open(io.BytesIO(tab.screenshot(clip=clip, full_page=True)))
    picture = IMAGES / f"{name}.png"
    palette = shot.convert("RGB").quantize(
        256, Image.Quantize.MAXCOVERAGE, dither=Image.Dither.NONE
    )
    palette.save(picture, optimize=True)
    print(f"Wrote {picture} ({picture.stat().st_size // 1000} kB)")


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        tour(Path(folder))
        screenshot(Path(folder, "explanation.html"), "explanation", last=".bc-trio")
    for job, (report, first, last) in JOBS.items():
        with tempfile.TemporaryDirectory() as folder:
            run_examples(DOCS / f"{job}.md", Path(folder))
            screenshot(Path(folder, report), job, first, last)


if __name__ == "__main__":
    main()
