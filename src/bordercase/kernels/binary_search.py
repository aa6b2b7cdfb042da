"""Many binary searches at once, several times as fast as `np.searchsorted` on unsorted values."""

import numpy as np

from bordercase.base.arrays import Array, Ints
from bordercase.kernels.compile import kernel


@kernel
def skip_higher(descending: Array, span: int, values: Array, places: Ints) -> None:
    """Move each place past those of its next `span` numbers that are at least its value.

    All searches take a step together, so that none waits for its memory or mispredicts a branch.
    """
    while span > 0:
        step = (span + 1) // 2
        for i in range(len(values)):
            places[i] += step * (descending[np.uint32(places[i] + step - 1)] >= values[i])
        span -= step
