"""The tables of docs/benchmarks.md. Each follows a comment such as `<!-- build: fashion -->`.

The comment names the table's section and, unless it runs on all, its sets.
"""

import re
from pathlib import Path

MARKED_TABLE = r"^(<!-- ({})(?:: (.+))? -->\n)(?:\n(?:\|.*\n)+)?"


def sections_of(page: Path) -> dict[str, list[str] | None]:
    """The page's sections in their order, each with its sets."""
    found = re.findall(MARKED_TABLE.format(r"[\w-]+"), page.read_text("utf-8"), re.MULTILINE)
    return {section: sets.split() or None for _, section, sets in found}


def replace_table(page: Path, section: str, table: str) -> None:
    old = re.compile(MARKED_TABLE.format(section), re.MULTILINE)
    text = old.sub(lambda marked: f"{marked[1]}\n{table}", page.read_text("utf-8"))
    page.write_text(text, "utf-8")
