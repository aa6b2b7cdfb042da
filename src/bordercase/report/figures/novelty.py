"""The figure of flagged rows: the largest groups, each beside its nearest known case."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

from matplotlib.axes import Axes

from bordercase.report.figures.canvas import CAPTION, EDGE, FAINT, GAP, TOP, Box, has_images, titled
from bordercase.rows.predictions import Row

if TYPE_CHECKING:
    from bordercase.tree.novelty.result import Novelty

# More than these cannot be read in one figure. The page has more.
MOST_GROUPS = 3
# In inches.
HEADING, PROMISE = 0.28, 0.45


class _Strip(NamedTuple):
    heading: str
    rows: Sequence[Row]
    cases: Sequence[Row]


def novelty(flags: Novelty, target: Any) -> Axes:
    pictured = has_images(flags.rows[:1].row(0))
    (width, height), across, known = ((1.0, 1.0), 6, 2) if pictured else ((1.9, 0.85), 3, 1)
    strips = [
        _Strip(flags.verdict_on(group), group.examples(across), group.cases[:known])
        for group in flags.groups[:MOST_GROUPS]
    ]
    if not strips and len(flags.flagged):
        strips = [_Strip("The strangest rows", flags.rows_at(flags.flagged[:across]), [])]
    pitch, line = width + GAP / 2, HEADING + height + CAPTION + 0.1
    cases_at = EDGE + across * pitch + GAP
    whole = cases_at + known * pitch - EDGE
    canvas = titled(target, flags.sentence, whole, PROMISE + len(strips) * line)
    canvas.write(Box(EDGE, TOP - 0.1, whole, PROMISE), [flags.promise], color=FAINT)
    for n, strip in enumerate(strips):
        y = TOP + PROMISE + n * line
        sides = [(EDGE, across, strip.heading, "row", strip.rows)]
        if strip.cases:
            sides.append((cases_at, known, "Nearest known", "case", strip.cases))
            divide = cases_at - 0.75 * GAP
            canvas.line([(divide, y), (divide, y + line - 0.25)])
        for x, places, heading, noun, rows in sides:
            canvas.write(Box(x, y, places * pitch, HEADING), [heading], 1.05, weight="bold")
            for k, row in enumerate(rows):
                canvas.card(Box(x + k * pitch, y + HEADING, width, height), row, noun)
    return canvas.axes
