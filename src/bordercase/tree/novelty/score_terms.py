"""How strange a row's scores are: far from its class's centres, doubtful, and of high entropy."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from bordercase.base.arrays import Array, Floats, Ints
from bordercase.kernels.compile import inlined, kernel, reduction
from bordercase.kernels.distance import at_unit_length
from bordercase.kernels.simd import (
    LANES,
    add,
    add_product,
    add_squared_gap,
    aligned_zeros,
    broadcast,
    if_equal,
    if_less,
    load,
    multiply,
    sqrt,
    store,
    transpose,
)
from bordercase.kernels.top_two import top_two
from bordercase.rows.predictions import Predictions
from bordercase.tree.novelty.calibration import in_first_pool, weight_between
from bordercase.tree.novelty.centres import Centres, CentreTable, class_distance, has_centres
from bordercase.tree.novelty.rounding_detection import Precision

# What a standard deviation of doubt counts for, beside one of distance. Distance alone misses the
# strange rows on which a model hesitates, and doubt alone those of which it is sure.
DOUBT_WEIGHT = 0.75
# Likewise the entropy, at these numbers of classes. Among many, tiny probabilities swamp the doubt.
CLASS_COUNTS, ENTROPY_WEIGHTS = (10, 60), (0.0, 0.6)
# Doubt is the sum of the losing classes' probabilities to this power, which lets tiny ones count.
DOUBT_POWER = np.float32(0.1)
# Scores whose logarithms are taken at once. More leave the cache, and fewer take more calls.
CACHED_CELLS = 1 << 17
# A row whose logarithms lie this close to their mean leans nowhere.
SHORTEST = np.float32(1e-4)
# Lines of scratch space, with a lane for each row of a block. Line 0 is that of `class_distance`.
DOUBT, ENTROPY, ROW, OWN, FLOOR, LEAST, LOGS = range(1, 8)
SCRATCH_LINES = LOGS + 2 * LANES


class Logged(NamedTuple):
    """Rows with the logarithms and the powers of their probabilities, which are not yet floored."""

    proba: Floats
    logs: Floats
    powers: Floats
    classes: Ints
    levels: Ints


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
            found = [terms._weighted_sums(rows.proba, classes, levels, each) for each in alone]
            away, doubt, entropy = (term[in_first_pool(no_centre)] for term, no_centre, _ in found)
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
        """The weighted sums, 1 where the class has no centre, and the distances that it took.

        `levels` are positions in `precisions`, to which the rows are rounded already.
        """
        return self._weighted_sums(proba, classes, levels, self.weights)

    def _weighted_sums(
        self, proba: Floats, classes: Ints, levels: Ints, weights: Array
    ) -> tuple[Floats, Ints, int]:
        proba, count = np.ascontiguousarray(proba), proba.shape[1]
        scores, no_centre = np.empty(len(proba), np.float32), np.empty(len(proba), np.int8)
        settings, tried = (self._floors, weights.astype(np.float32)), 0
        size = min(len(proba), max(LANES, CACHED_CELLS // count))
        room = np.empty((2, size, count), np.float32)
        block = np.empty((LANES, count), np.float32), aligned_zeros(SCRATCH_LINES)
        for start in range(0, len(proba), size or 1):
            some = slice(start, start + size)
            logs, powers = room[:, : len(proba) - start]
            with np.errstate(divide="ignore"):
                np.log(proba[some], out=logs)
            np.exp(np.multiply(logs, DOUBT_POWER, out=powers), out=powers)
            rows = Logged(proba[some], logs, powers, classes[some], levels[some])
            tried += _add_up(self._table, rows, settings, block, scores[some], no_centre[some])
        return scores, no_centre, tried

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
    rows: Logged,
    settings: tuple[Floats, Floats],
    block: tuple[Floats, Floats],
    scores: Floats,
    no_centre: Ints,
) -> int:
    """A block's points are made first, and then measured, so that no row waits for another."""
    (floors, weights), (points, scratch), tried = settings, block, 0
    for start in range(0, len(scores), LANES):
        size = min(LANES, len(scores) - start)
        if points.shape[1] <= LANES:
            _prepare_in_lanes(rows, start, size, floors, points, scratch)
        else:
            _prepare_by_row(rows, start, size, floors, points, scratch)
        for n in range(size):
            i = np.uint64(start + n)
            level, own = rows.levels[i], rows.classes[i]
            away, more = class_distance(table, level, own, points, n, scratch)
            weight = weights[np.uint32(level)]
            scores[i] = (
                weight[0] * away + weight[1] * scratch[DOUBT, n] + weight[2] * scratch[ENTROPY, n]
            )
            no_centre[i], tried = not has_centres(table, own), tried + more
    return tried


