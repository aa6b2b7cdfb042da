"""Flagged rows, for a terminal."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING

from rich.console import RenderableType

from bordercase.base.formatting import counted, shortened
from bordercase.report.terminal.tables import SHOWN, plain, row_table, table_of
from bordercase.report.wording import field_text

if TYPE_CHECKING:
    from bordercase.tree.novelty.groups import NovelGroup
    from bordercase.tree.novelty.result import Novelty, OddField

SHOWN_GROUPS = 8


def novelty(flags: Novelty) -> Iterator[RenderableType]:
    yield plain(f"{flags.promise} The scores were read as {flags.rows.schema.kind}.")
    if flags.fields:
        fields = (_field_line(flags, field) for field in flags.fields[:SHOWN_GROUPS])
        yield table_of(["field with odd values", "rows", "for example"], fields)
    if flags.groups and not flags.mismatch:
        headings = ["group", "rows", "the model calls them", "nearest cases", "a new class?"]
        yield table_of(headings, map(_group_line, flags.groups[:SHOWN_GROUPS]))
    if shown := flags.rows_at(strangest := flags.flagged[:SHOWN]):
        pairs = zip(shown, flags.p_values[strangest], strict=True)
        yield row_table(["id", "p-value"], [([row.id, f"{p:.2g}"], row) for row, p in pairs])
    if len(shown) < len(flags.flagged):
        yield plain(
            f"These are {len(shown)} of the strangest. "
            f"-o FILE writes all {counted(len(flags), 'row')}; --report shows the groups."
        )


def _field_line(flags: Novelty, field: OddField) -> list[object]:
    examples = (
        f"{shortened(field_text(v), 40)} (row {row})" for row, v in flags.odd_values(field, 3)
    )
    return [field.name, f"{len(field.positions):,}", ", ".join(examples)]


def _group_line(group: NovelGroup) -> list[object]:
    return [
        group.number,
        f"{len(group):,}",
        ", ".join(f"{name} ({count:,})" for name, count in group.called[:3]),
        ", ".join(str(case.id) for case in group.cases),
        "perhaps" if group.beyond_chance else "could be false alarms",
    ]
