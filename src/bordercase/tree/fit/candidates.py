"""The rows that `fit` may choose from."""

from typing import NamedTuple

import numpy as np

from bordercase.base.arrays import Array, Floats, Ints
from bordercase.kernels.distance import padded
from bordercase.kernels.top_two import top_two
from bordercase.rows.predictions import Chunk
from bordercase.schema.classes import MISSING
from bordercase.sources.protocol import RowSource
from bordercase.sources.sampling import BANDS, lowest_keys, margin_bands, random_keys
from bordercase.tree.space import Space

# A row's standing: the model gets it right (or it has no label), wrong, or it may not be shared.
RIGHT, WRONG, WITHHELD = range(3)
# Candidates from each band of margin of each class. More gives closer pairs and slower moves.
PER_BAND = 200
# What the cases add to the loss if all are of average cost. More trades quality for cheapness.
COST_WEIGHT = 1.0
# What it is worth to keep the cases that are disclosed already. More trades quality for stability.
KEEP_WEIGHT = 2.0
# Such a case stays typical though its margin is up to this much below the class's median.
KEPT_TYPICAL = 0.1


class Candidates(NamedTuple):
    """Sorted by class, and in a class with the typical rows first."""

    points: Floats  # padded
    classes: Ints
    starts: Ints  # where each class begins, and one more for the end
    typical: Ints  # how many of each class's rows are typical
    prices: Array  # what each adds to the loss as a case


def draw_candidates(
    source: RowSource, space: Space, budget: int, seed: int, disclosed: Ints
) -> tuple[Candidates, Ints]:
    """Shareable rows that the model gets right (any, if a class has none), and their positions."""
    class_count = len(source.classes)

    def draw(chunk: Chunk) -> tuple[Ints, Array]:
        rows, top = chunk.rows, top_two(chunk.rows.decided)
        standing = np.zeros(len(rows), np.int32)
        if (codes := rows.label_codes) is not None:
            standing += (codes != top.predicted) & (codes != MISSING)
        if rows.shareable is not None:
            standing[~rows.shareable] = WITHHELD
        keys = random_keys(seed, chunk.start, len(rows))
        if rows.cost is not None:  # a row is drawn in inverse proportion to its cost
            keys = -np.log1p(-keys) * (rows.cost + 1e-100)
        here = disclosed[(disclosed >= chunk.start) & (disclosed < chunk.start + len(rows))]
        keys[here - chunk.start] = -1
        return (top.predicted * 3 + standing) * BANDS + margin_bands(top.margin), keys

    quotas = np.zeros((class_count, 3, BANDS), np.int64)
    quotas[:, :WITHHELD] = max(PER_BAND, 4 * min(budget, len(source)) // class_count)
    sample = lowest_keys(source, draw, quotas.ravel())
    classes, standing, _ = np.unravel_index(sample.strata, quotas.shape)
    any_right = sample.sizes.reshape(quotas.shape)[:, RIGHT].sum(axis=1) > 0
    allowed = (standing == RIGHT) | ~any_right[classes]
    positions, weights = sample.positions[allowed], sample.weights[allowed]
    classes = classes[allowed]

    rows = source.take(positions)
    points, margin = space.points(rows), top_two(rows.decided).margin
    prices = np.zeros(len(rows))
    if rows.cost is not None and rows.cost.any():
        cost = rows.cost / rows.cost.max()
        prices = COST_WEIGHT / budget * (cost - cost.min()) / cost.mean()

    known = np.isin(positions, disclosed)
    prices[known] = -KEEP_WEIGHT / budget
    margin[known] += KEPT_TYPICAL

    order, typical = [], np.zeros(class_count, np.int64)
    for c in np.unique(classes):
        own = np.flatnonzero(classes == c)
        ranked, typical[c] = _typical_first(points[own], margin[own], weights[own], prices[own])
        order.append(own[ranked])
    kept = np.concatenate(order)
    starts = np.searchsorted(classes[kept], np.arange(class_count + 1))
    candidates = Candidates(padded(points[kept]), classes[kept], starts, typical, prices[kept])
    return candidates, positions[kept]


def _typical_first(
    points: Floats, margin: Floats, weights: Array, prices: Array
) -> tuple[Ints, int]:
    """One class's distinct rows, and how many are typical: of its more confident half."""
    by_margin = np.argsort(-margin, kind="stable")
    shares = np.cumsum(weights[by_margin])
    typical = margin >= margin[by_margin[np.searchsorted(shares, shares[-1] / 2)]]
    off_centre = np.square(points - np.median(points[typical], axis=0)).sum(axis=1)
    firsts: dict[bytes, int] = {}
    for row in np.lexsort((off_centre, prices, ~typical)):
        firsts.setdefault(points[row].tobytes(), row)
    distinct = np.array(list(firsts.values()))
    return distinct, int(typical[distinct].sum())
