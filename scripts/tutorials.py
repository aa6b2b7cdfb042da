"""Bring the tutorials' pages up to date: their code, its output, and their pictures.

A script in examples/ is divided into cells by lines that start with `# %%`. Its page has a Python
block for each cell, and under it what the cell prints. All other text is left as it is.

Usage: python -m scripts.tutorials [credit] [gate] [clean-labels]
"""

import contextlib
import io
import re
import sys
import tempfile
import textwrap
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from scripts.screenshot import screenshot

ROOT = Path(__file__).parents[1]
# A Python block, and the output under it: a text block or a quotation.
STEP = re.compile(r"```python\n((?s:.*?))```\n(\n```text\n(?s:.*?)```\n|\n(?:>.*\n)+)?")
# Printed lines are wrapped, so that a reader need not scroll sideways to the end of a sentence.
OUTPUT_WIDTH = 88


@dataclass(frozen=True)
class Tutorial:
    """A tutorial's name, the page that its script writes, and the stretch that is pictured."""

    name: str
    result: str
    first: str
    last: str

    @property
    def script(self) -> Path:
        return ROOT / "examples" / f"{self.name.replace('-', '_')}.py"

    @property
    def page(self) -> Path:
        return ROOT / "docs" / "tutorials" / f"{self.name}.md"

    def cells(self) -> list[str]:
        _, *cells = re.split(r"^# %%.*\n", self.script.read_text("utf-8"), flags=re.MULTILINE)
        return [cell.strip() + "\n" for cell in cells]

    def run(self) -> tuple[list[str], dict[str, Any]]:
        """Run the script here. Returns each cell's output as the page shows it, and the globals."""
        outputs, names = [], {"__file__": str(self.script)}
        for cell in self.cells():
            with contextlib.redirect_stdout(io.StringIO()) as printed:
                exec(cell, names)
            outputs.append(as_markdown(printed.getvalue()))
        return outputs, names

    def update_page(self, outputs: list[str]) -> None:
        steps = [
            f"```python\n{cell}```\n{output}"
            for cell, output in zip(self.cells(), outputs, strict=True)
        ]
        text, blocks = STEP.subn(lambda _: steps.pop(0), self.page.read_text("utf-8"))
        if steps:
            raise SystemExit(f"{self.page} has {blocks} Python blocks, and needs {len(outputs)}.")
        self.page.write_text(text, "utf-8")
        print(f"Wrote {self.page}")


TUTORIALS = {
    tutorial.name: tutorial
    for tutorial in [
        Tutorial("credit", "refusal.html", "h1", ".bc-asked"),
        Tutorial("gate", "blocked.html", ".bc-decision", ".bc-before-after"),
        Tutorial("clean-labels", "review.html", ".bc-desk", ".bc-entry >> nth=1"),
    ]
}


def as_markdown(printed: str) -> str:
    """Output that is Markdown itself is quoted, so that it is rendered. Other text is a block."""
    lines = printed.strip().splitlines()
    if not lines:
        return ""
    if printed.startswith("#"):
        return "\n" + "".join(f"> {line}".rstrip() + "\n" for line in lines)
    wrapped = [textwrap.fill(line, OUTPUT_WIDTH, break_on_hyphens=False) for line in lines]
    return "\n```text\n" + "\n".join(wrapped) + "\n```\n"


def main(*names: str) -> None:
    for name in names or TUTORIALS:
        tutorial = TUTORIALS[name]
        with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
            outputs, _ = tutorial.run()
            tutorial.update_page(outputs)
            screenshot(Path(tutorial.result), f"tutorial-{name}", tutorial.first, tutorial.last)


if __name__ == "__main__":
    main(*sys.argv[1:])
