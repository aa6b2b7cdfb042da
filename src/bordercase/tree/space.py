"""The spaces in which rows are compared."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any, get_args

import numpy as np
import polars as pl

from bordercase.base.arrays import Array, Floats, Ints
from bordercase.base.errors import InputError
from bordercase.base.formatting import listed
from bordercase.kernels.distance import at_unit_length
from bordercase.kernels.search import flat_tree, search
from bordercase.kernels.top_two import TopTwo, top_two
from bordercase.kernels.tree_arrays import FlatTree, Found
from bordercase.rows.items import Items
from bordercase.rows.predictions import Predictions
from bordercase.schema.schema import Schema
from bordercase.sources.protocol import RowSource
from bordercase.sources.sampling import draw_evenly
from bordercase.tree.fields import (
    Category,
    Field,
    Number,
    detect_field,
    field_of,
    nearly_all_differ,
    restored_field,
)
from bordercase.tree.time_fields import TimeKind

SPACES = ("scores", "features", "fields")
# The distance between two rows that are scored alike and differ in every field. More makes cases
# resemble their rows more closely, and descents stray from the model's class more often.
FIELDS_WEIGHT = 1.6
# Rows that the fields' scales are taken from.
SCALE_ROWS = 20_000


@dataclass(frozen=True)
class Space:
    """Turns rows into points, between which distances are Euclidean."""

    name: str
    dimensions: int  # of the scores or the features, without the fields
    fields: tuple[Field, ...] = ()  # those that are part of the points
    # What the training rows showed of the fields. Other spaces need it too, to list differences.
    time_fields: Mapping[str, TimeKind] = field(default_factory=dict)
    unique_fields: tuple[str, ...] = ()  # whose texts nearly all differ

    @staticmethod
    def of(name: str | None, rows: RowSource, seed: int) -> "Space":
        """The space for these training rows. By default that of their fields, if any are shown."""
        name = name or ("fields" if rows.schema.fields else "scores")
        space = _bare(name, rows.schema)
        if name != "fields" and not rows.schema.fields:
            return space
        sample = draw_evenly(rows.mapped(_only_fields), SCALE_ROWS, seed, shareable_only=True)
        table = _shown(sample)
        found = tuple(map(detect_field, table))
        numbers = (each for each in found if isinstance(each, Number))
        categories = (each.name for each in found if isinstance(each, Category))
        return replace(
            space,
            fields=found if name == "fields" else (),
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
            for column in (_shown(cases) if space.name == "fields" else ())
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
        fields = (each.narrowed_to(_shown(cases)[each.name]) for each in self.fields)
        return replace(self, fields=tuple(fields))

    def lean(self, rows: Predictions) -> Predictions:
        """The rows with only what this space reads, so that sampling them copies little."""
        rows = self.without_items(rows)
        return rows if self.name == "features" else rows.replace(features=None)

    def without_items(self, rows: Predictions) -> Predictions:
        """Like `lean`, but features stay, since novelty reads them in any space."""
        fields = rows.items.fields if self.name == "fields" else None
        return rows.replace(items=Items(fields=fields))

    @property
    def width(self) -> int:
        return self.dimensions + sum(each.width for each in self.fields)

    @property
    def likeness(self) -> str:
        """What nearness means here. Near in score space is scored alike, not looking alike."""
        return "is scored like" if self.name == "scores" else "resembles"

    def points(self, rows: Predictions) -> Floats:
        if self.name == "scores":
            return rows.decided
        if self.name == "features":
            return at_unit_length(self._features(rows))
        return self._of_fields(rows)

    def search(
        self, tree: FlatTree, rows: Predictions, top: TopTwo, into: Found | None = None
    ) -> Found:
        """Like a search for the rows' points, without a copy of all their features."""
        unit = self.name == "features"
        return search(tree, self._features(rows) if unit else self.points(rows), top, into, unit)

    def flat(self, cases: Predictions, parents: Ints) -> FlatTree:
        """These cases as a tree that can be searched for this space's points."""
        own, of_scores = top_two(cases.decided).predicted, self.name == "scores"
        return flat_tree(self.points(cases), own, parents, len(cases.classes), of_scores)

    def _features(self, rows: Predictions) -> Array:
        if rows.features is None or rows.features.shape[1] != self.dimensions:
            given = "none" if rows.features is None else rows.features.shape[1]
            raise InputError(
                f"The tree compares rows by {self.dimensions} features, but these rows have "
                f"{given}. Give the same embedding that the tree was built with."
            )
        return rows.features

    def _of_fields(self, rows: Predictions) -> Floats:
        table = pl.DataFrame() if rows.items.fields is None else rows.items.fields
        absent = [each.name for each in self.fields if each.name not in table.columns]
        if absent:
            raise InputError(
                f"The tree compares rows by their fields, but these rows lack {listed(absent)}. "
                "Give them as columns of the file, or as a data frame in items=."
            )
        weight = FIELDS_WEIGHT / len(self.fields) ** 0.5
        parts = [each.coordinates(table[each.name]) * weight for each in self.fields]
        return np.hstack([rows.decided, *parts], dtype=np.float32)


def _bare(name: str, rows: Schema) -> Space:
    if name not in SPACES:
        raise InputError(f"space must be one of {listed(SPACES)}, not {name!r}.")
    if name != "features":
        return Space(name, len(rows.classes))
    if not rows.feature_count:
        raise InputError("space='features' needs features, and these rows have none.")
    return Space(name, rows.feature_count)


def _only_fields(rows: Predictions) -> Predictions:
    return rows.replace(features=None, items=Items(fields=rows.items.fields))


def _shown(rows: Predictions) -> pl.DataFrame:
    if rows.items.fields is None:
        raise InputError(
            "space='fields' needs fields, and none are shown. Name the columns with --show, or "
            "pass a data frame as items=."
        )
    return rows.items.fields
