"""Run the Python blocks of the manual, and write what they print under them.

Usage: python -m scripts.manual_examples

A `text` block that directly follows a `python` block holds that block's output.
"""

import contextlib
import io
import re
import tempfile
import textwrap
from pathlib import Path

DOCS = Path(__file__).parents[1] / "docs"
EXAMPLE = re.compile(r"```python\n(?P<code>.*?)```\n(?P<output>\n```text\n.*?```\n)?", re.DOTALL)
# Longer lines would scroll sideways in a column of text.
WIDTH = 90


def run_examples(page: Path, folder: Path) -> str:
    """Run a page's blocks in order, in `folder`. Returns the page with their current output."""
    names = {}

    def run(example: re.Match) -> str:
        with contextlib.redirect_stdout(io.StringIO()) as printed:
            exec(example["code"], names)
        if not example["output"]:
            return example[0]
        lines = (textwrap.fill(line, WIDTH) for line in printed.getvalue().splitlines())
        output = "".join(f"{line}\n" for line in lines)
        return f"```python\n{example['code']}```\n\n```text\n{output}```\n"

    text = page.read_text("utf-8")
    with contextlib.chdir(folder):
        return EXAMPLE.sub(run, text)


def main() -> None:
    for page in sorted(DOCS.glob("*.md")):
        with tempfile.TemporaryDirectory() as folder:
            page.write_text(run_examples(page, Path(folder)), "utf-8")


if __name__ == "__main__":
    main()
