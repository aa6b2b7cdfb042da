"""The part of the fitted flips that the model's own failings explain as well.

Doubted flips count as right labels, but widen the range of the number of errors. Tables are best
class x label.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from bordercase.audit.coarse_scores import is_single_tree
from bordercase.audit.confusion_counts import ConfusionCounts
from bordercase.audit.plateau import Plateaus, weakness
from bordercase.base.arrays import Array, Floats, Ints, Mask

# The share of a doubted flip rate that is believed all the same. It keeps such rows first in line
# for a review, and below the probability of a suspect.
LEAST_BELIEF = 0.15
# Flips are believed up to the first `weakness`, and all doubted from the second: with two classes,
# and with more. Higher finds more flips with a weak model, and flags more clean labels with it.
TOO_WEAK_OF_TWO, TOO_WEAK = (0.47, 0.53), (0.42, 0.5)
# The share of its mistakes that a model of more than two classes makes however sure it is.
SURE_MISTAKES = 0.05
# With two classes, that share grows to the first of these over the weaknesses in WEAK, and by
# the second times the square of the scatter. Higher suits forests and networks, and counts too few
# flips for others.
SURE_IF_WEAK, SURE_IF_SCATTERED, WEAK = 0.1, 0.75, (0.25, 0.4)
# Scores scatter as far as this share of the rows, the surest, are scored as surer than the flips
# allow. Fewer is noisier.
SUREST = 0.25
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
    coarse: bool

    def of_weak_model(self, plateaus: Plateaus) -> float:
        """The doubted share of all flips: 1 for a tree, or if disagreements never level off."""
        if self.single_tree:
            return 1
        width, shares = self.scores.shape[1], plateaus.class_size / len(self.labels)
        weak = weakness(shares @ plateaus.level, shares @ plateaus.overall, width)
        return float(np.interp(weak, TOO_WEAK_OF_TWO if width == 2 else TOO_WEAK, (0, 1)))

    def of_two_classes(self, flip: Floats, mistakes: Floats) -> Floats:
        """The rates of the model's mistakes that pass for flips, from the rates of all of them."""
        doubt = 1 - np.where(self.best, self.scores[:, 1], self.scores[:, 0])
        disagreeing = np.count_nonzero(self.labels != self.best) / len(doubt)
        level = np.bincount(self.best, minlength=2) @ flip.sum(axis=1) / len(doubt) + 1e-9
        # A model that never saw the flips expects none of them, and is not at fault for that. The
        # square keeps an overconfident one, which expects only some, from the same excuse.
        learnt = 1 - min(max((disagreeing - doubt.sum() / len(doubt)) / level, 0), 1) ** 2
        surest = doubt.compress(self.ranks < SUREST)
        scatter = max(0, learnt - surest.sum() / len(surest) / level)
        weak = learnt * np.interp(weakness(level, disagreeing, 2), WEAK, (0, 1))
        sure = mistakes * (SURE_IF_WEAK * weak + SURE_IF_SCATTERED * scatter**2)
        # Both classes often have one flip rate. So the class with more such mistakes loses more
        # than the other only as far as its rate is the higher.
        most = sure.T + np.maximum(flip - flip.T, 0)
        return np.asarray(np.minimum(sure, most), np.float32)

    @cached_property
    def single_tree(self) -> bool:
        return self.coarse and is_single_tree(self.scores)

    @cached_property
    def hard_to_see(self) -> Mask:
        """The labels that the model may be blind to."""
        return self.rare | self.unlearnt

    @cached_property
    def rare(self) -> Mask:
        return np.asarray(self.confusion.labelled < RARE * self.confusion.labelled.max())

    @cached_property
    def unlearnt(self) -> Mask:
        """The labels that the model never predicts, and hardly scores or cannot tell apart."""
        unlearnt = self.confusion.never_predicted.copy()
        for label in unlearnt.nonzero()[0]:
            scores, has_it = self.scores[:, label].astype(np.float64), self.labels == label
            is_flat = scores @ has_it <= NO_BETTER * scores.mean() * has_it.sum()
            unlearnt[label] = is_flat or scores.mean() < RARE * has_it.mean()
        return unlearnt

    def of_blind_spots(self, flip: Floats) -> Floats:
        """The model may be blind to some rows of a rare class, and to all of an unlearnt one.

        That looks the same as a trickle of flips into the class, and relabelling those rows would
        lose the ones that matter most.
        """
        doubted, labelled = np.zeros(flip.shape, np.float32), self.confusion.labelled
        if not self.hard_to_see.any():
            return doubted
        trickle = np.interp(flip.sum(axis=1), TRICKLE, (1, 0)).astype(np.float32)
        for label in np.flatnonzero(self.rare):
            doubted[:, label] = trickle * (labelled[label] < RARE * labelled) * flip[:, label]
        doubted[:, self.unlearnt] = flip[:, self.unlearnt]
        return doubted
