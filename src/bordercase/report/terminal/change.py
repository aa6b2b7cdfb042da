"""Two models or two trees compared, for a terminal."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

from rich.console import RenderableType

from bordercase.base.formatting import counted, listed, percent, points
from bordercase.report.terminal.tables import SHOWN, filled_table, plain, table_of

if TYPE_CHECKING:
    from bordercase.change.result import Comparison
    from bordercase.change.training.causes import Cause
    from bordercase.change.trees import BoundaryChange, TreeComparison

SHOWN_CAUSES, SHOWN_NAMED = 3, 50
STATUSES = ("kept", "added", "dropped")


def comparison(result: Comparison) -> Iterator[RenderableType]:
    yield plain(result.decision)
    for gate in result.gates:
        yield plain(f"  {'Failed' if gate.tripped else 'Passed'}: {gate.reason}")
    share, low, high = (percent(each, 2) for each in result.changed_share)
    yield plain(f"Changed: {share} (95% interval: {low} to {high}).")
    if result.accuracy_change:
        gain, low, high = map(points, result.accuracy_change)
        yield plain(f"Accuracy: {gain} points (95% interval: {low} to {high}).")
    if result.harms:
        yield from _table(
            ["who is harmed", "likely causes"],
            [[harm.text, _ids(harm.causes)] for harm in result.harms],
        )
    yield from _named_groups(result)
    yield from _classes(result)
    yield from _regions(result)
    if changes := result.data_changes:
        yield from (plain(f"In the training data, {each.text}.") for each in changes.fields)
        yield from (plain(f"{each.text}.") for each in changes.lost)
    if result.harms or result.training:
        yield plain(result.training_note)


def _named_groups(result: Comparison) -> Iterator[RenderableType]:
    lines = [
        [
            *(g.where, g.rows, "; ".join(g.answers), _from_to(g.old_accuracy, g.new_accuracy)),
            *(g.broken, g.fixed, g.verdict if result.labelled else None),
        ]
        for g in result.named_groups
    ]
    headings = ["group", "rows", "answers, old to new", "accuracy", "broken", "fixed", "verdict"]
    yield from _table(headings, lines, SHOWN_NAMED)


def _classes(result: Comparison) -> Iterator[RenderableType]:
    lines = [
        [
            *(c.name, c.rows, _from_to(c.old_recall, c.new_recall)),
            *(_from_to(c.old_precision, c.new_precision), c.verdict),
        ]
        for c in result.leading_classes
    ]
    yield from _table(["class", "rows", "recall", "precision", "verdict"], lines)


def _regions(result: Comparison) -> Iterator[RenderableType]:
    lines = [
        [
            *(r.name, r.rows, r.broken, r.fixed, r.verdict if result.labelled else None),
            "; ".join(condition.text for condition in r.fields)
            + f" ({r.described} rows)" * bool(r.fields),
            _ids(r.causes),
        ]
        for r in result.leading_regions
    ]
    headings = ["old answer to new", "rows", "broken", "fixed", "verdict", "stands out by"]
    yield from _table([*headings, "likely causes"], lines)
    if result.accumulation_note:
        yield plain(result.accumulation_note)


def _table(
    headings: list[str], lines: Sequence[Sequence[object]], most: int = SHOWN
) -> Iterator[RenderableType]:
    if lines:
        yield filled_table(headings, lines[:most])
    if lines[most:]:
        yield plain(f"--json lists {len(lines) - most:,} more.")


def _from_to(old: float | None, new: float | None) -> str | None:
    return None if old is None and new is None else f"{percent(old, 1)} to {percent(new, 1)}"


def _ids(causes: Sequence[Cause]) -> str:
    return ", ".join(str(cause.id) for cause in causes[:SHOWN_CAUSES])


def tree_comparison(result: TreeComparison) -> Iterator[RenderableType]:
    ids = {status: [change.case.id for change in result.having(status)] for status in result.counts}
    lines = (
        [status.replace("_", " "), len(each), listed(each, SHOWN)] for status, each in ids.items()
    )
    yield table_of(["cases", "", "ids"], lines)
    if result.boundaries:
        yield plain("A boundary is shown by pairs of cases that are neighbours across it.")
        yield table_of(
            ["boundary", "pairs kept", "added", "dropped"],
            (
                [f"“{move.a}” and “{move.b}”", *(_pairs(move, status) for status in STATUSES)]
                for move in result.boundaries[:SHOWN]
            ),
        )
    if result.boundaries[SHOWN:]:
        rest = counted(len(result.boundaries) - SHOWN, "more boundary", "more boundaries")
        yield plain(f"--json and --report have {rest}.")


def _pairs(move: BoundaryChange, wanted: str) -> str:
    """Their number, then the ids of each."""
    ids = [f"{pair.a.id} | {pair.b.id}" for status, pair in move.pairs if status == wanted]
    return f"{len(ids)}: {', '.join(ids)}" if ids else "0"
