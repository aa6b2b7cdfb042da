"""MkDocs hook: a gallery of the demo's pages.

It runs the demo, unless BORDERCASE_DEMO names the folder of an earlier run. The gallery takes the
place of the demo's index, so each page's link back leads to it.
"""

import os
import subprocess
import sys
import tempfile
from functools import cache
from pathlib import Path

from jinja2 import Template
from mkdocs.config.defaults import MkDocsConfig
from mkdocs.structure.files import File, Files

TEMPLATE = Path(__file__).with_name("gallery.md")


def on_files(files: Files, config: MkDocsConfig) -> None:
    gallery = Template(TEMPLATE.read_text("utf-8")).render()
    files.append(File.generated(config, "gallery/index.md", content=gallery))
    for name, page in demo_pages().items():
        if name != "index.html":
            files.append(File.generated(config, f"gallery/{name}", content=page))


@cache  # `mkdocs serve` builds again after every edit
def demo_pages() -> dict[str, bytes]:
    if folder := os.environ.get("BORDERCASE_DEMO"):
        return pages_in(Path(folder))
    with tempfile.TemporaryDirectory() as folder:
        command = [sys.executable, "-m", "bordercase", "demo", "-o", folder]
        subprocess.run(command, stdout=subprocess.DEVNULL, check=True)
        return pages_in(Path(folder))


def pages_in(folder: Path) -> dict[str, bytes]:
    return {path.name: path.read_bytes() for path in folder.glob("*.html")}
