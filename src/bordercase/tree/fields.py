"""Table fields as coordinates, so that two rows differ by at most 1 in each field."""

import re
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from typing import Any, NamedTuple, get_args

import numpy as np
import polars as pl

from bordercase.base.arrays import Array, Floats, Ints, Mask
from bordercase.base.errors import InputError
from bordercase.base.spelling import is_gap
from bordercase.kernels.compile import kernel
from bordercase.schema.values import FEW_CELLS
from bordercase.tree.time_fields import TimeKind, as_seconds

# The commonest values of a field that the search for cases tells apart.
MOST_VALUES = 32
# A field's texts "nearly all differ" if this share of them is distinct, or if two rows have the
# same one less often than MATCH_CHANCE. The second test still finds amounts among very many rows.
# With fewer than FEWEST_TEXTS, that says nothing about the field.
DISTINCT_SHARE, MATCH_CHANCE, FEWEST_TEXTS = 0.9, 0.002, 10
# A value is outlying if it lies this many of its field's scales beyond those of all the cases.
OUTLYING_SCALES = 4
# So many of a field's highest and lowest values have no say in its stored centre and scale.
EXTREMES = 5
# It finds every text that `as_text` would change. Looking at a few cells is quicker than its steps.
RESPELT = re.compile(r"^\s|\s$|^$|^(True|TRUE|False|FALSE|-0)$|\.0+$|:\d\d$")
# For each kind of numeric field, how to write a value that can be read.
HOW_TO_WRITE = {None: "in plain digits", "date": "like 2024-12-31", "duration": "like 36:30:00"}

Entries = tuple[Array, Array | np.float32]


class OneCoordinate(ABC):
    """A field in which each value has one coordinate that is not 0."""

    @property
    @abstractmethod
    def width(self) -> int: ...

    @abstractmethod
    def entries(self, column: pl.Series) -> Entries:
        """For each value, which coordinate that is, and its size."""

    def coordinates(self, column: pl.Series) -> Array:
        points, (columns, values) = np.zeros((len(column), self.width)), self.entries(column)
        points[np.arange(len(column)), columns.astype(int)] = values
        return points


@dataclass(frozen=True)
class Category(OneCoordinate):
    """A field whose values are the same (0) or not (1)."""

    name: str
    values: tuple[str | None, ...]

    @property
    def width(self) -> int:
        return len(self.values) + 1  # the last stands for every other value

    def codes(self, column: pl.Series) -> Ints:
        """Each value's position among `values`. Any other value comes after those."""
        if len(column) <= FEW_CELLS:
            return self._codes_of_each(column)
        # Most cells are spelt as the known values are. Only the others are respelt, each once.
        text = column.cast(pl.String)
        known = text.cast(self._as_spelt, strict=False).to_physical()
        if not known.has_nulls():
            return known.to_numpy()
        others = text.filter(unknown := known.is_null())
        distinct = others.unique()
        respelt = others.replace_strict(distinct, pl.Series(self._codes_of_each(distinct)))
        return known.cast(pl.Int32).scatter(unknown.arg_true(), respelt).to_numpy()

    def _codes_of_each(self, column: pl.Series) -> Ints:
        texts, other = as_text(column).to_list(), len(self.values)
        return np.array([self._position.get(text, other) for text in texts], np.int32)

    @cached_property
    def _position(self) -> dict[str | None, int]:
        return {value: position for position, value in enumerate(self.values)}

    @cached_property
    def _as_spelt(self) -> pl.Enum:
        """An empty cell is a missing one, and no other value is empty."""
        return pl.Enum([value or "" for value in self.values])

    def entries(self, column: pl.Series) -> Entries:
        return self.codes(column), np.float32(0.5**0.5)

    def gaps(self, column: pl.Series, left: Ints, right: Ints) -> Array:
        """How far the values at `left` are from those at `right`. Only equal ones are 0 apart."""
        texts = np.array(as_text(column).to_list(), object)
        return np.asarray(texts[left] != texts[right], float)

    def without_extremes(self, column: pl.Series) -> "Category":
        return self

    def narrowed_to(self, column: pl.Series) -> "Category":
        return replace(self, values=tuple(as_text(column).unique().sort()))

    def stored(self) -> dict[str, Any]:
        return {}


