"""Clusters of rows that look alike, which stand in for the categories of a field."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np
import polars as pl

from bordercase.base.arrays import Floats, Ints
from bordercase.change.conditions import Condition
from bordercase.change.field_table import FieldTable
from bordercase.change.groups.sample import SearchSample
from bordercase.change.pairing import Pairing
from bordercase.rows.image_descriptor import DIRECTIONS, EDGE_CELLS
from bordercase.rows.likeness import embed, likeness_kinds
from bordercase.rows.predictions import Columns, Predictions
from bordercase.sources.fetching import gathered
from bordercase.sources.protocol import RowSource
from bordercase.tree.novelty.kmeans import assign_to_any, k_means, means

# A harmed group may be broad or narrow, so the rows are clustered into each of these numbers.
CLUSTERS = (4, 8, 16, 32, 64, 128)
# The changed rows, and as many others, that place the clusters; and the fewest in a cluster.
FITTED, FEWEST = 1000, 5
# Rows that are embedded at a time.
BLOCK_ROWS = 1 << 12


def likeness_side(pairing: Pairing) -> tuple[RowSource, Ints, str] | None:
    """The side that best shows how the rows look, its positions, and by what it shows that."""
    for kind in ("features", "images", "texts"):
        for side, at in pairing.sides:
            if kind in likeness_kinds(side.schema):
                return side, at, kind
    return None


def _views(rows: Predictions, kind: str) -> Columns:
    """The rows as points, in each way that they are clustered.

    Likeness leaves out how large features are, and makes little of how dark an image is. A model
    can fail on either, so each is a view of its own.
    """
    views = {"likeness": embed(rows, kind)}
    if kind == "features":
        views["values"] = np.asarray(rows.features, np.float32)
    if kind == "images":
        views["shades"] = views["likeness"][:, DIRECTIONS * EDGE_CELLS**2 :]
    return views


class _Clusterings(NamedTuple):
    """Those of one view."""

    mean: Floats
    scale: Floats
    centres: dict[str, Floats]  # by the name of the field that each clustering makes

    @staticmethod
    def of(view: str, points: Floats) -> "_Clusterings":
        mean = points.mean(axis=0, dtype=float).astype(np.float32)
        scale = np.ones_like(mean)
        if view == "values":  # features may each have a unit of their own
            scale = points.std(axis=0, dtype=float).astype(np.float32)
            scale[scale == 0] = 1
        points, one_class = (points - mean) / scale, np.zeros(len(points), int)
        centres = {
            f"{count} clusters by {view}": means(
                points, k_means(points, one_class, np.array([count]), 1, seed=0)
            )
            for count in CLUSTERS
            if count * FEWEST <= len(points)
        }
        return _Clusterings(mean, scale, centres)

    def nearest(self, points: Floats, names: Sequence[str]) -> Columns:
        points = (points - self.mean) / self.scale
        own = (name for name in names if name in self.centres)
        return {name: assign_to_any(self.centres[name], points).centres for name in own}


@dataclass(frozen=True, eq=False)
class LikenessClusters:
    """Each clustering is a field, whose value is the number of a row's nearest centre."""

    side: RowSource
    at: Ints
    kind: str
    views: dict[str, _Clusterings]

    @staticmethod
    def of(side: RowSource, at: Ints, kind: str, sample: SearchSample) -> "LikenessClusters":
        """Whether a row was broken or fixed plays no part, so that the clusters' test is fair."""
        rng = np.random.default_rng(0)
        parts = (np.sort(sample.positions[own]) for own in (sample.distinct, ~sample.changed))
        rows = np.sort(np.concatenate([rng.permutation(own)[:FITTED] for own in parts]))
        points = gathered(side, at[rows], partial(_views, kind=kind))
        views = {view: _Clusterings.of(view, own) for view, own in points.items()}
        return LikenessClusters(side, at, kind, views)

    @property
    def names(self) -> list[str]:
        return [name for view in self.views.values() for name in view.centres]

    @property
    def conditions(self) -> list[Condition]:
        return [
            Condition(name, "==", n, n)
            for view in self.views.values()
            for name, centres in view.centres.items()
            for n in range(len(centres))
        ]

    def blocks(self, rows: Ints | slice, names: Sequence[str]) -> Iterator[FieldTable]:
        nearest = partial(_nearest, kind=self.kind, views=self.views, names=names)
        for block in self.side.fetch(self.at[rows], nearest, BLOCK_ROWS, "Grouping the rows"):
            yield FieldTable(pl.DataFrame(block))


def _nearest(
    rows: Predictions, kind: str, views: dict[str, _Clusterings], names: Sequence[str]
) -> Columns:
    if not len(rows):
        return {name: np.empty(0, np.int32) for name in names}
    found: Columns = {}
    for view, points in _views(rows, kind).items():
        found |= views[view].nearest(points, names)
    return found
