"""The disagreements of a sample, shared out among their causes by expectation maximisation (EM).

There are three: a flip at random, at a rate for each class and each label; a flip between one pair
of classes; and a mistake of the model. Only the last depends on the margin: its curve is a sum of
rising steps, all of which are zero at the widest margins. Those margins thus show the flips alone.
"""

from typing import NamedTuple

import numpy as np

from bordercase.base.arrays import Array, Floats, Ints
from bordercase.kernels.compile import kernel

# Flips assumed before any is seen. They keep the ranking meaningful on clean data.
ASSUMED_FLIPS = 0.3
# Flips that it takes for a class, and for a label, to get a rate of its own. More is steadier on
# few rows, and slower to notice unequal rates.
CLASS_PRIOR, LABEL_PRIOR = 5.0, 10.0
# Mistakes that it takes for a pair of classes to be confused more or less than the scores say.
CONFUSION_PRIOR = 1.0
# A pair's flips count as far as they exceed this share of the model's mistakes between the two.
# More spares look-alike classes, and misses more flips between them.
PAIR_DOUBT = 0.1


class Disagreements(NamedTuple):
    """The rows whose label is not their best class, and the pairs of classes among them."""

    positions: Ints  # for each row
    pair: Ints
    margin_bin: Ints
    best: Ints  # for each pair
    label: Ints
    class_sizes: Array  # all rows, by their best class

    @staticmethod
    def of(bins: Array, best: Ints, labels: Ints) -> "Disagreements":
        """`bins` has the bin of each row's margin for each label."""
        width, at = bins.shape[1], (labels != best).nonzero()[0]
        own = labels[at]
        cells, pair = np.unique(best[at] * np.int64(width) + own, return_inverse=True)
        sizes = np.bincount(best, minlength=width).astype(np.float64)
        return Disagreements(at, pair, bins[at, own], *np.divmod(cells, width), sizes)


class Mixture(NamedTuple):
    """The parameters. EM changes them in place."""

    heights: Array  # of the curve's steps
    claimed: Array  # the heights that the scores claim, which count as one row
    class_rate: Array  # of flips at random
    label_share: Array  # of those flips
    pair_rate: Array  # of each pair's own flips
    confusion: Array  # for each pair: its mistakes, over those that the curve expects
    counts: Array  # the flips at random, and those of pairs

    @staticmethod
    def initial(rows: Disagreements, centres: Array, exposure: Array) -> "Mixture":
        """Flips explain most of the disagreements. `centres` are the margins of the steps."""
        width, sizes, count = len(rows.class_sizes), rows.class_sizes, len(rows.pair) + 1
        claimed = 1 / (1 + np.exp(-centres))
        claimed[1:] -= claimed[:-1]
        return Mixture(
            np.exp(centres / 4) * count / (2 * len(centres)) / (exposure + 1),
            claimed,
            np.full(width, count / sizes.sum() / 2),
            np.full(width, 1 / width),
            0.15 * np.bincount(rows.pair) / (sizes[rows.best] + 1),
            np.ones(len(rows.best)),
            np.array([count / 2, 0.15 * count]),
        )

    def rates_at_random(self) -> Floats:
        """Of the flips at random, as class x label."""
        by_class = self.class_rate / (1 - self.label_share)
        rates = np.outer(by_class.astype(np.float32), self.label_share.astype(np.float32))
        np.fill_diagonal(rates, 0)
        return rates

    def improve(
        self, rows: Disagreements, steps: Array, exposure: Array, expected: Array, rounds: int
    ) -> None:
        """Some rounds of EM.

        `steps` is step x bin. `exposure` sums each step over all rows and labels. `expected` has
        each pair's mistakes by the curve; while it is empty, the curve is fitted in their place.
        """
        by_pair, by_class = np.empty((4, len(rows.best))), np.empty((2, len(rows.class_sizes)))
        by_bin = np.empty((2, steps.shape[1]))
        _improve(self, rows, steps, exposure, expected, rounds, by_pair, by_class, by_bin)


@kernel
def _improve(
    fit: Mixture,
    rows: Disagreements,
    steps: Array,
    exposure: Array,
    expected: Array,
    rounds: int,
    by_pair: Array,
    by_class: Array,
    by_bin: Array,
) -> None:
    at_random, inverse, squares, mistakes = by_pair[0], by_pair[1], by_pair[2], by_pair[3]
    curve, credit, sizes = by_bin[0], by_bin[1], rows.class_sizes
    for turn in range(rounds):
        fits_curve = not len(expected)
        by_pair[:], by_class[:], credit[:] = 0, 0, 0
        if fits_curve or turn == 0:
            curve[:] = 0
            for j in range(len(steps)):
                for b in range(len(curve)):
                    curve[b] += fit.heights[j] * steps[j, b]
        for p in range(len(at_random)):
            c, y = rows.best[p], rows.label[p]
            at_random[p] = fit.class_rate[c] * fit.label_share[y] / (1 - fit.label_share[c])

        # Expectation: a cause's share of a row is its rate times `share`.
        for i in range(len(rows.pair)):
            p, b = rows.pair[i], rows.margin_bin[i]
            mistaken = fit.confusion[p] * curve[b]
            share = 1 / (at_random[p] + fit.pair_rate[p] + mistaken)
            inverse[p] += share
            squares[p] += share * share
            mistakes[p] += mistaken * share
            credit[b] += fit.confusion[p] * share

        # Maximisation: the curve, the pairs, and then the classes and the labels.
        for j in range(len(steps) if fits_curve else 0):
            total = 0.0
            for b in range(len(curve)):
                total += steps[j, b] * credit[b]
            fit.heights[j] = (fit.heights[j] * total + fit.claimed[j]) / (exposure[j] + 1)
        random, paired = ASSUMED_FLIPS, 0.05
        for p in range(len(at_random)):
            by_class[0, rows.best[p]] += at_random[p] * inverse[p]
            by_class[1, rows.label[p]] += at_random[p] * inverse[p]
            random += at_random[p] * inverse[p]
            paired += fit.pair_rate[p] * inverse[p]
        fit.counts[0], fit.counts[1] = random, paired
        for p in range(len(at_random)):
            # One row's part is left out, so that a lone disagreement cannot prove itself.
            others = (at_random[p] + fit.pair_rate[p]) * (inverse[p] - squares[p] / inverse[p])
            if len(expected):
                others -= PAIR_DOUBT * expected[p]
                fit.confusion[p] = (mistakes[p] + CONFUSION_PRIOR) / (expected[p] + CONFUSION_PRIOR)
            rate = max(others, 0.0) / (sizes[rows.best[p]] + 1)
            fit.pair_rate[p] = rate * paired / (random + paired + 1)
        prior_rows, offered, total = CLASS_PRIOR * sizes.sum() / random, 0.0, 0.0
        for c in range(len(sizes)):
            fit.class_rate[c] = (by_class[0, c] + CLASS_PRIOR) / (sizes[c] + prior_rows)
            by_class[0, c] = fit.class_rate[c] * sizes[c] / (1 - fit.label_share[c]) / len(sizes)
            offered += by_class[0, c]
        for y in range(len(sizes)):
            seen = by_class[1, y] + LABEL_PRIOR
            fit.label_share[y] = seen / (offered - by_class[0, y] + LABEL_PRIOR)
            total += fit.label_share[y]
        for y in range(len(sizes)):
            fit.label_share[y] /= total
