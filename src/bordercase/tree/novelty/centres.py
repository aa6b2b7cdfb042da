"""The k-means centres of each class, and how far a point lies from the nearest of them."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from bordercase.base.arrays import Floats, Ints
from bordercase.kernels.compile import inlined
from bordercase.kernels.distance import FAR
from bordercase.kernels.simd import (
    LANES,
    add_squared_gap,
    aligned_zeros,
    broadcast,
    load,
    minimum,
    store,
    wide_squared_distance,
)
from bordercase.tree.novelty import kmeans
from bordercase.tree.novelty.kmeans import FEWEST_ROWS
from bordercase.tree.novelty.noise import noisy_means, seeded_by

# More centres follow a class more closely, but its oddest rows then get their own, and these pass
# unseen classes as known. They are also noisier. CELLS bounds the file for very many classes.
PER_CLASS, ROWS_PER_CENTRE, CELLS = LANES, 30, 2_000_000
# A large class is split into folds that are clustered apart, and a row's distances are averaged
# over them. With one fold, the luck of k-means moves the share that is caught by several points.
FOLDS, ROWS_PER_FOLD = 4, 900


class Centres(NamedTuple):
    """Noisy averages of training rows, by class and then by fold."""

    averages: Floats
    classes: Ints
    folds: Ints
    sizes: Ints  # roughly, the distinct rows behind each average

    @staticmethod
    def fit(points: Floats, values: Floats, classes: Ints, count: int, seed: int) -> "Centres":
        """The averages of `values` over the clusters of `points`, in each of `count` classes."""
        kept = kmeans.distinct(points)
        kept = kept[np.bincount(classes[kept], minlength=count)[classes[kept]] >= FEWEST_ROWS]
        points, classes, room = points[kept], classes[kept], CELLS // (count * points.shape[1])
        fold_count = np.minimum(np.bincount(classes) // ROWS_PER_FOLD, room // PER_CLASS).clip(
            1, FOLDS
        )
        random = seeded_by(values[kept], classes, np.array([seed % 2**63]))
        folds = random.integers(fold_count[classes])
        owners = classes * FOLDS + folds
        quotas = np.minimum(np.bincount(owners) // ROWS_PER_CENTRE, room).clip(1, PER_CLASS)
        clusters = kmeans.k_means(points, owners, quotas, FEWEST_ROWS, seed)
        first = np.unique(clusters, return_index=True)[1]
        averages, sizes = noisy_means(values[kept], clusters, fold_count[classes], random)
        return Centres(averages, classes[first], folds[first], sizes)


class CentreTable(NamedTuple):
    """Centres laid out for `class_distance`. It may hold several versions of them.

    Narrow points have a line for each fold and coordinate, with a lane for each centre. Wide ones
    have a line for each centre.
    """

    lines: Floats
    first_fold: Ints  # of each class, and one past the last
    first_centre: Ints  # of each fold, likewise

    @staticmethod
    def of(centres: Centres, versions: Sequence[Floats], class_count: int) -> "CentreTable":
        owners, first, sizes = np.unique(
            centres.classes * FOLDS + centres.folds, return_index=True, return_counts=True
        )
        table = np.array(versions, np.float32)
        if table.shape[2] <= LANES:  # spare lanes repeat the fold's last centre
            lanes = first[:, None] + np.minimum(np.arange(LANES), sizes[:, None] - 1)
            table = table[:, lanes].swapaxes(2, 3)
        lines = aligned_zeros(table.size // table.shape[-1], table.shape[-1])
        lines.reshape(table.shape)[:] = table
        first_fold = np.searchsorted(owners, FOLDS * np.arange(class_count + 1))
        return CentreTable(lines, first_fold, np.append(first, len(centres.classes)))


@inlined
def has_centres(table: CentreTable, own: int) -> bool:
    return bool(table.first_fold[np.uint64(own)] < table.first_fold[np.uint64(own + 1)])


@inlined
def class_distance(
    table: CentreTable, version: int, own: int, points: Floats, i: int, scratch: Floats
) -> tuple[np.float32, int]:
    """From point `i` to the nearest centre, averaged over the class's folds; and the centres tried.

    A class without centres gets the distance to the nearest of all, or 0 if there are none.
    """
    start, stop = table.first_fold[np.uint64(own)], table.first_fold[np.uint64(own + 1)]
    pooled = start == stop
    if pooled:
        start, stop = 0, len(table.first_centre) - 1
    total, least = np.float32(0), FAR
    for fold in range(start, stop):
        away = np.sqrt(_least_squared(table, version, fold, points, i, scratch))
        total, least = total + away, min(least, away)
    tried = table.first_centre[np.uint64(stop)] - table.first_centre[np.uint64(start)]
    return (min(least, total) if pooled else total / np.float32(stop - start)), tried


@inlined
def _least_squared(
    table: CentreTable, version: int, fold: int, points: Floats, i: int, scratch: Floats
) -> np.float32:
    width, folds = points.shape[1], len(table.first_centre) - 1
    if width > LANES:
        least, offset = FAR, version * table.first_centre[folds]
        for centre in range(table.first_centre[fold], table.first_centre[fold + 1]):
            least = min(least, wide_squared_distance(points, i, table.lines, offset + centre))
        return least
    squared, line = broadcast(0.0), (version * folds + fold) * width
    for k in range(width):
        coordinate = points[np.uint64(i), np.uint64(k)]
        squared = add_squared_gap(squared, load(table.lines, line + k), coordinate)
    store(scratch, 0, squared)  # numbers from 0 up are in the order of their bits
    return np.int32(minimum(load(scratch.view(np.int32), 0))).view(np.float32)
