"""Features brought to one scale, by the cases that the base holds now."""

import math

import numpy as np

from bordercase.base.arrays import Array
from bordercase.kernels.compile import inlined, kernel, subkernel
from bordercase.kernels.simd import LANES
from bordercase.stream.learner.arrays import EMPTY, CaseArrays

# A value this many interquartile ranges beyond the quartiles is left out of the scale, so that a
# -9999 for "unknown" flattens nothing. It takes MIN_DISTINCT values to tell.
OUTLIER_RANGES, MIN_DISTINCT = 30.0, 4
# Scaled values are clipped here, so that their squares fit a float32.
MAX_SCALED = 1e12


@inlined
def scaled(cases: CaseArrays, j: int, value: float) -> np.float32:
    """A value of feature `j` as distances use it."""
    feature = cases.features[j]
    if math.isnan(value):
        return np.float32(np.nan)
    if feature.is_category:  # whole numbers that a float32 holds, and that lie 2 or more apart
        return np.float32(2 * (np.int64(value) & (1 << 23) - 1))
    gap = value - feature.centre
    if feature.scale == 0:
        return np.float32(np.sign(gap) * MAX_SCALED)
    return np.float32(max(-MAX_SCALED, min(MAX_SCALED, gap / feature.scale)))


@kernel
def scale_features(cases: CaseArrays, values: Array) -> None:
    """Fill in the cases' points."""
    for j in range(values.shape[1]):
        scale_feature(cases, values, j)


@subkernel
def scale_feature(cases: CaseArrays, values: Array, j: int) -> None:
    for slot in range(cases.voting[0].slots_used):
        cases.points[slot // LANES, j, slot % LANES] = scaled(cases, j, values[slot, j])


@subkernel
def refit_scale(cases: CaseArrays, values: Array, j: int, by_range: bool, sample: Array) -> None:
    """Standardise feature `j` anew, or scale it by its range. `sample` is scratch space."""
    least, most = (-np.inf, np.inf) if by_range else _outlier_fences(cases, values, j, sample)
    count, origin, total, squares, low, high = 0, 0.0, 0.0, 0.0, np.inf, -np.inf
    for slot in range(cases.voting[0].slots_used):
        value = values[slot, j]
        if cases.rows[slot] != EMPTY and least <= value <= most:
            if count == 0:
                origin = value  # sums around a large mean would lose the deviation
            count, low, high = count + 1, min(low, value), max(high, value)
            total, squares = total + (value - origin), squares + (value - origin) ** 2
    if count:
        feature, mean = cases.features[j], total / count
        feature.centre = origin + mean
        feature.scale = high - low if by_range else math.sqrt(max(0.0, squares / count - mean**2))
        scale_feature(cases, values, j)


@inlined
def _outlier_fences(cases: CaseArrays, values: Array, j: int, sample: Array) -> tuple[float, float]:
    """From the distinct values of some evenly spaced cases, which are sorted into `sample`."""
    count, used = 0, cases.voting[0].slots_used
    for slot in range(0, used, (used + len(sample) - 1) // len(sample)):
        value, at = values[slot, j], 0
        while at < count and sample[at] < value:
            at += 1
        if not math.isnan(value) and (at == count or sample[at] != value):
            for later in range(count, at, -1):
                sample[later] = sample[later - 1]
            sample[at], count = value, count + 1
    if count < MIN_DISTINCT:
        return -np.inf, np.inf
    low, high = sample[count // 4], sample[count - 1 - count // 4]
    return low - OUTLIER_RANGES * (high - low), high + OUTLIER_RANGES * (high - low)
