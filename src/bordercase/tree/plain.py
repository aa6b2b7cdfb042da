"""The `plain` builder (Mathy et al. 2015), and the row-by-row growth that `stitch` shares with it.

Rows wait in a queue. Each is added under its final case, if their classes differ.
"""

from collections.abc import Callable
from typing import NamedTuple, TypeAlias

import numpy as np

from bordercase.base.arrays import Array, Floats, Ints, position_type
from bordercase.kernels.compile import kernel, subkernel
from bordercase.kernels.distance import padded
from bordercase.kernels.search_rule import descend
from bordercase.kernels.top_two import TopTwo, top_two
from bordercase.kernels.tree_arrays import NONE, Lists, link, lists_of
from bordercase.rows.predictions import Chunk, Columns, Predictions
from bordercase.sources.protocol import LABELS_TOO, RowSource
from bordercase.sources.sampling import random_keys
from bordercase.tree.shape import Shape
from bordercase.tree.space import Space

# Rows of the queue that are in memory at a time, and among which `stitch` looks for neighbours.
SEGMENT = 4096


class GrowingTree(NamedTuple):
    """The arrays are allocated for more cases than there are so far."""

    points: Floats
    classes: Ints
    parents: Ints
    positions: Ints
    children: Lists
    size: Ints  # one number: the cases so far


class QueueSegment(NamedTuple):
    points: Floats
    top: TopTwo
    positions: Ints


Feed: TypeAlias = Callable[[GrowingTree, QueueSegment], None]


def plain(source: RowSource, space: Space, budget: int, seed: int) -> Shape:
    """Rows are offered in random order."""
    queue = queue_by(lambda chunk: random_keys(seed, chunk.start, len(chunk.rows)), source)
    return grow(source, space, queue, budget, _offer_each)


def queue_by(key: Callable[[Chunk], Array], source: RowSource) -> Ints:
    """The positions of the shareable rows, lowest key first."""

    def step(chunk: Chunk) -> tuple[slice, Array]:
        keys, shareable = key(chunk), chunk.rows.shareable
        return chunk.place, keys if shareable is None else np.where(shareable, keys, np.nan)

    keys = np.empty(len(source))
    for place, own in source.map_chunks(step, "Ordering rows", LABELS_TOO):
        keys[place] = own
    shareable = len(keys) - np.count_nonzero(np.isnan(keys))  # NaN sorts last
    return np.argsort(keys, kind="stable")[:shareable].astype(position_type(len(keys)))


def grow(source: RowSource, space: Space, queue: Ints, budget: int, feed: Feed) -> Shape:
    """Let `feed` offer each segment of the queue to the tree, until the budget is spent."""
    most = min(budget, len(queue))
    tree = _resized(None, min(SEGMENT, most), space)

    def describe(rows: Predictions) -> Columns:
        return {"points": space.points(rows), **top_two(rows.decided)._asdict()}

    for number, rows in enumerate(source.fetch(queue, describe, SEGMENT, "Growing the tree")):
        positions, size = queue[number * SEGMENT :][:SEGMENT].astype(np.int64), int(tree.size[0])
        if size == most:
            break
        if len(tree.classes) < min(size + SEGMENT, most):
            tree = _resized(tree, min(2 * (size + SEGMENT), most), space)
        feed(tree, QueueSegment(padded(rows.pop("points")), TopTwo(**rows), positions))
    return Shape(tree.positions[: tree.size[0]], tree.parents[: tree.size[0]])


@subkernel
def offer(tree: GrowingTree, segment: QueueSegment, i: int) -> bool:
    """Add a row under its final case if their classes differ and there is room."""
    case, own = tree.size[0], segment.top.predicted[i]
    final, _, _ = descend(segment.points, i, tree.points, tree.children, NONE)
    if case == len(tree.classes) or (final != NONE and tree.classes[final] == own):
        return False
    for k in range(tree.points.shape[1]):
        tree.points[case, k] = segment.points[i, k]
    tree.classes[case], tree.parents[case], tree.positions[case] = own, final, segment.positions[i]
    link(tree.children, final, case)
    tree.size[0] += 1
    return True


def _resized(tree: GrowingTree | None, capacity: int, space: Space) -> GrowingTree:
    points = padded(np.zeros((capacity, space.width), np.float32))
    classes, parents, positions = np.zeros((3, capacity), np.int64)
    size = 0 if tree is None else int(tree.size[0])
    if tree is not None:
        points[:size], classes[:size] = tree.points[:size], tree.classes[:size]
        parents[:size], positions[:size] = tree.parents[:size], tree.positions[:size]
    children = lists_of(parents, capacity + 1, np.arange(size))
    return GrowingTree(points, classes, parents, positions, children, np.array([size]))


@kernel
def _offer_each(tree: GrowingTree, segment: QueueSegment) -> None:
    for i in range(len(segment.points)):
        offer(tree, segment, i)
