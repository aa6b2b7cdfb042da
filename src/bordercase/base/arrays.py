"""The array types that pass between modules, and small operations that NumPy lacks."""

from collections.abc import Iterator
from functools import lru_cache
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]
Floats: TypeAlias = NDArray[np.float32]
Ints: TypeAlias = NDArray[np.signedinteger[Any]]
Mask: TypeAlias = NDArray[np.bool_]


def position_type(rows: int) -> np.dtype[np.signedinteger[Any]]:
    return np.dtype(np.int32) if rows < 2**31 else np.dtype(np.int64)


def members_of(groups: Ints) -> Iterator[tuple[int, Ints]]:
    """Each group that has rows, in ascending order, with their positions. None is negative."""
    order = np.argsort(groups, kind="stable")
    starts = np.flatnonzero(np.diff(groups[order], prepend=-1))
    return zip(groups[order[starts]].tolist(), np.split(order, starts[1:]), strict=False)


def rank_within(groups: Ints) -> Ints:
    """For each member of a group, how many of that group come before it."""
    order, ranks = np.argsort(groups, kind="stable"), np.empty(len(groups), int)
    ranks[order] = np.arange(len(groups)) - np.searchsorted(ascending := groups[order], ascending)
    return ranks


def shuffled_within(groups: Ints, seed: int = 0) -> Ints:
    """The positions, by group and within each in random order."""
    return np.asarray(np.lexsort((np.random.default_rng(seed).random(len(groups)), groups)))


def is_in_sorted(values: Array, ascending: Array) -> Mask:
    """As `np.isin`, without sorting again. `ascending` is not empty."""
    return np.asarray(ascending[np.searchsorted(ascending[:-1], values)] == values)


def hash_rows(words: Array) -> Array:
    """A 64-bit hash of each row of unsigned integers. That of zeros is 0."""
    return np.asarray(
        np.einsum("ij,j->i", words, hash_multipliers(words.shape[1]), dtype=np.uint64)
    )


@lru_cache(maxsize=64)
def hash_multipliers(count: int) -> Array:
    """What a 1 in each column adds to a row's hash."""
    return np.random.default_rng(0).integers(2**64, size=count, dtype=np.uint64) | np.uint64(1)
