"""The part of the fitted flips that the model's own failings explain as well.

Flips level off: they are as frequent on the surest rows as on the next surest. Disagreements that
still fall there may be a weak model's mistakes. Doubted flips count as right labels, but widen the
range of the number of errors. Tables are best class x label.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from bordercase.audit.confusion_counts import ConfusionCounts
from bordercase.base.arrays import Array, Floats, Ints, Mask

# The share of a doubted flip rate that is believed all the same. It keeps such rows first in line
# for a review, and below the bar of a suspect.
LEAST_BELIEF = 0.15
# Rows or margins, surest first, are cut at these shares into two bands and the rest.
BANDS = (0.15, 0.45)
# Flips are believed if the disagreements rise by less than the first of these from one band to the
# next, in log-odds, and doubted from the second. Higher finds more flips with a weak model, and
# flags more clean labels with it.
RISE = (0.25, 0.55)
# Nothing rises far for a model that hardly beats a guess. So RISE shrinks where the agreement
# covers less than this share of the way from a guess to all rows.
SKILLED = 0.55
# Flips at random are put to that test in full if the second of these shares of labels disagree,
# and not up to the first. A good model that fails it has met people's errors on hard rows.
WEAK = (0.3, 0.45)
# The share of its mistakes that a model is taken to make however sure it is.
SURE_MISTAKES = 0.04
# A label is rare beside a class if it has under this share of its rows. Flips into a rare label
# are doubted up to the first rate in TRICKLE, and believed from the second.
RARE, TRICKLE = 0.1, (0.015, 0.03)
# A label is not told apart if its rows score at most this many times as high for it as all rows.
NO_BETTER = 1.02


@dataclass(frozen=True, eq=False)
class FlipDoubts:
    confusion: ConfusionCounts  # of all rows; the others are of the sample
    scores: Floats
    labels: Ints
    best: Ints
    ranks: Array  # from 0 for the surest row of a class to 1

    def at_random(self, margins: Array, disagreeing: Array, mistakes_per_flip: float) -> float:
        """The doubted share of the flips at random.

        The arrays count all margins, and those of the disagreeing labels, by bin.
        """
        reached = np.append(0, margins.cumsum())
        bounds = np.array([0, *BANDS]) * reached[-1]
        hits = np.diff(np.interp(bounds, reached, np.append(0, disagreeing.cumsum())))
        weakness = np.interp(1 - self.confusion.agreement, WEAK, (0, 1))
        rising = weakness * self._of_rise(hits, np.diff(bounds), 2)
        return float(np.clip(SURE_MISTAKES * mistakes_per_flip, rising, 1))

    @cached_property
    def rare(self) -> Mask:
        return np.asarray(self.confusion.labelled < RARE * self.confusion.labelled.max())

    @cached_property
    def unlearnt(self) -> Mask:
        """The labels that the model never predicts, and hardly scores or cannot tell apart."""
        unlearnt = self.confusion.never_predicted.copy()
        for label in np.flatnonzero(unlearnt):
            scores, has_it = self.scores[:, label].astype(np.float64), self.labels == label
            is_flat = scores @ has_it <= NO_BETTER * scores.mean() * has_it.sum()
            unlearnt[label] = is_flat or scores.mean() < RARE * has_it.mean()
        return unlearnt

    def of_pairs(self, flip: Floats) -> Floats:
        doubted, labelled = self._without_plateau(flip), self.confusion.labelled
        # The model may be blind to some rows of a rare class. That looks the same as a trickle of
        # flips into it, and relabelling them would lose the rows that matter most.
        trickle = np.interp(flip.sum(axis=1), TRICKLE, (1, 0)).astype(np.float32)
        for label in np.flatnonzero(self.rare):
            share = trickle * (labelled[label] < RARE * labelled)
            doubted[:, label] = np.maximum(doubted[:, label], share * flip[:, label])
        doubted[:, self.unlearnt] = flip[:, self.unlearnt]
        return doubted

    def _without_plateau(self, flip: Floats) -> Floats:
        """A pair whose disagreements don't level off keeps the rate that is typical of others."""
        width, best, labels = len(flip), self.best.astype(int), self.labels
        band = (self.ranks >= BANDS[0]).astype(int) + (self.ranks >= BANDS[1])
        sizes = np.bincount(band * width + best, minlength=3 * width).reshape(3, width)
        at = np.flatnonzero((labels != best) & (band < 2))
        cells, pair = np.unique(best[at] * width + labels[at], return_inverse=True)
        own, other = np.divmod(cells, width)
        hits = np.bincount(band[at] * len(cells) + pair, minlength=2 * len(cells)).reshape(2, -1)
        doubt, counts = self._of_rise(hits, sizes[:2, own], 1), sizes.sum(axis=0)
        believed = counts @ flip.sum(axis=1) - (doubt * counts[own]) @ flip[own, other]
        typical = believed / (counts.sum() * (width - 1) - np.minimum(doubt, 0.5) @ counts[own])
        doubted = np.zeros(flip.shape, np.float32)
        doubted[own, other] = doubt * np.maximum(flip[own, other] - typical, 0)
        return doubted

    def _of_rise(self, hits: Array, trials: Array, errors: float) -> Array:
        """From 0 to 1, for the counts of two bands. So many standard errors are luck."""
        hits, misses = hits + 0.5, trials - hits + 0.5
        log_odds, error = np.log(hits / misses), np.sqrt((1 / hits + 1 / misses).sum(axis=0))
        guess = 1 / len(self.confusion.classes)
        skill = (np.mean(self.labels == self.best) - guess) / (1 - guess)
        rise = (log_odds[1] - log_odds[0] - errors * error) / np.clip(skill / SKILLED, 0.1, 1) ** 2
        return np.asarray(np.interp(rise, RISE, (0, 1)))
