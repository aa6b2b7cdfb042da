"""Whether some rows' features fall into clusters with empty space between them."""

import numpy as np

from bordercase.base.arrays import Array, Ints, Mask
from bordercase.change.significance import ALPHA, sign_test

# Fewer rows than this cannot show a gap; more than MAX_SAMPLE show it no better.
MIN_ROWS, MAX_SAMPLE = 32, 1000
# How often a cluster is split again, at most.
DEPTH = 3
# The gap between two clusters must be at most this full, beside the emptier cluster's centre.
MAX_GAP_DENSITY = 0.25
# Of the power iteration, and of 2-means. More move the cut little.
ROUNDS = 10


def distinct_clusters(
    features: Array, rows: Ints, repeats: float = 1, depth: int = DEPTH
) -> list[Ints]:
    """`rows` in one part, or in several. A row counts 1/`repeats`."""
    side = _split(features, rows, repeats) if len(rows) >= MIN_ROWS * repeats and depth else None
    if side is None:
        return [rows]
    return [
        part
        for half in (rows[side], rows[~side])
        for part in distinct_clusters(features, half, repeats, depth - 1)
    ]


def _split(features: Array, rows: Ints, repeats: float) -> Mask | None:
    """Two means of half the rows give a direction; along it, the other half must show a gap.

    Any cloud can be cut in two, and in many dimensions the rows that chose the cut always seem
    to bear it out. Fresh rows do so only if the gap is real.
    """
    sample = features[np.random.default_rng(0).permutation(rows)[:MAX_SAMPLE]].astype(float)
    fitting, checking = sample[::2], sample[1::2]
    centred = fitting - fitting.mean(axis=0)
    direction = centred[np.square(centred).sum(axis=1).argmax()]
    for _ in range(ROUNDS):  # towards the first principal component
        direction = (centred @ direction) @ centred
        direction /= np.linalg.norm(direction) or 1
    cut = fitting.mean(axis=0) @ direction
    for _ in range(ROUNDS):
        side = fitting @ direction > cut
        if side.all() or not side.any():
            return None
        low, high = fitting[~side].mean(axis=0), fitting[side].mean(axis=0)
        direction, cut = high - low, (high + low) @ (high - low) / 2
    along = (checking @ direction - cut)[: int(len(rows) / repeats) // 2]
    return features[rows] @ direction > cut if _has_gap(along) else None


def _has_gap(along: Array) -> bool:
    """Whether the middle third between the two sides' medians is clearly emptier than either."""
    if (along > 0).all() or not (along > 0).any():
        return False
    low, high = np.median(along[along <= 0]), np.median(along[along > 0])
    left, middle, right = (
        np.sum(np.abs(along - at) <= (high - low) / 6) for at in (low, (low + high) / 2, high)
    )
    lesser = min(left, right)
    is_clear = sign_test(middle, lesser, middle + lesser) < 2 * ALPHA
    return bool(middle <= MAX_GAP_DENSITY * lesser and is_clear)
