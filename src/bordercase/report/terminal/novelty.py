"""Flagged rows, for a terminal."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING

from rich.console import RenderableType

from bordercase.base.formatting import counted
from bordercase.report.terminal.tables import SHOWN, plain, row_table, table_of

if TYPE_CHECKING:
    from bordercase.tree.novelty.result import Novelty

SHOWN_GROUPS = 8


def novelty(flags: Novelty) -> Iterator[RenderableType]:
    yield plain(f"{flags.promise} The scores were read as {flags.rows.schema.kind}.")
    if flags.fields:
        yield table_of(
            ["field with odd values", "rows", "for example"],
            (
                [
                    field.name,
                    f"{len(field.positions):,}",
                    ", ".join(
                        f"{'missing' if value is None else value!s:.40} (row {row})"
                        for row, value in flags.odd_values(field, 3)
                    ),
                ]
                for field in flags.fields[:SHOWN_GROUPS]
            ),
        )
    if flags.groups and not flags.mismatch:
        yield table_of(
            ["group", "rows", "the model calls them", "nearest cases", "a new class?"],
            (
                [
                    group.number,
                    f"{len(group):,}",
                    ", ".join(f"{name} ({count:,})" for name, count in group.called[:3]),
                    ", ".join(str(case.id) for case in group.cases),
                    "perhaps" if group.beyond_chance else "could be false alarms",
                ]
                for group in flags.groups[:SHOWN_GROUPS]
            ),
        )
    if shown := flags.rows_at(strangest := flags.flagged[:SHOWN]):
        yield row_table(
            ["id", "p-value"],
            [
                ([row.id, f"{p:.2g}"], row)
                for row, p in zip(shown, flags.p_values[strangest], strict=True)
            ],
        )
    if len(shown) < len(flags.flagged):
        yield plain(
            f"These are {len(shown)} of the strangest. "
            f"-o FILE writes all {counted(len(flags), 'row')}; --report shows the groups."
        )
