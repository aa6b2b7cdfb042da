"""The precisions at which probabilities are saved, and which of them a row may have been saved at.

Rounding wipes out the small probabilities that tell unusual rows from ordinary ones, so a rounded
row may be compared only with a holdout that was rounded alike.
"""

import math
from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from bordercase.base.arrays import Array, Floats, Ints
from bordercase.kernels.compile import inlined, kernel
from bordercase.rows.predictions import Predictions
from bordercase.schema.decisions import decided_scores

# A probability of one unit can come out as this share of it, once its row is made to add up to 1.
SHRUNK = 0.8
# A floor that clipping leaves lies below this.
CLIPPED = 2e-3
# Finer steps than this cannot be seen in a 32-bit probability; only the zeros give them away.
FINEST_GRID = 5e-8
# A row was clipped, or had an epsilon added, if its lowest probability is below CLIPPED and another
# is within the ratio PAIR of it, or two are within TRIO. A floor up to CLEAR times as high hides
# that. Higher values take more exact rows for clipped ones, which are flagged less readily.
PAIR, TRIO, CLEAR = np.float32(1.01), np.float32(1.03), 30
# Below LEAST, 32-bit numbers lose their digits. HALF_UNIT is the least 16-bit number above 0.
LEAST, HALF_UNIT = 1e-37, 2.0**-24
EPSILONS = tuple(math.log10(np.finfo(kind).eps) for kind in (np.float32, np.float64))


class Precision(NamedTuple):
    name: str
    unit: float  # the least probability above 0
    floor: float  # what lower probabilities count as, so that they have a logarithm

    @property
    def is_known(self) -> bool:
        return any(self[:2] == each[:2] and 0 < self.floor <= each.floor for each in PRECISIONS)

    def rounded(self, proba: Floats) -> Floats:
        return _rounded(proba, (self,), np.zeros(len(proba), np.int32))

    def applied(self, rows: Predictions) -> Predictions:
        return rounded_rows(rows, (self,), np.zeros(len(rows), np.int32))


def _decimals(*counts: int) -> Iterator[Precision]:
    # The floor is a whole unit, since writers disagree on whether half a unit rounds up or down.
    for count in counts:
        unit = float(f"1e-{count}")
        yield Precision(f"{count} decimal{'s' * (count > 1)}", unit, unit)


EXACT = Precision("exact", 0.0, LEAST)
# The finest first.
PRECISIONS = (
    EXACT,
    *_decimals(16, 14, 12, 10, 9, 8),
    Precision("float16", HALF_UNIT, HALF_UNIT),
    *_decimals(7, 6, 5, 4, 3, 2, 1),
)


def precisions_from(holdout: Floats) -> tuple[Precision, ...]:
    """The holdout's own precision, and then all coarser ones. It cannot vouch for finer ones."""
    lowest = holdout.min()
    if lowest >= CLIPPED or np.count_nonzero(holdout == lowest) < 2:
        return PRECISIONS
    if lowest > 0:  # clipped
        own = sum(each.floor < SHRUNK * lowest for each in PRECISIONS[:-1])
        return PRECISIONS[own:]
    least = holdout.min(where=holdout > 0, initial=1)
    own = sum(SHRUNK * each.unit <= least for each in PRECISIONS) - 1
    # Here both sides come from one writer, and in a forest one vote says more than none.
    first = PRECISIONS[own]._replace(floor=max(PRECISIONS[own].floor / 2, EXACT.floor))
    return (first, *PRECISIONS[own + 1 :])


def rounded_rows(rows: Predictions, precisions: tuple[Precision, ...], levels: Ints) -> Predictions:
    """Each row as it would be read back from a file of the precision at its level."""
    proba = _rounded(rows.proba, precisions, levels)
    if proba is rows.proba:
        return rows
    decisions = rows.decided.argmax(axis=1) if rows.schema.has_decisions else None
    return rows.replace(proba=proba, decided=decided_scores(proba, rows.threshold, decisions))


def likeliest_levels(proba: Floats, precisions: tuple[Precision, ...]) -> Ints:
    """For a row with a zero, the coarsest precision that it may have. For others, the finest."""
    levels = np.zeros(len(proba), np.int32)
    if len(precisions) > 1 and proba.min() == 0:
        _coarsest(np.ascontiguousarray(proba), _steps(precisions), levels)
    return levels


