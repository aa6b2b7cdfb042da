"""A tree's shape: for each case, the position of its parent."""

from typing import NamedTuple

import numpy as np

from bordercase.base.arrays import Ints
from bordercase.kernels.tree_arrays import NONE


class Shape(NamedTuple):
    """What a builder returns."""

    positions: Ints  # of the cases, in the row source
    parents: Ints  # NONE for the root


NO_SHAPE = Shape(np.empty(0, int), np.empty(0, int))


def breadth_first(shape: Shape) -> Shape:
    """The same tree with the root first and then level by level. Siblings keep their order."""
    children = children_of(shape.parents)
    order = children[NONE]
    for case in order:  # grows as it is walked
        order.extend(children[case])
    new_position = np.full(len(shape.parents) + 1, NONE, np.int32)
    new_position[order] = np.arange(len(order))
    return Shape(shape.positions[order], new_position[shape.parents[order]])


def found_among(shape: Shape, positions: Ints) -> list[int]:
    """For each case, its place among these positions, or NONE."""
    place = {position: at for at, position in enumerate(positions.tolist())}
    return [place.get(position, NONE) for position in shape.positions.tolist()]


def children_of(parents: Ints) -> list[list[int]]:
    """Each case's children; and last, at NONE, the root."""
    children: list[list[int]] = [[] for _ in range(len(parents) + 1)]
    for case, parent in enumerate(parents.tolist()):
        children[parent].append(case)
    return children


def path_to(parents: Ints, case: int) -> list[int]:
    """The cases from the root down to `case`."""
    path = []
    while case != NONE:
        path.append(int(case))
        case = parents[case]
    return path[::-1]
