"""The odds that each row's label is wrong, and what follows from them for some rows."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl

from bordercase.audit.blocks import log_blocks
from bordercase.audit.census import codes_of
from bordercase.audit.noise import Noise
from bordercase.audit.votes import Voters
from bordercase.base.arrays import Array, Floats, Ints, Mask
from bordercase.rows.predictions import Chunk, Predictions
from bordercase.schema.values import series_of
from bordercase.sources.per_row import Arrays


@dataclass(frozen=True, eq=False)
class Evidence:
    """What hints at a row's true class: its scores, and its neighbours' labels."""

    floor: float
    voters: Voters | None

    def of(self, rows: Predictions, positions: Ints) -> Floats:
        if self.voters is None:
            return log_blocks([rows.decided], [self.floor])
        return log_blocks([rows.decided, self.voters.votes(rows, positions)], [self.floor, 0.0])


def room(rows: int) -> Arrays:
    return np.empty(rows, np.float32), np.empty(rows, np.int32)


def judge(noise: Noise, evidence: Evidence, chunk: Chunk, into: Arrays) -> None:
    (odds, other), codes = into, codes_of(chunk.rows)
    positions = np.arange(chunk.place.start, chunk.place.stop)
    noise.judge(evidence.of(chunk.rows, positions), codes.clip(min=0), odds, other)
    apart = np.flatnonzero(codes < 0)
    odds[apart], other[apart] = np.nan, chunk.rows.decided[apart].argmax(axis=1)


@dataclass(frozen=True, eq=False)
class Judged:
    """Consecutive rows with their odds."""

    chunk: Chunk
    odds: Floats  # that the label is wrong; NaN where the label is missing or is no class
    alternative: Ints  # the likeliest class other than the label

    @cached_property
    def disagrees(self) -> Mask:
        return np.asarray(self.chunk.rows.decided.argmax(axis=1) != codes_of(self.chunk.rows))

    @cached_property
    def suspect(self) -> Mask:
        if self.chunk.rows.threshold is None:
            return self.odds > 1
        return (self.odds > 1) & self.disagrees  # its owner has said where one class ends

    def keys(self) -> Array:
        """Lowest for the suspects, then the other audited rows; each by its odds, then position.

        Positive floats sort as their bits do, and sorting packed keys is much faster than an
        argsort.
        """
        keys = np.arange(self.chunk.place.start, self.chunk.place.stop, dtype="<u8")
        bits = np.fmax(self.odds, 0).view(np.uint32)  # NaN becomes 0, which no odds are
        np.bitwise_or(bits, 1 << 31, out=bits, where=self.suspect)
        np.invert(bits, out=keys.view("<u4")[1::2])
        return keys

    def rows_of(self, keys: Array) -> Array:
        """Which of these rows the keys belong to."""
        return np.asarray(keys.view("<u4")[::2] - np.uint32(self.chunk.start % 2**32))

    def table(self, keys: Array) -> pl.DataFrame:
        """The rows of these keys, in their order."""
        rows, order = self.chunk.rows, self.rows_of(keys)
        codes = codes_of(rows)
        suggested = np.where(self.suspect | (codes < 0), self.alternative, codes)
        at, classes = pl.lit(pl.Series(order)), pl.lit(series_of(rows.classes))
        return pl.select(
            id=pl.lit(rows.ids).gather(at),
            label=pl.lit(rows.label_column).gather(at),
            suggested=classes.gather(pl.lit(pl.Series(suggested)).gather(at)),
            error_probability=pl.Series(probability_of(self.odds[order]), nan_to_null=True),
            suspect=pl.Series(self.suspect[order]),
        )


def probability_of(odds: Array) -> Array:
    """In 64 bits, since 32 would tie the worst rows at 1."""
    probability = np.add(odds, 1, dtype=np.float64)
    return np.divide(odds, probability, out=probability)
