"""Titles and captioned rows, which all figures of rows are made of."""

from collections.abc import Sequence
from typing import Any

from bordercase.base.formatting import percent
from bordercase.report.figures.canvas import FAINT, LINE_INCHES, LIT, Box, Canvas
from bordercase.rows.predictions import Row

# In inches.
EDGE, TITLE, GAP, CAPTION = 0.2, 0.55, 0.25, 3 * LINE_INCHES + 0.1


def has_images(row: Row) -> bool:
    return row.rows.items.images is not None


def titled(target: Any, title: str, width: float, height: float, extra: float = 0) -> Canvas:
    width = max(width, 6.5)
    canvas = Canvas(target, width + 2 * EDGE, height + TITLE + extra + 2 * EDGE)
    canvas.write(Box(EDGE, EDGE, width, TITLE + extra), [title], 1.15)
    return canvas


def card(canvas: Canvas, box: Box, row: Row, noun: str, fields: Sequence[str] = ()) -> None:
    canvas.item(box, row, fields)
    caption(canvas, box._replace(y=box.y + box.height + 0.05, height=CAPTION), row, noun)


def caption(canvas: Canvas, box: Box, row: Row, noun: str) -> None:
    [(own, share)] = row.top(1)
    lines = [f"{noun} {row.id}", *[f"but labelled {row.label}"] * row.mistaken]
    heading, style = f"{percent(share)} “{own}”", {"color": LIT, "weight": "bold"}
    canvas.write(box._replace(height=LINE_INCHES), [heading], 1, False, **style)
    canvas.write(box._replace(y=box.y + LINE_INCHES), lines, 0.9, False, color=FAINT)
