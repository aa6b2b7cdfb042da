"""Random samples of a row source that do not depend on how it is chunked."""

from collections.abc import Callable, Collection
from functools import partial
from typing import NamedTuple

import numpy as np

from bordercase.base.arrays import Array, Floats, Ints
from bordercase.kernels.compile import inlined, kernel
from bordercase.kernels.top_two import top_two
from bordercase.rows.predictions import Chunk, Predictions
from bordercase.sources.protocol import IDS_AND_ITEMS, LABELS_TOO, RowSource

GOLDEN = np.uint64(0x9E3779B97F4A7C15)
# Rows are drawn evenly from bands of margin, since those near a boundary are few and matter most.
BAND_BOUNDS = (0.1, 0.25, 0.5, 0.9)
BANDS = len(BAND_BOUNDS) + 1


class Sample(NamedTuple):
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


class Lowest:
    """In each stratum, the rows with the lowest keys of those offered so far."""

    def __init__(self, quotas: Ints, rows: int) -> None:
        self.starts = np.concatenate([[0], np.cumsum(np.minimum(quotas, rows))])
        self.keys, self.positions = np.empty(self.starts[-1]), np.empty(self.starts[-1], np.int64)
        self.offered = np.zeros(len(quotas), np.int64)
        # A key above its stratum's bar has no chance. A bar only ever falls.
        self.bars = np.where(quotas > 0, np.inf, -np.inf)

    def offer(self, positions: Ints, strata: Ints, keys: Array) -> None:
        """Of rows with the same stratum and key, the earlier must be offered first."""
        held = self.starts, self.keys, self.positions, self.offered, self.bars
        _offer(positions, strata.astype(np.int32, copy=False), keys, held)

    def kept(self) -> tuple[Ints, Ints, Array]:
        """Their positions, strata and keys, by stratum and then by key."""
        held = np.minimum(self.offered, np.diff(self.starts))
        strata = np.repeat(np.arange(len(held)), held)
        firsts = np.repeat(np.cumsum(held) - held, held)
        slots = self.starts[strata] + np.arange(len(strata)) - firsts
        slots = slots[np.lexsort((self.positions[slots], self.keys[slots], strata))]
        return self.positions[slots], strata, self.keys[slots]


def lowest_keys(
    source: RowSource,
    draw: Callable[[Chunk], tuple[Ints, Array]],
    quotas: Ints,
    unread: Collection[str] = IDS_AND_ITEMS,
) -> Sample:
    """In each stratum, the `quotas[stratum]` rows with the lowest keys.

    `draw` gives the stratum and the key of each row of a chunk.
    """
    lowest, sizes = Lowest(quotas, len(source)), np.zeros(len(quotas), np.int64)
    for counts, *hopeful in source.map_chunks(
        partial(_hopeful, draw, lowest.bars), "Sampling rows", unread
    ):
        sizes += counts
        lowest.offer(*hopeful)
    return Sample(*lowest.kept()[:2], sizes)


def _hopeful(
    draw: Callable[[Chunk], tuple[Ints, Array]], bars: Array, chunk: Chunk
) -> tuple[Ints, Ints, Ints, Array]:
    """The size of each stratum, and the rows within the bars as they stood at any earlier time."""
    strata, keys = draw(chunk)
    sizes, rows = np.zeros(len(bars), np.int64), np.empty(len(keys), np.int64)
    rows = rows[: _within(strata.astype(np.int32, copy=False), keys, bars, sizes, rows)]
    return sizes, chunk.start + rows, strata[rows], keys[rows]


def draw_evenly(
    source: RowSource, most: int, seed: int, shareable_only: bool = False
) -> Predictions:
    """At most `most` rows, each as likely as any other, in their own order."""

    def draw(chunk: Chunk) -> tuple[Ints, Array]:
        strata = np.zeros(len(chunk.rows), np.int32)
        if shareable_only and chunk.rows.shareable is not None:
            strata += ~chunk.rows.shareable
        return strata, random_keys(seed, chunk.start, len(strata))

    return source.take(
        np.sort(lowest_keys(source, draw, np.array([most, 0]), LABELS_TOO).positions)
    )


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
def _within(strata: Ints, keys: Array, bars: Array, sizes: Ints, rows: Ints) -> int:
    count = 0
    for i in range(len(keys)):
        sizes[strata[i]] += 1
        rows[count] = i
        count += keys[i] <= bars[strata[i]]
    return count


@kernel
def _offer(
    rows: Ints, strata: Ints, new: Array, held: tuple[Ints, Array, Ints, Ints, Array]
) -> None:
    """Each stratum's slots are a heap with the highest key on top, which a lower key replaces.

    Of two rows with the same key, the earlier counts as the lower.
    """
    starts, keys, positions, sizes, bars = held
    for i in range(len(new)):
        stratum = strata[i]
        base, room = starts[stratum], starts[stratum + 1] - starts[stratum]
        at = sizes[stratum]
        sizes[stratum] += 1
        if at < room:
            while at > 0 and keys[base + (at - 1) // 2] <= new[i]:
                above = base + (at - 1) // 2
                keys[base + at], positions[base + at] = keys[above], positions[above]
                at = above - base
        elif room > 0 and new[i] < keys[base]:
            at = 0
            while 2 * at + 1 < room:
                below = 2 * at + 1
                left, right = base + below, base + min(below + 1, room - 1)
                if (keys[right], positions[right]) > (keys[left], positions[left]):
                    below += 1
                if keys[base + below] <= new[i]:
                    break
                keys[base + at], positions[base + at] = keys[base + below], positions[base + below]
                at = below
        else:
            continue
        keys[base + at], positions[base + at] = new[i], rows[i]
        if sizes[stratum] >= room:
            bars[stratum] = keys[base]
