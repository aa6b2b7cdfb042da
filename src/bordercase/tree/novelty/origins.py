"""The precisions that a row may have been saved at."""

import math
from collections.abc import Iterator, Sequence

import numpy as np

from bordercase.base.arrays import Array, Floats, Ints
from bordercase.kernels.compile import inlined, kernel
from bordercase.tree.novelty.precision import CLIPPED, EXACT, SHRUNK, Precision

# Finer steps than this cannot be seen in a 32-bit probability; only the zeros give them away.
FINEST_GRID = 5e-8
# A row was clipped, or had an epsilon added, if its lowest probability is below CLIPPED and another
# is within the ratio PAIR of it, or two are within TRIO. A floor up to CLEAR times as high hides
# that. Higher values take more exact rows for clipped ones, which are flagged less readily.
PAIR, TRIO, CLEAR = np.float32(1.01), np.float32(1.03), 30
LEAST, HALF_UNIT = np.float32(EXACT.floor), 2.0**-24
EPSILONS = tuple(math.log10(np.finfo(kind).eps) for kind in (np.float32, np.float64))


def possible(proba: Floats, precisions: Sequence[Precision]) -> Iterator[Ints]:
    """For each precision, the positions of the rows that may have been saved at it."""
    fits = np.zeros((len(precisions), len(proba)), bool)
    steps = np.array([(each.unit, each.floor) for each in precisions])
    _mark(np.ascontiguousarray(proba), steps, fits)
    return map(np.flatnonzero, fits)


@kernel
def _mark(proba: Floats, steps: Array, fits: Array) -> None:
    for i in range(len(proba)):
        lowest, next_up, paired, at_bottom = proba[i, 0], np.float32(1), 0, 0
        for c in range(proba.shape[1]):
            lowest = min(lowest, proba[i, c])
        for c in range(proba.shape[1]):
            paired += proba[i, c] <= PAIR * lowest
            at_bottom += proba[i, c] <= TRIO * lowest
            next_up = min(next_up, np.float32(1) if proba[i, c] <= TRIO * lowest else proba[i, c])
        level = paired > 1 or at_bottom > 2
        cut_off = lowest == 0 or (lowest < CLIPPED and (level or _is_usual_floor(lowest)))
        for p in range(len(steps)):
            unit, floor = steps[p, 0], steps[p, 1]
            if cut_off:
                fits[p, i] = (
                    np.float32(SHRUNK * unit) <= next_up
                    or np.float32(floor) < np.float32(CLEAR) * lowest
                )
            elif unit > FINEST_GRID and _on_grid(lowest, unit):
                c = 0
                while c < proba.shape[1] and _on_grid(proba[i, c], unit):
                    c += 1
                fits[p, i] = c == proba.shape[1]


@inlined
def _is_usual_floor(lowest: np.float32) -> bool:
    """With few classes, only one of a row's values may be at the floor. Its value tells then."""
    power = math.log10(np.float64(max(lowest, LEAST)))
    off = min(abs(power - np.rint(power)), abs(power - EPSILONS[0]), abs(power - EPSILONS[1]))
    return bool(off < math.log10(np.float64(PAIR)))


@inlined
def _on_grid(share: np.float32, unit: float) -> bool:
    if unit == HALF_UNIT:  # 16-bit floats have 10 bits below their leading one
        leading = np.int32(np.float32(share).view(np.int32) & 0x7F800000).view(np.float32)
        unit = max(unit, float(leading) / 1024)
    return bool(abs(np.float32(np.rint(share / unit) * unit) - share) <= 2.5e-7 * share)
