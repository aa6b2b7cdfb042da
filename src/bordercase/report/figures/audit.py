"""The figure of an audit."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from matplotlib.axes import Axes

from bordercase.base.formatting import percent
from bordercase.report.figures.canvas import (
    EDGE,
    FAINT,
    GAP,
    LINE_INCHES,
    LIT,
    TOP,
    Box,
    Canvas,
    has_images,
    titled,
)

if TYPE_CHECKING:
    from bordercase.audit.result import Audit
    from bordercase.audit.review_queue import ReviewEntry

ROLES = ("In doubt", "A trusted row of its label", "A trusted row of the suggested class")
# In inches: the column of the roles, and the lines under an item.
MARGIN, UNDER = 1.05, 3 * LINE_INCHES + 0.15


def audit(audit: Audit, target: Any) -> Axes:
    """The worst rows side by side, each above a trusted row of either class."""
    most, width, height = (6, 1.3, 1.3) if has_images(audit.rows[:1].row(0)) else (4, 2.3, 0.9)
    entries, line = audit.queue(most), height + UNDER
    across = MARGIN + len(entries) * (width + GAP / 2)
    canvas = titled(target, audit.sentence, across, len(ROLES) * line * bool(entries))
    for n, role in enumerate(ROLES if entries else ()):
        canvas.write(Box(EDGE, TOP + n * line, MARGIN - 0.1, height), [role], weight="bold")
    for n, entry in enumerate(entries):
        _column(canvas, Box(EDGE + MARGIN + n * (width + GAP / 2), TOP, width, height), entry)
    if entries:
        canvas.line([(EDGE, TOP + line - 0.07), (EDGE + across - GAP / 2, TOP + line - 0.07)])
    return canvas.axes


def _column(canvas: Canvas, first: Box, entry: ReviewEntry) -> None:
    odds = f"{percent(entry.error_probability)} likely wrong" if entry.probable else "to review"
    cells = [
        (entry.row, f"labelled {entry.label}", [odds]),
        (entry.like_label, str(entry.label), []),
        (entry.like_suggested, str(entry.suggested), []),
    ]
    for n, (row, name, more) in enumerate(cells):
        box = first._replace(y=first.y + n * (first.height + UNDER))
        under = Box(box.x, box.y + box.height + 0.04, box.width + GAP / 2, LINE_INCHES)
        if row:
            canvas.item(box, row)
        else:
            canvas.frame(box)
        canvas.write(under, [name], fold=False, color=LIT, weight="bold")
        lines = [*more, f"row {row.id}" if row else "none is trusted"]
        below = under._replace(y=under.y + LINE_INCHES, height=2 * LINE_INCHES)
        canvas.write(below, lines, 0.9, fold=False, color=FAINT)
