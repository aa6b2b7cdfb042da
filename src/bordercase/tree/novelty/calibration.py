"""Conformal p-values from a holdout's sorted scores, and what its size lets us promise."""

import math
from functools import lru_cache
from numbers import Real
from typing import Any, NamedTuple

import numpy as np

from bordercase.base.arrays import Array, Floats, Ints
from bordercase.base.errors import InputError
from bordercase.base.formatting import counted
from bordercase.kernels.compile import kernel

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
    distances: int  # how many were computed


class Calibration(NamedTuple):
    """The nonconformity scores of some holdout rows, the highest first."""

    rows: int
    scores: Floats

    @staticmethod
    def of(scores: Floats) -> "Calibration":
        return Calibration(len(scores), np.sort(scores)[::-1][ranks(len(scores))[:-1] - 1])

    def p_values(self, scores: Floats) -> Array:
        """(1 + holdout scores at least as high) / (1 + their number). A tie counts as higher."""
        higher = np.empty(len(scores), np.intp)
        _count_from(np.array(self.scores, np.float32), scores - TIE * (1 + np.abs(scores)), higher)
        return np.asarray(ranks(self.rows)[higher] / (self.rows + 1))


@kernel
def _count_from(descending: Floats, least: Floats, counts: Ints) -> None:
    """Binary searches, a step at a time for all, so that none has to wait for its memory."""
    counts[:], span = 0, len(descending)
    while span > 0:
        step = (span + 1) // 2
        for i in range(len(least)):
            counts[i] += step * (descending[np.uint64(counts[i] + step - 1)] >= least[i])
        span -= step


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


def upper_bound(rate: float, holdout_rows: int) -> float:
    """The true rate varies with the holdout that was drawn, and is below this for 19 in 20.

    With k holdout rows beyond the threshold, it follows Beta(k, rows + 1 - k).
    """
    from scipy.special import betaincinv

    beyond = min(math.floor(rate * (holdout_rows + 1)), holdout_rows)
    return max(rate, float(betaincinv(beyond, holdout_rows + 1 - beyond, CONFIDENCE)))


def most_false_alarms(rate: float, holdout_rows: int, rows: int) -> int:
    """More flags than this among `rows` known rows would be a surprise."""
    expected = upper_bound(rate, holdout_rows) * rows
    return min(rows, math.ceil(expected + 3 * math.sqrt(expected)))
