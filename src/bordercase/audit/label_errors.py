"""The odds that each row's label is wrong, the table of them, and their totals over all rows."""

from collections import Counter
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import polars as pl

from bordercase.audit.error_range import ErrorRange
from bordercase.audit.neighbour_votes import Voters
from bordercase.audit.ranking import BayesRule, OddsScale
from bordercase.audit.recalibration import Recalibration
from bordercase.base.arrays import Array, Floats, Ints, Mask
from bordercase.rows.predictions import Chunk
from bordercase.schema.values import series_of
from bordercase.sources.per_row import Arrays, PerRow

# Probabilities are added as whole numbers of this unit, so that their order does not matter.
UNIT = 2.0**-32


def empty_odds(rows: int) -> Arrays:
    """Room for `AuditModel.fill`."""
    return np.empty(rows, np.float32), np.empty(rows, np.int32)


@dataclass(frozen=True, eq=False)
class AuditModel:
    """What was fitted to the sample, and gives each row the odds that its label is wrong."""

    voters: Voters | None
    calibration: Recalibration
    rule: BayesRule
    scale: OddsScale
    bounds: ErrorRange

    def fill(self, chunk: Chunk, into: Arrays) -> None:
        """Fill in the `odds` and the `alternative` of `AuditedRows`."""
        (odds, other), rows, codes = into, chunk.rows, chunk.rows.code_column
        positions = np.arange(chunk.place.start, chunk.place.stop)
        votes = None if self.voters is None else self.voters.votes(rows, positions)
        scores = self.calibration.of(rows.decided, votes)
        rivals = scores.rival_odds(codes)
        odds[:] = self.scale.odds(self.rule.log_odds(scores, rivals, codes))
        other[:] = rivals.best_other_than(codes)
        unaudited = np.flatnonzero(codes < 0)
        odds[unaudited], other[unaudited] = np.nan, rows.decided[unaudited].argmax(axis=1)


@dataclass(frozen=True, eq=False)
class AuditedRows:
    """Consecutive rows with their odds."""

    chunk: Chunk
    cutoff: float  # the probability above which a row is a suspect
    odds: Floats  # that the label is wrong; NaN where the label is missing or is no class
    alternative: Ints  # the likeliest class other than the label

    @cached_property
    def disagrees(self) -> Mask:
        return np.asarray(self.chunk.rows.decided.argmax(axis=1) != self.chunk.rows.code_column)

    @cached_property
    def suspect(self) -> Mask:
        above = self.odds > np.float32(self.cutoff / (1 - self.cutoff))
        if self.chunk.rows.threshold is None:
            return np.asarray(above)
        return np.asarray(above & self.disagrees)  # its owner has said where one class ends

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
        codes = rows.code_column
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


class ErrorTotals(NamedTuple):
    """What an audit says of all its rows together: tallied for each chunk, and then merged."""

    pairs: Counter[int]  # the suspects, by label x classes + suggested class
    error_units: int

    @property
    def expected_errors(self) -> float:
        return self.error_units * UNIT


def error_totals(audited: PerRow, cutoff: float) -> ErrorTotals:
    def tally(chunk: Chunk, arrays: Arrays) -> ErrorTotals:
        own, rows = AuditedRows(chunk, cutoff, *arrays), chunk.rows
        cells = rows.code_column[own.suspect].astype(int) * len(rows.classes)
        cells, counts = np.unique(cells + own.alternative[own.suspect], return_counts=True)
        return ErrorTotals(
            Counter(dict(zip(cells.tolist(), counts.tolist(), strict=True))),
            _in_units(probability_of(np.fmax(own.odds, 0))),
        )

    pairs: Counter[int] = Counter()
    units = 0
    for part in audited.each(tally, "Auditing"):
        pairs.update(part.pairs)
        units += part.error_units
    return ErrorTotals(pairs, units)


def _in_units(probabilities: Array) -> int:
    probabilities /= UNIT
    return int(np.rint(probabilities, out=probabilities).sum(dtype=np.uint64))
