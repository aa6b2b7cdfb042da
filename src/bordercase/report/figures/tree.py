"""Figures of a tree, an explanation and a boundary."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from matplotlib.axes import Axes

from bordercase.base.formatting import counted
from bordercase.report.figures.canvas import (
    CAPTION,
    EDGE,
    GAP,
    TOP,
    Box,
    has_images,
    letters_in,
    share_of,
    titled,
)
from bordercase.report.tree_layout import outline

if TYPE_CHECKING:
    from bordercase.tree.boundary import Boundary
    from bordercase.tree.explanations import Explanation
    from bordercase.tree.tree import Tree

# More than these cannot be read in one figure. The pages have them all.
MOST_CASES, MOST_PAIRS, MOST_STEPS = 60, 10, 6


def tree(tree: Tree, target: Any) -> Axes:
    """From the root on the left to the leaves on the right."""
    nodes = outline(tree, most=MOST_CASES)
    width, height = (0.5, 0.5) if has_images(nodes[0].case) else (2.0, 0.5)
    column, line = width + 1.25 + GAP, height + 0.1
    columns, lines = max(node.depth for node in nodes) + 1, sum(not node.children for node in nodes)
    left_out = len(tree) - len(nodes)
    note = f" The {counted(left_out, 'deepest case')} did not fit." * bool(left_out)
    canvas = titled(target, tree.sentence + note, columns * column, lines * line)
    y = TOP
    starts: dict[int, tuple[float, float]] = {}  # by depth, where the latest case's edges begin
    for node in nodes:
        x, middle = EDGE + node.depth * column, y + height / 2
        if node.depth:
            parent = starts[node.depth - 1]
            fork = x - GAP / 2
            canvas.line([parent, (fork, parent[1]), (fork, middle), (x, middle)])
        starts[node.depth] = x + column - GAP - 0.05, middle
        canvas.frame(Box(x, y, column - GAP - 0.05, height))
        canvas.item(Box(x, y, width, height), node.case)
        canvas.caption(Box(x + width + 0.06, y + 0.02, 1.15, height), node.case, "case")
        y += line * (not node.children)
    return canvas.axes


def explanation(explanation: Explanation, target: Any) -> Axes:
    """The row beside its support and its rival, above the path of its descent."""
    pictured = has_images(explanation.row)
    (width, height), step = ((1.9, 1.9), (0.8, 0.8)) if pictured else ((2.6, 1.2), (1.7, 0.55))
    steps, pitch = explanation.steps, max(step[0], 1.1) + GAP
    shown = list(enumerate(steps, 1))[-MOST_STEPS:]
    below = 0.25 + height + CAPTION + 0.35
    across = max(3 * (width + GAP), len(shown) * pitch)
    canvas = titled(
        target, explanation.sentence, across, below + 0.3 + step[1] + CAPTION, extra=0.3
    )
    top, order = TOP + 0.3, [field.name for field in explanation.fields]
    noun = "training row" if explanation.batch.from_rows else "case"
    roles = {
        "This row": explanation.row,
        "Support (same class)": explanation.support,
        "Rival (second choice)": explanation.rival,
    }
    for n, (role, row) in enumerate(roles.items()):
        x = EDGE + n * (width + GAP)
        heading = role if row else f"{role.split()[0]}: no case"
        canvas.write(Box(x, top, width, 0.2), [heading], 1.05, weight="bold")
        if row:
            canvas.card(Box(x, top + 0.25, width, height), row, noun if n else "row", order)
            box = Box(x, top + below - 0.26, width, 0.16)
            against = share_of(row, *row.top(2)[1], letters_in(box, 0.9), "then {} “{}”")
            canvas.write(box, [against], 0.9, False)
    canvas.write(
        Box(EDGE, top + below, across, 0.2), ["Its path through the tree"], 1.1, weight="bold"
    )
    y = top + below + 0.3
    for n, (number, case) in enumerate(shown):
        x = EDGE + n * pitch
        if n:
            canvas.line(
                [(x - pitch + step[0], y + step[1] / 2), (x - 0.07, y + step[1] / 2)],
                lit=True,
                marker=">",
                markevery=[1],
                ms=5 * canvas.scale,
            )
        canvas.item(Box(x, y, *step), case)
        canvas.caption(Box(x, y + step[1] + 0.05, pitch - 0.1, CAPTION), case, f"{number}. case")
    return canvas.axes


def boundary(boundary: Boundary, target: Any) -> Axes:
    """Two facing rows, one for each class."""
    pairs = boundary.pairs[:MOST_PAIRS]
    width, height = (1.05, 1.05) if pairs and has_images(pairs[0].a) else (2.0, 0.9)
    title = boundary.sentence + f" The first {MOST_PAIRS} are drawn." * (len(pairs) < len(boundary))
    side, across = height + CAPTION + 0.15, len(pairs) * (width + 0.1)
    canvas = titled(target, title, across, 2 * side * bool(pairs))
    noun = "row" if boundary.source == "rows" else "case"
    for n, pair in enumerate(pairs):
        order = [field.name for field in pair.fields]
        for y, row in ((TOP, pair.a), (TOP + side + 0.1, pair.b)):
            canvas.card(Box(EDGE + n * (width + 0.1), y, width, height), row, noun, order)
    if pairs:
        canvas.line(
            [(EDGE, TOP + side - 0.05), (EDGE + across - 0.1, TOP + side - 0.05)], lit=True, ls=":"
        )
    return canvas.axes
