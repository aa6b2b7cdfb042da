"""The `stitch` builder: Algorithm 1 of Wu et al., with an exact neighbour search."""

import numpy as np

from bordercase.base.arrays import Floats, Ints, Mask
from bordercase.kernels.compile import kernel, subkernel
from bordercase.kernels.distance import FAR
from bordercase.kernels.simd import squared_distance
from bordercase.kernels.tree_arrays import NONE
from bordercase.sources.protocol import RowSource
from bordercase.tree.growth import Growing, Segment, grow, offer, queue_by
from bordercase.tree.max_margin import fit_planes
from bordercase.tree.shape import Shape
from bordercase.tree.space import Space

# The paper's k: how many neighbours of the newest case are searched for its runner-up class.
NEIGHBOURS = 32


def stitch(source: RowSource, space: Space, budget: int, seed: int) -> Shape:
    planes = fit_planes(source, space, seed)
    queue = queue_by(lambda chunk: planes.distances(chunk.rows, space), source)
    return grow(source, space, queue, budget, feed)


def feed(tree: Growing, segment: Segment) -> None:
    queued = np.ones(len(segment.points), np.bool_)
    _stitch(tree, segment, queued, np.empty(NEIGHBOURS, np.int64), np.empty(NEIGHBOURS, np.float32))


@kernel
def _stitch(tree: Growing, segment: Segment, queued: Mask, near: Ints, squared: Floats) -> None:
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
