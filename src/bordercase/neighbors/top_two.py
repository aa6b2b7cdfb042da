"""Each row's class, runner-up class and margin."""

from typing import NamedTuple

import numpy as np

from bordercase.data.arrays import Floats, Ints
from bordercase.neighbors.compile import kernel

# A row is contested when its margin is below this.
CONTESTED = 0.5


class TopTwo(NamedTuple):
    predicted: Ints
    runner_up: Ints
    margin: Floats


def top_two(proba: Floats) -> TopTwo:
    """Ties go to the earlier class, as with NumPy's argmax."""
    rows = len(proba)
    top = TopTwo(np.empty(rows, np.int32), np.empty(rows, np.int32), np.empty(rows, np.float32))
    _fill_top_two(np.ascontiguousarray(proba).view(np.int32), *top)
    return top


@kernel
def _fill_top_two(bits: Ints, predicted: Ints, runner_up: Ints, margin: Floats) -> None:
    # Probabilities sort as their bits do. With the class packed below them, the top two come
    # from integer min and max, and no branch depends on the data.
    last = bits.shape[1] - 1
    for i in range(len(bits)):
        first = second = np.int64(-1)
        for c in range(bits.shape[1]):
            key = np.int64(bits[i, c] & 0x7FFFFFFF) << 32 | (last - c)
            second = max(second, min(first, key))
            first = max(first, key)
        predicted[i] = last - (first & 0xFFFFFFFF)
        runner_up[i] = last - (second & 0xFFFFFFFF)
        margin[i] = np.int32(first >> 32).view(np.float32) - np.int32(second >> 32).view(np.float32)
