"""The few facts about an input that its first rows cannot give. Those of its parts add up."""

import math
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
import polars as pl

from bordercase.base.limits import MAX_CLASSES
from bordercase.schema.cells import Cells
from bordercase.schema.classes import FEW_LABELS, Name

# Distinct labels that have a say in how the classes are named. A column of free text has millions.
MOST_LABELS = 2000


class Interval(NamedTuple):
    low: float = math.inf
    high: float = -math.inf

    def joined(self, other: "Interval") -> "Interval":
        return Interval(min(self.low, other.low), max(self.high, other.high))


class Profile(NamedTuple):
    labels: tuple[Name, ...] = ()  # each once, in the order in which they first occur
    # Each predicted class. With two classes, how far the second score leads in its rows.
    decisions: Mapping[Name, Interval] = {}
    lowest_score: float = math.inf

    @staticmethod
    def of(cells: Cells) -> "Profile":
        scores, predicted = cells.scores, cells.predicted
        decisions = dict.fromkeys(_distinct(predicted, MAX_CLASSES + 1), Interval())
        if scores is None:
            return Profile(_distinct(cells.labels, MOST_LABELS), decisions, math.inf)
        if predicted is not None and scores.shape[1] <= 2 and len(decisions) <= 2:
            matrix = np.asarray(scores, np.float64)
            with np.errstate(invalid="ignore"):
                leads = matrix[:, -1] - (matrix[:, 0] if matrix.shape[1] == 2 else 0)
            for name in decisions:
                chosen = predicted == name
                own = leads[(chosen.fill_null(False) if chosen.has_nulls() else chosen).to_numpy()]
                decisions[name] = Interval(float(own.min()), float(own.max()))
        lows = scores.min().to_numpy() if isinstance(scores, pl.DataFrame) else scores
        lowest = float(np.fmin.reduce(lows, axis=None))
        return Profile(_distinct(cells.labels, MOST_LABELS), decisions, lowest)

    def joined(self, later: "Profile") -> "Profile":
        decisions = dict(self.decisions)
        for name, span in later.decisions.items():
            if name in decisions or len(decisions) <= MAX_CLASSES:
                decisions[name] = span.joined(decisions.get(name, Interval()))
        labels = tuple(dict.fromkeys(self.labels + later.labels))[:MOST_LABELS]
        return Profile(labels, decisions, min(self.lowest_score, later.lowest_score))


def _distinct(values: pl.Series | None, most: int) -> tuple[Name, ...]:
    if values is None:
        return ()
    if len(values) <= FEW_LABELS:
        return tuple(dict.fromkeys(each for each in values.to_list() if each is not None))
    return tuple(values.drop_nulls().unique(maintain_order=True).head(most).to_list())
