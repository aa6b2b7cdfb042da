"""Which changes of a rate are large enough to matter, and which only move errors to a better place.

The functions take numbers or arrays of them.
"""

from typing import Any

import numpy as np

from bordercase.base.arrays import Array

# The fall that matters: in a class's recall or precision, in a group's accuracy, and in the recall
# of one label within a group. Smaller ones catch more harm, and more of what retraining alone does.
CLASS_FALL, GROUP_FALL, GROUP_LABEL_FALL = 0.05, 0.10, 0.25
# This share of such a fall is enough if it doubles the errors, or halves the right answers.
AT_THE_EXTREMES = 1 / 3


def is_material(old: Any, new: Any, fall: float, tolerance: float) -> Array:
    """Whether a rate of right answers fell by enough."""
    needed = np.clip(np.minimum(1 - old, old / 2), AT_THE_EXTREMES * fall, fall)
    return np.asarray((old - new >= needed - 1e-9) & (old - new > tolerance))


def is_fair_trade(net_cost: Any, new_recall: Any, others_old_recall: Any) -> Array:
    """Whether a label lost rows only to let labels that did worse regain more.

    A model that never alerts has a perfect recall of the normal rows, and any repair lowers it.
    """
    return np.asarray((net_cost <= 0) & (new_recall >= others_old_recall))
