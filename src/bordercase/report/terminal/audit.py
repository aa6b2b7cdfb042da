"""An audit of labels, for a terminal."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING

from rich.console import RenderableType

from bordercase.base.formatting import percent
from bordercase.report.terminal.tables import SHOWN, plain, row_table, table_of

if TYPE_CHECKING:
    from bordercase.audit.result import Audit

SHOWN_PAIRS = 5


def audit(audit: Audit) -> Iterator[RenderableType]:
    lines = [
        ([each.row.id, percent(each.error_probability) * each.probable, each.suggested], each.row)
        for each in audit.queue(SHOWN)
        if each.suspect or (audit.error_range[1] and not audit.conclusive)
    ]
    if lines:
        yield row_table(["id", "wrong", "suggested"], lines)
    if audit.pairs and not audit.review:
        yield table_of(["label", "suggested", "suspects"], audit.pairs[:SHOWN_PAIRS])
    table = "the corrected labels" if audit.review else "every row, worst first"
    yield plain(
        f"The scores were read as {audit.rows.schema.kind}. "
        f"-o writes {table}; --report writes the review queue."
    )
