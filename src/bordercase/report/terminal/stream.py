"""A stream's updates, for a terminal."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING

from rich.console import RenderableType

from bordercase.base.formatting import listed, percent, printable
from bordercase.report.terminal.tables import SHOWN, filled_table, plain

if TYPE_CHECKING:
    from bordercase.stream.learner.run import Run
    from bordercase.stream.monitor.update import Update


def run(result: Run[Update]) -> Iterator[RenderableType]:
    updates = result.updates or ()
    for kind, heading in {"number": "Numbers", "category": "Categories"}.items():
        if names := [name for name, own in (result.features or {}).items() if own == kind]:
            yield plain(f"{heading}: {listed(names, 20)}.")
    if not updates:
        return
    headings = ["update", "after row", "changed", "old error", "new error", "added", "removed"]
    cells: list[list[object]] = [
        [
            update.number,
            f"{update.row:,}",
            *(percent(update.brief()[name]) for name in ("difference", "old_error", "new_error")),
            update.added,
            update.removed,
        ]
        for update in updates[-SHOWN:]
    ]
    yield filled_table(headings, cells)
    yield plain(updates[-1])
    yield plain(f"{'These are the last updates. ' * (len(updates) > SHOWN)}--report explains each.")


def as_it_happens(result: Run[Update], predictions: bool) -> Iterator[str]:
    """The updates, and perhaps what was served for the rows without a label, in their order."""
    lines = [(update.row, str(update)) for update in result.updates or ()]
    if predictions and result.labelled < result.rows:
        table = result.to_polars()
        for row, _, served, _ in table.filter(table["label"].is_null()).iter_rows():
            answer = "no prediction yet" if served is None else f"predicted “{served}”"
            lines.append((row, printable(f"Row {row}: {answer}.")))
    return (line for _, line in sorted(lines))
