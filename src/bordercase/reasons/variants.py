"""Changed versions of a block's rows, and choosing among them row by row."""

from typing import NamedTuple

import numpy as np

from bordercase.base.arrays import Array, Ints, Mask, rank_within
from bordercase.reasons.parts import Choices, Edits


class Variants(NamedTuple):
    """`values` has a line for each variant of one of the `rows`, with NaN where a part stays."""

    rows: Ints
    values: Array

    @staticmethod
    def unchanged(choices: Choices) -> "Variants":
        return Variants(np.arange(len(choices.own)), np.full(choices.own.shape, np.nan))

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

    def lines(self, at: Ints) -> Array:
        return np.asarray(self.values[at])

    def sizes(self, choices: Choices) -> Array:
        """How large each one's changes are in all."""
        edits = Edits.of(self.values)
        sizes = choices.size_of(edits._replace(rows=self.rows[edits.rows]))
        return np.bincount(edits.rows, sizes, len(self.rows))

    def fewest(self, rows: int) -> Array:
        """For each row, the fewest parts that one of its variants changes."""
        fewest = np.full(rows, np.inf)
        np.minimum.at(fewest, self.rows, self.counts)
        return fewest

    def smallest(self, choices: Choices, most: int, slack: float = 1) -> "Variants":
        """Each row's `most` smallest, of those with up to `slack` times the fewest parts."""
        few = self.select(self.counts <= slack * self.fewest(len(choices.own))[self.rows])
        keys = np.lexsort((few.sizes(choices), few.counts)).argsort()
        return few.select(lowest(few.rows, few.edited @ part_tags(choices), keys, most))


class Extensions(NamedTuple):
    """Variants that are each one of the `bases` with one more edit. They take little memory."""

    bases: Variants
    base: Ints
    edits: Edits

    def select(self, chosen: Mask | Ints) -> "Extensions":
        return Extensions(self.bases, self.base[chosen], self.edits.select(chosen))

    def lines(self, at: Ints) -> Array:
        values = self.bases.values[self.base[at]]
        values[np.arange(len(at)), self.edits.parts[at]] = self.edits.values[at]
        return values

    @property
    def rows(self) -> Ints:
        return self.edits.rows

    def sizes(self, choices: Choices) -> Array:
        return np.asarray(self.bases.sizes(choices)[self.base] + choices.size_of(self.edits))

    def with_lowest(self, keys: Array, choices: Choices, most: int) -> Variants:
        """For each row, the `most` with the lowest keys, no two of which change the same parts."""
        tags = part_tags(choices)
        sets = (self.bases.edited @ tags)[self.base] + tags[self.edits.parts]
        chosen = lowest(self.rows, sets, keys, most)
        return Variants(self.rows[chosen], self.lines(chosen))


def part_tags(choices: Choices) -> Ints:
    """A random number for each part, so that their sum tells one set of parts from another."""
    return np.random.default_rng(0).integers(1, 2**48, np.size(choices.own, 1))


def matched(left: Ints, right: Ints) -> tuple[Ints, Ints]:
    """The positions of all pairs that have the same row. `right` is in order."""
    first, last = np.searchsorted(right, left), np.searchsorted(right, left, "right")
    sizes = last - first
    offsets = np.repeat(first - np.cumsum(sizes) + sizes, sizes)
    return np.repeat(np.arange(len(left)), sizes), np.arange(sizes.sum()) + offsets


def lowest(rows: Ints, sets: Ints, keys: Array, most: int) -> Ints:
    """The positions of each row's `most` lowest keys, no two of the same set, in order of rows."""
    order = np.lexsort((keys, sets, rows))
    is_best = np.ones(len(order), bool)
    is_best[1:] = (np.diff(rows[order]) != 0) | (np.diff(sets[order]) != 0)
    best = np.sort(order[is_best])
    best = best[np.lexsort((keys[best], rows[best]))]
    return np.asarray(best[rank_within(rows[best]) < most])
