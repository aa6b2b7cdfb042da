"""What the tests of a change stand on: the labelled rows whose class changed.

Copies of a row count once, and so do the rows of a unit.
"""

from typing import NamedTuple

import numpy as np
import polars as pl

from bordercase.base.arrays import Array, Ints, Mask, position_type
from bordercase.base.errors import InputError
from bordercase.base.formatting import counted
from bordercase.change.copies import find_copies
from bordercase.change.paired_fields import field_blocks
from bordercase.change.pairing import Pairing
from bordercase.change.significance import FEWEST_VOTES, PairedTests, paired_tests
from bordercase.change.transitions import Transitions
from bordercase.schema.classes import MISSING
from bordercase.sources.protocol import RowSource
from bordercase.tree.fields import as_text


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

    @staticmethod
    def at(transitions: Transitions, rows: Ints) -> "Changes":
        return Changes(rows, transitions.old[rows], transitions.new[rows], transitions.labels[rows])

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


def gather_evidence(
    pairing: Pairing,
    transitions: Transitions,
    unit: tuple[RowSource, Ints, str] | None,
    costs: Array,
    tolerance: float,
) -> Evidence:
    """`unit` is the side that has that field, the common rows' positions there, and its name."""
    prints = transitions.prints
    changed = transitions.old[prints.positions] != transitions.new[prints.positions]
    is_copy = find_copies(pairing, transitions, changed) if changed.any() else changed
    changes = Changes.at(transitions, prints.positions[changed & ~is_copy])
    votes = len(changes.positions)
    if unit and votes:
        side, at, name = unit
        units = _units(side, at[prints.positions], name)[changed & ~is_copy]
        changes, votes = changes._replace(units=units), len(np.unique(units))
    repeats = float(changed.sum() / votes) if votes else 1.0
    total = transitions.labelled + transitions.class_rows @ (costs - 1)
    labelled = changes.select(changes.labels != MISSING)
    copies = prints.positions[is_copy]
    return Evidence(labelled, copies, repeats, costs, tolerance, float(tolerance * total))


def _units(side: RowSource, positions: Ints, name: str) -> Ints:
    """Numbers from 0. A row without a value is a unit of its own."""
    texts = (as_text(block[name]) for block in field_blocks(side, positions, [name]))
    keys = pl.concat(text.hash().set(text.is_null(), None) for text in texts)
    own = keys.fill_null(pl.int_range(len(keys), dtype=pl.UInt64, eager=True))
    if own.n_unique() < FEWEST_VOTES <= len(own):
        raise InputError(
            f"The unit {name!r} has only {counted(own.n_unique(), 'value')}, too few for any test "
            "to show harm. To report on its groups, name it in by instead."
        )
    return (own.rank("dense").cast(pl.Int64) - 1).to_numpy()
