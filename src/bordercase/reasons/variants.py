"""Changed versions of a block's rows, and choosing among them row by row."""

from typing import NamedTuple

import numpy as np

from bordercase.base.arrays import Array, Ints, Mask, hash_multipliers, hash_rows, rank_within
from bordercase.reasons.parts import Choices, Edits


class Variants(NamedTuple):
    """Each variant is of one of the `rows`. Its `values` are NaN for the parts that stay."""

    rows: Ints
    values: Array  # variants x parts

    @staticmethod
    def unchanged(choices: Choices) -> "Variants":
        return Variants(np.arange(len(choices.sizes)), np.full(choices.sizes.shape, np.nan))

    @staticmethod
    def joined(several: "list[Variants]") -> "Variants":
        return Variants(*map(np.concatenate, zip(*several, strict=True)))

    @property
    def edited(self) -> Mask:
        return ~np.isnan(self.values)

    @property
    def counts(self) -> Ints:
        return np.asarray(self.edited.sum(axis=1))

    def select(self, chosen: Mask | Ints) -> "Variants":
        return Variants(self.rows[chosen], self.values[chosen])

    def values_at(self, at: Ints) -> Array:
        return np.asarray(self.values[at])

    def sizes(self, choices: Choices) -> Array:
        """How large each one's changes are in all."""
        variant, parts, values = Edits.of(self.values)
        sizes = choices.size_of(Edits(self.rows[variant], parts, values))
        return np.bincount(variant, sizes, len(self.rows))

    def smallest(self, choices: Choices, most: int, slack: float = 1) -> "Variants":
        """Each row's `most` smallest, of those with up to `slack` times the fewest parts."""
        if len(self.rows) < 2:
            return self
        counts = self.counts
        fewest = least_by_row(self.rows, counts, len(choices.sizes))
        few = self.select(counts <= slack * fewest[self.rows])
        keys = np.lexsort((few.sizes(choices), few.counts)).argsort()
        return few.select(_lowest(few.rows, hash_rows(few.edited), keys, most))


class Extensions(NamedTuple):
    """Variants that are each one of the `bases` with one more edit. They take little memory."""

    bases: Variants
    base: Ints
    edits: Edits

    def select(self, chosen: Mask | Ints) -> "Extensions":
        return Extensions(self.bases, self.base[chosen], self.edits.select(chosen))

    def values_at(self, at: Ints) -> Array:
        values = self.bases.values[self.base[at]]
        values[np.arange(len(at)), self.edits.parts[at]] = self.edits.values[at]
        return values

    @property
    def rows(self) -> Ints:
        return self.edits.rows

    def sizes(self, choices: Choices) -> Array:
        return np.asarray(self.bases.sizes(choices)[self.base] + choices.size_of(self.edits))

    def with_lowest(self, keys: Array, most: int) -> Variants:
        """For each row, the `most` with the lowest keys, no two of which change the same parts."""
        of_parts = hash_multipliers(self.bases.values.shape[1])
        sets = hash_rows(self.bases.edited)[self.base] + of_parts[self.edits.parts]
        chosen = _lowest(self.rows, sets, keys, most)
        return Variants(self.rows[chosen], self.values_at(chosen))


def least_by_row(rows: Ints, values: Array, count: int) -> Array:
    """For each of `count` rows, the least of its values. Infinite for a row that has none."""
    least = np.full(count, np.inf)
    np.minimum.at(least, rows, values.astype(float))
    return least


def ranges(starts: Ints, lengths: Ints) -> Ints:
    """The ranges of these starts and lengths, one after another."""
    offsets = (starts - lengths.cumsum() + lengths).repeat(lengths)
    return np.asarray(np.arange(len(offsets)) + offsets)


def join_on_rows(left: Ints, right: Ints) -> tuple[Ints, Ints]:
    """The positions of all pairs that have the same row. `right` is in order."""
    first, last = right.searchsorted(left), right.searchsorted(left, "right")
    return np.arange(len(left)).repeat(last - first), ranges(first, last - first)


def _lowest(rows: Ints, sets: Array, keys: Array, most: int) -> Ints:
    """The positions of each row's `most` lowest keys, no two of the same set, in order of rows."""
    order = np.lexsort((keys, sets, rows))
    later, earlier = order[1:], order[:-1]
    is_best = np.ones(len(order), bool)
    is_best[later] = (rows[later] != rows[earlier]) | (sets[later] != sets[earlier])
    [best] = is_best.nonzero()
    best = best[np.lexsort((keys[best], rows[best]))]
    return np.asarray(best[rank_within(rows[best]) < most])
