"""Make all pictures of the manual again, and the output that it shows under its examples.

Usage: python -m scripts.screenshot
"""

import contextlib
import tempfile
from pathlib import Path

from bordercase.demo.tour import tour
from scripts import tutorials
from scripts.pictures import screenshot
from scripts.printed_output import with_current_output

DOCS = Path(__file__).parents[1] / "docs"
# For each job's page: the report that its opening lines write, and the stretch of it to show.
JOBS = {
    "trees": ("explanation.html", "h1", ".bc-trio"),
    "reasons": ("why.html", "h1", ".bc-asked"),
    "change": ("diff.html", ".bc-decision", ".bc-tiles"),
    "novelty": ("novelty.html", ".bc-group h2", ".bc-versus > *"),
    "audit": ("audit.html", ".bc-entry", ".bc-entry"),
    "streams": ("stream.html", "h2:text('Error over time')", ".bc-chart + p"),
}


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        tour(Path(folder))
        screenshot(Path(folder, "explanation.html"), "explanation", last=".bc-trio")
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        _show_output(DOCS.with_name("README.md"))
    for job, (report, first, last) in JOBS.items():
        with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
            _show_output(DOCS / f"{job}.md")
            screenshot(Path(report), job, first, last)
    tutorials.main()


def _show_output(page: Path) -> None:
    page.write_text(with_current_output(page.read_text("utf-8")), "utf-8")


if __name__ == "__main__":
    main()
