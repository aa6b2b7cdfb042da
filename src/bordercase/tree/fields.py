"""Table fields as coordinates, so that two rows differ by at most 1 in each field."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from bordercase.base.arrays import Array
from bordercase.base.errors import InputError
from bordercase.base.spelling import is_gap
from bordercase.rows.predictions import Row
from bordercase.schema.values import series_of

# The commonest values of a field that the search for cases tells apart.
MOST_VALUES = 32


@dataclass(frozen=True)
class Category:
    """A field whose values are the same (0) or not (1)."""

    name: str
    values: tuple[str | None, ...]

    @property
    def width(self) -> int:
        return len(self.values) + 1  # the last stands for every other value

    def coordinates(self, column: pl.Series) -> Array:
        known = pl.Series(self.values, dtype=pl.String)
        codes = as_text(column).replace_strict(known, range(len(known)), default=len(known))
        return np.asarray(np.eye(self.width, dtype=np.float32)[codes.to_numpy()] * 0.5**0.5)

    def gaps(self, column: pl.Series) -> Array:
        """How far each later value is from the first."""
        first, *others = as_text(column).to_list()
        return np.array([other != first for other in others], float)

    def narrowed_to(self, column: pl.Series) -> "Category":
        return replace(self, values=tuple(as_text(column).unique().sort()))

    def stored(self) -> dict[str, Any]:
        return {}


@dataclass(frozen=True)
class Number:
    """A numeric field, squashed so that an outlier counts no more than another category does.

    Its centre and scale are coarse on purpose: a tree's file holds them, and no row's value.
    """

    name: str
    centre: float
    scale: float
    width = 2  # the value, and whether it is missing

    def coordinates(self, column: pl.Series) -> Array:
        values = as_number(column).to_numpy()
        if column.dtype == pl.String:
            self._check_gaps(column.filter(np.isnan(values)).drop_nulls())
        squashed = np.tanh((values - self.centre) / (2 * self.scale)) / 2
        return np.stack([np.nan_to_num(squashed), np.isnan(values) * 0.75**0.5], axis=1)

    def gaps(self, column: pl.Series) -> Array:
        first, *others = as_number(column).to_list()
        unequal, points = np.array([other != first for other in others]), self.coordinates(column)
        return np.asarray(
            unequal * np.maximum(np.linalg.norm(points[1:] - points[0], axis=1), 1e-9)
        )

    def _check_gaps(self, cells: pl.Series) -> None:
        text = cells.str.strip_chars()
        unread = text.filter(~is_gap(text) & text.cast(pl.Float64, strict=False).is_null())
        if len(unread):
            raise InputError(
                f"The tree has numbers in the field {self.name!r}, but a row has "
                f"{unread[0]!r:.60}. Write it in plain digits, or leave the cell empty."
            )

    def narrowed_to(self, column: pl.Series) -> "Number":
        return self

    def stored(self) -> dict[str, Any]:
        return {"centre": self.centre, "scale": self.scale}


Field = Category | Number


def field_of(column: pl.Series) -> Field:
    """A number if all its values read as numbers, and none is a code such as 007."""
    text, values = as_text(column), as_number(column).drop_nulls()
    if len(values) == text.count() > 0 and not text.str.contains(r"^0\d").any():
        with np.errstate(over="ignore", invalid="ignore"):
            spread = float(np.std(values.to_numpy()))
        if 0 < spread < np.inf and values.n_unique() > 2:
            scale = 2.0 ** round(np.log2(spread))
            return Number(
                column.name, round(float(np.mean(values.to_numpy())) / scale) * scale, scale
            )
    counts = text.rename("value").value_counts().sort("count", "value", descending=True)
    return Category(column.name, tuple(counts["value"][:MOST_VALUES]))


def restored_field(column: pl.Series, stored: Mapping[str, Any]) -> Field:
    """The inverse of `stored`, given the cases' values."""
    if not stored:
        return Category(column.name, ()).narrowed_to(column)
    if not (abs(stored["centre"]) < np.inf and 0 < stored["scale"] < np.inf):
        raise ValueError("a field's scale is not a positive number")
    return Number(column.name, float(stored["centre"]), float(stored["scale"]))


def as_text(column: pl.Series) -> pl.Series:
    """One spelling for a value, whether it came from CSV or from a typed column."""
    text = column.cast(pl.String).str.strip_chars().str.replace(r"^(-?\d+)\.0+$", "${1}")
    text = text.str.replace(r"^(\d{4}-\d\d-\d\d)[T ](\d\d:\d\d:\d\d)(\.0+)?$", "${1} ${2}")
    text = text.str.strip_suffix(" 00:00:00")
    return text.replace(
        ["True", "TRUE", "False", "FALSE", ""], ["true", "true", "false", "false", None]
    )


def as_number(column: pl.Series) -> pl.Series:
    values = column.cast(pl.Float64, strict=False)
    return values.set(~values.is_finite().fill_null(True), None)


class FieldDifference(NamedTuple):
    name: str
    differs: tuple[bool, ...]  # for each of the other rows
    size: float  # from 0 to 1, summed over them


def differences(fields: Sequence[Field], row: Row, others: Sequence[Row]) -> list[FieldDifference]:
    """The fields that all the rows have, those that differ most first."""
    found = []
    for field in fields:
        if others and all(field.name in (each.item.fields or ()) for each in (row, *others)):
            values = series_of((each.item.fields or {})[field.name] for each in (row, *others))
            gaps = field.gaps(values)
            found.append(
                FieldDifference(field.name, tuple((gaps > 0).tolist()), float(np.sum(gaps)))
            )
    return sorted(found, key=lambda difference: -difference.size)
