"""What the labels of a row's neighbours in the features say of its class."""

from dataclasses import dataclass

import numpy as np

from bordercase.base.arrays import Array, Floats, Ints
from bordercase.kernels.compile import kernel
from bordercase.kernels.distance import at_unit_length
from bordercase.rows.predictions import Predictions

# More neighbours outvote more wrong labels among them, and blur small classes.
NEIGHBOURS = 20
# The rank at which a neighbour's vote has fallen to half that of the nearest.
HALF_RANK = 4
# Points are whole numbers at this length. Their products then stay below 2^24, where float32 is
# exact, so the neighbours are the same however the linear algebra library splits its work.
LENGTH = 4000
# Similarities held at a time by one thread.
BLOCK_CELLS = 1 << 21


@dataclass(frozen=True, eq=False)
class Voters:
    """Labelled rows, among which each row's neighbours are sought by the angle between them."""

    positions: Ints  # ascending
    labels: Ints
    points: Floats
    centre: Array

    @staticmethod
    def of(voters: Predictions, positions: Ints) -> "Voters":
        centre = np.asarray(_features(voters).mean(axis=0, dtype=np.float64))
        return Voters(positions, voters.code_column, _points(voters, centre), centre)

    def votes(self, rows: Predictions, positions: Ints) -> Floats:
        """Each class's share of the vote, rows x classes. No row votes on itself."""
        points, width = _points(rows, self.centre), len(rows.classes)
        slots = np.searchsorted(self.positions, positions).clip(max=len(self.positions) - 1)
        selves = np.where(self.positions[slots] == positions, slots, -1)
        nearest = np.empty((len(rows), min(NEIGHBOURS, len(self.labels) - 1)), np.int64)
        size = max(1, BLOCK_CELLS // len(self.labels))
        for start in range(0, len(rows), size):
            block = slice(start, start + size)
            _fill_nearest(points[block] @ self.points.T, selves[block], nearest[block])
        votes = np.full((len(rows), width), 1 / width, np.float32)  # one vote is shared out
        for rank, voters in enumerate(nearest.T):
            votes[np.arange(len(rows)), self.labels[voters]] += HALF_RANK / (HALF_RANK + rank)
        return votes


def _features(rows: Predictions) -> Array:
    assert rows.features is not None
    return rows.features


def _points(rows: Predictions, centre: Array) -> Floats:
    return np.asarray(np.rint(LENGTH * at_unit_length(_features(rows) - centre)))


@kernel
def _fill_nearest(similarity: Floats, selves: Ints, nearest: Ints) -> None:
    """Each row's most similar columns but its own, in order. Ties go to the earlier column."""
    most = nearest.shape[1]
    for i in range(len(similarity)):
        line, best = similarity[i], nearest[i]
        held, bar = 0, -np.inf
        for j in range(len(line)):
            if line[j] > bar and j != selves[i]:
                at = min(held, most - 1)
                while at and line[best[at - 1]] < line[j]:
                    best[at] = best[at - 1]
                    at -= 1
                best[at] = j
                held += 1
                if held >= most:
                    bar = line[best[most - 1]]
