"""Figures of two models, or two trees, compared."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from matplotlib.axes import Axes

from bordercase.report.figures.canvas import CAPTION, EDGE, FAINT, TOP, Box, has_images, titled

if TYPE_CHECKING:
    from bordercase.change.result import Comparison
    from bordercase.change.trees import TreeComparison

MOST_HARMS, MOST_LINES, MOST_CASES = 5, 12, 8
LINE, NAMES, BARS = 0.38, 3.3, 2.0
LOSS, GAIN, NEUTRAL = "#e3a869", "#6dbdb3", "#a9bcd8"


def comparison(result: Comparison, target: Any) -> Axes:
    """Who is harmed, then the worst regions: broken rows to the left, and fixed to the right."""
    harms = [harm for harm in result.harms if not harm.by_precision]
    lines: list[tuple[str, Any]] = [(harm.name, harm.of) for harm in harms[:MOST_HARMS]]
    lines += [(region.name, region) for region in result.leading_regions[: MOST_LINES - len(lines)]]
    canvas = titled(target, result.sentence, NAMES + 2 * BARS + 1.6, (len(lines) + 1) * LINE)
    middle = EDGE + NAMES + (BARS + 0.5) * bool(result.labelled)
    sides = (
        [("broken", -1, LOSS), ("fixed", 1, GAIN)] if result.labelled else [("rows", 1, NEUTRAL)]
    )
    most = max((getattr(part, key) for _, part in lines for key, _, _ in sides), default=0) or 1
    for key, sign, colour in sides * bool(lines):
        align = "left" if sign > 0 else "right"
        canvas.write(Box(middle + 0.06 * sign, TOP, 1, LINE), [key], ha=align, weight="bold")
        for n, (_, part) in enumerate(lines, 1):
            count, y = getattr(part, key), TOP + n * LINE
            length = sign * BARS * count / most
            canvas.bar(Box(middle, y - 0.06, length, LINE - 0.12), colour)
            canvas.write(Box(middle + length + 0.06 * sign, y, 1, LINE), [f"{count:,}"], ha=align)
    for n, (name, part) in enumerate(lines, 1):
        y = TOP + n * LINE
        canvas.write(Box(EDGE, y, NAMES, LINE), [name])
        if part.verdict in ("better", "worse"):
            canvas.write(Box(middle + BARS + 0.5, y, 1, LINE), [part.verdict], weight="bold")
    return canvas.axes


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
