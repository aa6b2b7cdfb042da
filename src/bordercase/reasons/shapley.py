"""Reasons: each part's Shapley value in the gap between a row and the cases of the other class.

They are estimated by permutation sampling. A walk turns the row into one case, a part at a time and
in a random order, and credits each part with the drop in the log-odds of the row's class over the
other. Every order is walked backwards too (antithetic sampling), which makes the values exact where
parts act alone or in pairs. A part that the model ignores moves nothing, and so gets 0.
"""

from typing import NamedTuple

import numpy as np

from bordercase.base.arrays import Array, Ints, Mask, rank_within
from bordercase.reasons.parts import ADDS, REMOVES
from bordercase.reasons.variant_scorer import VariantScorer
from bordercase.reasons.variants import least_by_row, ranges

# The orders that a row is walked in, if its calls allow. More give steadier weights.
FEWEST_ORDERS, MOST_ORDERS = 8, 20
# A smaller step in the log-odds is the rounding of 32-bit scores.
NOISE = 1e-5
# Where a model gives probabilities of exactly 0 and 1 alone, 0 counts as half of this.
MIN_PROBABILITY = 0.02
# The cases' spread is their median distance from their median, and at least this share of the
# largest distance, so that no case's weight vanishes.
MIN_SPREAD = 0.1
# A case has half the weight at this share of the spread. Less gives the weight to fewer cases.
HALF_WEIGHT_AT = 0.5


class Walks(NamedTuple):
    rows: Ints
    donors: Ints
    ranks: Ints  # walks x parts: after how many others each part changes; -1 if it stays
    lengths: Ints


