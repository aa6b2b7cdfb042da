"""What a row is, beside how it is scored: its features, image, text or fields, each as a point."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
import polars as pl

from bordercase.base.arrays import Array, Floats, Ints, Mask
from bordercase.kernels.compile import kernel
from bordercase.kernels.simd import aligned_zeros
from bordercase.kernels.top_two import top_two
from bordercase.rows.likeness import embed
from bordercase.rows.predictions import Predictions
from bordercase.schema.schema import Schema
from bordercase.tree.novelty.centres import Centres, CentreTable, class_distance, has_centres
from bordercase.tree.novelty.field_checks import FieldCheck
from bordercase.tree.novelty.kmeans import assign_to_any, means

KINDS = ("features", "images", "texts", "fields")
# Features are a table's raw columns, and no embedding, if they are at most this many and the
# values of one are this many times the standard deviation of the narrowest tenth.
MOST_COLUMNS, UNLIKE_SIZES = 200, 20
# Among points of length 1, a loose cluster has a short centre, to which every strange row is near.
# So the centres are made this many times as long. Much more, and only tight clusters count.
STRETCH = 1.4
# The share of a point's distance from the middle of all centres that is taken off. A new row often
# has a little of every class, and lies nearer to that middle. More misses those that lie far out.
MIDDLE_WEIGHT = 0.2


class Embedded(NamedTuple):
    """Some rows in one view."""

    points: Floats
    present: Mask  # whether the row has this item
    surprises: Array  # rows x checked fields


@dataclass(frozen=True, eq=False)
class View:
    kind: str  # one of KINDS
    width: int  # of the features, in that view; else 0
    checks: tuple[FieldCheck, ...]  # of fields, and of features that are raw columns
    centres: Centres
    class_count: int
    # A row is measured from the centres of this many of its likeliest classes, 1 or 2. The second
    # keeps a known row that the model gets wrong from using up the false alarms.
    classes_searched: int = 2
    weight: float = 1.0
    # Neither applies to a table's columns, whose points are of any length.
    stretch: float = STRETCH
    middle_weight: float = MIDDLE_WEIGHT

    @staticmethod
    def checks_for(kind: str, train: Predictions, holdout: Predictions) -> tuple[FieldCheck, ...]:
        if kind != "fields" and not (kind == "features" and _are_raw_columns(train.features)):
            return ()
        trained, held = as_table(train, kind), as_table(holdout, kind)
        found = (FieldCheck.fit(each, held[each.name]) for each in trained if each.name in held)
        return tuple(filter(None, found))

    @staticmethod
    def fit(kind: str, checks: tuple[FieldCheck, ...], rows: Predictions, seed: int) -> "View":
        points, present, _ = _embedded(rows, kind, checks)
        points, classes = points[present], top_two(rows.decided).predicted[present]
        centres = Centres.fit(points, points, classes, len(rows.classes), seed)
        width = rows.schema.feature_count * (kind == "features")
        return View(kind, width, checks, centres, len(rows.classes))

    def is_in(self, schema: Schema) -> bool:
        if self.kind == "features":
            return schema.feature_count == self.width
        names = (each.name for each in self.checks)
        return self.kind in schema.item_kinds and set(names) <= set(schema.fields)

    def of(self, rows: Predictions) -> Embedded:
        return _embedded(rows, self.kind, self.checks)

    def distances(
        self, points: Floats, positions: Ints, classes: tuple[Ints, Ints]
    ) -> tuple[Floats, Ints, int]:
        """Of the points at these positions; 1 where only other classes have centres; the work."""
        away, no_centre = np.empty(len(positions), np.float32), np.empty(len(positions), np.int8)
        both, scratch = self.classes_searched > 1, aligned_zeros(1)
        tried = _measure(self._table, points, positions, classes, both, scratch, (away, no_centre))
        if self.middle_weight and not self.checks:
            from_middle = assign_to_any(self._middle, points[positions]).distances
            away -= np.float32(self.middle_weight) * from_middle
            tried += len(positions)
        return away, no_centre, tried

    def agreement(self, points: Floats, classes: tuple[Ints, Ints]) -> float:
        """The share of rows that lie nearer to their own class than to the runner-up."""
        alone, every = replace(self, classes_searched=1), np.arange(len(points))
        own, other = (alone.distances(points, every, (each, each))[0] for each in classes)
        return float(np.mean(own < other))

    @cached_property
    def _table(self) -> CentreTable:
        stretched = self.centres.averages * (1 if self.checks else self.stretch)
        return CentreTable.of(self.centres, [stretched], self.class_count)

    @cached_property
    def _middle(self) -> Floats:
        return means(self.centres.averages, np.zeros(len(self.centres.sizes), int))


def _embedded(rows: Predictions, kind: str, checks: tuple[FieldCheck, ...]) -> Embedded:
    if checks:
        table = as_table(rows, kind)
        names = [each.name for each in checks] if kind == "fields" else table.columns
        parts, surprises = zip(*(each.measure(table[each.name]) for each in checks), strict=True)
        present = np.ones(len(rows), bool)
        if all(table[name].has_nulls() for name in names):
            present = table.select(pl.any_horizontal(pl.col(names).is_not_null()))[:, 0].to_numpy()
        points = np.hstack(parts) / np.float32(len(checks) ** 0.5)
        return Embedded(points, present, np.column_stack(surprises))
    points = embed(rows, kind)
    present = np.ones(len(rows), bool) if kind == "features" else np.asarray(points.any(axis=1))
    return Embedded(points, present, np.empty((len(rows), 0)))


def as_table(rows: Predictions, kind: str) -> pl.DataFrame:
    if kind == "fields":
        return pl.DataFrame(rows.items.fields)
    values = np.asarray(rows.features, np.float64)
    return pl.DataFrame(values, [f"feature {n}" for n in range(values.shape[1])], orient="row")


def _are_raw_columns(features: Array | None) -> bool:
    """Columns that are mostly 0 are not asked, since an embedding has units that barely fire."""
    if features is None or features.shape[1] > MOST_COLUMNS:
        return False
    dense = features[:, 5 * np.count_nonzero(features, axis=0) > len(features)].astype(float)
    sizes, spreads = np.abs(dense).mean(axis=0), dense.std(axis=0)
    least = np.quantile(spreads[spreads > 0], 0.1, method="lower") if spreads.any() else np.inf
    return bool(np.maximum(sizes, spreads).max(initial=0) > UNLIKE_SIZES * least)


@kernel
def _measure(
    table: CentreTable,
    points: Floats,
    positions: Ints,
    classes: tuple[Ints, Ints],
    both: bool,
    scratch: Floats,
    found: tuple[Floats, Ints],
) -> int:
    tried = 0
    for i in range(len(positions)):
        own, other = classes[0][i], classes[1][i]
        away, more = class_distance(table, 0, own, points, positions[i], scratch)
        tried += more
        if both and has_centres(table, own) and has_centres(table, other):
            second, more = class_distance(table, 0, other, points, positions[i], scratch)
            away, tried = min(away, second), tried + more
        found[0][i], found[1][i] = away, len(table.lines) > 0 and not has_centres(table, own)
    return tried
