"""Two trees compared, for a terminal."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING

from rich.console import RenderableType

from bordercase.base.formatting import counted, listed
from bordercase.report.terminal.tables import SHOWN, plain, table_of

if TYPE_CHECKING:
    from bordercase.change.trees import BoundaryChange, TreeComparison

STATUSES = ("kept", "added", "dropped")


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
