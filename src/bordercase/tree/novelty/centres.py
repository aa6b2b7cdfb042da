"""The default method: how far a row lies from the nearest average of its class's rows."""

from dataclasses import dataclass, field, replace

import numpy as np

from bordercase.base.arrays import Array, Floats, Ints
from bordercase.base.errors import InputError
from bordercase.kernels.distance import as_padded, at_unit_length
from bordercase.kernels.top_two import top_two
from bordercase.kernels.tree_arrays import NONE
from bordercase.rows.predictions import Predictions
from bordercase.tree.novelty import kmeans
from bordercase.tree.novelty.calibration import Nonconformity
from bordercase.tree.novelty.kmeans import FEWEST_ROWS, CentreIndex
from bordercase.tree.novelty.noise import noisy_means
from bordercase.tree.novelty.rounding_detection import Precision

# More centres follow a class more closely, but its oddest rows then get their own, and
# these pass unseen classes as known. CELLS bounds the file for very many classes.
PER_CLASS, ROWS_PER_CENTRE, CELLS = 32, 25, 2_000_000
# Standard deviations of doubt that count as much as one of distance. Distance alone misses the
# strange rows on which a model hesitates, and doubt alone those of which it is sure.
DOUBT_WEIGHT = 0.75
# Doubt is the sum of the losing classes' probabilities to this power, which lets tiny ones count.
DOUBT_POWER = np.float32(0.1)
# A large class is dealt into folds that are clustered apart, and a row's distances are averaged
# over them. With one fold, the luck of k-means moves the share that is caught by several points.
# No row is in two folds, so no average can be taken from another to leave a row.
FOLDS, ROWS_PER_FOLD = 4, 1200


