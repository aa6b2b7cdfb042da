"""Noise for all that is stored, so that no row shows in it or in the difference of two files.

The noise is seeded by a hash of the very values that it hides. So the same rows give the same file,
a release without one of them gets unrelated noise, and whoever lacks a row cannot work it out.
"""

import hashlib

import numpy as np

from bordercase.base.arrays import Array, Floats, Ints, members_of
from bordercase.tree.novelty.kmeans import FEWEST_ROWS

# The noise on a sum of rows is this many times as long as a row. Two releases then differ by a
# vector whose cosine with the withdrawn row is about 0.17. More blurs the centres of small classes.
SUM_NOISE = 4.0
# The standard deviation of the noise on a count of rows.
COUNT_NOISE = 2.0
# The holdout's score of rank r moves up by as much as RANK_NOISE * sqrt(r) places, or one place.
# More hides it better, and flags fewer rows.
RANK_NOISE = 0.25


def seeded_by(*secrets: Array) -> np.random.Generator:
    digest = hashlib.sha256()
    for each in secrets:
        digest.update(np.ascontiguousarray(each).data)
    return np.random.default_rng(int.from_bytes(digest.digest(), "little"))


def noisy_means(
    values: Floats, clusters: Ints, folds: Ints, random: np.random.Generator
) -> tuple[Floats, Ints]:
    """Each cluster's noisy sum over its noisy count, and that count, in ascending order.

    The longest tenth of the rows are shortened to the next length, or they would stand out.
    Where a class is split in secret into several `folds`, two releases can be compared only by the
    sum over all of them, so each fold's clusters take their share of the noise.
    """
    width = values.shape[1]
    means, counts = [], []
    for _, members in members_of(clusters):
        rows = values[members].astype(np.float64)
        lengths = np.linalg.norm(rows, axis=1, keepdims=True).clip(1e-30)
        usual = np.quantile(lengths, 0.9)
        total = (rows * np.minimum(1, usual / lengths)).sum(axis=0)
        share = folds[members[0]] ** -0.5
        total += random.normal(0, share * SUM_NOISE * usual / width**0.5, width)
        counts.append(max(FEWEST_ROWS, round(random.normal(len(rows), share * COUNT_NOISE))))
        means.append(total / counts[-1])
    return np.array(means, np.float32).reshape(len(means), width), np.array(counts, int)


def with_upward_noise(scores: Floats) -> Floats:
    """A holdout's scores, each a little higher, which can only raise a p-value."""
    descending, ranks = np.sort(scores)[::-1], np.arange(len(scores))
    places = (RANK_NOISE * np.sqrt(ranks)).astype(int).clip(1)
    room = descending[ranks - places] - descending
    room[:1] = np.ptp(descending[:FEWEST_ROWS]) if len(scores) else 0  # none is above the highest
    return np.asarray(descending + room * seeded_by(descending).random(len(scores)), np.float32)
