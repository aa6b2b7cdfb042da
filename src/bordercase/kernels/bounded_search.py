"""The search among the scores of many classes.

There the root has a child for nearly every class, and a row's top two scores rule out most of them.
With a and b those scores, and no score negative, the row's product with a case c lies between
a c[top] and a c[top] + b (sum(c) - c[top]). Every case that is left is measured.
"""

from typing import Any, NamedTuple

import numpy as np

from bordercase.base.arrays import Floats, Ints
from bordercase.kernels.compile import inlined, kernel
from bordercase.kernels.search_rule import Best, exhaustive_search, keep_nearer, role_finder
from bordercase.kernels.simd import (
    LANES,
    add_product,
    broadcast,
    load,
    lowest_bit,
    where_at_most,
    wide_squared_distance,
)
from bordercase.kernels.top_two import TopTwo
from bordercase.kernels.tree_arrays import FlatTree, Found, Lists

# Covers the rounding of the bounds, and of the squared distances that they stand for.
ROUNDING = 1e-4
ROOT = 0


class RootChildren(NamedTuple):
    """Each table has a lane for each child of the root, and NaN squares in the lanes left over."""

    children: Ints
    squares: Floats  # squared lengths
    sums: Floats
    scores: Floats  # all the lines of the first class, then those of the next
    leaders: Floats  # for each class, the highest score that a child has, and its squared length


def root_children(points: Floats, parents: Ints) -> RootChildren:
    children = np.flatnonzero(parents == ROOT).astype(np.int32)
    table = np.zeros((2 + points.shape[1], (len(children) // LANES + 1) * LANES), np.float32)
    squares, sums, scores, own = table[0], table[1], table[2:], points[children]
    scores[:, : len(own)], sums[: len(own)] = own.T, own.sum(axis=1)
    squares[: len(own)], squares[len(own) :] = np.einsum("ij,ij->i", own, own), np.nan
    leaders = np.stack([scores.max(axis=1), squares[scores.argmax(axis=1)]], axis=1)
    squares, sums, scores = (each.reshape(-1, LANES) for each in (squares, sums, scores))
    return RootChildren(children, squares, sums, scores, leaders)


def bounded_search(tree: FlatTree, points: Floats, top: TopTwo, found: Found) -> None:
    lists = (*tree.children, *tree.members)
    _search(tree.points, tuple(tree.shortcut or ()), lists, points, top[:2], found.records)


# The points and the row's position in them, the cases, the root's children, and its two classes.
Query = tuple[Floats, int, Floats, RootChildren, int, int]


@inlined
def _measure(query: tuple[Floats, int, Floats], case: int) -> Any:
    return wide_squared_distance(query[0], query[1], query[2], case)


_search_whole_list = exhaustive_search(_measure)


@inlined
def _search_list(query: Query, lists: Lists, owner: int, best: Best) -> Best:
    """The bounds leave out the row's squared length, which is the same for every case."""
    points, i, cases, root, own, other = query
    if best[0] != ROOT:  # the root holds the role only when the descent stands there
        return _search_whole_list((points, i, cases), lists, owner, best)
    a, b, lines = points[i, own], points[i, other], len(root.squares)
    upper = broadcast(root.leaders[own, 1] - 2 * a * root.leaders[own, 0] + ROUNDING)
    for line in range(lines):
        lower = add_product(load(root.squares, line), load(root.sums, line), -2 * b)
        lower = add_product(lower, load(root.scores, own * lines + line), 2 * (b - a))
        left = where_at_most(lower, upper)
        while left:
            case, left = root.children[line * LANES + lowest_bit(left)], left & (left - 1)
            best = keep_nearer(best, case, wide_squared_distance(points, i, cases, case))
    return best


_find = role_finder(_search_list)


@kernel
def _search(
    cases: Floats,
    tables: tuple[Any, ...],
    lists: tuple[Ints, ...],
    points: Floats,
    classes: tuple[Ints, ...],
    records: Ints,
) -> None:
    children, members = Lists(lists[0], lists[1]), Lists(lists[2], lists[3])
    root, distances = RootChildren(*tables), records.view(np.float32)[:, 3:]
    for i in range(len(points)):
        predicted, runner_up = classes[0][i], classes[1][i]
        query = points, i, cases, root, predicted, runner_up
        for role in range(3):
            case, squared, _ = _find(query, children, members, role, predicted, runner_up)
            records[i, role], distances[i, role] = case, np.sqrt(squared)
