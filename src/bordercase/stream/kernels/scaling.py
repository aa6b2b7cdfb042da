"""Features brought to one scale, by the cases that the base holds now."""

import math

import numpy as np

from bordercase.base.arrays import Array
from bordercase.kernels.compile import inlined, kernel, subkernel
from bordercase.kernels.simd import LANES
from bordercase.stream.kernels.base import EMPTY, Base

# A value this many times the middle half's width beyond it is left out of the scale, so that a
# -9999 for "unknown" flattens nothing. It takes FEWEST distinct values to tell.
STRAY, FEWEST = 30.0, 4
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
def rescale(base: Base, values: Array, feature: int, by_range: bool, sample: Array) -> None:
    """`sample` is scratch space."""
    least, most = (-np.inf, np.inf) if by_range else _fences(base, values, feature, sample)
    centre, spread, low, high = _moments(base, values, feature, least, most)
    if low <= high:
        axis = base.axes[feature]
        axis.centre, axis.spread = centre, high - low if by_range else spread
        _place(base, values, feature)


@inlined
def _fences(base: Base, values: Array, feature: int, sample: Array) -> tuple[float, float]:
    """Far outside the middle half of the distinct values of some evenly spaced cases."""
    count, used = 0, base.rule[0].used
    for slot in range(0, used, (used + len(sample) - 1) // len(sample)):
        value, at = values[slot, feature], 0
        while at < count and sample[at] < value:
            at += 1
        if not math.isnan(value) and (at == count or sample[at] != value):
            for j in range(count, at, -1):
                sample[j] = sample[j - 1]
            sample[at], count = value, count + 1
    if count < FEWEST:
        return -np.inf, np.inf
    low, high = sample[count // 4], sample[count - 1 - count // 4]
    return low - STRAY * (high - low), high + STRAY * (high - low)


@kernel
def place_all(base: Base, values: Array) -> None:
    for feature in range(len(base.axes)):
        _place(base, values, feature)


@subkernel
def _place(base: Base, values: Array, feature: int) -> None:
    for slot in range(base.rule[0].used):
        point = scaled(base, feature, values[slot, feature])
        base.points[slot // LANES, feature, slot % LANES] = point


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