@inlined
def _prepare_in_lanes(
    rows: Logged, start: int, size: int, floors: Floats, points: Floats, scratch: Floats
) -> None:
    """The points, doubts and entropies of a block of rows with few classes, a row in each lane."""
    marks, count = scratch.view(np.int32), points.shape[1]
    for n in range(LANES):  # the last block is filled up with its last row
        i = np.uint64(start + min(n, size - 1))
        level = np.uint32(rows.levels[i])
        marks[ROW, n], marks[OWN, n] = i, rows.classes[i]
        scratch[FLOOR, n], scratch[LEAST, n] = floors[level, 0], floors[level, 1]
    floor, least, own = load(scratch, FLOOR), load(scratch, LEAST), load(marks, OWN)
    logs, other = scratch[LOGS : LOGS + count], scratch[LOGS + LANES :]
    total = doubt = entropy = squares = broadcast(0.0)
    transpose(rows.powers, marks[ROW], other)
    for k in range(count):
        power = load(other, k)
        doubt = add(doubt, if_equal(own, k, 0.0, if_less(power, least, least, power)))
    transpose(rows.logs, marks[ROW], logs)
    transpose(rows.proba, marks[ROW], other)
    for k in range(count):
        log = if_less(load(logs, k), floor, floor, load(logs, k))
        store(logs, k, log)
        total, entropy = add(total, log), add_product(entropy, load(other, k), log)
    mean = multiply(total, 1 / count)
    for k in range(count):
        squares = add_squared_gap(squares, load(logs, k), mean)
    store(scratch, DOUBT, doubt)
    store(scratch, ENTROPY, multiply(entropy, -1.0))
    store(scratch, FLOOR, mean)
    store(scratch, LEAST, sqrt(squares))
    for n in range(LANES):
        centre, factor = scratch[FLOOR, n], np.float32(1) / max(scratch[LEAST, n], SHORTEST)
        for k in range(count):
            points[n, k] = (logs[k, n] - centre) * factor


@inlined
def _prepare_by_row(
    rows: Logged, start: int, size: int, floors: Floats, points: Floats, scratch: Floats
) -> None:
    """The same for many classes, a row at a time."""
    for n in range(size):
        i = start + n
        logs, (floor, least) = rows.logs[i], floors[rows.levels[i]]
        total, scratch[DOUBT, n], scratch[ENTROPY, n] = _sums(
            rows.proba[i], logs, rows.powers[i], floor, least, rows.classes[i]
        )
        mean, point = total / np.float32(len(logs)), points[n]
        factor = np.float32(1) / max(np.sqrt(_squares(logs, floor, mean)), SHORTEST)
        for k in range(len(logs)):
            point[k] = (max(logs[k], floor) - mean) * factor


@reduction
def _sums(
    proba: Floats, logs: Floats, powers: Floats, floor: np.float32, least: np.float32, own: int
) -> tuple[np.float32, np.float32, np.float32]:
    """Of the logarithms, of the losing classes' powers, and the entropy."""
    total = doubt = entropy = np.float32(0)
    for k in range(len(logs)):
        log, power = max(logs[k], floor), max(powers[k], least)
        total += log
        doubt += np.float32(0) if np.int32(k) == np.int32(own) else power
        entropy -= proba[k] * log
    return total, doubt, entropy


@reduction
def _squares(logs: Floats, floor: np.float32, mean: np.float32) -> np.float32:
    total = np.float32(0)
    for k in range(len(logs)):
        gap = max(logs[k], floor) - mean
        total += gap * gap
    return total
