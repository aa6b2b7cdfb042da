"""Significance tests and confidence intervals for a change."""

from typing import NamedTuple

import numpy as np
from scipy.special import betainc

from bordercase.base.arrays import Array, Ints

# A change is clear below this p-value. Retraining with a new seed alone can pass 0.05.
ALPHA = 0.01
# With fewer changed rows, even a loss of them all has a p-value above ALPHA.
FEWEST_VOTES = 8
# The normal quantile of the 95% intervals.
Z = 1.959964


class Estimate(NamedTuple):
    """A measured value with its 95% confidence interval.

    Attributes:
        value: The value.
        low: The interval's lower end.
        high: Its upper end.
    """

    value: float
    low: float
    high: float


def wilson_interval(count: float, total: float) -> Estimate:
    """A share, with Wilson's 95% interval."""
    centre = (count + Z**2 / 2) / (total + Z**2)
    reach = Z * (count * (total - count) / total + Z**2 / 4) ** 0.5 / (total + Z**2)
    return Estimate(
        count / total,
        max(0.0, centre - reach) * (count > 0),
        min(1.0, max(centre + reach, count / total)),
    )


def accuracy_change_interval(fixed: float, broken: float, total: float) -> Estimate:
    """The change in accuracy, with Bonett and Price's interval for paired shares."""
    up, down = (fixed + 1) / (total + 2), (broken + 1) / (total + 2)
    reach = Z * ((up + down - (up - down) ** 2) / (total + 2)) ** 0.5
    return Estimate(
        (fixed - broken) / total, max(-1.0, up - down - reach), min(1.0, up - down + reach)
    )


def holm_correction(p_values: Array) -> Array:
    """Holm's correction for the number of tests."""
    order, adjusted = np.argsort(p_values, kind="stable"), np.empty(len(p_values))
    adjusted[order] = np.maximum.accumulate(p_values[order] * np.arange(len(order), 0, -1))
    return np.minimum(1, adjusted)


def equal_votes(loss: Array, gain: Array, squares: Array) -> tuple[Array, Array]:
    """The losses and the gains of equal weight that have the mean and variance of unequal ones.

    The arguments are the sums of the changes of either sign, and of all their squares.
    """
    scale = (loss + gain) / np.maximum(squares, 1e-300)
    return loss * scale, gain * scale


def sign_test(loss: Array, gain: Array, squares: Array) -> Array:
    """The two-sided sign test of the `equal_votes`. If the weights are equal, it is exact."""
    fewer, more = np.sort(equal_votes(loss, gain, squares), axis=0)
    return np.asarray(np.minimum(1, 2 * betainc(np.maximum(more, 1e-9), fewer + 1, 0.5)))


class PairedTests(NamedTuple):
    """For each set of changed rows."""

    p_values: Array
    loss: Array  # net, as the test counts it
    votes: Array  # the rows, or units, that it stands on

    def corrected(self) -> "PairedTests":
        """For the number of sets. Those too small ever to be clear do not count (Tarone 1990)."""
        testable = self.votes >= FEWEST_VOTES
        p_values = np.minimum(1, self.p_values * (testable.sum() + 1))
        p_values[testable] = holm_correction(self.p_values[testable])
        return self._replace(p_values=p_values)


def paired_tests(sets: Ints, losses: Array, units: Ints | None, count: int) -> PairedTests:
    """For each of `count` sets, whether a row of it is as likely to lose as to gain.

    The arguments have a value for each row in a set. The rows of one unit vote once, by their mean.
    """
    if units is not None:
        pairs, own = np.unique(units.astype(np.int64) * count + sets, return_inverse=True)
        sets, losses = pairs % count, np.bincount(own, losses) / np.bincount(own)
    sets = sets.astype(np.intp, copy=False)  # once, and not by each `bincount`
    net, both, squares, votes = (
        np.bincount(sets, each, count) for each in (losses, abs(losses), losses**2, losses != 0)
    )
    loss, gain = np.maximum(0, both + net) / 2, np.maximum(0, both - net) / 2
    return PairedTests(sign_test(loss, gain, squares), net, votes)
