"""Random samples of a row source that do not depend on how it is chunked.

Each row gets a key from its position and the seed, and the lowest keys are kept: this is
bottom-k sampling.
"""

from collections.abc import Callable, Collection
from functools import partial
from typing import NamedTuple

import numpy as np

from bordercase.base.arrays import Array, Floats, Ints, rank_within
from bordercase.kernels.compile import inlined, kernel
from bordercase.kernels.top_two import top_two
from bordercase.rows.predictions import Chunk, Predictions
from bordercase.sources.protocol import IDS_AND_ITEMS, LABELS_TOO, RowSource

GOLDEN = np.uint64(0x9E3779B97F4A7C15)
# Rows are drawn evenly from bands of margin, since those near a boundary are few and matter most.
BAND_BOUNDS = (0.1, 0.25, 0.5, 0.9)
BANDS = len(BAND_BOUNDS) + 1


class StratifiedSample(NamedTuple):
    """The rows that were drawn, by stratum and then by key."""

    positions: Ints
    strata: Ints
    sizes: Ints  # of each stratum in the whole source

    @property
    def weights(self) -> Array:
        """How many rows of the source each row of the sample stands for."""
        return np.asarray(self.sizes[self.strata] / np.bincount(self.strata)[self.strata])


def random_keys(seed: int, start: int, rows: int) -> Array:
    """A uniform number in [0, 1) for each position from `start` on, set by the seed alone."""
    keys = np.empty(rows)
    _fill_keys(np.uint64(seed % 2**64), start, keys)
    return keys


class BottomK:
    """In each stratum, the `quotas[stratum]` rows with the lowest keys of those offered so far.

    Of two rows with the same key, the one with the lower position is kept.
    """

    def __init__(self, quotas: Ints) -> None:
        self.quotas = quotas
        # A row whose key is above its stratum's limit cannot be kept. A limit only ever falls.
        self.limits = np.where(quotas > 0, np.inf, -np.inf)
        nothing = np.empty(0, np.int64)
        self._parts: list[tuple[Ints, Ints, Array]] = [(nothing, nothing, np.empty(0))]
        self._waiting = 0

    def offer(self, positions: Ints, strata: Ints, keys: Array) -> None:
        self._parts.append((positions, strata, keys))
        self._waiting += len(keys)
        # Merging costs as much as there are rows kept, so it waits for as many new ones.
        if self._waiting > len(self._parts[0][0]):
            self.kept()

    def kept(self) -> tuple[Ints, Ints, Array]:
        """Their positions, strata and keys, by stratum and then by key."""
        positions, strata, keys = map(np.concatenate, zip(*self._parts, strict=True))
        self._lower_limits(strata, keys)
        rows = np.flatnonzero(keys <= self.limits[strata])
        rows = rows[np.lexsort((positions[rows], keys[rows], strata[rows]))]
        rows = rows[rank_within(strata[rows]) < self.quotas[strata[rows]]]
        self._parts, self._waiting = [(positions[rows], strata[rows], keys[rows])], 0
        return self._parts[0]

    def _lower_limits(self, strata: Ints, keys: Array) -> None:
        """Partitioning finds a stratum's k-th lowest key much sooner than sorting all rows does."""
        sizes = np.bincount(strata, minlength=len(self.quotas))
        narrow = strata.astype(np.min_scalar_type(len(sizes)))  # NumPy radix-sorts small integers
        grouped, starts = keys[np.argsort(narrow, kind="stable")], np.cumsum(sizes) - sizes
        for stratum in np.flatnonzero((sizes > self.quotas) & (self.quotas > 0)):
            own, last = grouped[starts[stratum] :][: sizes[stratum]], self.quotas[stratum] - 1
            self.limits[stratum] = np.partition(own, last)[last]


def lowest_keys(
    source: RowSource,
    draw: Callable[[Chunk], tuple[Ints, Array]],
    quotas: Ints,
    unread: Collection[str] = IDS_AND_ITEMS,
) -> StratifiedSample:
    """In each stratum, the `quotas[stratum]` rows with the lowest keys.

    `draw` gives the stratum and the key of each row of a chunk.
    """
    lowest, sizes = BottomK(quotas), np.zeros(len(quotas), np.int64)
    for counts, *contenders in source.map_chunks(
        partial(_contenders, draw, lowest.limits), "Sampling rows", unread
    ):
        sizes += counts
        lowest.offer(*contenders)
    return StratifiedSample(*lowest.kept()[:2], sizes)


def _contenders(
    draw: Callable[[Chunk], tuple[Ints, Array]], limits: Array, chunk: Chunk
) -> tuple[Ints, Ints, Ints, Array]:
    """The size of each stratum, and the rows within the limits. Outdated limits only pass more."""
    strata, keys = draw(chunk)
    sizes, rows = np.zeros(len(limits), np.int64), np.empty(len(keys), np.int64)
    rows = rows[: _within(strata.astype(np.int32, copy=False), keys, limits, sizes, rows)]
    return sizes, chunk.start + rows, strata[rows], keys[rows]


def draw_evenly(
    source: RowSource, most: int, seed: int, shareable_only: bool = False
) -> Predictions:
    """At most `most` rows, each as likely as any other, in their own order."""
    return source.take(np.sort(draw_positions(source, most, seed, shareable_only)))


def draw_positions(source: RowSource, most: int, seed: int, shareable_only: bool = False) -> Ints:
    """The positions of those rows, in random order."""

    def draw(chunk: Chunk) -> tuple[Ints, Array]:
        strata = np.zeros(len(chunk.rows), np.int32)
        if shareable_only and chunk.rows.shareable is not None:
            strata += ~chunk.rows.shareable
        return strata, random_keys(seed, chunk.start, len(strata))

    return lowest_keys(source, draw, np.array([most, 0]), LABELS_TOO).positions


def draw_by_margin(source: RowSource, most: int, seed: int) -> tuple[Predictions, Array]:
    """About `most` rows, alike from each class and band of margin; and how many each stands for."""

    def draw(chunk: Chunk) -> tuple[Ints, Array]:
        top = top_two(chunk.rows.decided)
        strata = top.predicted * BANDS + margin_bands(top.margin)
        return strata, random_keys(seed, chunk.start, len(strata))

    strata = len(source.classes) * BANDS
    sample = lowest_keys(source, draw, np.full(strata, max(5, most // strata)), LABELS_TOO)
    return source.take(sample.positions), sample.weights


def margin_bands(margin: Floats) -> Ints:
    bands = np.zeros(len(margin), np.int8)
    for bound in BAND_BOUNDS:
        bands += margin >= bound
    return bands


@inlined
def mix(state: np.uint64) -> np.uint64:
    """The output function of the SplitMix64 generator."""
    state = (state ^ (state >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    state = (state ^ (state >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return state ^ (state >> np.uint64(31))


@inlined
def uniform(state: np.uint64) -> float:
    return np.int64(mix(state) >> np.uint64(11)) * 2.0**-53


@kernel
def _fill_keys(seed: np.uint64, start: int, keys: Array) -> None:
    for i in range(len(keys)):
        keys[i] = uniform(mix(seed) + np.uint64(start + i + 1) * GOLDEN)


@kernel
def _within(strata: Ints, keys: Array, limits: Array, sizes: Ints, rows: Ints) -> int:
    count = 0
    for i in range(len(keys)):
        sizes[strata[i]] += 1
        rows[count] = i
        count += keys[i] <= limits[strata[i]]
    return count
