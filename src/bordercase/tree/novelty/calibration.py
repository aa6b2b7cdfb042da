"""Conformal p-values from a holdout's sorted scores, and what its size lets us promise."""

import math
from collections.abc import Callable, Sequence
from functools import lru_cache
from numbers import Real
from typing import Any, NamedTuple

import numpy as np

from bordercase.base.arrays import Array, Floats, Ints, Mask
from bordercase.base.errors import InputError
from bordercase.base.formatting import counted
from bordercase.kernels.binary_search import skip_higher
from bordercase.rows.predictions import Predictions
from bordercase.tree.novelty.noise import with_upward_noise

# A rate is promised only if at least this many holdout rows lie beyond its threshold.
TAIL_ROWS = 10
# This many of the highest scores are all kept, then ever fewer. A p-value is thereby rounded up by
# at most 1 part in this many, and a million rows need 2,000 scores.
DENSE_RANKS = 200
# Scores this close are a tie, so that the last bits of another machine's arithmetic flag nothing.
TIE = 2e-5
CONFIDENCE = 0.95


class Nonconformity(NamedTuple):
    """What a method makes of some rows."""

    scores: Floats  # the higher, the more unusual the row
    pools: Ints  # a row is compared with the holdout rows of its pool
    classes: tuple[Ints, Ints]  # the predicted ones, and the runners-up
    distances: int  # how many were computed


class Measured(NamedTuple):
    """Rows on which a method has done all the work that no rounding of their scores changes."""

    rows: Predictions  # with only what `score` reads
    complete: Mask | None  # whether a row has the items that the method reads, if it reads any
    # Of some of the rows, rounded, given their positions and the levels of their precisions.
    score: Callable[[Predictions, Ints, Ints], Nonconformity]


class Calibration(NamedTuple):
    """The nonconformity scores of some holdout rows, the highest first."""

    rows: int
    scores: Floats

    @staticmethod
    def of(scores: Floats) -> "Calibration":
        return Calibration(len(scores), np.sort(scores)[::-1][ranks(len(scores))[:-1] - 1])


class CalibrationTable(NamedTuple):
    """Several calibrations, a line for each."""

    scores: Floats  # filled up with minus infinity
    levels: Array  # the p-value of a row that has so many of the scores at or above it

    @staticmethod
    def of(calibrations: Sequence[Calibration]) -> "CalibrationTable":
        shape = len(calibrations), 1 + max(len(each.scores) for each in calibrations)
        table = CalibrationTable(np.full(shape, -np.inf, np.float32), np.ones(shape))
        for line, (rows, scores) in enumerate(calibrations):
            table.scores[line, : len(scores)] = scores
            table.levels[line, : len(scores) + 1] = ranks(rows) / (rows + 1)
        return table

    def p_values(self, scores: Floats, lines: Ints) -> Array:
        """(1 + holdout scores at least as high) / (1 + their number). A tie counts as higher."""
        places = (lines * self.scores.shape[1]).astype(np.int32, copy=False)
        least = scores - np.float32(TIE) * (1 + np.abs(scores))
        skip_higher(self.scores.ravel(), self.scores.shape[1] - 1, least, places)
        return np.asarray(self.levels.take(places))


def stored_scores(scores: Floats, some: Mask) -> Floats:
    """A holdout's scores as they are stored: with noise, and high enough for `some` rows alone.

    Each quantile is the higher of that of all rows and that of those.
    """
    ranked = np.sort(with_upward_noise(scores))[::-1]
    own, places = np.flatnonzero(some[np.argsort(-scores, kind="stable")]), np.arange(len(ranked))
    return ranked[np.minimum(places, own[places * len(own) // len(ranked)])] if len(own) else ranked


def in_first_pool(pools: Ints) -> Mask:
    """The rows to fit on: those of classes without a centre would distort it, unless all are."""
    return np.asarray(pools == pools.min())


def weight_between(ratio: float, term: Array, other: Array) -> float:
    """The weight, of two digits, at which `term` varies `ratio` times as much as `other`.

    One that does not vary is taken to vary by 1.
    """
    own, others = (each.std(dtype=float) for each in (term, other))
    return float(f"{ratio * (others if others > 1e-6 else 1) / (own if own > 1e-6 else 1):.2g}")


@lru_cache(maxsize=256)
def ranks(rows: int) -> Ints:
    """The ranks, from 1, of the scores that are kept; and last, one past the end."""
    kept = [1]
    while kept[-1] <= rows:
        kept.append(min(kept[-1] + 1 + kept[-1] // DENSE_RANKS, rows + 1))
    return np.array(kept)


def checked_rate(rate: Any, holdout_rows: int) -> float:
    if isinstance(rate, bool) or not isinstance(rate, Real) or not 0 < float(rate) < 1:
        raise InputError(
            f"false_alarms must lie between 0 and 1, not {rate!r}. For 1%, it is 0.01."
        )
    needed = TAIL_ROWS / float(rate) * (1 - 1e-7)  # a 32-bit 0.01 is a little less than 0.01
    if holdout_rows < needed:
        raise InputError(
            f"A false-alarm rate of {float(rate):g} needs a holdout of at least "
            f"{np.ceil(needed):,.0f} rows, but the tree's had {counted(holdout_rows, 'row')}. "
            "Build the tree with a larger one, or raise false_alarms (--false-alarms) to "
            f"{lowest_rate(holdout_rows):g}."
        )
    return float(rate)


def lowest_rate(holdout_rows: int) -> float:
    """The lowest rate that can be promised, rounded up to two digits."""
    scale = 10 ** (1 - math.floor(math.log10(TAIL_ROWS / holdout_rows)))
    return float(-(-TAIL_ROWS * scale // holdout_rows) / scale)


@lru_cache(maxsize=256)
def upper_bound(rate: float, holdout_rows: int) -> float:
    """The true rate varies with the holdout that was drawn, and is below this for 19 in 20.

    With k holdout rows beyond the threshold, it follows Beta(k, rows + 1 - k).
    """
    from scipy.special import betaincinv

    beyond = min(math.floor(rate * (holdout_rows + 1)), holdout_rows)
    return max(rate, float(betaincinv(beyond, holdout_rows + 1 - beyond, CONFIDENCE)))


def most_false_alarms(rate: float, holdout_rows: int, rows: float) -> int:
    """More flags than this among `rows` known rows would be a surprise."""
    expected = upper_bound(rate, holdout_rows) * rows
    return math.ceil(expected + 3 * math.sqrt(expected))
