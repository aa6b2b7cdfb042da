"""How many rows meet both of two conditions, for very many pairs at once."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from bordercase.base.arrays import Array, Ints, Mask
from bordercase.kernels.compile import kernel
from bordercase.kernels.simd import count_ones


class SliceCounts(NamedTuple):
    """A slice is the rows that meet two conditions. That of one condition names it twice."""

    bits: Array  # a line for each condition, with a bit for each row
    first: Ints  # for each slice
    second: Ints

    @staticmethod
    def singles(masks: Iterable[Mask]) -> "SliceCounts":
        bits = np.array([_packed(mask) for mask in masks])
        return SliceCounts(bits, *(np.arange(len(bits)),) * 2)

    def select(self, slices: Mask | Ints) -> "SliceCounts":
        return SliceCounts(self.bits, self.first[slices], self.second[slices])

    def with_pairs(self, paired: Ints) -> "SliceCounts":
        """These slices, and then each pair of the `paired` conditions."""
        first, second = np.triu_indices(len(paired), 1)
        return SliceCounts(
            self.bits,
            np.concatenate([self.first, paired[first]]),
            np.concatenate([self.second, paired[second]]),
        )

    @property
    def is_pair(self) -> Mask:
        return np.asarray(self.first != self.second)

    def count_among(self, rows: Mask) -> Array:
        """For each slice, how many of these rows it holds. Rows that lie together count fastest."""
        words, counts = _packed(rows), np.zeros(len(self.first))
        if len(used := np.flatnonzero(words)):
            span = slice(used[0], used[-1] + 1)
            _count(self.bits[:, span] & words[span], self.first, self.second, counts)
        return counts

    def members(self, number: int, rows: int) -> Mask:
        """Those of one slice, among so many rows."""
        both = self.bits[self.first[number]] & self.bits[self.second[number]]
        return np.unpackbits(both.view(np.uint8), count=rows).view(np.bool_)


def _packed(mask: Mask) -> Array:
    words = np.zeros(len(mask) // 64 + 1, np.uint64)
    packed = np.packbits(mask)
    words.view(np.uint8)[: len(packed)] = packed
    return words


@kernel
def _count(bits: Array, first: Ints, second: Ints, counts: Array) -> None:
    for n in range(len(first)):
        one, other, total = bits[first[n]], bits[second[n]], 0
        for word in range(len(one)):
            total += count_ones(one[word] & other[word])
        counts[n] = total
