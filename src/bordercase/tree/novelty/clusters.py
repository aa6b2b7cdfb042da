"""Points around their nearest centres, and the rule that an average must hide its rows."""

from typing import NamedTuple

import numpy as np

from bordercase.base.arrays import Array, Floats, Ints
from bordercase.kernels.search import flat_tree, search
from bordercase.kernels.top_two import TopTwo
from bordercase.kernels.tree_arrays import SUPPORT, FlatTree

# Every average that a tree keeps is over at least this many distinct shareable rows.
FEWEST_ROWS = 20
# Rounds of k-means. More move the centres little, and catch no more rows.
ROUNDS = 12
# Points are one if they share a cell of this side in all these directions. Larger cells, or fewer
# directions, see through noisier copies, and leave fewer rows to average.
CELL, DIRECTIONS = 0.02, 8


class Nearest(NamedTuple):
    centres: Ints  # NONE where the class has none
    distances: Floats


def by_class(centres: Floats, classes: Ints, class_count: int) -> FlatTree:
    """Centres as the tree's search takes them: joined by no edge, so that nothing descends."""
    unreachable = np.arange(len(centres))
    return flat_tree(centres, classes.astype(np.int32), unreachable, class_count + 1)


def nearest_of_class(centres: FlatTree, points: Floats, classes: Ints) -> Nearest:
    nobody = np.full(len(points), len(centres.members.first) - 1, np.int32)
    found = search(centres, points, TopTwo(classes.astype(np.int32), nobody, points[:, 0]))
    return Nearest(found.cases[SUPPORT], found.distances[SUPPORT])


def nearest(centres: Floats, points: Floats) -> Nearest:
    alike = by_class(centres, np.zeros(len(centres), np.int32), 1)
    return nearest_of_class(alike, points, np.zeros(len(points), np.int32))


def k_means(points: Floats, classes: Ints, quotas: Ints, fewest: int, seed: int) -> Ints:
    """Each point's cluster, from 0: `quotas[c]` of them in class c, less those under `fewest`.

    Every class that has points must have at least `fewest`, and a quota.
    """
    order = np.lexsort((np.random.default_rng(seed).random(len(points)), classes))
    place = np.arange(len(order)) - np.searchsorted(classes[order], classes[order])
    first = order[place < quotas[classes[order]]]
    centres, owners, rounds = points[first], classes[first], 0
    while True:
        found = nearest_of_class(by_class(centres, owners, len(quotas)), points, classes).centres
        used, clusters, sizes = np.unique(found, return_inverse=True, return_counts=True)
        small, rounds = np.flatnonzero(sizes < fewest), rounds + 1
        if rounds >= ROUNDS and not len(small):
            return clusters
        # One a class at a time, since its rows may bring a neighbour up to size.
        small = small[np.argsort(sizes[small], kind="stable")]
        dropped = small[np.unique(owners[used][small], return_index=True)[1]]
        centres = np.delete(means(points, clusters), dropped, axis=0)
        owners = np.delete(owners[used], dropped)


def means(values: Array, clusters: Ints) -> Floats:
    """The mean of each cluster that has rows, in ascending order."""
    order = np.argsort(clusters, kind="stable")
    parts = np.split(order, np.flatnonzero(np.diff(clusters[order])) + 1) if len(order) else []
    averages = [values[part].mean(axis=0, dtype=np.float64) for part in parts]
    return np.array(averages, np.float32).reshape(len(parts), values.shape[1])


def distinct(points: Floats) -> Ints:
    """Positions of the points that differ by more than noise: copies hide nothing.

    They are told apart in a few random directions. Among hundreds of coordinates, noise would
    always push some across the edge of a cell.
    """
    directions = np.random.default_rng(0).normal(size=(DIRECTIONS, points.shape[1]))
    cells = np.floor(np.einsum("ij,kj->ik", points, directions / CELL)).astype(np.int64, order="C")
    return np.sort(np.unique(cells.view(f"V{8 * DIRECTIONS}").ravel(), return_index=True)[1])
