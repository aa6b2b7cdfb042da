"""A tree as flat arrays, and what a search of it finds."""

from typing import NamedTuple

import numpy as np

from bordercase.base.arrays import Floats, Ints
from bordercase.kernels.coarse import Coarse, coarse_of
from bordercase.kernels.distance import as_padded
from bordercase.kernels.fork import Fork, fork_of
from bordercase.kernels.links import Lists, lists_of

SUPPORT, RIVAL, FINAL = range(3)
# From this many scores, or other coordinates, a shortcut is faster than searching rows in blocks.
MANY_SCORES, WIDE = 40, 160


class FlatTree(NamedTuple):
    """Cases in breadth-first order, the root first."""

    points: Floats  # padded
    classes: Ints
    parents: Ints
    children: Lists
    members: Lists  # by class
    shortcut: Fork | Coarse | None  # what spares the search most distances between wide points


class Found(NamedTuple):
    """For each row, the cases in the three roles and the distances to them."""

    records: Ints  # a row's six values stand together, since rows are written out of order

    @staticmethod
    def room(rows: int) -> "Found":
        return Found(np.empty((rows, 6), np.int32))

    @property
    def cases(self) -> Ints:
        """A line for each of SUPPORT, RIVAL and FINAL. NONE where the class has no case."""
        return self.records.T[:3]

    @property
    def distances(self) -> Floats:
        """Likewise. Infinite where the class has no case."""
        return self.records.view(np.float32).T[3:]


def flat_tree(
    points: Floats, classes: Ints, parents: Ints, class_count: int, of_scores: bool = False
) -> FlatTree:
    """`of_scores` promises that rows will be searched for by their probabilities."""
    children, members = lists_of(parents, len(parents) + 1), lists_of(classes, class_count)
    shortcut: Fork | Coarse | None = None
    if of_scores and points.shape[1] >= MANY_SCORES:
        shortcut = fork_of(points, parents)
    elif points.shape[1] >= WIDE:
        shortcut = coarse_of(points)
    return FlatTree(
        as_padded(points), classes, parents.astype(np.int32), children, members, shortcut
    )
