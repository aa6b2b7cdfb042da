"""Significance tests and confidence intervals for a change."""

from typing import NamedTuple

import numpy as np
from scipy.special import bdtr

from bordercase.base.arrays import Array

# A change is clear below this p-value. Retraining with a new seed alone can pass 0.05.
ALPHA = 0.01
# The normal quantile of the 95% intervals.
Z = 1.959964


class Estimate(NamedTuple):
    value: float
    low: float
    high: float


def wilson_interval(count: int, total: int) -> Estimate:
    """Wilson's interval."""
    centre = (count + Z**2 / 2) / (total + Z**2)
    reach = Z * (count * (total - count) / total + Z**2 / 4) ** 0.5 / (total + Z**2)
    return Estimate(
        count / total,
        max(0.0, centre - reach) * (count > 0),
        min(1.0, max(centre + reach, count / total)),
    )


def accuracy_change_interval(fixed: int, broken: int, total: int) -> Estimate:
    """The change in accuracy, with Bonett and Price's interval for paired shares."""
    up, down = (fixed + 1) / (total + 2), (broken + 1) / (total + 2)
    reach = Z * ((up + down - (up - down) ** 2) / (total + 2)) ** 0.5
    return Estimate(
        (fixed - broken) / total, max(-1.0, up - down - reach), min(1.0, up - down + reach)
    )


def sign_test(fixed: Array | int, broken: Array | int) -> Array:
    """The exact two-sided p-value, if a change is as likely to fix a row as to break it."""
    return np.asarray(np.minimum(1, 2 * bdtr(np.minimum(fixed, broken), fixed + broken, 0.5)))


def holm_correction(p_values: Array) -> Array:
    """Holm's correction for the number of tests."""
    order, adjusted = np.argsort(p_values, kind="stable"), np.empty(len(p_values))
    adjusted[order] = np.maximum.accumulate(p_values[order] * np.arange(len(order), 0, -1))
    return np.minimum(1, adjusted)
