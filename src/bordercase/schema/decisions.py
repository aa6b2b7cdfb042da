"""The model's decisions, built into the scores that the jobs work with.

Every job takes a row's class to be the largest of its `decided` scores. Those are the
probabilities, unless a threshold or the model's own decision says otherwise.
"""

import numpy as np

from bordercase.base.arrays import Floats, Ints
from bordercase.base.errors import InputError
from bordercase.schema.scores import keep_winners

# How far a decision is put ahead of the score that it overrules. With less, no tree can tell such
# rows from those just across the boundary; with more, they would no longer count as contested.
OVERRULING_LEAD = 0.1


def decided_scores(proba: Floats, threshold: float | None, decisions: Ints | None = None) -> Floats:
    """`decisions` are positions of classes, and negative where a row has none.

    A row whose decision is not its largest score moves a little way across the boundary.
    """
    decided = proba if threshold is None else _shifted(proba, threshold)
    if decisions is None:
        return decided
    rows = np.flatnonzero((decided.argmax(axis=1) != decisions) & (decisions >= 0))
    if not len(rows):
        return decided
    moved, winners = decided[rows], decisions[rows]
    decision, largest = (np.arange(len(rows)), winners), moved.max(axis=1)
    moved[decision] = largest + OVERRULING_LEAD * (moved[decision] < largest)
    moved /= moved.sum(axis=1, keepdims=True)
    keep_winners(moved, winners)
    decided = decided.copy()
    decided[rows] = moved
    return decided


def count_overruled(proba: Floats, decided: Floats) -> int:
    """The rows whose class has a lower probability than another."""
    if decided is proba:
        return 0
    own = np.take_along_axis(proba, decided.argmax(axis=1)[:, None], axis=1)
    return int(np.count_nonzero((proba > own).any(axis=1)))


def cutoff_between(highest_no: float, lowest_yes: float) -> float | None:
    """The roundest threshold that explains a binary model's decisions, unless even odds do.

    The arguments are probabilities of the second class, among the rows decided either way.
    """
    if highest_no <= 0.5 <= lowest_yes or not 0 <= highest_no <= lowest_yes <= 1:
        return None
    middle = (highest_no + lowest_yes) / 2
    rounded = (round(middle, decimals) for decimals in range(1, 17))
    cutoff = next((c for c in rounded if highest_no < c <= lowest_yes and c < 1), middle)
    return cutoff if 0 < cutoff < 1 else None


def _shifted(proba: Floats, threshold: float) -> Floats:
    """Shift two classes' log-odds so that the second wins where it reaches `threshold`."""
    if isinstance(threshold, str) or not 0 < threshold < 1:
        raise InputError(f"threshold must lie between 0 and 1, not {threshold!r}.")
    if proba.shape[1] != 2:
        raise InputError(f"threshold is for two classes, but there are {proba.shape[1]}.")
    weighted = proba * np.array([threshold, 1 - threshold])
    shifted: Floats = (weighted / weighted.sum(axis=1, keepdims=True)).astype(np.float32)
    keep_winners(shifted, (proba[:, 1] >= np.float32(threshold)).astype(np.intp))
    return shifted
