"""Making a change smaller for as long as the model still flips: fewer parts, and nearer numbers."""

import numpy as np

from bordercase.base.arrays import Array, Ints, Mask, rank_within
from bordercase.reasons.parts import Edits
from bordercase.reasons.variant_scorer import VariantScorer
from bordercase.reasons.variants import Extensions, Variants

# The rounds in which a change's first number moves back, and its later ones, which are rare.
# Each round pays the model's fixed cost for a batch, and fewer rounds must try more values at once.
FIRST_ROUNDS, LATER_ROUNDS = 6, 4
FEWEST_PROBES, MOST_PROBES = 2, 16


def pruned(scorer: VariantScorer, found: Variants, walked: Mask) -> Variants:
    """Without the edits that are not needed. Two that the beam found are both needed."""
    found = Variants(found.rows, found.values.copy())
    unsettled = np.flatnonzero(found.counts > np.where(walked[found.rows], 1, 2))
    while len(unsettled):
        variant, part = np.nonzero(found.edited[unsettled])
        variant = unsettled[variant]
        without = Extensions(found, variant, Edits(found.rows[variant], part, part * np.nan))
        leads, reached, *_ = scorer.ask_about(without)
        spare = np.flatnonzero(reached)
        spare = spare[np.lexsort((leads[spare], variant[spare]))]
        _drop_together(scorer, found, variant[spare], part[spare])
        unsettled = np.unique(variant[spare])
        unsettled = unsettled[found.counts[unsettled] > 1]
    return found


def _drop_together(scorer: VariantScorer, found: Variants, variant: Ints, part: Ints) -> None:
    """Each of these edits can go alone. Drops the first 1, 2, 4... of them that can go together."""
    turn, turns = rank_within(variant), np.full(found.values.shape, np.inf)
    turns[variant, part] = turn
    tried = np.flatnonzero((turn > 0) & (turn & (turn + 1) == 0))

    def lines(at: Ints) -> Array:
        own = variant[tried[at]]
        return np.where(turns[own] <= turn[tried[at], None], np.nan, found.values[own])

    flipped = tried[scorer.ask(found.rows[variant[tried]], lines).reached]
    last = np.zeros(len(found.rows), int)
    np.maximum.at(last, variant[flipped], turn[flipped])
    found.values[turns <= last[:, None]] = np.nan


def moved_back(scorer: VariantScorer, found: Variants) -> Variants:
    """With each number as near its own value as still flips, the largest move first.

    That holds for each row's smallest variant. A row's variants have equally many parts.
    """
    choices, found = scorer.choices, Variants(found.rows, found.values.copy())
    moved = np.abs(found.values - choices.own[found.rows]) * choices.sizes[found.rows]
    moved[~np.isfinite(moved)] = 0
    rounds = FIRST_ROUNDS
    while len(variant := np.flatnonzero(moved.any(axis=1))):
        part = moved[variant].argmax(axis=1)
        moved[variant, part] = 0
        _narrow_down(scorer, found, variant, part, rounds, moved[variant].sum(axis=1))
        rounds = LATER_ROUNDS
    return found


def _narrow_down(
    scorer: VariantScorer, found: Variants, variant: Ints, part: Ints, rounds: int, to_gain: Array
) -> None:
    """In whole steps, between the last value that does not flip and the first that does.

    A variant is given up once it cannot become its row's smallest, even with all that is `to_gain`
    from its other numbers.
    """
    rows = found.rows[variant]
    own, far = scorer.choices.own[rows, part], found.values[variant, part]
    step = np.sign(far - own) * scorer.choices.steps[rows, part]
    low, high = np.floor(own / step + 1e-9), np.ceil(far / step - 1e-9)
    step_size = np.abs(step) * scorer.choices.sizes[rows, part]

    def still_open() -> Ints:
        sizes, smallest = found.sizes(scorer.choices), np.full(len(scorer.rows), np.inf)
        np.minimum.at(smallest, found.rows, sizes)
        may_win = sizes[variant] - to_gain - (high - low) * step_size <= smallest[rows]
        # Beyond 2**52 steps, a float has no neighbouring whole number.
        return np.flatnonzero(may_win & (high - low > np.maximum(1, 4 * np.spacing(np.abs(high)))))

    while len(at := still_open()):
        gaps = (high - low)[at]
        counts = _probe_counts(
            gaps, rounds, scorer.left[rows[at]] / np.bincount(rows[at])[rows[at]]
        )
        at, strides = np.repeat(at, counts), np.repeat(gaps / (counts + 1), counts)
        probes = low[at] + np.round(strides * (1 + rank_within(at)))
        numbers = _multiples(probes, step[at])
        tried = Extensions(found, variant[at], Edits(rows[at], part[at], numbers))
        flips = scorer.ask_about(tried).reached
        np.minimum.at(high, at[flips], probes[flips])
        nearest, short = flips & (probes == high[at]), probes < high[at]
        found.values[variant[at[nearest]], part[at[nearest]]] = numbers[nearest]
        np.maximum.at(low, at[short], probes[short])
        rounds = max(rounds - 1, 1)


def _probe_counts(gaps: Array, rounds: int, calls: Array) -> Ints:
    """The values to try at once to close each gap in so many rounds. Halving takes fewest calls."""
    counts = (np.ceil(gaps ** (1 / rounds)) - 1).clip(FEWEST_PROBES, MOST_PROBES)
    affordable = np.maximum(calls // (2 * np.log2(gaps)), 1)
    return np.asarray(np.minimum.reduce([counts, affordable, gaps - 1]), int)


def _multiples(times: Array, step: Array) -> Array:
    """Dividing by 10 gives the 0.3 that a person would write, where multiplying by 0.1 does not."""
    is_fraction = np.abs(step) < 1
    inverse = np.where(is_fraction, np.round(1 / step), 1)
    return np.asarray(np.where(is_fraction, times / inverse, times * step) + 0.0)  # never -0.0
