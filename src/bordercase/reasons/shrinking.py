"""Making a change smaller for as long as the model still flips: fewer parts, and nearer numbers."""

import math

import numpy as np

from bordercase.base.arrays import Array, Ints, Mask, rank_within
from bordercase.reasons.parts import Edits
from bordercase.reasons.variant_scorer import VariantScorer
from bordercase.reasons.variants import Extensions, Variants, least_by_row

# A step of the search for a number cuts its interval into so many pieces, and keeps the one that
# flips first. More pieces find nearer values where the model is not monotonic, in more calls.
PIECES = 4
# To take several steps in one batch, a request of few rows may spend this share of the calls that
# it can spare. More makes fewer batches, each with more values that prove unneeded.
LOOKAHEAD_SHARE = 0.07


def pruned(scorer: VariantScorer, found: Variants, walked: Mask) -> Variants:
    """Without the edits that are not needed. Of two that the beam found, both are."""
    found = Variants(found.rows, found.values.copy())
    unsettled = np.flatnonzero(found.counts > np.where(walked[found.rows], 1, 2))
    while len(unsettled):
        variant, part = np.nonzero(found.edited[unsettled])
        variant = unsettled[variant]
        without = Extensions(found, variant, Edits(found.rows[variant], part, part * np.nan))
        margins, reached, *_ = scorer.ask_about(without)
        spare = np.flatnonzero(reached)
        spare = spare[np.lexsort((margins[spare], variant[spare]))]
        _drop_together(scorer, found, variant[spare], part[spare])
        unsettled = np.unique(variant[spare])
        unsettled = unsettled[found.counts[unsettled] > 1]
    return found


def _drop_together(scorer: VariantScorer, found: Variants, variant: Ints, part: Ints) -> None:
    """Each of these edits can go alone. Drops the first 1, 2, 4... of them that can go together."""
    rank, ranks = rank_within(variant), np.full(found.values.shape, np.inf)
    ranks[variant, part] = rank
    tried = np.flatnonzero((rank > 0) & (rank & (rank + 1) == 0))

    def values_at(at: Ints) -> Array:
        own = variant[tried[at]]
        return np.where(ranks[own] <= rank[tried[at], None], np.nan, found.values[own])

    flipped = tried[scorer.ask(found.rows[variant[tried]], values_at).reached]
    last = np.zeros(len(found.rows), int)
    np.maximum.at(last, variant[flipped], rank[flipped])
    found.values[ranks <= last[:, None]] = np.nan


def moved_back(scorer: VariantScorer, found: Variants) -> Variants:
    """With each number as near its own value as still flips, the largest move first.

    That holds for each row's smallest variant. A row's variants have equally many parts.
    """
    choices, found = scorer.choices, Variants(found.rows, found.values.copy())
    moved = np.abs(found.values - choices.numbers[found.rows])
    is_number = np.isfinite(moved)
    sizes = np.where(is_number, moved * choices.sizes[found.rows], 0)
    depths = _depth(np.where(is_number, moved / choices.steps[found.rows] + 2, 1))
    needed = np.bincount(found.rows, (PIECES - 1) * depths.sum(axis=1), len(scorer.rows))
    while len(variant := np.flatnonzero(sizes.any(axis=1))):
        part = sizes[variant].argmax(axis=1)
        sizes[variant, part] = 0
        _narrow_down(scorer, found, variant, part, sizes[variant].sum(axis=1), needed)
    return found


def _narrow_down(
    scorer: VariantScorer, found: Variants, variant: Ints, part: Ints, to_gain: Array, needed: Array
) -> None:
    """In multiples of its step, each number is between `low`, which does not flip, and `high`.

    A variant is given up once it cannot become its row's smallest, even with all that is `to_gain`
    from its other numbers. Looking ahead leaves each row the calls that are `needed` without it,
    so that a row ends at the same value alone and among many.
    """
    choices, rows = scorer.choices, found.rows[variant]
    own, far = choices.numbers[rows, part], found.values[variant, part]
    step = np.sign(far - own) * choices.steps[rows, part]
    low, high = np.floor(own / step + 1e-9), np.ceil(far / step - 1e-9)
    step_size = np.abs(step) * choices.sizes[rows, part]

    def still_open() -> Ints:
        sizes = found.sizes(choices)
        smallest = least_by_row(found.rows, sizes, len(scorer.rows))[rows]
        may_win = sizes[variant] - to_gain - (high - low) * step_size <= smallest
        # Beyond 2**52 steps, a float has no neighbouring whole number.
        return np.flatnonzero(may_win & (high - low > np.maximum(1, 4 * np.spacing(np.abs(high)))))

    while len(at := still_open()):
        depths, spare = _depth((high - low)[at]), (scorer.left - needed)[rows[at]].min()
        ahead = _lookahead(depths.max(), LOOKAHEAD_SHARE * spare / len(at))
        strides = PIECES ** np.maximum(depths - ahead, 0)
        probes = low[at, None] + strides[:, None] * np.arange(1, PIECES**ahead + 1)
        flips = probes >= high[at, None]
        each = at[np.nonzero(~flips)[0]]
        edits = Edits(rows[each], part[each], _multiples(probes[~flips], step[each]))
        flips[~flips] = scorer.ask_about(Extensions(found, variant[each], edits)).reached
        low[at] += strides * _first_flip(flips, ahead)
        nearer = low[at] + strides < high[at]
        at, strides = at[nearer], strides[nearer]
        high[at] = low[at] + strides
        found.values[variant[at], part[at]] = _multiples(high[at], step[at])


def _depth(lengths: Array) -> Array:
    """The steps of the search that bring intervals of these lengths down to 1."""
    return np.asarray(np.ceil(np.log2(lengths) / math.log2(PIECES)))


def _lookahead(depth: float, probes: float) -> int:
    """The steps to take at once: for the fewest batches of so many probes, all equally large."""
    most = int(math.log(max(probes, PIECES), PIECES))
    return math.ceil(depth / math.ceil(depth / most))


def _first_flip(flips: Mask, steps: int) -> Ints:
    """For each variant, the probe at which the search ends. Each step reads only its own probes."""
    variants, first = np.arange(len(flips))[:, None], np.zeros(len(flips), int)
    for width in PIECES ** np.arange(steps)[::-1]:
        ends = first[:, None] + width * np.arange(1, PIECES + 1) - 1
        first += width * flips[variants, ends].argmax(axis=1)
    return first


def _multiples(times: Array, step: Array) -> Array:
    """Dividing by 10 gives the 0.3 that a person would write, where multiplying by 0.1 does not."""
    is_fraction = np.abs(step) < 1
    inverse = np.where(is_fraction, np.round(1 / step), 1)
    return np.asarray(np.where(is_fraction, times / inverse, times * step) + 0.0)  # never -0.0
