"""Rows drawn on a Matplotlib axes: an image, a text, fields or score bars, with a caption."""

import textwrap
from collections.abc import Sequence
from functools import cache
from typing import Any, NamedTuple

import numpy as np
from matplotlib import font_manager
from matplotlib.axes import Axes
from matplotlib.figure import FigureBase
from matplotlib.patches import Rectangle

from bordercase.base.errors import InputError
from bordercase.base.formatting import percent, printable, shortened
from bordercase.io.images import Picture
from bordercase.report.thumbnails import TINY
from bordercase.report.wording import against_the_scores, field_text, short_name
from bordercase.rows.predictions import Row
from bordercase.schema.classes import Name

INK, FAINT, LINE, PAPER, LIT = "#1c2430", "#566173", "#b4bdca", "#f4f6f9", "#0b6b63"
POINTS, LINE_INCHES, LETTER_INCHES = 8.5, 0.155, 0.072
# In inches.
EDGE, TITLE, GAP, CAPTION = 0.2, 0.55, 0.25, 3 * LINE_INCHES + 0.1
TOP = EDGE + TITLE  # where the drawing starts, below its title
# Tried after Matplotlib's own font, for the scripts that it lacks.
OTHER_FONTS = (
    "Noto Sans CJK JP",
    "Noto Sans Devanagari",
    "Noto Sans Thai",
    "Arial Unicode MS",
    "Microsoft YaHei",
)


class Box(NamedTuple):
    """In inches at the figure's natural size, from the top left."""

    x: float
    y: float
    width: float
    height: float


def axes_in(target: Any, width: float, height: float, margins: bool = False) -> Axes:
    """The axes that `plot` was given, or new ones in its figure or in one of this size."""
    if target is None:
        import matplotlib.pyplot as plt

        target = plt.figure(figsize=(width, height), layout="constrained" if margins else None)
    if isinstance(target, FigureBase):
        target = target.add_subplot() if margins else target.add_axes((0, 0, 1, 1))
    if not isinstance(target, Axes):
        raise InputError(f"plot takes a Matplotlib axes or figure, not {type(target).__name__}.")
    return target


