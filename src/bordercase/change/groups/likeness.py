"""For rows without fields: clusters of rows that look alike, which stand in for categories."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
import polars as pl

from bordercase.base.arrays import Floats, Ints
from bordercase.change.conditions import Condition, FieldTable
from bordercase.change.groups.sample import SearchSample
from bordercase.change.pairing import Pairing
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


@dataclass(frozen=True, eq=False)
class LikenessClusters:
    """Each clustering is a field, whose value is the number of a row's nearest centre."""

    side: RowSource
    at: Ints
    kind: str
    centres: dict[str, Floats]

    @staticmethod
    def of(side: RowSource, at: Ints, kind: str, sample: SearchSample) -> "LikenessClusters":
        """Whether a row was broken or fixed plays no part, so that the clusters' test is fair."""
        rng = np.random.default_rng(0)
        parts = (np.sort(sample.positions[own]) for own in (sample.distinct, ~sample.changed))
        rows = np.sort(np.concatenate([rng.permutation(own)[:FITTED] for own in parts]))
        points = gathered(side, at[rows], lambda some: {"points": embed(some, kind)})["points"]
        one_class, centres = np.zeros(len(rows), int), {}
        for count in (count for count in CLUSTERS if count * FEWEST <= len(rows)):
            clusters = k_means(points, one_class, np.array([count]), 1, seed=0)
            centres[f"{count} clusters"] = means(points, clusters)
        return LikenessClusters(side, at, kind, centres)

    @property
    def conditions(self) -> list[Condition]:
        return [
            Condition(name, "==", n, n)
            for name, own in self.centres.items()
            for n in range(len(own))
        ]

    def blocks(self, rows: Ints | slice, names: Sequence[str]) -> Iterator[FieldTable]:
        nearest = partial(
            _nearest, kind=self.kind, centres={name: self.centres[name] for name in names}
        )
        for block in self.side.fetch(self.at[rows], nearest, BLOCK_ROWS, "Grouping the rows"):
            yield FieldTable(pl.DataFrame(block))


def _nearest(rows: Predictions, kind: str, centres: dict[str, Floats]) -> Columns:
    if not len(rows):
        return {name: np.empty(0, np.int32) for name in centres}
    points = embed(rows, kind)
    return {name: assign_to_any(own, points).centres for name, own in centres.items()}
