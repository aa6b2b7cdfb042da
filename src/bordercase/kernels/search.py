"""For each row: its support, its rival, and the case where its descent ends.

Three searches follow the one rule of `search_rule`. The width of the points picks the fastest.
"""

from collections.abc import Callable

import numpy as np

from bordercase.base.arrays import Array, Floats, Ints
from bordercase.kernels.block_search import block_search
from bordercase.kernels.bounded_search import RootChildren, bounded_search, root_children
from bordercase.kernels.distance import as_padded, at_unit_length
from bordercase.kernels.quantized_search import Quantized, quantize, quantized_search
from bordercase.kernels.top_two import TopTwo
from bordercase.kernels.tree_arrays import NONE, FlatTree, Found, lists_of

# From this many scores, or other coordinates, a shortcut is faster than searching rows in blocks.
MANY_SCORES, WIDE = 40, 120
# Coordinates that are made at once, so that they are still in the cache when they are searched.
BLOCK_CELLS = 1 << 19


def flat_tree(
    points: Floats, classes: Ints, parents: Ints, class_count: int, of_scores: bool = False
) -> FlatTree:
    """`of_scores` promises that rows will be searched for by their probabilities."""
    children, members = lists_of(parents, len(parents) + 1), lists_of(classes, class_count)
    shortcut: RootChildren | Quantized | None = None
    if of_scores and points.shape[1] >= MANY_SCORES:
        shortcut = root_children(points, parents)
    elif points.shape[1] >= WIDE:
        shortcut = quantize(points)
    return FlatTree(
        as_padded(points), classes, parents.astype(np.int32), children, members, shortcut
    )


def flat_classes(points: Floats, classes: Ints, class_count: int, present: Ints) -> FlatTree:
    """Cases without edges: a search finds only supports and rivals, among the `present` ones."""
    tree = flat_tree(points, classes, np.full(len(points), NONE), class_count)
    nobody = lists_of(tree.parents, len(points) + 1, present[:0])
    return tree._replace(children=nobody, members=lists_of(classes, class_count, present))


def search(
    tree: FlatTree, points: Array, top: TopTwo, into: Found | None = None, unit: bool = False
) -> Found:
    """With `unit`, the points are brought to unit length first.

    The tree alone decides the way, so that a row's result is the same in any chunk.
    """
    found = Found.room(len(points)) if into is None else into
    if isinstance(tree.shortcut, Quantized):  # it scales a row while that is in the cache
        quantized_search(tree, points, top, found, unit)
    elif unit:
        search_in_blocks(tree, lambda rows: at_unit_length(points[rows]), top, found)
    else:
        way = block_search if tree.shortcut is None else bounded_search
        way(tree, np.ascontiguousarray(points), top, found)
    return found


def search_in_blocks(
    tree: FlatTree, points_of: Callable[[slice], Floats], top: TopTwo, into: Found | None = None
) -> Found:
    """For points that have to be made first, which `points_of` does for some of the rows."""
    count, step = len(top.margin), max(1, BLOCK_CELLS // tree.points.shape[1])
    found = Found.room(count) if into is None else into
    for rows in (slice(start, start + step) for start in range(0, count, step)):
        search(tree, points_of(rows), top.select(rows), Found(found.records[rows]))
    return found
