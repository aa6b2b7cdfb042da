"""Two trees compared, for a terminal."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING

from rich.console import RenderableType

from bordercase.base.formatting import listed
from bordercase.report.terminal.tables import SHOWN, table_of

if TYPE_CHECKING:
    from bordercase.change.trees import TreeComparison


def tree_comparison(result: TreeComparison) -> Iterator[RenderableType]:
    ids = {status: [change.case.id for change in result.having(status)] for status in result.counts}
    lines = (
        [status.replace("_", " "), len(each), listed(each, SHOWN)] for status, each in ids.items()
    )
    yield table_of(["cases", "", "ids"], lines)
    if result.boundaries:
        yield table_of(
            ["boundary", "pairs kept", "added", "dropped"],
            (
                [f"“{m.a}” and “{m.b}”", m.kept, m.added, m.dropped]
                for m in result.boundaries[:SHOWN]
            ),
        )
