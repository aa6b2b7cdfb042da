"""A picture for the manual, from a page of the product. Needs Chromium on PATH."""

import io
import shutil
from pathlib import Path

from PIL import Image
from playwright.sync_api import sync_playwright

IMAGES = Path(__file__).parents[1] / "docs" / "images"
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
