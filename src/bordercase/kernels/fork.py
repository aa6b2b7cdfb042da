"""The root's children in a tree of scores, laid out so that a row can bound all their distances."""

from typing import NamedTuple

import numpy as np

from bordercase.base.arrays import Floats, Ints
from bordercase.kernels.lanes import ROWS


class Fork(NamedTuple):
    """Each table has a lane for each child, and NaN squares in the lanes left over."""

    children: Ints
    squares: Floats  # squared lengths
    sums: Floats
    scores: Floats  # all the lines of the first class, then those of the next
    leaders: Floats  # for each class, the highest score that a child has, and its squared length


def fork_of(points: Floats, parents: Ints) -> Fork:
    children = np.flatnonzero(parents == 0).astype(np.int32)
    table = np.zeros((2 + points.shape[1], (len(children) // ROWS + 1) * ROWS), np.float32)
    squares, sums, scores, own = table[0], table[1], table[2:], points[children]
    scores[:, : len(own)], sums[: len(own)] = own.T, own.sum(axis=1)
    squares[: len(own)], squares[len(own) :] = np.einsum("ij,ij->i", own, own), np.nan
    leaders = np.stack([scores.max(axis=1), squares[scores.argmax(axis=1)]], axis=1)
    squares, sums, scores = (each.reshape(-1, ROWS) for each in (squares, sums, scores))
    return Fork(children, squares, sums, scores, leaders)
