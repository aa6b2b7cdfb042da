"""Which character separates a file's cells."""

import csv
import re

from bordercase.base.errors import PlaceError
from bordercase.io.text import Block, count_lines

# In the order of preference: a name holds a comma more often than a tab.
SEPARATORS = "\t;,|"
RECORD = rb'(?:(?<![^\t;,|\n]) *+"(?:[^"]++|"")*+"|[^\n])*+\n'
TOP = re.compile(rb'(%b)(?:(?:[ \t;,|"]*+\n)*+(%b))?' % (RECORD, RECORD))
CONTENTS = re.compile(rb'(?<![^\t;,|]) *+"(?:[^"]++|"")*+"|[^\t;,|]')


def sniffed(top: Block) -> str:
    """The sniffer is shown the header and the first row, without what their cells hold."""
    found = TOP.match(top.text)
    assert found
    header, row = (CONTENTS.sub(b"", record or found[1]).decode() for record in found.groups())
    if not header:  # one column, and nothing to separate
        return ","
    sniffer = csv.Sniffer()
    sniffer.preferred = list(SEPARATORS)
    try:
        return sniffer.sniff(f"{header}\n{row if len(set(header)) > 1 else header}").delimiter
    except csv.Error:
        raise PlaceError(
            f"line {top.line + count_lines(top.text[: found.start(2)])}",
            f"no separator gives it as many cells as the header has. Give it a cell for each "
            f"column, and put quotes around any that holds a separator. If line {top.line} is a "
            "title, delete it.",
        ) from None
