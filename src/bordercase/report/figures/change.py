"""Figures of comparisons."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from matplotlib.axes import Axes

from bordercase.report.figures.canvas import EDGE, TOP, Box, titled

if TYPE_CHECKING:
    from bordercase.change.comparison import Comparison

MOST_REGIONS = 12
LINE, NAMES, BARS = 0.3, 2.9, 2.0
LOSS, GAIN, NEUTRAL = "#e3a869", "#6dbdb3", "#a9bcd8"


def comparison(result: Comparison, target: Any) -> Axes:
    """The worst regions: broken rows to the left, and fixed ones to the right."""
    regions = result.regions[:MOST_REGIONS]
    canvas = titled(target, result.sentence, NAMES + 2 * BARS + 1.6, (len(regions) + 1) * LINE)
    middle = EDGE + NAMES + (BARS + 0.5) * bool(result.labelled)
    sides = (
        [("broken", -1, LOSS), ("fixed", 1, GAIN)] if result.labelled else [("rows", 1, NEUTRAL)]
    )
    most = max((getattr(region, key) for region in regions for key, _, _ in sides), default=0) or 1
    for key, sign, colour in sides * bool(regions):
        align = "left" if sign > 0 else "right"
        canvas.write(Box(middle + 0.06 * sign, TOP, 1, LINE), [key], ha=align, weight="bold")
        for n, region in enumerate(regions, 1):
            count, y = getattr(region, key), TOP + n * LINE
            length = sign * BARS * count / most
            canvas.bar(Box(middle, y - 0.04, length, LINE - 0.08), colour)
            canvas.write(Box(middle + length + 0.06 * sign, y, 1, LINE), [f"{count:,}"], ha=align)
    for n, region in enumerate(regions, 1):
        clear, y = region.verdict in ("better", "worse"), TOP + n * LINE
        canvas.write(Box(EDGE, y, NAMES, LINE / 2), [region.name], fold=False)
        if clear:
            canvas.write(Box(middle + BARS + 0.5, y, 1, LINE), [region.verdict], weight="bold")
    return canvas.axes
