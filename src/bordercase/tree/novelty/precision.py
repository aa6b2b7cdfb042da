"""The precisions at which probabilities are saved.

Rounding wipes out the small probabilities that tell strange rows from plain ones, so a rounded row
may be compared only with a holdout that was rounded alike.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from bordercase.base.arrays import Floats
from bordercase.rows.predictions import Predictions
from bordercase.schema.decisions import decided_scores

# A probability of one unit can come out as this share of it, once its row is made to add up to 1.
SHRUNK = 0.8
# A floor that clipping leaves lies below this.
CLIPPED = 2e-3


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
        units = np.divide(proba, self.unit, dtype=np.float64)
        return np.multiply(np.rint(units, out=units), self.unit, out=np.empty_like(proba))

    def applied(self, rows: Predictions) -> Predictions:
        """The rows as they would be read back from a file of this precision."""
        proba = self.rounded(rows.proba)
        if proba is rows.proba:
            return rows
        decisions = rows.decided.argmax(axis=1) if rows.schema.has_decisions else None
        return rows.replace(proba=proba, decided=decided_scores(proba, rows.threshold, decisions))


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
