"""What the tests of a change stand on: the labelled rows whose class changed."""

from typing import NamedTuple

import numpy as np

from bordercase.base.arrays import Array, Ints, Mask, position_type
from bordercase.change.significance import PairedTests, paired_tests
from bordercase.schema.classes import MISSING


class Changes(NamedTuple):
    """Rows whose class changed. A class is its position; a negative one is no class."""

    positions: Ints  # among all rows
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

    def test(self, costs: Array) -> PairedTests:
        """Of all of them as one set."""
        return self.tests(np.zeros(len(self.positions), np.int8), self.losses(costs), 1)

    def find(self, positions: Ints) -> Ints:
        """Where these rows are among the changes.

        The changes' positions must ascend. Rows that are not among them are left out.
        """
        at = np.searchsorted(self.positions, positions.astype(self.positions.dtype))
        inside = at < len(self.positions)
        return np.asarray(at[inside][self.positions[at[inside]] == positions[inside]])


class Evidence(NamedTuple):
    """The changes that count in a test, and the terms on which they are judged."""

    changes: Changes  # of a row that is repeated, only the first copy
    copies: Ints  # the positions of the other changed copies
    repeats: float  # changed rows for each distinct row, or for each unit
    costs: Array  # for each class, of getting one of its rows wrong
    tolerance: float
    negligible: float  # the tolerance, as a cost over all labelled rows
