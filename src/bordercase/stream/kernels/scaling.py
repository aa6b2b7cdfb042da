"""Features brought to one scale, by the cases that the base holds now."""

import math

import numpy as np

from bordercase.data.arrays import Array
from bordercase.neighbors.compile import inlined, kernel, subkernel
from bordercase.neighbors.lanes import ROWS
from bordercase.stream.kernels.base import EMPTY, Base

# Values this many deviations out are left out of the scale, so that a stray 1e9 flattens nothing.
STRAY = 10.0
# Scaled values are cut off here, so that their squares fit a float32.
FARTHEST = 1e12


@inlined
def scaled(base: Base, feature: int, value: float) -> np.float32:
    axis = base.axes[feature]
    if math.isnan(value):
        return np.float32(np.nan)
    if axis.category:  # whole numbers that a float32 holds, and that lie 2 or more apart
        return np.float32(2 * (np.int64(value) & (1 << 23) - 1))
    gap = value - axis.centre
    if axis.spread == 0:
        return np.float32(np.sign(gap) * FARTHEST)
    return np.float32(max(-FARTHEST, min(FARTHEST, gap / axis.spread)))


@subkernel
def rescale(base: Base, values: Array, feature: int, by_range: bool) -> None:
    axis = base.axes[feature]
    if not axis.category:
        centre, spread, low, high = _moments(base, values, feature, -np.inf, np.inf)
        if low > high:
            return
        for _ in range(0 if by_range else 3):
            if max(centre - low, high - centre) <= STRAY * spread:
                break
            inner = _moments(
                base, values, feature, centre - STRAY * spread, centre + STRAY * spread
            )
            if inner[1] == 0:
                break
            centre, spread, low, high = inner
        axis.centre, axis.spread = centre, high - low if by_range else spread
    _place(base, values, feature)


@kernel
def place_all(base: Base, values: Array) -> None:
    for feature in range(len(base.axes)):
        _place(base, values, feature)


@subkernel
def _place(base: Base, values: Array, feature: int) -> None:
    for slot in range(base.rule[0].used):
        point = scaled(base, feature, values[slot, feature])
        base.points[slot // ROWS, feature, slot % ROWS] = point


@subkernel
def _moments(
    base: Base, values: Array, feature: int, least: float, most: float
) -> tuple[float, float, float, float]:
    """The mean, deviation, lowest and highest of the values from `least` to `most`."""
    count, origin, total, squares, low, high = 0, 0.0, 0.0, 0.0, np.inf, -np.inf
    for slot in range(base.rule[0].used):
        value = values[slot, feature]
        if base.rows[slot] != EMPTY and least <= value <= most:
            if count == 0:
                origin = value  # sums around a large mean would lose the deviation
            count, low, high = count + 1, min(low, value), max(high, value)
            total, squares = total + (value - origin), squares + (value - origin) ** 2
    mean = total / count
    return origin + mean, math.sqrt(max(0.0, squares / count - mean**2)), low, high
