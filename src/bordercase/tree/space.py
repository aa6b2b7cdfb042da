"""The spaces in which rows are compared."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any, get_args

import numpy as np
import polars as pl

from bordercase.base.arrays import Array, Floats, Ints, Mask
from bordercase.base.errors import InputError, one_of
from bordercase.base.formatting import listed
from bordercase.kernels.distance import at_unit_length
from bordercase.kernels.search import flat_tree, search, search_in_blocks
from bordercase.kernels.top_two import TopTwo, top_two
from bordercase.kernels.tree_arrays import FlatTree, Found
from bordercase.rows.items import Items
from bordercase.rows.likeness import embed, likeness_kinds
from bordercase.rows.predictions import Predictions
from bordercase.schema.schema import Schema
from bordercase.sources.lean_rows import keeping
from bordercase.sources.protocol import RowSource
from bordercase.sources.sampling import draw_evenly
from bordercase.tree.fields import (
    Category,
    Field,
    FieldPoints,
    Number,
    category_of,
    detect_field,
    field_of,
    field_points,
    nearly_all_differ,
    restored_field,
)
from bordercase.tree.time_fields import TimeKind

SPACES = ("scores", "likeness", "features", "fields")
# The spaces in which what a person sees of a row decides which case it is shown.
WITH_LOOKS = ("likeness", "fields")
# The distance between two rows that are scored alike and differ in every field. More makes cases
# resemble their rows more closely, and descents stray from the model's class more often.
FIELDS_WEIGHT = 1.6
# Rows that the fields' scales are taken from.
SCALE_ROWS = 20_000
# Rows whose items are turned into points at once, which bounds the memory that those take.
LOOK_BLOCK = 1024


@dataclass(frozen=True)
class Space:
    """Turns rows into points, between which distances are Euclidean.

    In the space "likeness" a row has two points: its scores for the descent, and how it looks for
    its support and its rival.

    Attributes:
        name: The `space` of `build_tree`: "likeness", "fields", "scores" or "features".
    """

    name: str
    dimensions: int  # of the scores or the features, without the fields
    fields: tuple[Field, ...] = ()  # in the spaces "fields" and "likeness"
    # What the training rows showed of the fields. Other spaces need it too, to list differences.
    time_fields: Mapping[str, TimeKind] = field(default_factory=dict)
    unique_fields: tuple[str, ...] = ()  # whose texts nearly all differ
    alike_by: tuple[str, ...] = ()  # in likeness, what looks are taken from, the best first
    feature_count: int = 0  # that rows are compared by

    @staticmethod
    def of(name: str | None, rows: RowSource, seed: int) -> "Space":
        """The space for these training rows. By default their items decide which."""
        space = _bare(name or _default_space(rows.schema), rows.schema)
        if space.name == "likeness" and not space.alike_by:
            raise InputError(
                "space='likeness' needs images, texts, fields or features, and these rows have "
                "only scores."
            )
        if space.name != "fields" and not rows.schema.fields:
            return space
        sample = draw_evenly(keeping(rows, "fields"), SCALE_ROWS, seed, shareable_only=True)
        table = _shown(sample)
        found = tuple(_training_field(each, rows.schema) for each in table)
        numbers = (each for each in found if isinstance(each, Number))
        categories = (each.name for each in found if isinstance(each, Category))
        return replace(
            space,
            fields=found if space.name in WITH_LOOKS else (),
            time_fields={each.name: each.time_kind for each in numbers if each.time_kind},
            unique_fields=tuple(each for each in categories if nearly_all_differ(table[each])),
        )

    @staticmethod
    def restored(stored: Mapping[str, Any], cases: Predictions) -> "Space":
        times, unique = dict(stored.get("time_fields", {})), tuple(stored.get("unique_fields", ()))
        absent = {*times, *unique} - set(cases.schema.fields)
        if absent or set(times.values()) - set(get_args(TimeKind)):
            raise ValueError("it describes a field that the cases lack, or an unknown kind of time")
        space = _bare(stored["space"], cases.schema)
        fields = tuple(
            restored_field(column, stored["scales"].get(column.name, {}), times.get(column.name))
            for column in (
                _shown(cases) if space.name in WITH_LOOKS and cases.schema.fields else ()
            )
        )
        return replace(space, fields=fields, time_fields=times, unique_fields=unique)

    def stored(self) -> dict[str, Any]:
        scales = {each.name: each.stored() for each in self.fields if each.stored()}
        optional = {"time_fields": dict(self.time_fields), "unique_fields": [*self.unique_fields]}
        return {"space": self.name, "scales": scales} | {k: v for k, v in optional.items() if v}

    def shown_fields(self, cases: Predictions) -> tuple[Field, ...]:
        """How the shown fields are compared. Outside field space, the cases set their scales."""
        if self.fields or cases.items.fields is None:
            return self.fields
        return tuple(field_of(each, self.time_fields.get(each.name)) for each in cases.items.fields)

    def narrowed_to(self, cases: Predictions) -> "Space":
        """The same space, knowing no value of a field but those of the cases."""
        alike_by = _bare(self.name, cases.schema).alike_by
        fields = (each.narrowed_to(_shown(cases)[each.name]) for each in self.fields)
        return replace(self, fields=tuple(fields), alike_by=alike_by)

    def lean(self, rows: Predictions) -> Predictions:
        """The rows with only what a descent reads, so that sampling them copies little."""
        rows = rows.replace(items=Items(fields=rows.items.fields if self.fields else None))
        return rows if self.name == "features" else rows.replace(features=None)

    @property
    def width(self) -> int:
        return self.dimensions + sum(each.width for each in self.fields) * (self.name == "fields")

    @property
    def descends_in_scores(self) -> bool:
        return self.name in ("scores", "likeness")

    @property
    def bases(self) -> tuple[str, ...]:
        """What a row may be compared with the cases by. It takes the first of these that it has."""
        return (*self.alike_by, "scores") if self.name == "likeness" else (self.name,)

    @property
    def compared_by(self) -> str:
        """What a row that has all its items is compared by."""
        return self.bases[0]

    def points(self, rows: Predictions) -> Floats:
        """The points in which rows descend."""
        if self.descends_in_scores:
            return rows.decided
        if self.name == "features":
            return at_unit_length(self.features(rows))
        return self._with_fields(rows, rows.decided).dense()

    def has(self, rows: Schema, basis: str) -> bool:
        """Whether such rows can be compared by this."""
        if basis == "fields":
            return {each.name for each in self.fields} <= set(rows.fields)
        return basis in likeness_kinds(rows)

    def likeness_points(self, rows: Predictions) -> Floats | None:
        """Points that say how the rows look, and nothing of their scores. None if they cannot."""
        basis = self.compared_by
        return self.looks(rows, basis) if self.has(rows.schema, basis) else None

    def looks(self, rows: Predictions, basis: str) -> Floats:
        """The same for rows that have this basis. A row without its image or text gets zeros."""
        return (
            self._with_fields(rows, rows.decided[:, :0]).dense()
            if basis == "fields"
            else embed(rows, basis)
        )

    def looks_at(self, source: RowSource, positions: Ints, basis: str) -> Floats:
        """The same for the rows at these distinct positions, without holding all their items."""
        blocks = source.fetch(
            positions, lambda rows: {"looks": self.looks(rows, basis)}, LOOK_BLOCK, "Reading items"
        )
        return np.concatenate([block["looks"] for block in blocks])

    def outlying(self, rows: Predictions) -> dict[str, Mask]:
        """For each numeric field, the rows whose value lies far outside those of the cases."""
        return {
            each.name: each.outlying(_shown(rows).get_column(each.name))
            for each in self.fields
            if isinstance(each, Number) and each.name in rows.schema.fields
        }

    def search(
        self, tree: FlatTree, rows: Predictions, top: TopTwo, into: Found | None = None
    ) -> Found:
        """Like a search for the rows' points, without making all of those at once."""
        if self.name == "fields":
            points = self._with_fields(rows, rows.decided)
            return search_in_blocks(tree, points.dense, top, into)
        unit = self.name == "features"
        return search(tree, self.features(rows) if unit else self.points(rows), top, into, unit)

    def flat(self, cases: Predictions, parents: Ints) -> FlatTree:
        """These cases as a tree that can be searched for this space's points."""
        own, of_scores = top_two(cases.decided).predicted, self.descends_in_scores
        return flat_tree(self.points(cases), own, parents, len(cases.classes), of_scores)

    def features(self, rows: Predictions) -> Array:
        if rows.features is None or rows.features.shape[1] != self.feature_count:
            given = "none" if rows.features is None else rows.features.shape[1]
            raise InputError(
                f"The tree compares rows by {self.feature_count} features, but these rows have "
                f"{given}. Give the same embedding that the tree was built with."
            )
        return rows.features

    def _with_fields(self, rows: Predictions, first: Floats) -> FieldPoints:
        table = pl.DataFrame() if rows.items.fields is None else rows.items.fields
        given = set(table.columns)
        if absent := [each.name for each in self.fields if each.name not in given]:
            raise InputError(
                f"The tree compares rows by their fields, but these rows lack {listed(absent)}. "
                "Give them as columns of the file, or as a data frame in items=."
            )
        return field_points(self.fields, table, FIELDS_WEIGHT / len(self.fields) ** 0.5, first)


def _training_field(column: pl.Series, rows: Schema) -> Field:
    if column.name in rows.categorical and column.dtype.is_numeric():
        return category_of(column)
    return detect_field(column).without_extremes(column)


def _default_space(rows: Schema) -> str:
    """Features alone do not make it likeness, since the tree would disclose its cases' features."""
    if set(likeness_kinds(rows)) - {"features"}:
        return "likeness"
    return "fields" if rows.fields else "scores"


def _bare(name: str, rows: Schema) -> Space:
    one_of(name, "space", SPACES)
    if name == "likeness":
        alike_by = likeness_kinds(rows) or ("fields",) * bool(rows.fields)
        return Space(name, len(rows.classes), alike_by=alike_by, feature_count=rows.feature_count)
    if name != "features":
        return Space(name, len(rows.classes))
    if not rows.feature_count:
        raise InputError("space='features' needs features, and these rows have none.")
    return Space(name, rows.feature_count, feature_count=rows.feature_count)


def _shown(rows: Predictions) -> pl.DataFrame:
    if rows.items.fields is None:
        raise InputError(
            "space='fields' needs fields, and none are shown. Name the columns with --show, or "
            "pass a data frame as items=."
        )
    return rows.items.fields
