"""Two stream models as maps over two features, for pages and figures."""

import io
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from PIL import Image, ImageDraw

from bordercase.report.thumbnails import data_uri

if TYPE_CHECKING:
    from bordercase.stream.monitor.difference import DecisionMap

PIXELS = 384
# The classes' colours come round again after these.
COLOURS = (
    *("#1f6fb5", "#d9730d", "#2b8a3e", "#c92a2a", "#7048b5", "#7a4b2e", "#d6399a", "#0c8599"),
    *("#8f8f00", "#495057", "#3b3bd6", "#a61e4d", "#5c940d", "#b08900", "#087f5b", "#9c36b5"),
)
WHITE, GREY, DARK = range(3)
# The edits that are marked in the third picture.
MARKED = 10
# Up to this many cases get large dots.
FEW_CASES = 200


class Panel(NamedTuple):
    title: str
    image: Image.Image

    @property
    def address(self) -> str:
        self.image.save(buffer := io.BytesIO(), "PNG")
        return data_uri("png", buffer.getvalue())


class Pictures(NamedTuple):
    panels: list[Panel]
    legend: list[tuple[Any, str]]  # the classes that are drawn, with their colours


def map_pictures(models: "DecisionMap", edits: Sequence[Any] = ()) -> Pictures:
    """Three pictures: before, after, and where the models differ."""
    old, new = models.old, models.new
    panels = []
    for title, side in {"Before": old, "After": new}.items():
        image = _painted(np.where(side.cells < 0, WHITE, _shade(side.cells, 0)))
        pen, dot = ImageDraw.Draw(image), 1.5 if len(side.points) > FEW_CASES else 4.5
        for (x, y), shade in zip(_pixels(models, side.points), _shade(side.labels, 2), strict=True):
            pen.ellipse((x - dot, y - dot, x + dot, y + dot), int(shade))
        panels.append(Panel(title, image))
    image = _painted(np.where(old.cells == new.cells, GREY, _shade(new.cells, 1)))
    pen = ImageDraw.Draw(image)
    for edit in (edit for edit in edits[:MARKED] if edit.influence or edit.handed_over):
        [(x, y)] = _pixels(models, [[edit.case.fields.get(n, np.nan) for n in models.features]])
        if np.isfinite(x + y):
            for dx, dy in [(6, 0), (0, 6)] if edit.change == "added" else [(4, 4), (4, -4)]:
                pen.line((x - dx, y - dy, x + dx, y + dy), DARK, 2)
    drawn = np.unique([*np.unique([old.cells, new.cells]), *old.labels, *new.labels])
    legend = [(models.classes[code], COLOURS[code % len(COLOURS)]) for code in drawn[drawn >= 0]]
    return Pictures([*panels, Panel("Where they differ", image)], legend)


def _shade(codes: Any, strength: int) -> Any:
    """The palette's entry for each class: pale, medium or full."""
    return 3 + 3 * (codes % len(COLOURS)) + strength


def _painted(cells: Any) -> Image.Image:
    image = Image.fromarray(np.flipud(cells).astype(np.uint8))
    tints = [
        round(255 - (255 - part) * strength)
        for colour in COLOURS
        for strength in (0.22, 0.6, 1)
        for part in bytes.fromhex(colour[1:])
    ]
    image.putpalette([255, 255, 255, 240, 242, 245, 20, 24, 32, *tints])
    return image.resize((PIXELS, PIXELS), Image.Resampling.NEAREST)


def _pixels(models: "DecisionMap", points: Any) -> Any:
    low, high = np.transpose(models.spans)
    shares = (np.asarray(points, float) - low) / (high - low)
    return (PIXELS - 1) * np.column_stack([shares[:, 0], 1 - shares[:, 1]])
