"""The rows that `fit` may choose from."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from bordercase.base.arrays import Array, Floats, Ints
from bordercase.kernels.distance import padded
from bordercase.kernels.top_two import top_two
from bordercase.rows.predictions import Chunk
from bordercase.sources.protocol import RowSource
from bordercase.sources.sampling import BANDS, lowest_keys, margin_bands, random_keys
from bordercase.tree.fit.common_values import common_values
from bordercase.tree.fit.coverage import (
    Coverage,
    Originals,
    Targets,
    coverage_of,
    draw_targets,
    looked_at,
    looks_at,
)
from bordercase.tree.fit.pool import RIGHT, WITHHELD, Pool, standing_of
from bordercase.tree.fit.weights import WEIGHTS
from bordercase.tree.lookalikes import has_look
from bordercase.tree.space import Space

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
    coverage: Coverage


class Scope(NamedTuple):
    """The rows of one search: all the training rows, or those of a group of classes."""

    rows: RowSource  # with only what a descent reads
    budget: int
    positions: Ints | None = None  # of a group's rows among all, ascending

    def among_all(self, own: Ints) -> Ints:
        return own if self.positions is None else self.positions[own]

    def among_own(self, positions: Ints) -> Ints:
        if self.positions is None:
            return positions
        return np.flatnonzero(np.isin(self.positions, positions))


def draw_candidates(
    scopes: Sequence[Scope], originals: Originals, space: Space, seed: int, disclosed: Ints
) -> list[tuple[Candidates, Ints]]:
    """Each scope's candidates, and their positions among all the rows.

    The items are read in one pass for all the scopes.
    """
    class_count = len(originals.rows.classes)
    drawn = []
    for scope in scopes:
        values = common_values(scope.rows, space, seed)
        wanted = np.union1d(scope.among_own(disclosed), values.holders)
        pool = _draw_pool(scope, _quotas(scope, space, class_count), seed, wanted)
        own = draw_targets(
            scope.rows, space, class_count, scope.among_own(originals.held_out), seed
        )
        targets = Targets(
            *(each._replace(positions=scope.among_all(each.positions)) for each in own)
        )
        drawn.append((pool, targets, values))
    needed = [each.positions for pool, targets, _ in drawn for each in (pool, *targets)]
    looks, found = looks_at(originals.rows, space, np.concatenate(needed)), []
    for scope, (pool, targets, values) in zip(scopes, drawn, strict=True):
        coverage = coverage_of(pool, targets, values, looks, space, scope.budget)
        found.append(_ranked(pool, coverage, space, scope.budget, disclosed))
    return found


def _quotas(scope: Scope, space: Space, all_classes: int) -> Ints:
    """The rows to draw from each band of margin of a class."""
    per_band = np.full(BANDS, PER_BAND)
    if space.name == "likeness":
        per_band[:] = looked_at(all_classes) // 2
        per_band[-1] = looked_at(all_classes) * 3 // 2
    return per_band.clip(4 * min(scope.budget, len(scope.rows)) // len(scope.rows.classes))


def _draw_pool(scope: Scope, per_band: Ints, seed: int, wanted: Ints) -> Pool:
    """Shareable rows that the model gets right (any, if a class has none). The `wanted` first."""

    def draw(chunk: Chunk) -> tuple[Ints, Array]:
        rows, top = chunk.rows, top_two(chunk.rows.decided)
        keys = random_keys(seed, chunk.start, len(rows))
        if rows.cost is not None:  # a row is drawn in inverse proportion to its cost
            keys = -np.log1p(-keys) * (rows.cost + 1e-100)
        here = wanted[(wanted >= chunk.start) & (wanted < chunk.start + len(rows))]
        keys[here - chunk.start] = -1
        standing = standing_of(rows, top.predicted)
        return (top.predicted * 3 + standing) * BANDS + margin_bands(top.margin), keys

    quotas = np.zeros((len(scope.rows.classes), 3, BANDS), np.int64)
    quotas[:, :WITHHELD] = per_band
    sample = lowest_keys(scope.rows, draw, quotas.ravel())
    classes, standing, _ = np.unravel_index(sample.strata, quotas.shape)
    any_right = sample.sizes.reshape(quotas.shape)[:, RIGHT].sum(axis=1) > 0
    allowed = (standing == RIGHT) | ~any_right[classes]
    own, weights = sample.positions[allowed], sample.weights[allowed]
    return Pool(scope.rows.take(own), scope.among_all(own), classes[allowed], weights)


def _ranked(
    pool: Pool, coverage: Coverage, space: Space, budget: int, disclosed: Ints
) -> tuple[Candidates, Ints]:
    """The pool's distinct rows in the order of `Candidates`, with their prices."""
    rows, positions, classes, weights = pool
    points, margin = space.points(rows), top_two(rows.decided).margin
    prices = np.zeros(len(rows))
    if rows.cost is not None and rows.cost.any():
        cost = rows.cost / rows.cost.max()
        prices = COST_WEIGHT / budget * (cost - cost.min()) / cost.mean()

    known = np.isin(positions, disclosed)
    prices[known] = -KEEP_WEIGHT / budget
    margin[known] += KEPT_TYPICAL
    prices *= WEIGHTS[space.name].prices

    order, typical = [], np.zeros(len(rows.classes), np.int64)
    visible = has_look(coverage.looks, space.compared_by)
    for c in np.unique(classes):
        own = np.flatnonzero(classes == c)
        own = own[visible[own]] if visible[own].any() else own
        ranked, typical[c] = _typical_first(
            points[own], coverage.looks[own], margin[own], weights[own], prices[own]
        )
        order.append(own[ranked])
    kept = np.concatenate(order)
    starts = np.searchsorted(classes[kept], np.arange(len(typical) + 1))
    candidates = Candidates(
        padded(points[kept]), classes[kept], starts, typical, prices[kept], coverage.of(kept)
    )
    return candidates, positions[kept]


def _typical_first(
    points: Floats, looks: Floats, margin: Floats, weights: Array, prices: Array
) -> tuple[Ints, int]:
    """One class's distinct rows, and how many are typical: of its more confident half."""
    by_margin = np.argsort(-margin, kind="stable")
    shares = np.cumsum(weights[by_margin])
    typical = margin >= margin[by_margin[np.searchsorted(shares, shares[-1] / 2)]]
    off_centre = np.square(points - np.median(points[typical], axis=0)).sum(axis=1)
    firsts: dict[bytes, int] = {}
    for row in np.lexsort((off_centre, prices, ~typical)):
        firsts.setdefault(points[row].tobytes() + looks[row].tobytes(), row)
    distinct = np.array(list(firsts.values()))
    return distinct, int(typical[distinct].sum())
