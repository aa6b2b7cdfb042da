"""The arrays that explaining fills for each row, and the step that fills them for a chunk."""

from typing import NamedTuple

import numpy as np

from bordercase.base.arrays import Array, Mask
from bordercase.kernels.top_two import TopTwo, top_two
from bordercase.kernels.tree_arrays import Found
from bordercase.rows.predictions import Chunk
from bordercase.sources.per_row import Arrays
from bordercase.tree.case_tree import CaseTree


class Searched(NamedTuple):
    """What is found for each row."""

    top: TopTwo
    found: Found
    bases: Array  # what it was compared by, as a position in the examples' bases
    outlying: Mask  # whether one of its fields lies far outside those of the cases

    @staticmethod
    def room(rows: int) -> Arrays:
        zeros = np.zeros(rows, np.int8), np.zeros(rows, bool)
        return *TopTwo.room(rows), *Found.room(rows), *zeros

    @staticmethod
    def of(arrays: Arrays) -> "Searched":
        return Searched(TopTwo(*arrays[:-3]), Found(arrays[-3]), arrays[-2], arrays[-1])


def search_chunk(tree: CaseTree, chunk: Chunk, into: Arrays) -> None:
    top, found, bases, outlying = Searched.of(into)
    tree.match(chunk.rows, top_two(chunk.rows.decided, top), found, bases)
    for mask in tree.space.outlying(chunk.rows).values():
        outlying |= mask