def shapley_values(scorer: VariantScorer, background: Mask) -> Array:
    """Rows x parts. NaN for a part that the calls did not suffice to tell from its neighbours."""
    walks = _plan_walks(scorer, background)
    proba = np.full((len(walks.rows), walks.lengths.max() + 1, 2), np.nan)  # walks x stops x pair
    proba[:, 0] = scorer.rows.proba[walks.rows[:, None], scorer.pairs.both[walks.rows]]

    def visit(walk: Ints, stop: Ints) -> None:
        def values_at(at: Ints) -> Array:
            own, ranks = walk[at], walks.ranks[walk[at]]
            borrowed = scorer.choices.borrowed[walks.rows[own], :, walks.donors[own]]
            return np.where((ranks >= 0) & (ranks < stop[at, None]), borrowed, np.nan)

        proba[walk, stop] = scorer.ask(walks.rows[walk], values_at, decide=False).pair_proba

    strides = _strides(walks, scorer.left)
    stops, lengths = np.arange(proba.shape[1]), walks.lengths[:, None]
    on_stride = (stops % strides[walks.rows, None] == 0) | (stops == lengths)
    visit(*np.nonzero(on_stride & (stops > 0) & (stops <= lengths)))
    # Where not every step could be afforded, the segments that matter most are halved.
    rounds = np.ceil(np.log2(strides)).astype(int)
    while rounds.any():
        quota = np.where(rounds > 0, scorer.left // np.maximum(rounds, 1), 0)
        visit(*_middles(walks, _log_odds(proba, walks.rows), quota))
        rounds = np.maximum(rounds - 1, 0)
    steps = _steps(walks, _log_odds(proba, walks.rows))
    return _robust_mean(_by_case(steps, walks, len(background)))


def _plan_walks(scorer: VariantScorer, background: Mask) -> Walks:
    """The cases take turns. The orders are the same for every row, so no row depends on another."""
    differs = ~np.isnan(scorer.choices.borrowed)
    cases = background.sum(axis=1)
    longest = np.where(background, differs.sum(axis=1), 0).max(axis=1)
    wanted = np.minimum(cases * -(-FEWEST_ORDERS // cases), MOST_ORDERS)
    orders = np.clip(scorer.left // np.maximum(2 * longest, 1), 1, wanted)
    rows, order = np.nonzero(np.arange(MOST_ORDERS) < orders[:, None])
    keys = np.random.default_rng(0).random((differs.shape[1], MOST_ORDERS)).T[order]
    rows, order, keys = np.tile(rows, 2), np.tile(order, 2), np.concatenate([keys, 1 - keys])
    donors = order % cases[rows]
    changes = differs[rows, :, donors]
    presence = scorer.choices.presence[rows]
    last_word = np.where(presence == REMOVES, keys, 0).max(axis=1, keepdims=True)
    keys = np.where(presence == ADDS, np.minimum(keys, last_word - 1e-9), keys)  # never empty
    ranks = np.where(changes, keys, np.inf).argsort(axis=1).argsort(axis=1)
    return Walks(rows, donors, np.where(changes, ranks, -1), changes.sum(axis=1))


def _strides(walks: Walks, calls: Ints) -> Ints:
    """Each row visits every nth stop: all if it can, or else as many as a third of its calls."""
    steps = np.bincount(walks.rows, walks.lengths, len(calls)).astype(int)
    return np.where(steps <= calls, 1, -(-3 * steps // np.maximum(calls, 1)))


def _log_odds(proba: Array, rows: Ints) -> Array:
    """A probability of 0 counts as half of the least other one that the model gave for that row."""
    least = np.where(proba > 0, proba, 1).min(axis=(1, 2), initial=MIN_PROBABILITY)
    least = least_by_row(rows, least, rows.max() + 1)
    logs = np.log(np.maximum(proba, least[rows, None, None] / 2))
    return np.asarray(logs[:, :, 0] - logs[:, :, 1])


def _segments(odds: Array) -> tuple[Ints, Ints, Ints, Array]:
    """Between neighbouring stops that were visited: the walk, both stops, and the drop."""
    walk, stop = np.nonzero(~np.isnan(odds))
    inside = np.flatnonzero(walk[1:] == walk[:-1])
    walk, first, last = walk[inside], stop[inside], stop[inside + 1]
    drops = odds[walk, first] - odds[walk, last]
    return walk, first, last, np.where(np.abs(drops) < NOISE, 0, drops)


def _middles(walks: Walks, odds: Array, quota: Ints) -> tuple[Ints, Ints]:
    """The walks and stops that halve each row's `quota` segments with the largest drops."""
    walk, first, last, drops = _segments(odds)
    open_ = np.flatnonzero((last - first > 1) & (drops != 0))
    open_ = open_[np.argsort(-np.abs(drops[open_]), kind="stable")]
    rows = walks.rows[walk[open_]]
    chosen = open_[rank_within(rows) < quota[rows]]
    return walk[chosen], (first[chosen] + last[chosen]) // 2


def _steps(walks: Walks, odds: Array) -> Array:
    """Walks x parts: the drop that each part brought. NaN within a long segment that drops."""
    walk, first, last, drops = _segments(odds)
    spans = last - first
    by_rank = np.full(odds.shape, np.nan)
    known = np.where((spans == 1) | (drops == 0), drops, np.nan)
    by_rank[np.repeat(walk, spans), ranges(first, spans)] = np.repeat(known, spans)
    return np.where(walks.ranks >= 0, np.take_along_axis(by_rank, walks.ranks, axis=1), 0)


def _by_case(steps: Array, walks: Walks, rows: int) -> Array:
    """Rows x cases x parts: the mean over the walks to each case, or NaN if none tells."""
    sums, counts = np.zeros((2, rows, walks.donors.max() + 1, steps.shape[1]))
    np.add.at(sums, (walks.rows, walks.donors), np.nan_to_num(steps))
    np.add.at(counts, (walks.rows, walks.donors), ~np.isnan(steps))
    return np.asarray(sums / np.where(counts > 0, counts, np.nan))


def _robust_mean(values: Array) -> Array:
    """Over the cases. One counts the less, the further it lies from their median.

    A tree has unusual cases on purpose, and one of those must not set every row's first reason.
    """
    known = ~np.isnan(values)
    distances = np.linalg.norm(np.nan_to_num(values - _median(values)), axis=2, keepdims=True)
    spread = _median(np.where(known.any(axis=2, keepdims=True), distances, np.nan))
    spread = np.maximum(spread, MIN_SPREAD * distances.max(axis=1, keepdims=True) + NOISE)
    shares = known / (1 + (distances / (HALF_WEIGHT_AT * spread)) ** 2)
    totals = shares.sum(axis=1)
    sums = (shares * np.nan_to_num(values)).sum(axis=1)
    return np.asarray(sums / np.where(totals > 0, totals, np.nan))


def _median(values: Array) -> Array:
    """Along the second axis, without the NaNs. NumPy's own is slow, and warns where all are NaN."""
    counts, ascending = (~np.isnan(values)).sum(axis=1, keepdims=True), np.sort(values, axis=1)
    middles = (np.take_along_axis(ascending, at, 1) for at in ((counts - 1) // 2, counts // 2))
    return np.asarray(sum(middles) / 2)
