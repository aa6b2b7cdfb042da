"""Run the Python blocks of the manual, and show under each what it prints."""

import contextlib
import io
import re
import textwrap
from typing import Any

# A Python block, and the output under it: a text block or a quotation.
STEP = re.compile(r"```python\n((?s:.*?))```\n(\n```text\n(?s:.*?)```\n|\n(?:>.*\n)+)?")
# Printed lines are wrapped, so that a reader need not scroll sideways to the end of a sentence.
OUTPUT_WIDTH = 78


def with_current_output(page: str) -> str:
    """Run a page's blocks in order. Returns its text, with each one's output under it."""
    names = {}
    return STEP.sub(lambda step: f"```python\n{step[1]}```\n{run_block(step[1], names)}", page)


def run_block(code: str, names: dict[str, Any]) -> str:
    """Run `code` with these globals. Returns what it prints, as the page shows it."""
    with contextlib.redirect_stdout(io.StringIO()) as printed:
        exec(code, names)
    return as_markdown(printed.getvalue())


def as_markdown(printed: str) -> str:
    """Output that is Markdown itself is quoted, so that it is rendered. Other text is a block."""
    lines = printed.strip().splitlines()
    if not lines:
        return ""
    if printed.startswith("#"):
        return "\n" + "".join(f"> {line}".rstrip() + "\n" for line in lines)
    wrapped = [textwrap.fill(line, OUTPUT_WIDTH, break_on_hyphens=False) for line in lines]
    return "\n```text\n" + "\n".join(wrapped) + "\n```\n"
