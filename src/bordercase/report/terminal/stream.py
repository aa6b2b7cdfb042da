"""A stream's updates, for a terminal."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

import numpy as np
from rich.console import RenderableType

from bordercase.base.formatting import counted, listed, percent, printable
from bordercase.report.terminal.tables import SHOWN, filled_table, plain
from bordercase.schema.classes import MISSING

if TYPE_CHECKING:
    from bordercase.stream.learner.run import Run
    from bordercase.stream.monitor.update import Update


def run(result: Run[Update]) -> Iterator[RenderableType]:
    updates = result.updates or ()
    for kind, heading in {"number": "Numbers", "category": "Categories"}.items():
        if names := [name for name, own in (result.features or {}).items() if own == kind]:
            yield plain(f"{heading}: {listed(names, 20)}.")
    if result.late.waiting:
        yield plain(f"Waiting for a label: {counted(result.late.waiting, 'row')}.")
    if updates:
        yield from _updates(updates, result.served_cases)
    if result.pending:
        yield plain(f"Waiting for approval. {result.pending}")
        yield from map(plain, result.pending.notes)
        yield from _patch(result.pending)


def _updates(updates: Sequence[Update], cases: int | None) -> Iterator[RenderableType]:
    later = [update for update in updates if not update.warm_up]
    if early := len(updates) - len(later):
        yield plain(f"The warm-up took {counted(early, 'update')}.")
    headings = ["update", "after row", "changed", "old error", "new error", "added", "removed"]
    cells = [
        [
            update.number,
            f"{update.row:,}",
            *(percent(update.brief()[name]) for name in ("difference", "old_error", "new_error")),
            update.added,
            update.removed,
        ]
        for update in later[-SHOWN:]
    ]
    if cells:
        yield filled_table(headings, cells)
    yield plain(updates[-1])
    yield from _patch(updates[-1])
    last = "These are the last updates. " * (len(later) > SHOWN)
    size = "" if cases is None else f"The served model has {counted(cases, 'case')}. "
    yield plain(f"{last}{size}--report explains each update.")


def _patch(update: Update) -> Iterator[RenderableType]:
    if patch := update.patch:
        cells = [
            [edit.change, edit.case.id, edit.case.label, len(edit.fixed), len(edit.broken)]
            for edit in patch.edits[:SHOWN]
        ]
        if rest := patch.edits[SHOWN:]:
            counts = sum(len(e.fixed) for e in rest), sum(len(e.broken) for e in rest)
            cells.append([f"{len(rest):,} more", "", "", *counts])
        if patch.reweighing:
            cells.append(["reweighed", "", "", *map(len, patch.reweighing)])
        yield filled_table(["edit", "case", "label", "fixed", "broken"], cells)


def as_it_happens(result: Run[Update], predictions: bool, proposed: bool) -> Iterator[str]:
    """The updates, and perhaps what was served for the rows without a label, in their order."""
    lines = [(update.row, 1, str(update)) for update in result.updates or ()]
    if proposed and result.pending:
        lines.append((result.pending.row, 1, f"Waiting for approval. {result.pending}"))
    for table in result.tables if predictions else ():
        for at in np.flatnonzero(table.labels == MISSING).tolist():
            served, row = table.answers[at, 0], table.first + at
            answer = "no prediction yet" if served < 0 else f"predicted “{table.classes[served]}”"
            lines.append((row, 0, printable(f"Row {row}: {answer}.")))
    return (line for *_, line in sorted(lines, key=lambda line: line[:2]))
