"""Titles and captioned rows, which all figures of rows are made of."""

from collections.abc import Sequence
from typing import Any

from bordercase.data.row import Row
from bordercase.report.figures.canvas import FAINT, LINE_INCHES, LIT, Box, Canvas

# In inches.
EDGE, TITLE, GAP, CAPTION = 0.2, 0.55, 0.25, 3 * LINE_INCHES + 0.1


def has_images(row: Row) -> bool:
    return row.rows.items.images is not None


def titled(target: Any, title: str, width: float, height: float, extra: float = 0) -> Canvas:
    width = max(width, 6.5)
    canvas = Canvas(target, width + 2 * EDGE, height + TITLE + extra + 2 * EDGE)
    canvas.write(Box(EDGE, EDGE, width, TITLE + extra), [title], 1.15)
    return canvas


def card(
    canvas: Canvas, box: Box, row: Row, noun: str, fields: Sequence[str], scores: str = ""
) -> None:
    canvas.item(box, row, fields)
    caption(
        canvas,
        Box(box.x, box.y + box.height + 0.05, box.width, CAPTION + LINE_INCHES),
        row,
        noun,
        scores,
    )


def caption(canvas: Canvas, box: Box, row: Row, noun: str, scores: str = "") -> None:
    lines = [
        f"{noun} {row.id}",
        *[scores] * bool(scores),
        *[f"but labelled {row.label}"] * row.mistaken,
    ]
    canvas.write(
        box._replace(height=LINE_INCHES), [str(row.predicted)], fold=False, color=LIT, weight="bold"
    )
    canvas.write(box._replace(y=box.y + LINE_INCHES), lines, 0.9, fold=False, color=FAINT)