@dataclass(frozen=True)
class Number(OneCoordinate):
    """A field of numbers, dates or durations, squashed so that an outlier counts at most 1.

    Its centre and scale are coarse on purpose: a tree's file holds them, and no row's value.
    """

    name: str
    centre: float
    scale: float
    time_kind: TimeKind | None = None  # if it is set, the centre and the scale are in seconds
    bounds: tuple[float, float] | None = None  # beyond which a value is far from all the cases
    width = 2  # the value, and whether it is missing

    def entries(self, column: pl.Series) -> Entries:
        values = number_array(column, self.time_kind)
        missing, squashed = np.isnan(values), np.tanh((values - self.centre) / (2 * self.scale)) / 2
        if missing.any():
            self._check_gaps(column.filter(missing).drop_nulls())
            squashed[missing] = 0.75**0.5
        return missing, squashed

    def gaps(self, column: pl.Series, left: Ints, right: Ints) -> Array:
        values, points = number_array(column, self.time_kind), self.coordinates(column)
        values = np.where(np.isnan(values), np.inf, values)  # so that two gaps are equal
        unequal = values[left] != values[right]
        apart = np.linalg.norm(points[left] - points[right], axis=1)
        return np.asarray(unequal * np.maximum(apart, 1e-9))

    def _check_gaps(self, cells: pl.Series) -> None:
        """Cells that gave no number must say that they are missing, or be infinite numbers."""
        text = cells.cast(pl.String).str.strip_chars()
        unread = text.filter(~is_gap(text))
        if self.time_kind is None:
            unread = unread.filter(unread.cast(pl.Float64, strict=False).is_null())
        if len(unread):
            raise InputError(
                f"The tree has {self.time_kind or 'number'}s in the field {self.name!r}, but a row "
                f"has {unread[0]!r:.60}. Write it {HOW_TO_WRITE[self.time_kind]}, or leave the "
                "cell empty."
            )

    def outlying(self, column: pl.Series) -> Mask:
        low, high = self.bounds or (-np.inf, np.inf)
        values = number_array(column, self.time_kind)
        return np.asarray((values < low) | (values > high))

    def without_extremes(self, column: pl.Series) -> "Number":
        """Scaled so that no single row shows in it: one huge income would set the scale alone."""
        values = np.sort(as_number(column, self.time_kind).drop_nulls().to_numpy())
        cuts = range(min(EXTREMES, -(-len(values) // 10), (len(values) - 1) // 2), 0, -1)
        cut = next((cut for cut in cuts if values[cut] < values[-1 - cut]), 1)
        centre, scale = _coarse_scale(values.clip(values[cut], values[-1 - cut]))
        return replace(self, centre=centre, scale=scale)

    def narrowed_to(self, column: pl.Series) -> "Number":
        """Where all the cases lack a value, the centre stands in for theirs."""
        values = as_number(column, self.time_kind).drop_nulls().to_list() or [self.centre]
        room = OUTLYING_SCALES * self.scale
        return replace(self, bounds=(min(values) - room, max(values) + room))

    def stored(self) -> dict[str, Any]:
        bounds = {"bounds": list(self.bounds)} if self.bounds else {}
        return {"centre": self.centre, "scale": self.scale} | bounds


Field = Category | Number


class FieldPoints(NamedTuple):
    """Points whose last coordinates come from fields. Most of those are 0, and are not held."""

    first: Floats  # the coordinates before those of the fields
    columns: Ints  # fields x rows: where each field's one coordinate stands
    values: Floats
    width: int

    def dense(self, rows: slice = slice(None)) -> Floats:
        start, stop, _ = rows.indices(len(self.first))
        points = np.zeros((stop - start, self.width), np.float32)
        _scatter(self.first, self.columns, self.values, start, points)
        return points


def field_points(
    fields: Sequence[Field], table: pl.DataFrame, weight: float, first: Floats
) -> FieldPoints:
    """Each row's `first` coordinates, followed by those of its fields times `weight`."""
    columns = np.empty((len(fields), len(first)), np.int32)
    values, width = np.empty(columns.shape, np.float32), first.shape[1]
    for n, field in enumerate(fields):
        own, value = field.entries(table.get_column(field.name))
        np.add(own, width, out=columns[n], dtype=np.int32)
        values[n], width = value * weight, width + field.width
    return FieldPoints(np.array(first, order="C"), columns, values, width)


@kernel
def _scatter(first: Floats, columns: Ints, values: Floats, start: int, points: Floats) -> None:
    for i in range(len(points)):
        row, point = np.uint64(start + i), points[i]
        for k in range(first.shape[1]):
            point[k] = first[row, k]
        for n in range(len(columns)):
            point[np.uint32(columns[n, row])] = values[n, row]


def field_of(column: pl.Series, time_kind: TimeKind | None = None) -> Field:
    """A `Number` if all its values read as numbers, and none is a code such as 007.

    Dates and durations are numbers too, if `time_kind` says that the field holds them.
    """
    text, values = as_text(column), as_number(column, time_kind).drop_nulls()
    if time_kind:
        numeric = len(values) == len(_filled_in(text))
    else:
        numeric = len(values) == text.count() and not text.str.contains(r"^0\d").any()
    if numeric and values.n_unique() > 2:
        with np.errstate(over="ignore", invalid="ignore"):
            spread = float(np.std(values.to_numpy()))
        if 0 < spread < np.inf:
            return Number(column.name, *_coarse_scale(values.to_numpy()), time_kind)
    return category_of(column)


def category_of(column: pl.Series) -> Category:
    counts = as_text(column).rename("value").value_counts().sort("count", "value", descending=True)
    return Category(column.name, tuple(counts["value"][:MOST_VALUES]))


def _coarse_scale(values: Array) -> tuple[float, float]:
    """A centre and a scale: the standard deviation as a power of 2, and the mean as a multiple."""
    scale = 2.0 ** round(np.log2(np.std(values))) if np.ptp(values) else 1.0
    return round(float(np.mean(values)) / scale) * scale, scale


def detect_field(column: pl.Series) -> Field:
    """Like `field_of`, but it finds out by itself whether the column holds dates or durations."""
    first = _filled_in(as_text(column))[:1]
    kinds = (kind for kind in get_args(TimeKind) if as_seconds(first, kind).count())
    return field_of(column, next(kinds, None))


def nearly_all_differ(column: pl.Series) -> bool:
    """Whether its values are so rarely equal that, as categories, they say nothing of likeness."""
    counts = _filled_in(as_text(column)).unique_counts().to_numpy().astype(float)
    rows = counts.sum()
    if rows < FEWEST_TEXTS:
        return False
    match_chance = (counts * (counts - 1)).sum() / (rows * (rows - 1))
    return bool(len(counts) >= DISTINCT_SHARE * rows or match_chance < MATCH_CHANCE)


def restored_field(
    column: pl.Series, stored: Mapping[str, Any], time_kind: TimeKind | None
) -> Field:
    """The inverse of `stored`, given the cases' values."""
    if not stored:
        return Category(column.name, ()).narrowed_to(column)
    if not (abs(stored["centre"]) < np.inf and 0 < stored["scale"] < np.inf):
        raise ValueError("a field's scale is not a positive number")
    number = Number(column.name, float(stored["centre"]), float(stored["scale"]), time_kind)
    return number.narrowed_to(column) if "bounds" in stored else number


def as_text(column: pl.Series) -> pl.Series:
    """One spelling for a value, whether it came from CSV or from a typed column."""
    text = column.cast(pl.String)
    if len(text) > FEW_CELLS:
        return _respelt(text)
    cells = text.to_list()
    cells = [_respelt_cell(c) if c is not None and RESPELT.search(c) else c for c in cells]
    return pl.Series(text.name, cells, pl.String)


def _respelt(text: pl.Series) -> pl.Series:
    text = text.str.strip_chars().str.replace(r"^(-?\d+)\.0+$", "${1}")
    text = text.str.replace(r"^(\d{4}-\d\d-\d\d)[T ](\d\d:\d\d:\d\d)(\.0+)?$", "${1} ${2}")
    text = text.str.strip_suffix(" 00:00:00")
    return text.replace(
        ["True", "TRUE", "False", "FALSE", "-0", ""], ["true", "true", "false", "false", "0", None]
    )


@lru_cache(maxsize=4096)
def _respelt_cell(cell: str) -> str | None:
    text: str | None = _respelt(pl.Series([cell]))[0]
    return text


def _filled_in(text: pl.Series) -> pl.Series:
    return text.filter(~is_gap(text)).drop_nulls()


def as_number(column: pl.Series, time_kind: TimeKind | None = None) -> pl.Series:
    """A field's values as finite numbers, or null. Dates and durations become seconds."""
    return pl.Series(column.name, number_array(column, time_kind), nan_to_null=True)


def number_array(column: pl.Series, time_kind: TimeKind | None = None) -> Array:
    """The same with NaN for null."""
    if time_kind:
        column = as_seconds(column.cast(pl.String).str.strip_chars(), time_kind)
    values = column.cast(pl.Float64, strict=False).to_numpy()
    return values if column.dtype.is_integer() else np.where(np.isinf(values), np.nan, values)
