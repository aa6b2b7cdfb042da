"""Bring the tutorials' pages up to date: their code, its output, and their pictures.

A script in examples/ is divided into cells by lines that start with `# %%`. Its page has a Python
block for each cell, and under it what the cell prints. All other text is left as it is.

Usage: python -m scripts.tutorials [credit] [gate] [clean-labels]
"""

import contextlib
import re
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from scripts.pictures import screenshot
from scripts.printed_output import STEP, run_block

ROOT = Path(__file__).parents[1]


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
        names = {"__file__": str(self.script)}
        return [run_block(cell, names) for cell in self.cells()], names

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


def main(*names: str) -> None:
    for name in names or TUTORIALS:
        tutorial = TUTORIALS[name]
        with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
            outputs, _ = tutorial.run()
            tutorial.update_page(outputs)
            screenshot(Path(tutorial.result), f"tutorial-{name}", tutorial.first, tutorial.last)


if __name__ == "__main__":
    main(*sys.argv[1:])
