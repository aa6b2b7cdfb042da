"""The figure of two trees compared."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from matplotlib.axes import Axes

from bordercase.report.figures.canvas import CAPTION, EDGE, FAINT, TOP, Box, has_images, titled

if TYPE_CHECKING:
    from bordercase.change.trees import TreeComparison

MOST_CASES = 8


def tree_comparison(result: TreeComparison, target: Any) -> Axes:
    """A row of cases for each kind of change."""
    groups = {
        status: changes
        for status in ("changed_class", "added", "dropped")
        if (changes := result.having(status))
    }
    width, height = (1.05, 1.05) if has_images(result.new.cases.row(0)) else (2.0, 0.9)
    pitch = 0.25 + height + CAPTION
    across = min(MOST_CASES, max(map(len, groups.values()), default=0))
    canvas = titled(target, result.sentence, across * (width + 0.1), len(groups) * pitch)
    for line, (status, changes) in enumerate(groups.items()):
        y, shown = TOP + line * pitch, changes[:MOST_CASES]
        heading = f"{status.replace('_', ' ').capitalize()} ({len(shown)} of {len(changes)})"
        canvas.write(Box(EDGE, y, 4, 0.2), [heading], weight="bold", color=FAINT)
        for n, change in enumerate(shown):
            canvas.card(Box(EDGE + n * (width + 0.1), y + 0.22, width, height), change.case, "case")
    return canvas.axes
