"""When a loss of a class or a group is large enough to be harm, and when it is only a trade."""

from typing import Any, NamedTuple

import numpy as np

from bordercase.base.arrays import Array, Mask

# The fall that matters: in a class's recall or precision, in a group's accuracy, and in the recall
# of one label within a group. Smaller ones catch more harm, and more of what retraining alone does.
CLASS_FALL, GROUP_FALL, GROUP_LABEL_FALL = 0.05, 0.10, 0.25
# This share of such a fall is enough if it doubles the errors, or halves the right answers.
AT_THE_EXTREMES = 1 / 3
# A group must lose STANDS_OUT times the share of its right answers that the other rows lose.
STANDS_OUT = 2
# A few other rows can be lucky. So they must hold this share of the right answers, and be spared
# this many broken rows.
OTHERS_SHARE, SPARED = 0.08, 10
# A label's loss within a group is let pass if the other label regains this share of it there, and
# it is less than GIVEN_UP of its right answers. Stricter, and many harmless retrains would trip.
REGAINED, GIVEN_UP = 1 / 3, 0.45


def is_material(old: Any, new: Any, fall: float, tolerance: float) -> Array:
    """Whether a rate of right answers fell by enough. It takes numbers, or arrays of them."""
    needed = np.clip(np.minimum(1 - old, old / 2), AT_THE_EXTREMES * fall, fall)
    return np.asarray((old - new >= needed - 1e-9) & (old - new > tolerance))


def is_fair_trade(net_cost: Any, new_recall: Any, others_old_recall: Any) -> Array:
    """Whether a label lost rows only to let labels that did worse regain more.

    A model that never alerts has a perfect recall of the normal rows, and any repair lowers it.
    """
    return np.asarray((net_cost <= 0) & (new_recall >= others_old_recall))


class Outcomes(NamedTuple):
    """For some sets of labelled rows. Each row counts as much as its error costs."""

    rows: Array
    right: Array  # under the old model
    lost: Array  # broken, less fixed

    @property
    def old_rate(self) -> Array:
        return np.asarray(self.right / np.where(self.rows > 0, self.rows, 1))

    @property
    def new_rate(self) -> Array:
        return np.asarray((self.right - self.lost) / np.where(self.rows > 0, self.rows, 1))


def harmed_overall(sets: Outcomes, tolerance: float) -> Mask:
    return is_material(sets.old_rate, sets.new_rate, GROUP_FALL, tolerance)


def harmed_in_label(sets: Outcomes, others: Outcomes | None, tolerance: float) -> Mask:
    """`sets` hold one label's rows. With two classes, `others` are the same groups' other rows."""
    harmed = is_material(sets.old_rate, sets.new_rate, GROUP_LABEL_FALL, tolerance)
    if others is None:
        return harmed
    traded = is_fair_trade(sets.lost + others.lost, sets.new_rate, others.old_rate)
    return harmed & ~traded & ~_boundary_moved(sets, others)


def _boundary_moved(sets: Outcomes, others: Outcomes) -> Mask:
    """Any retraining moves the boundary a little in some corner, in one label's favour."""
    by_cost = -others.lost >= REGAINED * sets.lost
    by_rate = others.new_rate - others.old_rate >= REGAINED * (sets.old_rate - sets.new_rate)
    return np.asarray(by_cost & by_rate & (sets.lost < GIVEN_UP * sets.right))


def stands_out(sets: Outcomes, whole: Outcomes, row_cost: float) -> Mask:
    """A loss that all rows share is the class's, or the whole model's, and not a group's."""
    outside = whole.lost - sets.lost
    others = whole.right - sets.right + np.maximum(0, -outside)  # under their better model
    expected = sets.lost / np.maximum(sets.right, 1e-9) * others
    enough = (others >= OTHERS_SHARE * whole.right) & (expected - outside >= SPARED * row_cost)
    return np.asarray(enough & (expected >= STANDS_OUT * outside))
