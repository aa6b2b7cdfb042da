"""The `stitch` builder: Algorithm 1 of Wu et al., with an exact neighbour search."""

import warnings
from typing import NamedTuple

import numpy as np

from bordercase.base.arrays import Array, Floats, Ints, Mask
from bordercase.base.threads import in_parallel
from bordercase.kernels.compile import kernel, subkernel
from bordercase.kernels.distance import FAR
from bordercase.kernels.simd import squared_distance
from bordercase.kernels.top_two import top_two
from bordercase.kernels.tree_arrays import NONE
from bordercase.rows.predictions import Predictions
from bordercase.sources.protocol import RowSource
from bordercase.sources.sampling import draw_by_margin
from bordercase.tree.plain import GrowingTree, QueueSegment, grow, offer, queue_by
from bordercase.tree.shape import Shape
from bordercase.tree.space import Space

# The paper's k: how many neighbours of the newest case are searched for its runner-up class.
NEIGHBOURS = 32
# Rows that the planes are fitted on. Those near a boundary, which decide a plane, come first.
PLANE_ROWS = 4000
# Smaller coordinates are taken as 0, which the solver skips: most of a many-class row.
NEGLIGIBLE = 1e-4


def stitch(source: RowSource, space: Space, budget: int, seed: int) -> Shape:
    """Rows near a max-margin plane come first, and a new case's neighbours across it come next."""
    planes = fit_planes(source, space, seed)
    queue = queue_by(lambda chunk: planes.distances(chunk.rows, space), source)
    return grow(source, space, queue, budget, feed)


def feed(tree: GrowingTree, segment: QueueSegment) -> None:
    queued = np.ones(len(segment.points), np.bool_)
    _stitch(tree, segment, queued, np.empty(NEIGHBOURS, np.int64), np.empty(NEIGHBOURS, np.float32))


@kernel
def _stitch(
    tree: GrowingTree, segment: QueueSegment, queued: Mask, near: Ints, squared: Floats
) -> None:
    for head in range(len(queued)):
        if not queued[head]:
            continue
        queued[head] = False
        newest = head if offer(tree, segment, head) else NONE
        while newest != NONE:
            _find_neighbours(segment.points, newest, queued, head, near, squared)
            wanted, newest = segment.top.runner_up[newest], NONE
            for i in near:
                if i != NONE and segment.top.predicted[i] == wanted:
                    queued[i] = False
                    if offer(tree, segment, i):
                        newest = i
                        break


@subkernel
def _find_neighbours(
    points: Floats, of: int, queued: Mask, head: int, near: Ints, squared: Floats
) -> None:
    """The rows still queued that are nearest to row `of`, nearest first."""
    for at in range(len(near)):
        near[at], squared[at] = NONE, FAR
    for i in range(head, len(queued)):
        distance, at = squared_distance(points, of, points, i), len(near) - 1
        if queued[i] and distance < squared[at]:
            while at > 0 and distance < squared[at - 1]:
                near[at], squared[at] = near[at - 1], squared[at - 1]
                at -= 1
            near[at], squared[at] = i, distance


class Planes(NamedTuple):
    """Each class's one-against-all max-margin plane."""

    normals: Array  # of length 1, one for each class
    offsets: Array

    def distances(self, rows: Predictions, space: Space) -> Array:
        """From each row to the plane of its class."""
        own = top_two(rows.decided).predicted
        along = np.einsum("ij,ij->i", space.points(rows), self.normals[own])
        return np.asarray(np.abs(along + self.offsets[own]))


def fit_planes(source: RowSource, space: Space, seed: int) -> Planes:
    from scipy.sparse import csr_matrix
    from sklearn.exceptions import ConvergenceWarning
    from sklearn.svm import LinearSVC

    rows, weights = draw_by_margin(source, PLANE_ROWS, seed)
    points, own = space.points(rows), top_two(rows.decided).predicted
    sparse = csr_matrix(np.where(np.abs(points) < NEGLIGIBLE, 0, points), dtype=np.float64)

    def plane(c: int) -> Array:
        if len(np.unique(own == c)) < 2:
            return np.zeros(space.width + 1)
        svm = LinearSVC(dual=False, tol=1e-3, random_state=0).fit(sparse, own == c, weights)
        return np.asarray(np.append(svm.coef_, svm.intercept_) / (np.linalg.norm(svm.coef_) or 1))

    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)  # the planes only order the rows
        planes = np.array(list(in_parallel(plane, range(len(source.classes)))))
    return Planes(planes[:, :-1], planes[:, -1])
