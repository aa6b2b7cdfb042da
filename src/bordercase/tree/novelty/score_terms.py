"""How strange a row's scores are: far from its class's centres, doubtful, and of high entropy."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from bordercase.base.arrays import Array, Floats, Ints
from bordercase.kernels.compile import kernel, reduction
from bordercase.kernels.distance import at_unit_length
from bordercase.kernels.top_two import top_two
from bordercase.rows.predictions import Predictions
from bordercase.tree.novelty.calibration import in_first_pool, weight_between
from bordercase.tree.novelty.centres import (
    Centres,
    CentreTable,
    class_distance,
    has_centres,
    lane_scratch,
)
from bordercase.tree.novelty.rounding_detection import Precision

# What a standard deviation of doubt counts for, beside one of distance. Distance alone misses the
# strange rows on which a model hesitates, and doubt alone those of which it is sure.
DOUBT_WEIGHT = 0.75
# Likewise the entropy, at these numbers of classes. Among many, tiny probabilities swamp the doubt.
CLASS_COUNTS, ENTROPY_WEIGHTS = (10, 60), (0.0, 0.6)
# Doubt is the sum of the losing classes' probabilities to this power, which lets tiny ones count.
DOUBT_POWER = np.float32(0.1)


@dataclass(frozen=True, eq=False)
class ScoreTerms:
    centres: Centres  # of log-probabilities
    precisions: tuple[Precision, ...]
    weights: Array  # for each precision: of the distance, the doubt and the entropy

    @staticmethod
    def fit(
        train: Predictions, holdout: Predictions, precisions: tuple[Precision, ...], seed: int
    ) -> "ScoreTerms":
        """The terms are weighed on the holdout, since a model doubts its training rows less."""
        own, count = precisions[0], len(train.classes)
        logs = _centred(_logs(train.proba, own))
        classes = top_two(own.applied(train).decided).predicted
        centres = Centres.fit(at_unit_length(logs), logs, classes, count, seed)
        centres.averages[:] -= np.logaddexp.reduce(centres.averages, axis=1, keepdims=True)
        terms = ScoreTerms(centres, precisions, np.ones((len(precisions), 3)))
        entropy_weight = float(np.interp(count, CLASS_COUNTS, ENTROPY_WEIGHTS))
        for level, precision in enumerate(precisions):
            rows, levels = precision.applied(holdout), np.full(len(holdout), level, np.int32)
            classes = top_two(rows.decided).predicted
            alone = (np.tile(only, (len(precisions), 1)) for only in np.eye(3))
            found = [terms._weighed(rows.proba, classes, levels, each) for each in alone]
            away, doubt, entropy = (term[in_first_pool(lost)] for term, lost, _ in found)
            terms.weights[level, 1] = weight_between(DOUBT_WEIGHT, doubt, away)
            terms.weights[level, 2] = weight_between(entropy_weight, entropy, away)
        return terms

    def points(self, proba: Floats) -> Floats:
        """Which classes a row leans to and from, however sure the model is."""
        return at_unit_length(_centred(_logs(proba, self.precisions[0])))

    def centre_points(self, precision: Precision) -> Floats:
        """One set of averages serves every precision, floored like it."""
        floored = np.maximum(self.centres.averages, np.float32(np.log(precision.floor)))
        return at_unit_length(_centred(floored))

    def strangeness(self, proba: Floats, classes: Ints, levels: Ints) -> tuple[Floats, Ints, int]:
        """The weighed sums, 1 where the class has no centre, and the distances that it took.

        `levels` are positions in `precisions`, to which the rows are rounded already.
        """
        return self._weighed(proba, classes, levels, self.weights)

    def _weighed(
        self, proba: Floats, classes: Ints, levels: Ints, weights: Array
    ) -> tuple[Floats, Ints, int]:
        with np.errstate(divide="ignore"):
            logs = np.log(proba := np.ascontiguousarray(proba))
        powers = DOUBT_POWER * logs
        found = np.empty(len(proba), np.float32), np.empty(len(proba), np.int8)
        numbers = proba, logs, np.exp(powers, out=powers)
        settings = self._floors, weights.astype(np.float32)
        scratch = np.empty((1, proba.shape[1]), np.float32), lane_scratch()
        return *found, _add_up(self._table, numbers, classes, levels, settings, scratch, found)

    @cached_property
    def _floors(self) -> Floats:
        """For each precision, the least logarithm and the least power."""
        logs = np.log(np.array([each.floor for each in self.precisions], np.float32))
        return np.column_stack([logs, np.exp(DOUBT_POWER * logs)])

    @cached_property
    def _table(self) -> CentreTable:
        versions = [self.centre_points(each) for each in self.precisions]
        return CentreTable.of(self.centres, versions, self.centres.averages.shape[1])


def _logs(proba: Floats, precision: Precision) -> Floats:
    return np.log(np.maximum(precision.rounded(proba), np.float32(precision.floor)))


def _centred(logs: Array) -> Floats:
    return np.asarray(logs - np.einsum("ij->i", logs)[:, None] / logs.shape[1])


@kernel
def _add_up(
    table: CentreTable,
    numbers: tuple[Floats, Floats, Floats],
    classes: Ints,
    levels: Ints,
    settings: tuple[Floats, Floats],
    scratch: tuple[Floats, Floats],
    found: tuple[Floats, Ints],
) -> int:
    (proba, logs, powers), (floors, weights), (point, lanes) = numbers, settings, scratch
    tried = 0
    for i in range(len(logs)):
        level, own = levels[i], classes[i]
        floor = floors[level, 0]
        total, doubt, entropy = _sums(proba[i], logs[i], powers[i], floor, floors[level, 1], own)
        mean = total / np.float32(logs.shape[1])
        factor = np.float32(1) / max(np.sqrt(_squares(logs[i], floor, mean)), np.float32(1e-20))
        for k in range(logs.shape[1]):
            point[0, k] = (max(logs[i, k], floor) - mean) * factor
        away, more = class_distance(table, level, own, point, 0, lanes)
        tried += more
        found[0][i] = (
            weights[level, 0] * away + weights[level, 1] * doubt + weights[level, 2] * entropy
        )
        found[1][i] = not has_centres(table, own)
    return tried


@reduction
def _sums(
    proba: Floats, logs: Floats, powers: Floats, floor: np.float32, least: np.float32, own: int
) -> tuple[np.float32, np.float32, np.float32]:
    """Of the logarithms, of the losing classes' powers, and the entropy."""
    total = doubt = entropy = np.float32(0)
    for k in range(len(logs)):
        log, power = max(logs[k], floor), max(powers[k], least)
        total += log
        doubt += np.float32(0) if k == own else power
        entropy -= proba[k] * log
    return total, doubt, entropy


@reduction
def _squares(logs: Floats, floor: np.float32, mean: np.float32) -> np.float32:
    total = np.float32(0)
    for k in range(len(logs)):
        gap = max(logs[k], floor) - mean
        total += gap * gap
    return total
