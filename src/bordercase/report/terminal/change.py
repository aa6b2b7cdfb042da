"""Comparisons in a terminal."""

from collections.abc import Iterator

from rich.console import RenderableType

from bordercase.base.formatting import counted, listed, p_value, percent, points
from bordercase.change.comparison import Comparison
from bordercase.change.trees import STATUSES, TreeComparison
from bordercase.report.terminal.tables import filled_table, plain, table_of

SHOWN, CAUSES = 10, 3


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
                    "; ".join(trait.text for trait in r.fields),
                    ", ".join(str(cause.id) for cause in r.causes[:CAUSES]),
                ]
                for r in result.regions[:SHOWN]
            ],
        )
    if result.regions[SHOWN:]:
        yield plain(f"--json lists {counted(len(result.regions) - SHOWN, 'more region')}.")
    yield from map(plain, filter(None, [*result.notes(), result.training_note]))


def treecomparison(result: TreeComparison) -> Iterator[RenderableType]:
    ids = {status: [fate.case.id for fate in result.having(status)] for status in STATUSES}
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
    yield from map(plain, result.notes())
