"""The precisions at which probabilities are saved, and which of them a row may have come from.

Rounding wipes out the small probabilities that tell strange rows from plain ones, so a rounded row
may be compared only with a holdout that was rounded alike.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from bordercase.data.arrays import Array, Floats, Ints, Mask
from bordercase.data.predictions import Predictions
from bordercase.data.scores import shift_to_threshold

# A probability of one unit can come out as this share of it, once its row is made to add up to 1.
SHRUNK = 0.8
# Finer steps than this cannot be seen in a 32-bit probability; only the zeros give them away.
FINEST_GRID = 5e-8
# A row was clipped, or had an epsilon added, if its lowest probability is below CLIPPED and another
# is within the ratio PAIR of it, or two are within TRIO. A floor up to CLEAR times as high hides
# that. Higher values take more exact rows for clipped ones, which are flagged less readily.
CLIPPED, PAIR, TRIO, CLEAR = 2e-3, np.float32(1.01), np.float32(1.03), 30


class Precision(NamedTuple):
    name: str
    unit: float  # the least probability above 0
    floor: float  # what lower probabilities count as, so that they have a logarithm

    @property
    def is_known(self) -> bool:
        return any(self[:2] == each[:2] and 0 < self.floor <= each.floor for each in PRECISIONS)

    def rounded(self, proba: Floats) -> Floats:
        if self.name == "exact":
            return proba
        if self.name == "float16":
            return proba.astype(np.float16).astype(np.float32)
        return (np.rint(proba.astype(np.float64) / self.unit) * self.unit).astype(np.float32)

    def applied(self, rows: Predictions) -> Predictions:
        """The rows as they would be read back from a file of this precision."""
        proba = self.rounded(rows.proba)
        if proba is rows.proba:
            return rows
        decided = proba if rows.threshold is None else shift_to_threshold(proba, rows.threshold)
        return rows.replace(proba=proba, decided=decided)


def _decimals(*counts: int) -> Iterator[Precision]:
    # The floor is a whole unit, since writers disagree on whether half a unit rounds up or down.
    for count in counts:
        unit = float(f"1e-{count}")
        yield Precision(f"{count} decimal{'s' * (count > 1)}", unit, unit)


# Below this floor, 32-bit numbers lose their digits.
EXACT = Precision("exact", 0.0, 1e-37)
# The finest first.
PRECISIONS = (
    EXACT,
    *_decimals(16, 14, 12, 10, 9, 8),
    Precision("float16", 2.0**-24, 2.0**-24),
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


def possible(proba: Floats, precisions: Sequence[Precision]) -> Iterator[Ints]:
    """For each precision, the positions of the rows that may have been saved at it."""
    lowest = proba.min(axis=1)
    at_bottom = proba <= TRIO * lowest[:, None]
    tied = np.count_nonzero(proba <= PAIR * lowest[:, None], axis=1) > 1
    level = tied | (np.count_nonzero(at_bottom, axis=1) > 2)
    cut_off = (lowest == 0) | ((level | _is_usual_floor(lowest)) & (lowest < CLIPPED))
    next_up = np.where(at_bottom, np.float32(1), proba).min(axis=1)
    for each in precisions:
        fits = cut_off & ((SHRUNK * each.unit <= next_up) | (each.floor < CLEAR * lowest))
        if each.unit > FINEST_GRID:
            whole = np.flatnonzero(~cut_off & _on_grid(lowest, each))
            fits[whole] = _on_grid(proba[whole], each).all(axis=1)
        yield np.flatnonzero(fits)


def _is_usual_floor(lowest: Floats) -> Mask:
    """With few classes, only one of a row's values may be at the floor. Its value tells then."""
    logs = np.log10(np.maximum(lowest, np.float32(EXACT.floor)))
    floors = [np.rint(logs), *(np.log10(np.finfo(kind).eps) for kind in (np.float32, np.float64))]
    return np.asarray(np.any([np.abs(logs - floor) < np.log10(PAIR) for floor in floors], axis=0))


def _on_grid(proba: Array, precision: Precision) -> Mask:
    return np.asarray(np.abs(precision.rounded(proba) - proba) <= 2.5e-7 * proba)