@dataclass(frozen=True, eq=False)
class Centres:
    """Averages of features at unit length, or else of log-probabilities."""

    of_features: bool
    averages: Floats
    classes: Ints
    folds: Ints
    sizes: Ints  # roughly, the distinct rows behind each average
    weights: dict[str, float]  # of doubt beside distance, by the name of the precision
    _indexes: dict[Precision, CentreIndex] = field(default_factory=dict, init=False)

    # The second pool is for the classes without a centre, whose rows would otherwise be the only
    # ones ever flagged.
    pool_count = 2

    @staticmethod
    def fit(rows: Predictions, precisions: tuple[Precision, ...], seed: int) -> "Centres":
        """From shareable training rows."""
        own, features, class_count = precisions[0], rows.features is not None, len(rows.classes)
        rounded = own.applied(rows)
        values = _logs(rounded, own) if rows.features is None else at_unit_length(rows.features)
        points, classes = values if features else _direction(values), _classes(rounded)
        kept = kmeans.distinct(points)
        counts = np.bincount(classes[kept], minlength=class_count)
        kept = kept[counts[classes[kept]] >= FEWEST_ROWS]
        if features and not len(kept):
            raise InputError(
                f"Novelty needs a class with at least {FEWEST_ROWS} shareable training rows whose "
                f"features differ, but the largest has {counts.max()}. Features are compared by "
                "direction: if they are table columns, standardise them."
            )
        room = CELLS // (class_count * points.shape[1])
        members, folds = _clustered(points[kept], classes[kept], room, seed)
        first = np.unique(members, return_index=True)[1]
        averages, sizes = noisy_means(values[kept] if features else _centred(values[kept]), members)
        if not features:
            averages -= np.logaddexp.reduce(averages, axis=1, keepdims=True)
        centres = Centres(features, averages, classes[kept][first], folds[first], sizes, {})
        if features:
            return centres
        some = rows.take(kept[:: 1 + points.size // CELLS])
        return replace(centres, weights={p.name: centres._weight(some, p) for p in precisions})

    def points(self, rows: Predictions, precision: Precision) -> Floats:
        if not self.of_features:
            return _direction(_logs(rows, precision))
        if rows.features is None or rows.features.shape[1] != self.averages.shape[1]:
            raise InputError(
                f"The tree tells new rows by {self.averages.shape[1]} features, but these rows "
                f"have {'none' if rows.features is None else rows.features.shape[1]}. Give the "
                "embedding that it was built with, or build it from rows without features."
            )
        return at_unit_length(rows.features)

    def as_points(self, precision: Precision) -> Floats:
        """The centres as points. One set of averages serves every precision, floored like it."""
        if self.of_features:
            return self.averages
        return _direction(np.maximum(self.averages, np.float32(np.log(precision.floor))))

    def nonconformity(self, rows: Predictions, precision: Precision) -> Nonconformity:
        if self.of_features:
            return self._distances(self.points(rows, precision), rows, _classes(rows), precision)
        away, doubt = self._away_and_doubt(rows, precision)
        return away._replace(scores=away.scores + np.float32(self.weights[precision.name]) * doubt)

    def _away_and_doubt(
        self, rows: Predictions, precision: Precision
    ) -> tuple[Nonconformity, Floats]:
        logs, classes = _logs(rows, precision), _classes(rows)
        return self._distances(_direction(logs), rows, classes, precision), _doubt(logs, classes)

    def _distances(
        self, points: Floats, rows: Predictions, classes: Ints, precision: Precision
    ) -> Nonconformity:
        if not len(self.averages):
            return Nonconformity(np.zeros(len(rows), np.float32), np.ones(len(rows), np.int8), 0)
        total, found = np.zeros((2, len(rows)), np.float32)
        index, points = self._index(precision, len(rows.classes)), as_padded(points)
        for fold in range(self.folds.max() + 1):
            centre, distance = index.assign(points, classes * FOLDS + fold)
            total += np.where(centre == NONE, 0, distance)
            found += centre != NONE
        away: Floats = (total / np.maximum(found, 1)).astype(np.float32)
        tried = np.bincount(self.classes, minlength=len(rows.classes))[classes]
        if (lost := tried == 0).any():
            away[lost] = kmeans.assign_to_any(index.centres, points[lost]).distances
            tried[lost] = len(self.averages)
        return Nonconformity(away, lost.astype(np.int8), int(tried.sum()))

    def _index(self, precision: Precision, class_count: int) -> CentreIndex:
        """Each fold of each class is searched as a class of its own."""
        if precision not in self._indexes:
            owners, points = self.classes * FOLDS + self.folds, self.as_points(precision)
            self._indexes[precision] = CentreIndex.of(points, owners, class_count * FOLDS)
        return self._indexes[precision]

    def _weight(self, rows: Predictions, precision: Precision) -> float:
        if not len(rows):
            return 1.0
        distances, doubts = self._away_and_doubt(precision.applied(rows), precision)
        away, doubt = distances.scores.std(), doubts.std()
        return float(f"{DOUBT_WEIGHT * away / doubt:.2g}") if min(away, doubt) > 1e-6 else 1.0


def _clustered(points: Floats, classes: Ints, room: int, seed: int) -> tuple[Ints, Ints]:
    """Each point's cluster and fold. A class has `room` for that many centres."""
    dealt = np.minimum(np.bincount(classes) // ROWS_PER_FOLD, room // PER_CLASS).clip(1, FOLDS)
    folds = np.random.default_rng(seed + 1).integers(dealt[classes])
    owners = classes * FOLDS + folds
    quotas = np.minimum(np.bincount(owners) // ROWS_PER_CENTRE, room).clip(1, PER_CLASS)
    return kmeans.k_means(points, owners, quotas, FEWEST_ROWS, seed), folds


def _classes(rows: Predictions) -> Ints:
    return top_two(rows.decided).predicted


def _logs(rows: Predictions, precision: Precision) -> Floats:
    floored = np.maximum(rows.proba, np.float32(precision.floor))
    return np.log(floored, out=floored)


def _direction(logs: Array) -> Floats:
    """Which classes a row leans to and from, however sure the model is."""
    return at_unit_length(_centred(logs))


def _centred(logs: Array) -> Floats:
    return np.asarray(logs - np.einsum("ij->i", logs)[:, None] / logs.shape[1])


def _doubt(logs: Floats, classes: Ints) -> Floats:
    powers = DOUBT_POWER * logs
    np.exp(powers, out=powers).put(np.arange(0, logs.size, logs.shape[1]) + classes, 0)
    return np.asarray(np.einsum("ij->i", powers))
