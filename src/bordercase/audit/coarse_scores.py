"""Scores with zeros in them: rounded ones, and those of a single tree or of a few votes."""

import numpy as np

from bordercase.base.arrays import Floats

# No score counts as smaller than this, however finely it was saved.
LEAST_FLOOR = 1e-36
# Scores are coarse if this share of rows is wholly sure, and rounding to these decimals or more
# does not explain it.
WHOLLY_SURE, FINE_DECIMALS = 0.25, 2
# Votes and rounded scores are multiples of one step, but for this share of them.
OFF_STEP = 0.1
# The rows of a leaf share their scores. So a tree has at most this many different ones a row.
DIFFERENT = 0.5


def score_floor(scores: Floats) -> float:
    """What a score of zero stands for, on average.

    Small scores spread evenly over orders of magnitude. So those that were rounded to zero add up
    to about half of what those rounded to the least step do.
    """
    if (lowest := float(scores.min())) > 0:
        return max(lowest / 2, LEAST_FLOOR)
    step, zeros = _least_positive(scores), int(np.count_nonzero(scores == 0))
    at_step = int(np.count_nonzero(scores < 1.5 * step)) - zeros
    return max(step / 2 * min(1, at_step / (zeros + 1)), LEAST_FLOOR)


def is_coarse(scores: Floats) -> bool:
    if scores.min() > 0 or np.count_nonzero(scores == 1) < WHOLLY_SURE * len(scores):
        return False
    step = _least_positive(scores)
    decimals = round(-np.log10(step))
    return bool(decimals < FINE_DECIMALS or abs(step * 10**decimals - 1) > 0.02)


def is_single_tree(scores: Floats) -> bool:
    """Whether coarse scores are the shares of the classes in leaves of different sizes.

    Votes that are unanimous are seldom wrong. A leaf of one class is wrong about as often as any.
    """
    top = scores.max(axis=1)
    doubts, rows = np.unique(1 - top[top < 1], return_counts=True)
    if not len(doubts) or len(doubts) > DIFFERENT * rows.sum():
        return False
    steps = doubts / doubts[rows.argmax()]
    return bool(np.average(abs(steps - steps.round()) > 0.02, weights=rows) > OFF_STEP)


def _least_positive(scores: Floats) -> float:
    """Or 1 if there is none."""
    return float((scores + (scores == 0)).min())
