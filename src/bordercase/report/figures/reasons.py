"""Figures of what decides a prediction: bars for fields, marked words and outlined patches."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

from matplotlib.axes import Axes
from matplotlib.colors import to_rgba
from matplotlib.patches import Rectangle
from rich.cells import cell_len

from bordercase.base.formatting import percent, printable
from bordercase.io.images import Picture
from bordercase.report.figures.canvas import (
    EDGE,
    FAINT,
    GAP,
    LINE_INCHES,
    LIT,
    PAPER,
    TOP,
    Box,
    Canvas,
    font_families,
    titled,
)
from bordercase.report.wording import field_text

if TYPE_CHECKING:
    from bordercase.reasons.boundary import ModelBoundary
    from bordercase.reasons.explanations import ModelExplanation
    from bordercase.reasons.row_details import Alternative, RowDetails

AGAINST, BRIGHT_FOR, BRIGHT_CHANGED = "#c2670a", "#12d6bd", "#ff9d2e"
STRUCK = "struck"  # in the place of a colour, a line through the run
MARKS = {"removed": STRUCK, "added": to_rgba(BRIGHT_CHANGED, 0.5), "kept": None}
# In inches: a picture's side, a column of text or fields, a line of it, and a letter of a text.
SIDE, COLUMN, PITCH, LETTER = 1.75, 4.1, 0.23, 0.074
HEADING = 0.28
MOST_FIELDS, MOST_LINES, MOST_PAIRS = 8, 6, 4


def explanation(one: ModelExplanation, target: Any) -> Axes:
    """What decides on the left, and the changed inputs on the right."""
    width, height = _extent(one.details)
    canvas = titled(target, one.sentence, width, height, extra=0.2)
    _details(canvas, TOP + 0.2, one.details)
    return canvas.axes


def boundary(boundary: ModelBoundary, target: Any) -> Axes:
    """The same for each pair, one below the other."""
    shown = boundary.pair_details[:MOST_PAIRS]
    extents = [_extent(details) for details in shown]
    width = max((width for width, _ in extents), default=0)
    title = boundary.about_pairs + f" The first {MOST_PAIRS} are drawn." * (
        len(shown) < len(boundary)
    )
    canvas = titled(target, title, width, sum(height + 2 * HEADING for _, height in extents))
    y = TOP - 0.1
    for details, sentence, (_, height) in zip(shown, boundary.sentences, extents, strict=False):
        canvas.write(Box(EDGE, y, width, 2 * LINE_INCHES), [sentence])
        _details(canvas, y + 1.4 * HEADING, details)
        y += height + 2 * HEADING
    return canvas.axes


def _extent(details: RowDetails) -> tuple[float, float]:
    if details.patches:
        return 4 * (SIDE + GAP), HEADING + SIDE + 3 * LINE_INCHES
    left = len(_wrapped((each.value, None) for each in details.text)) * bool(details.words)
    left += len(details.strongest(MOST_FIELDS, "field")) + 1
    right = sum(_lines_of(way) + 1.4 for way in details.alternatives)
    return 2 * COLUMN + GAP, HEADING + PITCH * max(left, right, 2)


def _details(canvas: Canvas, top: float, details: RowDetails) -> None:
    x, y = EDGE + (SIDE if details.patches else COLUMN) + GAP, top + HEADING
    for left, heading in ((EDGE, "What decides"), (x, "What would change it")):
        canvas.write(
            Box(left, top + 0.12, SIDE + GAP, HEADING), [heading], 1.1, weight="bold", va="baseline"
        )
    if not details.alternatives:
        canvas.write(Box(x, y, COLUMN, 3 * PITCH), [details.what_would_change], color=FAINT)
    if details.patches:
        _pictures(canvas, y, details)
        return
    below = y
    if details.words:
        colours = (
            to_rgba(BRIGHT_FOR if each.strength > 0 else AGAINST, 0.6 * abs(each.strength))
            for each in details.text
        )
        below = _marked(
            canvas, EDGE, y, zip((each.value for each in details.text), colours, strict=True)
        )
    below = _bars(canvas, below, details)
    key = f"Green speaks for “{details.row.predicted}”, brown for “{details.finding.against}”."
    canvas.write(Box(EDGE, below + 0.06, COLUMN, 2 * LINE_INCHES), [key], 0.9, color=FAINT)
    for way in details.alternatives:
        _verdict(canvas, Box(x, y, COLUMN, PITCH), way)
        y += PITCH
        for edit in way.fields[:MOST_LINES]:
            line = f"{edit['part']}: {field_text(edit['from'])} → {field_text(edit['to'])}"
            canvas.write(Box(x, y, COLUMN, PITCH), [line], fold=False)
            y += PITCH
        y = _marked(canvas, x, y, ((run, MARKS[mark]) for run, mark in way.text)) + 0.4 * PITCH


def _verdict(canvas: Canvas, box: Box, way: Alternative) -> None:
    answer = f"{percent(way.probability)} “{way.becomes}”"
    canvas.write(box, [answer], fold=False, color=AGAINST, weight="bold")


def _bars(canvas: Canvas, y: float, details: RowDetails) -> float:
    half, middle = COLUMN / 4 - 0.1, EDGE + 3 * COLUMN / 4
    for each in details.strongest(MOST_FIELDS, "field"):
        label = f"{each.name}: {field_text(each.value)}"
        canvas.write(Box(EDGE, y, COLUMN / 2 + 0.1, PITCH), [label], fold=False)
        canvas.line([(middle, y - 0.04), (middle, y + PITCH - 0.04)])
        canvas.bar(
            Box(middle, y, half * each.strength, LINE_INCHES), LIT if each.weight > 0 else AGAINST
        )
        y += PITCH
    return y


def _pictures(canvas: Canvas, y: float, details: RowDetails) -> None:
    assert details.item.image
    outlined = [each.value for each in details.patches if each.is_strong]
    _outlined(canvas, Box(EDGE, y, SIDE, SIDE), details.item.image, outlined, BRIGHT_FOR)
    below = Box(EDGE, y + SIDE + 0.05, SIDE, LINE_INCHES)
    canvas.write(
        below, [f"{details.share} “{details.row.predicted}”"], 1, False, color=LIT, weight="bold"
    )
    note = below._replace(y=below.y + LINE_INCHES, height=2 * LINE_INCHES)
    canvas.write(note, ["The outlined patches speak most for it"], 0.9, color=FAINT)
    for n, way in enumerate(details.alternatives, 1):
        x = EDGE + n * (SIDE + GAP)
        assert way.item.image
        _outlined(canvas, Box(x, y, SIDE, SIDE), way.item.image, way.patches, BRIGHT_CHANGED)
        _verdict(canvas, below._replace(x=x), way)
        canvas.write(note._replace(x=x), [way.words], 0.9, color=FAINT)


def _outlined(canvas: Canvas, box: Box, picture: Picture, patches: list[Any], colour: str) -> None:
    x, y, width, height = canvas.picture(box, picture)
    for left, top, across, down in patches:
        corner, sides = (x + left * width, y + top * height), (across * width, down * height)
        style = {"fill": False, "ec": colour, "lw": 1.6 * canvas.scale, "zorder": 4}
        canvas.axes.add_patch(Rectangle(corner, *sides, **style))  # type: ignore[arg-type]


def _marked(canvas: Canvas, x: float, y: float, runs: Iterable[tuple[str, Any]]) -> float:
    """A text in letters of one width, with a colour behind some runs. Gives the y below it."""
    for line in _wrapped(runs):
        canvas.axes.add_patch(Rectangle((x, y - 0.04), COLUMN, PITCH, fc=PAPER, zorder=2))
        for start, run, colour in line:
            box = Box(x + 0.05 + start * LETTER, y, cell_len(run) * LETTER, LINE_INCHES)
            if colour == STRUCK:
                canvas.bar(box._replace(y=y + 0.065, height=0.02), AGAINST)
            elif colour:
                canvas.bar(box._replace(y=y - 0.015), colour)
            style = {"family": font_families("monospace"), "va": "baseline"}
            canvas.write(box._replace(y=y + 0.11, width=COLUMN), [run], 1, False, **style)
        y += PITCH
    return y


def _wrapped(runs: Iterable[tuple[str, Any]]) -> list[list[tuple[int, str, Any]]]:
    """Lines of runs, each run after so many letters."""
    lines: list[list[tuple[int, str, Any]]] = []
    start, room = 0, int((COLUMN - 0.1) / LETTER)
    for run, colour in runs:
        run = printable(run.replace("\n", " "))[:room]
        if not lines or start + cell_len(run.rstrip()) > room:
            lines.append([])
            start = 0
        lines[-1].append((start + len(run) - len(run.lstrip()), run.strip(), colour))
        start += cell_len(run)
    return lines if len(lines) <= MOST_LINES else [*lines[: MOST_LINES - 1], [(0, "…", None)]]


def _lines_of(way: Alternative) -> int:
    return min(len(way.fields), MOST_LINES) + len(_wrapped(way.text))
