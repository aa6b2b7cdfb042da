"""Reasons: each part's Shapley value in the gap between a row and the cases of the other class.

A walk turns the row into one case, a part at a time and in a random order, and credits each part
with the fall in the log-odds of the row's class over the other. Every order is walked backwards
too, which makes the values exact where parts act alone or in pairs. A part that the model ignores
moves nothing, and so gets 0.
"""

from typing import NamedTuple

import numpy as np

from bordercase.base.arrays import Array, Ints, Mask, rank_within
from bordercase.reasons.parts import ADDS, REMOVES
from bordercase.reasons.variant_scorer import VariantScorer

# The orders that a row is walked in, if its calls allow. More give steadier weights.
FEWEST_ORDERS, MOST_ORDERS = 8, 20
# A smaller step in the log-odds is the rounding of 32-bit scores.
NOISE = 1e-5
# Where a model gives probabilities of exactly 0 and 1 alone, 0 counts as half of this.
COARSEST_SHARE = 0.02
# The cases' usual distance is at least this share of the largest, so that every case has some say.
LEAST_USUAL = 0.1
# A case counts half at this share of the usual distance. Less leaves the say to fewer cases.
HALF_SAY = 0.5


class Walks(NamedTuple):
    rows: Ints
    donors: Ints
    turns: Ints  # walks x parts: after how many others each part changes; -1 if it stays
    lengths: Ints


def weigh_parts(scorer: VariantScorer, opposed: Mask) -> Array:
    """Rows x parts. NaN for a part that the calls did not suffice to tell from its neighbours."""
    walks = _plan_walks(scorer, opposed)
    sides = np.full((len(walks.rows), walks.lengths.max() + 1, 2), np.nan)
    own, other, _ = scorer.sides
    for side, classes in enumerate((own, other)):
        sides[:, 0, side] = scorer.rows.proba[walks.rows, classes[walks.rows]]

    def visit(walk: Ints, stop: Ints) -> None:
        def lines(at: Ints) -> Array:
            own, turns = walk[at], walks.turns[walk[at]]
            lent = scorer.choices.lent[walks.rows[own], :, walks.donors[own]]
            return np.where((turns >= 0) & (turns < stop[at, None]), lent, np.nan)

        sides[walk, stop] = scorer.ask(walks.rows[walk], lines, decide=False).sides

    strides = _strides(walks, scorer.left)
    stops, lengths = np.arange(sides.shape[1]), walks.lengths[:, None]
    on_stride = (stops % strides[walks.rows, None] == 0) | (stops == lengths)
    visit(*np.nonzero(on_stride & (stops > 0) & (stops <= lengths)))
    # Where not every step could be afforded, the stretches that matter most are halved.
    rounds = np.ceil(np.log2(strides)).astype(int)
    while rounds.any():
        quota = np.where(rounds > 0, scorer.left // np.maximum(rounds, 1), 0)
        visit(*_middles(walks, _log_odds(sides, walks.rows), quota))
        rounds = np.maximum(rounds - 1, 0)
    steps = _steps(walks, _log_odds(sides, walks.rows))
    return _robust_mean(_by_case(steps, walks, len(opposed)))


def _plan_walks(scorer: VariantScorer, opposed: Mask) -> Walks:
    """The cases take turns. The orders are the same for every row, so no row depends on another."""
    differs = ~np.isnan(scorer.choices.lent)
    cases = opposed.sum(axis=1)
    longest = np.where(opposed, differs.sum(axis=1), 0).max(axis=1)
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
    turns = np.where(changes, keys, np.inf).argsort(axis=1).argsort(axis=1)
    return Walks(rows, donors, np.where(changes, turns, -1), changes.sum(axis=1))


def _strides(walks: Walks, calls: Ints) -> Ints:
    """1 for a row that can afford every step. Any other spends a third of its calls on strides."""
    steps = np.bincount(walks.rows, walks.lengths, len(calls)).astype(int)
    return np.where(steps <= calls, 1, -(-3 * steps // np.maximum(calls, 1)))


def _log_odds(sides: Array, rows: Ints) -> Array:
    """A probability of 0 counts as half of the least other one that the model gave for that row."""
    least = np.full(rows.max() + 1, COARSEST_SHARE)
    np.minimum.at(least, rows, np.where(sides > 0, sides, 1).min(axis=(1, 2)))
    logs = np.log(np.maximum(sides, least[rows, None, None] / 2))
    return np.asarray(logs[:, :, 0] - logs[:, :, 1])


def _stretches(odds: Array) -> tuple[Ints, Ints, Ints, Array]:
    """Between neighbouring stops that were visited: the walk, both stops, and the fall."""
    walk, stop = np.nonzero(~np.isnan(odds))
    inside = np.flatnonzero(walk[1:] == walk[:-1])
    walk, first, last = walk[inside], stop[inside], stop[inside + 1]
    falls = odds[walk, first] - odds[walk, last]
    return walk, first, last, np.where(np.abs(falls) < NOISE, 0, falls)


def _middles(walks: Walks, odds: Array, quota: Ints) -> tuple[Ints, Ints]:
    walk, first, last, falls = _stretches(odds)
    open_ = np.flatnonzero((last - first > 1) & (falls != 0))
    open_ = open_[np.argsort(-np.abs(falls[open_]), kind="stable")]
    rows = walks.rows[walk[open_]]
    chosen = open_[rank_within(rows) < quota[rows]]
    return walk[chosen], (first[chosen] + last[chosen]) // 2


def _steps(walks: Walks, odds: Array) -> Array:
    """Walks x parts: the fall that each part brought. 0 in a flat stretch, NaN in a long other."""
    walk, first, last, falls = _stretches(odds)
    spans = last - first
    by_turn = np.full(odds.shape, np.nan)
    turn = np.arange(spans.sum()) - np.repeat(np.cumsum(spans) - spans - first, spans)
    known = np.where((spans == 1) | (falls == 0), falls, np.nan)
    by_turn[np.repeat(walk, spans), turn] = np.repeat(known, spans)
    return np.where(walks.turns >= 0, np.take_along_axis(by_turn, walks.turns, axis=1), 0)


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
    apart = np.linalg.norm(np.nan_to_num(values - _median(values)), axis=2, keepdims=True)
    usual = _median(np.where(known.any(axis=2, keepdims=True), apart, np.nan))
    usual = np.maximum(usual, LEAST_USUAL * apart.max(axis=1, keepdims=True) + NOISE)
    shares = known / (1 + (apart / (HALF_SAY * usual)) ** 2)
    totals = shares.sum(axis=1)
    sums = (shares * np.nan_to_num(values)).sum(axis=1)
    return np.asarray(sums / np.where(totals > 0, totals, np.nan))


def _median(values: Array) -> Array:
    """Along the second axis, without the NaNs. NumPy's own is slow, and warns where all are NaN."""
    counts, ascending = (~np.isnan(values)).sum(axis=1, keepdims=True), np.sort(values, axis=1)
    middles = (np.take_along_axis(ascending, at, 1) for at in ((counts - 1) // 2, counts // 2))
    return np.asarray(sum(middles) / 2)
