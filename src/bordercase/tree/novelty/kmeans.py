"""k-means within each class, in which no cluster is so small that its mean gives a row away."""

from typing import NamedTuple

import numpy as np

from bordercase.base.arrays import Floats, Ints, rank_within, shuffled_within
from bordercase.kernels.compile import kernel
from bordercase.kernels.distance import FAR, as_padded
from bordercase.kernels.group_sums import add_by_group
from bordercase.kernels.search_rule import nearest
from bordercase.kernels.tree_arrays import Lists, lists_of

# Every average that a tree keeps is over at least this many distinct shareable rows.
FEWEST_ROWS = 20
# Rounds of k-means. More move the centres little, and catch no more rows.
ROUNDS = 12
# Points are one if they share a cell of this side in all these directions. Larger cells, or fewer
# directions, see through noisier copies, and leave fewer rows to average.
CELL, DIRECTIONS = 0.02, 8


class Assignment(NamedTuple):
    centres: Ints  # NONE where the point's class has none
    distances: Floats


class CentreIndex(NamedTuple):
    """Centres, ready for finding the nearest one of a point's class."""

    centres: Floats  # padded
    by_class: Lists

    @staticmethod
    def of(centres: Floats, classes: Ints, class_count: int) -> "CentreIndex":
        return CentreIndex(as_padded(centres), lists_of(classes, class_count))

    def assign(self, points: Floats, classes: Ints) -> Assignment:
        found = Assignment(np.empty(len(points), np.int32), np.empty(len(points), np.float32))
        _assign(self, as_padded(points), classes.astype(np.int32, copy=False), found)
        return found


@kernel
def _assign(index: CentreIndex, points: Floats, classes: Ints, found: Assignment) -> None:
    """A loop, since a matrix product rounds a row differently in chunks of different sizes."""
    for i in range(len(points)):
        centre, squared, _ = nearest(points, i, index.centres, index.by_class, classes[i], FAR)
        found.centres[i], found.distances[i] = centre, np.sqrt(squared)


def assign_to_any(centres: Floats, points: Floats) -> Assignment:
    """Each point's nearest centre, of whatever class."""
    index = CentreIndex.of(centres, np.zeros(len(centres), np.int32), 1)
    return index.assign(points, np.zeros(len(points), np.int32))


def k_means(points: Floats, classes: Ints, quotas: Ints, fewest: int, seed: int) -> Ints:
    """Each point's cluster, from 0: `quotas[c]` of them in class c, less those under `fewest`.

    Every class that has points must have at least `fewest`, and a quota.
    """
    order = shuffled_within(classes, seed)
    first = order[rank_within(classes[order]) < quotas[classes[order]]]
    centres, owners, rounds = points[first], classes[first], 0
    while True:
        found = CentreIndex.of(centres, owners, len(quotas)).assign(points, classes).centres
        used, clusters, sizes = np.unique(found, return_inverse=True, return_counts=True)
        small, rounds = np.flatnonzero(sizes < fewest), rounds + 1
        if rounds >= ROUNDS and not len(small):
            return clusters
        # One a class at a time, since its rows may bring a neighbour up to size.
        small = small[np.argsort(sizes[small], kind="stable")]
        dropped = small[np.unique(owners[used][small], return_index=True)[1]]
        centres = np.delete(means(points, clusters), dropped, axis=0)
        owners = np.delete(owners[used], dropped)


def means(values: Floats, clusters: Ints) -> Floats:
    """The mean of each cluster that has rows, in ascending order."""
    sizes = np.bincount(clusters)
    sums = np.zeros((len(sizes), values.shape[1]))
    add_by_group(np.ascontiguousarray(values), clusters.astype(np.int32, copy=False), sums)
    return np.asarray(sums[sizes > 0] / sizes[sizes > 0, None], np.float32)


def distinct(points: Floats) -> Ints:
    """Positions of the points that differ by more than noise: copies hide nothing.

    They are told apart in a few random directions. Among hundreds of coordinates, noise would
    always push some across the edge of a cell.
    """
    directions = np.random.default_rng(0).normal(size=(DIRECTIONS, points.shape[1]))
    cells = np.floor(np.einsum("ij,kj->ik", points, directions / CELL)).astype(np.int64, order="C")
    return np.sort(np.unique(cells.view(f"V{8 * DIRECTIONS}").ravel(), return_index=True)[1])