class Canvas:
    """An axes laid out in inches. In one of another size, the type scales with the drawing."""

    def __init__(self, target: Any, width: float, height: float) -> None:
        self.axes = axes_in(target, width, height)
        inches = np.divide(self.axes.bbox.size, self.axes.figure.dpi)
        self.scale = float(min(inches / (width, height)))
        self.axes.set(xlim=(0, width), ylim=(height, 0), aspect="equal", autoscale_on=False)
        self.axes.set_axis_off()
        self.axes.add_patch(Rectangle((0, 0), width, height, color="white", zorder=0))

    def write(
        self, box: Box, lines: Sequence[str], size: float = 1, fold: bool = True, **style: Any
    ) -> None:
        """As much of the lines as fits, as plain text: a `$` starts no formula."""
        letters = letters_in(box, size)
        most = max(1, int(box.height / LINE_INCHES / size + 0.01))
        cut = []
        for line in lines:
            line = printable(" ".join(line[: letters * (most + 1)].split()))
            cut += textwrap.wrap(line, letters) if fold else [shortened(line, letters)]
        text = "\n".join(cut[:most]) + " …" * (len(cut) > most)
        style = {"color": INK, "va": "top", "family": font_families(), "linespacing": 1.3, **style}
        style["fontsize"] = POINTS * size * self.scale
        self.axes.text(box.x, box.y, text, parse_math=False, usetex=False, zorder=5, **style)

    def line(self, points: Sequence[tuple[float, float]], lit: bool = False, **style: Any) -> None:
        colour, width = (LIT, 2.4 * self.scale) if lit else (LINE, self.scale)
        self.axes.plot(*zip(*points, strict=True), color=colour, lw=width, zorder=1 + lit, **style)

    def frame(self, box: Box, fill: str = "white") -> None:
        self.axes.add_patch(
            Rectangle(
                box[:2], box.width, box.height, fc=fill, ec=LINE, lw=0.6 * self.scale, zorder=3
            )
        )

    def bar(self, box: Box, fill: Any) -> None:
        self.axes.add_patch(Rectangle(box[:2], box.width, box.height, fc=fill, zorder=4))

    def picture(self, box: Box, picture: Picture) -> Box:
        """As large as fits, at the top left of the box. Gives the place that it takes."""
        fit = min(box.width / picture.width, box.height / picture.height)
        taken = box._replace(width=fit * picture.width, height=fit * picture.height)
        crisp = max(picture.width, picture.height) <= TINY
        self.axes.imshow(
            picture.image().convert("RGBA"),
            extent=(box.x, box.x + taken.width, box.y + taken.height, box.y),
            interpolation="nearest" if crisp else "antialiased",
            zorder=3,
        )
        return taken

    def item(self, box: Box, row: Row, fields: Sequence[str] | None = None) -> None:
        """The row's item; of `fields`, as many as fit, in that order."""
        item, inside = row.item, Box(box.x + 0.05, box.y + 0.04, box.width - 0.1, box.height - 0.06)
        if item.image:
            self.picture(box, item.image)
            return
        self.frame(box, PAPER)
        if item.text is not None:
            self.write(inside, [item.text])
        elif item.fields:
            lines = [f"{n}: {field_text(item.fields.get(n))}" for n in fields or item.fields]
            self.write(inside, lines, fold=False)
        else:
            self._bars(inside, row)

    def card(self, box: Box, row: Row, noun: str, fields: Sequence[str] = ()) -> None:
        self.item(box, row, fields)
        self.caption(box._replace(y=box.y + box.height + 0.05, height=CAPTION), row, noun)

    def caption(self, box: Box, row: Row, noun: str) -> None:
        [(own, share)] = row.top(1)
        lines = [f"{noun} {row.id}", *[f"but labelled {row.label}"] * row.mistaken]
        if against_the_scores(row):
            threshold = row.rows.threshold
            lines.append(
                "against its scores" if threshold is None else f"threshold {100 * threshold:g}%"
            )
        heading = share_of(row, own, share, letters_in(box))
        self.write(box._replace(height=LINE_INCHES), [heading], 1, False, color=LIT, weight="bold")
        self.write(box._replace(y=box.y + LINE_INCHES), lines, 0.9, False, color=FAINT)

    def _bars(self, box: Box, row: Row) -> None:
        pitch = LINE_INCHES * 1.25
        for n, (name, share) in enumerate(row.top(max(1, min(4, int(box.height / pitch))))):
            y = box.y + n * pitch
            self.bar(Box(box.x, y, box.width * share, LINE_INCHES), "#b5dfd9")
            label = share_of(row, name, share, letters_in(box), "{} {}")
            self.write(Box(box.x, y + 0.015, box.width, LINE_INCHES), [label], fold=False)


def letters_in(box: Box, size: float = 1) -> int:
    return max(4, int(box.width / LETTER_INCHES / size))


def share_of(row: Row, name: Name, share: float, letters: int, form: str = "{} “{}”") -> str:
    """A probability and its class in so many letters."""
    room = max(6, letters - len(form.format(percent(share), "")))
    return form.format(percent(share), short_name(name, row.rows.classes, room))


@cache
def font_families(first: str = "sans-serif") -> list[str]:
    installed = set(font_manager.get_font_names())
    return [first, *(name for name in OTHER_FONTS if name in installed)]


def has_images(row: Row) -> bool:
    return row.rows.items.images is not None


def titled(target: Any, title: str, width: float, height: float, extra: float = 0) -> Canvas:
    width = max(width, 6.5)
    canvas = Canvas(target, width + 2 * EDGE, height + TITLE + extra + 2 * EDGE)
    canvas.write(Box(EDGE, EDGE, width, TITLE + extra), [title], 1.15)
    return canvas
