"""Rows in the shapes that people hold them in, as named columns."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, TypeAlias

import numpy as np
import polars as pl

from bordercase.base.arrays import Array
from bordercase.base.errors import InputError
from bordercase.base.progress import advancing
from bordercase.rows.pandas_index import in_order, index_of
from bordercase.schema.classes import Name, plain
from bordercase.schema.values import series_of

# Numbers as an array, anything else as a list.
Column: TypeAlias = Array | list[Any]
Columns: TypeAlias = dict[Any, Column]
SLICE = 16_384


def is_id(name: object) -> bool:
    return isinstance(name, str) and name.casefold() == "id"


def named_row(x: Any, names: Sequence[Any]) -> Mapping[Any, Any]:
    """One row. Values without names take the `names` that came before, or else their positions."""
    if isinstance(x, dict | Mapping):
        return x
    if hasattr(x, "columns") and len(x) == 1:
        return {name: column[0] for name, column in named_columns(x, names)[0].items()}
    if hasattr(x, "to_dict") and np.ndim(x) == 1:
        return dict(x.to_dict())
    values = np.asarray(x, dtype=None if hasattr(x, "dtype") else object)
    if values.ndim != 1:
        raise InputError(f"A row is a dict of features or a flat list of them, not {x!r:.60}.")
    return dict(zip(_names_for(len(values), names), values.tolist(), strict=True))


def named_columns(rows: Any, names: Sequence[Any]) -> tuple[Columns, int]:
    """A data frame, a 2-D array, a list of rows or a dict of columns; and the number of rows."""
    if hasattr(rows, "columns"):
        if len(set(rows.columns)) < len(rows.columns):
            raise InputError("Two columns have the same name. Name each feature once.")
        return {name: as_column(rows[name]) for name in rows.columns}, len(rows)
    if isinstance(rows, Mapping):
        columns = {name: as_column(values) for name, values in rows.items()}
        if len(lengths := set(map(len, columns.values()))) > 1:
            raise InputError("The columns differ in length.")
        return columns, max(lengths, default=0)
    if isinstance(rows, Sequence) and all(isinstance(row, Mapping) for row in rows):
        keys = dict.fromkeys(name for row in rows for name in row)
        return {name: [row.get(name) for row in rows] for name in keys}, len(rows)
    rows = rows.toarray() if hasattr(rows, "toarray") else rows
    table = np.asarray(rows, dtype=None if hasattr(rows, "dtype") else object)
    if table.ndim != 2:
        raise InputError(
            "The rows must be a data frame, a 2-D array, or a list of dicts or of equally long "
            f"lists. These have the shape {table.shape}."
        )
    named = zip(_names_for(table.shape[1], names), table.T, strict=True)
    return {name: as_column(values) for name, values in named}, len(table)


def labelled_columns(rows: Any, labels: Any, names: Sequence[Any]) -> tuple[Columns, int, Any]:
    """`named_columns`, and the labels in the rows' order if both have a pandas index."""
    index = index_of(rows)
    return *named_columns(rows, names), labels if index is None else in_order(labels, index, "y")


def in_slices(rows: int) -> Iterator[slice]:
    """A kernel cannot be interrupted, so it gets a fraction of a second's work at a time."""
    advance = advancing("Learning", rows)
    for start in range(0, rows, SLICE):
        yield slice(start, start + SLICE)
        advance(min(SLICE, rows - start))


def as_column(values: Any) -> Column:
    if isinstance(values, list | tuple):
        return list(values)
    if isinstance(values, pl.Series) and not values.dtype.is_numeric():
        return values.to_list()
    whole = values.dtype.is_integer() if isinstance(values, pl.Series) else _is_whole(values)
    array = np.asarray(values)
    if whole and array.dtype.kind == "f":  # gaps have made floats of them, and lost digits
        return list(values.to_list())
    if array.ndim != 1:
        raise InputError(f"A column has one value for each row, not the shape {array.shape}.")
    return array if array.dtype.kind in "biuf" else list(array)


def rows_of(columns: Columns, count: int) -> list[dict[Any, Any]]:
    """A dict for each row, without the features that it lacks."""
    cells = {name: c if isinstance(c, list) else c.tolist() for name, c in columns.items()}
    return [
        {name: values[i] for name, values in cells.items() if not _missing(values[i])}
        for i in range(count)
    ]


def plain_fields(row: Mapping[Any, Any]) -> tuple[Name | None, dict[Any, Any]]:
    """A row's id, if it has one, and its features as JSON can hold them."""
    fields = {name: plain(value) for name, value in row.items() if not is_id(name)}
    return next((plain(row[name]) for name in row if is_id(name)), None), fields


def frame_of(columns: Columns, taken: Sequence[str] = ()) -> pl.DataFrame:
    """The columns as a table. One whose name is `taken` gets another."""
    series: dict[str, pl.Series] = {}
    for name, values in columns.items():
        title = title_of(name)
        while title in taken or title in series:
            title += "_feature"
        series[title] = series_of(values) if isinstance(values, list) else pl.Series(values)
    return pl.DataFrame(series).fill_nan(None)


def title_of(name: Name) -> str:
    """What people call a feature."""
    return f"x{name}" if isinstance(name, int) else str(name)


def _is_whole(values: Any) -> bool:
    return getattr(getattr(values, "dtype", None), "kind", None) in ("i", "u")


def _missing(value: Any) -> bool:
    return plain(value) is None


def _names_for(width: int, names: Sequence[Any]) -> Sequence[Any]:
    known = [name for name in names if not is_id(name)]
    if known and len(known) != width:
        raise InputError(
            f"These rows have {width} values without names, and earlier rows had {len(known)} "
            "features. Fill the gaps with NaN, or name the features."
        )
    return known or range(width)