def possible_levels(
    proba: Floats, positions: Ints, tried: Ints, precisions: tuple[Precision, ...]
) -> tuple[Ints, Ints]:
    """Each of these positions with each level that its row may have, but the one `tried`."""
    fits = np.zeros((len(positions), len(precisions)), bool)
    _mark(np.ascontiguousarray(proba), positions, tried, _steps(precisions), fits)
    which, levels = np.divmod(np.flatnonzero(fits).astype(np.int32), np.int32(len(precisions)))
    return positions[which], levels


@lru_cache(maxsize=64)
def _steps(precisions: tuple[Precision, ...]) -> Array:
    return np.array([(each.unit, each.floor) for each in precisions])


def _rounded(proba: Floats, precisions: tuple[Precision, ...], levels: Ints) -> Floats:
    if not precisions[0].unit and not levels.any():
        return proba
    out = np.empty(proba.shape, np.float32)
    _round(np.ascontiguousarray(proba), _steps(precisions), levels, out)
    return out


@kernel
def _round(proba: Floats, steps: Array, levels: Ints, out: Floats) -> None:
    for i in range(len(proba)):
        unit = steps[np.uint32(levels[i]), 0]
        row, rounded = proba[i], out[i]
        if unit and unit != HALF_UNIT:  # the usual case has a loop of its own, which is vectorised
            for c in range(len(row)):
                rounded[c] = _to_grid(row[c], unit)
        else:
            for c in range(len(row)):
                rounded[c] = _to_grid(row[c], HALF_UNIT) if unit else row[c]


@kernel
def _coarsest(proba: Floats, steps: Array, levels: Ints) -> None:
    """Numbers from 0 up are in the order of their bits, and a minimum of integers is vectorised."""
    one = np.float32(1).view(np.int32)
    bits = proba.view(np.int32)
    for i in range(len(bits)):
        row, lowest, next_up = bits[i], one, one
        for c in range(len(row)):
            lowest = min(lowest, row[c])
            next_up = min(next_up, row[c] if row[c] > 0 else one)
        level = len(steps) - 1 if lowest <= 0 else 0
        while level and np.float32(SHRUNK * steps[level, 0]) > np.int32(next_up).view(np.float32):
            level -= 1
        levels[i] = level


@kernel
def _mark(proba: Floats, positions: Ints, tried: Ints, steps: Array, fits: Array) -> None:
    for n in range(len(positions)):
        i = positions[n]
        lowest, next_up, paired, at_bottom = proba[i, 0], np.float32(1), 0, 0
        for c in range(proba.shape[1]):
            lowest = min(lowest, proba[i, c])
        for c in range(proba.shape[1]):
            paired += proba[i, c] <= PAIR * lowest
            at_bottom += proba[i, c] <= TRIO * lowest
            next_up = min(next_up, np.float32(1) if proba[i, c] <= TRIO * lowest else proba[i, c])
        level = paired > 1 or at_bottom > 2
        cut_off = lowest == 0 or (lowest < CLIPPED and (level or _is_usual_floor(lowest)))
        for p in range(1, len(steps)):
            unit, floor = steps[p, 0], steps[p, 1]
            if cut_off:
                fits[n, p] = (
                    np.float32(SHRUNK * unit) <= next_up
                    or np.float32(floor) < np.float32(CLEAR) * lowest
                )
            elif unit > FINEST_GRID and _on_grid(lowest, unit):
                c = 0
                while c < proba.shape[1] and _on_grid(proba[i, c], unit):
                    c += 1
                fits[n, p] = c == proba.shape[1]
        fits[n, 0] = True
        fits[n, tried[i]] = False


@inlined
def _is_usual_floor(lowest: np.float32) -> bool:
    """With few classes, only one of a row's values may be at the floor. Its value tells then."""
    power = math.log10(np.float64(max(lowest, np.float32(LEAST))))
    off = min(abs(power - np.rint(power)), abs(power - EPSILONS[0]), abs(power - EPSILONS[1]))
    return bool(off < math.log10(np.float64(PAIR)))


@inlined
def _on_grid(share: np.float32, unit: float) -> bool:
    return bool(abs(_to_grid(share, unit) - share) <= 2.5e-7 * share)


@inlined
def _to_grid(share: np.float32, unit: float) -> np.float32:
    if unit == HALF_UNIT:  # 16-bit floats have 10 bits below their leading one
        leading = np.int32(np.float32(share).view(np.int32) & 0x7F800000).view(np.float32)
        unit = max(unit, float(leading) / 1024)
    return np.float32(np.rint(np.float64(share) / unit) * unit)
