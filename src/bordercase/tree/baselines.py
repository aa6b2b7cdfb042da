"""Two trees that anyone could make, to set a tree's measures beside."""

import numpy as np

from bordercase.base.arrays import Array, Floats, Ints, Mask
from bordercase.kernels.distance import as_padded, distances
from bordercase.kernels.top_two import top_two
from bordercase.kernels.tree_arrays import NONE, FlatTree
from bordercase.rows.predictions import Chunk
from bordercase.sources.protocol import LABELS_TOO, RowSource
from bordercase.sources.sampling import lowest_keys, random_keys
from bordercase.tree.shape import Shape, breadth_first
from bordercase.tree.space import Space

BASELINES = ("most_confident", "random")


def held_back(chunk: Chunk, seed: int) -> Mask:
    """The half of the rows that baselines are measured on, and not made from.

    One of each two neighbouring rows, by a coin, so that even two rows give two halves.
    """
    positions = np.arange(chunk.start, chunk.start + len(chunk.rows))
    coins = random_keys(seed + 1, chunk.start // 2, len(positions) // 2 + 1) < 0.5
    return np.asarray(coins[positions // 2 - chunk.start // 2] ^ (positions % 2 == 1))


def make_baselines(source: RowSource, space: Space, size: int, seed: int) -> dict[str, FlatTree]:
    """The most confident row of each class, and `size` random rows. Nothing from a single row."""
    if len(source) < 2:
        return {}
    count = len(source.classes)

    def by_confidence(chunk: Chunk) -> tuple[Ints, Array]:
        top = top_two(chunk.rows.decided)
        return np.where(held_back(chunk, seed), count, top.predicted), -top.margin.astype(float)

    def by_chance(chunk: Chunk) -> tuple[Ints, Array]:
        return held_back(chunk, seed).astype(np.int32), random_keys(
            seed, chunk.start, len(chunk.rows)
        )

    trees = {}
    draws = [(by_confidence, [1] * count + [0]), (by_chance, [size, 0])]
    for name, (draw, quotas) in zip(BASELINES, draws, strict=True):
        rows = source.take(lowest_keys(source, draw, np.array(quotas), LABELS_TOO).positions)
        points, classes = space.points(rows), top_two(rows.decided).predicted
        star = Shape(np.arange(len(rows)), np.array([NONE] + [0] * (len(rows) - 1)))
        shape = breadth_first(_hung_by_nearness(points, classes) if name == "random" else star)
        trees[name] = space.flat(rows.take(shape.positions), shape.parents)
    return trees


def _hung_by_nearness(points: Floats, classes: Ints) -> Shape:
    """Each row under the nearest earlier row of another class."""
    second = int((classes != classes[0]).argmax())
    if not second:
        return Shape(np.array([0]), np.array([NONE]))
    order = np.array([0, second, *(row for row in range(1, len(points)) if row != second)])
    points, classes, parents = as_padded(points[order]), classes[order], []
    for rows in np.array_split(np.arange(len(order)), len(order) // 256 + 1):
        end = rows[-1] + 1
        barred = (classes[rows, None] == classes[:end]) | (rows[:, None] <= np.arange(end))
        away = distances(points[:end], points[rows]).T
        parents.append(np.where(barred, np.inf, away).argmin(axis=1))
    return Shape(order, np.concatenate([[NONE], np.concatenate(parents)[1:]]))
