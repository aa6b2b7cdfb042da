"""The level at which the disagreements settle on a class's surest rows, read off a straight line.

The mixture has one curve for all classes. It therefore misreads the flips of a class whose rows are
seldom sure, such as the smaller of two. Each pair's own disagreements correct that.
"""

from typing import Any, NamedTuple

import numpy as np

from bordercase.audit.mixture import Disagreements
from bordercase.base.arrays import Array, Floats, Ints

# The line is fitted to this share of a class's rows, the surest. More is steadier, and reads too
# low a level where the disagreements bend upwards.
FITTED_SHARE = 0.33
# The mixture's flip rate is taken to be off by this times the cube of the pair's `weakness`. More
# follows the line sooner, and its noise too.
MIXTURE_ERROR = 2.0
# A class is the larger of a pair if it has this many times the rows of the other.
LARGER = 2


class Plateaus(NamedTuple):
    """For each pair of a best class and a label that some row has."""

    best: Ints
    label: Ints
    level: Array  # the share of the class's rows with the label, at its very surest row
    overall: Array  # that share among all the class's rows
    class_size: Array

    @staticmethod
    def of(rows: Disagreements, ranks: Array) -> "Plateaus":
        """`ranks` are those of all rows in their classes."""
        size = rows.class_sizes[rows.best]
        # Ranks are spread evenly, so the intercept of least squares is this weighted count.
        place = (ranks[rows.positions] + (0.5 / size)[rows.pair]) / FITTED_SHARE
        weights = (place < 1) * (4 - 6 * place) / FITTED_SHARE
        level, overall = np.bincount(rows.pair, weights) / size, np.bincount(rows.pair) / size
        return Plateaus(rows.best, rows.label, level, overall, size)

    def correct(self, flip: Floats) -> None:
        """Move each flip rate towards its level, as far as that is the surer of the two."""
        fitted, size = flip[self.best, self.label], self.class_size
        line_variance = 4 * (np.maximum(fitted, self.level) + 1 / size) / (FITTED_SHARE * size)
        variance = (MIXTURE_ERROR * (0.5 - fitted) * weakness(fitted, self.overall, 2) ** 3) ** 2
        weight = variance / (variance + line_variance)
        moved = fitted + weight * (self.level.clip(0, 0.5) - fitted)
        flip[self.best, self.label] = moved
        # The line reads too low where the disagreements bend upwards early. A larger class shows
        # its rate more surely, so it is not taken below that of the flips back from one.
        sizes = np.zeros(len(flip))
        sizes[self.best] = size
        back = flip[self.label, self.best] * (sizes[self.label] > LARGER * size)
        flip[self.best, self.label] = np.maximum(moved, np.minimum(fitted, back))


def weakness(level: Any, overall: Any, width: int) -> Array:
    """How far a share of disagreements gets from its level towards that of a guess, from 0 to 1.

    Flips don't change it, so it measures how weak the model is. From about a half, the
    disagreements fall ever faster towards the surest rows, and never level off.
    """
    return np.asarray(((overall - level) / np.maximum(1 - 1 / width - level, 0.01)).clip(0, 1))
