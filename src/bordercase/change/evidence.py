"""What the tests of a change stand on: the labelled rows whose class changed."""

from typing import NamedTuple

import numpy as np

from bordercase.base.arrays import Array, Ints, Mask, position_type
from bordercase.change.significance import PairedTests, paired_tests
from bordercase.schema.classes import MISSING


class Changes(NamedTuple):
    """Rows whose class changed. A class is its position; a negative one is no class."""

    positions: Ints  # among all rows, ascending
    old: Ints
    new: Ints
    labels: Ints
    units: Ints | None = None  # related rows have one number, and count once in a test

    @staticmethod
    def among(old: Ints, new: Ints, labels: Ints) -> "Changes":
        rows = np.flatnonzero((old != new) & (labels != MISSING)).astype(position_type(len(old)))
        return Changes(rows, old[rows], new[rows], labels[rows])

    def select(self, rows: Mask | Ints) -> "Changes":
        return Changes._make(None if each is None else each[rows] for each in self)

    @property
    def broken(self) -> Mask:
        return np.asarray((self.old == self.labels) & (self.labels >= 0))

    @property
    def fixed(self) -> Mask:
        return np.asarray((self.new == self.labels) & (self.labels >= 0))

    def losses(self, costs: Array) -> Array:
        """For each change, its label's cost if it broke the row, and minus that if it fixed it."""
        signs = self.broken.view(np.int8) - self.fixed.view(np.int8)
        return np.asarray(signs * costs[np.maximum(self.labels, 0)])

    def tests(self, sets: Ints, losses: Array, count: int) -> PairedTests:
        """Of `count` sets. A row whose set is negative is in none."""
        rows = (sets >= 0) & (losses != 0)
        units = None if self.units is None else self.units[rows]
        return paired_tests(sets[rows], losses[rows], units, count)
