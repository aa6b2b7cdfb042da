"""An audit in a terminal."""

from collections.abc import Iterator

from rich.console import RenderableType

from bordercase.audit.result import Audit
from bordercase.base.formatting import percent
from bordercase.report.terminal.tables import plain, row_table, table_of
from bordercase.rows.predictions import Row

SHOWN_ROWS, SHOWN_PAIRS = 10, 5


def audit(audit: Audit) -> Iterator[RenderableType]:
    yield from (plain(note) for note in audit.notes)
    lines: list[tuple[list[object], Row]] = [
        ([doubt.row.id, percent(doubt.error_probability), doubt.suggested], doubt.row)
        for doubt in audit.queue(SHOWN_ROWS)
        if doubt.suspect
    ]
    if lines:
        yield row_table(["id", "wrong", "suggested"], lines)
        yield table_of(["label", "suggested", "suspects"], audit.pairs[:SHOWN_PAIRS])
    yield plain(
        f"The scores were read as {audit.rows.schema.kind}. "
        "-o writes every row, worst first; --report writes the review queue."
    )
