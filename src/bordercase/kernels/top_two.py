"""Each row's class, runner-up class and margin."""

from typing import NamedTuple

import numpy as np

from bordercase.base.arrays import Array, Floats, Ints
from bordercase.kernels.compile import kernel
from bordercase.kernels.simd import LANES, aligned_zeros, broadcast, if_less, load, store, transpose

# A row is contested when its margin is below this.
CONTESTED = 0.5
# Lines of scratch space for the top two classes and their probabilities, before those of the rows.
BLOCK = 4


class TopTwo(NamedTuple):
    predicted: Ints
    runner_up: Ints
    margin: Floats

    @staticmethod
    def room(rows: int) -> "TopTwo":
        return TopTwo(
            np.empty(rows, np.int32), np.empty(rows, np.int32), np.empty(rows, np.float32)
        )

    def select(self, rows: slice | Array) -> "TopTwo":
        return TopTwo(self.predicted[rows], self.runner_up[rows], self.margin[rows])


def top_two(proba: Floats, into: TopTwo | None = None) -> TopTwo:
    """Ties go to the earlier class, as with NumPy's argmax."""
    top = TopTwo.room(len(proba)) if into is None else into
    _fill_top_two(np.ascontiguousarray(proba), aligned_zeros(BLOCK + proba.shape[1]), *top)
    return top


@kernel
def _fill_top_two(
    proba: Floats, room: Floats, predicted: Ints, runner_up: Ints, margin: Floats
) -> None:
    marks, block = room[:BLOCK].view(np.int32), room[BLOCK:]
    for start in range(0, len(proba), LANES):
        size = min(LANES, len(proba) - start)
        for i in range(LANES):  # the last block is filled up with its last row
            marks[0, i] = min(i, size - 1)
        transpose(proba[start:], marks[0], block)
        first = second = broadcast(-1.0)
        own = other = broadcast(0)
        for c in range(len(block)):
            share = load(block, c)
            other = if_less(first, share, own, if_less(second, share, c, other))
            second = if_less(first, share, first, if_less(second, share, share, second))
            own, first = if_less(first, share, c, own), if_less(first, share, share, first)
        store(marks, 0, own)
        store(marks, 1, other)
        store(room, 2, first)
        store(room, 3, second)
        for i in range(size):
            row = np.uint64(start + i)
            predicted[row], runner_up[row] = marks[0, i], marks[1, i]
            margin[row] = room[2, i] - room[3, i]
