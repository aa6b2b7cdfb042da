"""Two models compared, for a terminal."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING

from rich.console import RenderableType

from bordercase.base.formatting import counted, p_value, percent, points
from bordercase.report.terminal.tables import SHOWN, filled_table, plain

if TYPE_CHECKING:
    from bordercase.change.comparison import Comparison

SHOWN_CAUSES = 3


def comparison(result: Comparison) -> Iterator[RenderableType]:
    share, low, high = (percent(each, 2) for each in result.changed_share)
    yield plain(f"Changed: {share} (95% interval: {low} to {high}).")
    if result.accuracy_change:
        gain, low, high = map(points, result.accuracy_change)
        yield plain(f"Accuracy: {gain} points (95% interval: {low} to {high}).")
    if result.regions:
        yield filled_table(
            ["region", "rows", "broken", "fixed", "p", "verdict", "stands out by", "likely causes"],
            [
                [
                    *(f"{r.region}. {r.name}", r.rows, r.broken, r.fixed),
                    *((None, None) if r.p_value is None else (p_value(r.p_value), r.verdict)),
                    "; ".join(condition.text for condition in r.fields),
                    ", ".join(str(cause.id) for cause in r.causes[:SHOWN_CAUSES]),
                ]
                for r in result.regions[:SHOWN]
            ],
        )
    if result.regions[SHOWN:]:
        yield plain(f"--json lists {counted(len(result.regions) - SHOWN, 'more region')}.")
    if result.training_note:
        yield plain(result.training_note)
