"""The rows that groups are searched in: the changed ones, and a sample of the rest."""

from typing import NamedTuple

import numpy as np

from bordercase.base.arrays import Array, Ints, Mask, rank_within, shuffled_within
from bordercase.change.evidence import Changes, Evidence
from bordercase.change.transitions import Transitions

BROKEN_ROW, FIXED_ROW, STILL_RIGHT, STILL_WRONG = range(4)
# The rows of one unit and label that vote in the search. Its results are then tested unit by unit.
VOTES_OF_A_UNIT = 4
BLOCK_ROWS = 1 << 20


class SearchSample(NamedTuple):
    """Labelled rows, in the order of their outcomes and then of their labels."""

    positions: Ints
    outcomes: Ints
    labels: Ints
    weights: Array  # outcomes x classes: the rows that one of these stands for
    distinct: Mask  # the broken and fixed rows that are no copies
    votes: Mask  # of those, the ones that the search counts
    changes: Changes  # the distinct rows, in this order

    @property
    def changed(self) -> Mask:
        return np.asarray(self.outcomes <= FIXED_ROW)


def search_sample(
    transitions: Transitions, evidence: Evidence, changed: int, others: int
) -> SearchSample:
    """About so many `changed` rows at most, and so many `others`, shared evenly by the labels."""
    count, starts = len(evidence.costs), range(0, len(transitions.old), BLOCK_ROWS)
    totals = sum(
        np.bincount(_strata(transitions, at, count), minlength=4 * count + 1) for at in starts
    )
    totals = np.reshape(np.asarray(totals)[:-1], (2, 2, count))
    # Broken and fixed rows of a label have one chance, which keeps their test fair.
    quotas = np.array([changed, others])[:, None] / np.count_nonzero(transitions.class_rows)
    chances = np.minimum(1, quotas / np.maximum(1, totals.sum(axis=1)))
    chances[totals.sum(axis=(1, 2)) <= (changed, others)] = 1
    chances = np.append(np.repeat(chances, 2, axis=0), 0)
    rng, drawn = np.random.default_rng(0), []
    for at in starts:
        strata = _strata(transitions, at, count)
        rows = np.flatnonzero(rng.random(len(strata)) < chances[strata])
        drawn.append([at + rows, strata[rows]])
    positions, strata = np.hstack(drawn)
    order = np.argsort(strata, kind="stable")
    positions, (outcomes, labels) = positions[order], np.divmod(strata[order], count)
    weights = totals.ravel() / np.maximum(1, np.bincount(strata, minlength=4 * count))
    distinct = (outcomes <= FIXED_ROW) & ~np.isin(positions, evidence.copies)
    changes = evidence.changes.select(evidence.changes.find(positions[distinct]))
    votes = distinct.copy()
    if changes.units is not None:
        order = shuffled_within(keys := changes.units * count + changes.labels)
        votes[np.flatnonzero(distinct)[order]] = rank_within(keys[order]) < VOTES_OF_A_UNIT
    return SearchSample(
        positions, outcomes, labels, weights.reshape(4, count), distinct, votes, changes
    )


def _strata(transitions: Transitions, start: int, count: int) -> Ints:
    """For a block of rows: outcome x `count` + label; or 4 x `count` without a label."""
    block = slice(start, start + BLOCK_ROWS)
    labels = transitions.labels[block]
    was, now = transitions.old[block] == labels, transitions.new[block] == labels
    outcomes = 2 * (was == now).astype(np.int32) + ~was
    return np.where(labels >= 0, outcomes * count + labels, 4 * count)
