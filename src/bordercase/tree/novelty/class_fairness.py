"""Fairness to classes whose ordinary rows look strange, as those of a rare class do.

Each class gets an allowance, which is taken off its rows' scores before they are ranked.
"""

import numpy as np

from bordercase.base.arrays import Array, Floats, Ints, Mask
from bordercase.kernels.compile import kernel
from bordercase.tree.novelty.noise import COUNT_NOISE, seeded_by

# Allowances are multiples of this share of the scores' standard deviation, so they show no score.
STEP = 0.125
# By scores alone, a class with the share COMMON of the rows has this margin, in standard
# deviations, and rarer ones less. New rows mostly go to the classes that a model is unsure of, so a
# whole allowance would hide them. In views it does the opposite, and there is no margin.
SCORES_MARGIN, COMMON = 0.7, 0.1
# A row gets its class's allowance, or this share of its runner-up's if that is more: the rows of a
# rare class that the model gets wrong mostly have it in second place.
RUNNER_UP_SHARE = np.float32(0.5)
# With the allowances, a single class is hardly ever flagged at more than this many times the rate.
UNEVEN = 8
# A batch is uneven by the rows of a class beyond this many times its usual share, and this many.
USUAL_TIMES, USUAL_MORE = 2, 3
# A batch has another mix if this share of its rows would have to change class, beyond chance.
OTHER_MIX = 0.1


def fit_allowances(
    scores: Floats, classes: tuple[Ints, Ints], counted: Mask, count: int, margin: float
) -> tuple[Floats, Floats]:
    """Each class's allowance; and the holdout's scores, each less one that it had no part in.

    An allowance is how far the class's mean plus its standard deviation lies above that of all
    rows, less a margin. Only the `counted` rows have a say.
    """
    spread, own = float(f"{scores.std(dtype=float, where=counted):.2g}"), classes[0]
    standard = (scores - scores.mean(dtype=float, where=counted)) / max(spread, 1e-6)
    moments = np.array([np.ones(len(own)), standard, standard**2]) * counted
    sums = np.array([np.bincount(own, each, count) for each in moments])
    allowances, without = (
        spread * _excess(each, len(own), margin) for each in (sums, sums[:, own] - moments)
    )
    fair = scores - np.maximum(without, RUNNER_UP_SHARE * allowances[classes[1]])
    return allowances.astype(np.float32), fair.astype(np.float32)


def _excess(sums: Array, all_rows: int, margin: float) -> Array:
    """Each class is given one more row that is like all rows, which steadies the smallest ones."""
    rows, total, squares = sums
    mean = total / (rows + 1)
    spread = np.sqrt(np.maximum((squares + 1) / (rows + 1) - mean**2, 0))
    less = margin * np.minimum(rows / all_rows / COMMON, 1)
    return np.asarray(STEP * np.rint(np.maximum(mean + spread - 1 - less, 0) / STEP))


@kernel
def subtract_allowances(
    allowances: Floats, levels: Ints, classes: tuple[Ints, Ints], scores: Floats
) -> None:
    for i in range(len(scores)):
        own = allowances[np.uint32(levels[i]), np.uint32(classes[0][i])]
        other = allowances[np.uint32(levels[i]), np.uint32(classes[1][i])]
        scores[i] -= max(own, RUNNER_UP_SHARE * other)


def class_shares(classes: Ints, count: int, secret: Array) -> Floats:
    """Each class's share of the holdout, with noise that is seeded by `secret`."""
    counts = seeded_by(secret).normal(np.bincount(classes, minlength=count), COUNT_NOISE)
    return np.asarray(counts.clip(0) / len(classes), np.float32)


def uneven_rows(counts: Ints, shares: Floats) -> int:
    """The rows of a batch that make it heavier in some classes than the holdout was."""
    usual = USUAL_TIMES * counts.sum() * shares.astype(float) + USUAL_MORE
    return int(np.maximum(counts - usual, 0).sum())


def is_usual_mix(counts: Ints, shares: Floats) -> bool:
    """Whether a batch has the holdout's classes, in about the same shares."""
    by_chance = np.sqrt(shares / counts.sum()).sum() / 2
    return bool(np.abs(counts / counts.sum() - shares).sum() / 2 <= OTHER_MIX + by_chance)
