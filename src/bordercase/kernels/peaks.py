"""The search among the scores of many classes.

There the root has a child for nearly every class, and a row's top two scores rule out most of them.
With a and b those scores, and no score negative, the row's product with a case c lies between
a c[top] and a c[top] + b (sum(c) - c[top]). Every case that is left is measured.
"""

from typing import Any

import numpy as np

from bordercase.base.arrays import Floats, Ints
from bordercase.kernels.along import squared_gap
from bordercase.kernels.bits import lowest_bit
from bordercase.kernels.compile import inlined, kernel
from bordercase.kernels.distance import FAR, NEARER
from bordercase.kernels.flat import FINAL, FlatTree, Found
from bordercase.kernels.fork import Fork
from bordercase.kernels.lanes import ROWS, add_product, load, spread, where_at_most
from bordercase.kernels.links import NONE
from bordercase.kernels.top_two import TopTwo

# Covers the rounding of the bounds, and of the squared distances that they stand for.
ROUNDING = 1e-4


def search_by_peaks(tree: FlatTree, points: Floats, top: TopTwo, found: Found) -> None:
    lists = (*tree.children, *tree.members)
    _search(tree.points, tuple(tree.shortcut or ()), lists, points, top[:2], found.records)


@kernel
def _search(
    spots: Floats,
    tables: tuple[Any, ...],
    lists: tuple[Ints, ...],
    points: Floats,
    classes: tuple[Ints, ...],
    records: Ints,
) -> None:
    fork, away = Fork(*tables), records.view(np.float32)[:, 3:]
    for i in range(len(points)):
        for role in range(FINAL + 1):
            descending = role == FINAL
            first, after = (lists[0], lists[1]) if descending else (lists[2], lists[3])
            best, least = NONE, FAR
            if descending:
                best, least = _first_step(points, i, spots, fork, classes[0][i], classes[1][i])
                case = first[best] if best else NONE
            else:
                case = first[classes[role][i]]
            parent = best
            while case != NONE:
                squared = squared_gap(points, i, spots, case)
                nearer = squared < least * NEARER
                best, least = case if nearer else best, squared if nearer else least
                case = after[np.uint32(case)]
                if case == NONE and descending and best != parent:
                    parent, case = best, first[best]
            records[i, role], away[i, role] = best, np.sqrt(least)


@inlined
def _first_step(
    points: Floats, i: int, spots: Floats, fork: Fork, own: int, other: int
) -> tuple[int, np.float32]:
    """The nearest of the root and its children. The bounds leave out the row's squared length."""
    a, b, lines = points[i, own], points[i, other], len(fork.squares)
    bar = spread(fork.leaders[own, 1] - 2 * a * fork.leaders[own, 0] + ROUNDING)
    best, least = 0, squared_gap(points, i, spots, 0)
    for line in range(lines):
        lower = add_product(load(fork.squares, line), load(fork.sums, line), spread(-2 * b))
        lower = add_product(lower, load(fork.scores, own * lines + line), spread(2 * (b - a)))
        left = where_at_most(lower, bar)
        while left:
            case, left = fork.children[line * ROWS + lowest_bit(left)], left & (left - 1)
            squared = squared_gap(points, i, spots, case)
            if squared < least * NEARER:
                best, least = case, squared
    return best, least
