"""Rows of features as named columns, from dicts, lists, arrays and data frames; and back."""

from collections.abc import Mapping, Sequence
from typing import Any, TypeAlias

import numpy as np
import polars as pl

from bordercase.base.errors import InputError
from bordercase.schema.classes import Name, plain
from bordercase.schema.column_names import IN_TABLES
from bordercase.schema.values import Column, as_column, series_of

Columns: TypeAlias = dict[Any, Column]


def is_id(name: object) -> bool:
    return isinstance(name, str) and name.casefold() == IN_TABLES["id"]


def feature_title(name: Name) -> str:
    """What people call a feature: x0 for the first one without a name."""
    return f"x{name}" if isinstance(name, int) else str(name)


def named_row(x: Any, names: Sequence[Any]) -> Mapping[Any, Any]:
    """One row. Values without names take the `names` that came before, or else their positions."""
    if isinstance(x, (dict, Mapping)):
        return x
    if hasattr(x, "columns") and len(x) == 1:
        return {name: column[0] for name, column in named_columns(x, names)[0].items()}
    if hasattr(x, "to_dict") and np.ndim(x) == 1:
        return dict(x.to_dict())
    values = np.asarray(x, dtype=None if hasattr(x, "dtype") else object)
    if values.ndim != 1:
        raise InputError(f"A row is a dict of features or a flat list of them, not {x!r:.60}.")
    return dict(zip(_names_for(len(values), names), values.tolist(), strict=True))


def named_columns(rows: Any, names: Sequence[Any] = ()) -> tuple[Columns, int]:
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
        return dicts_as_columns(rows), len(rows)
    rows = rows.toarray() if hasattr(rows, "toarray") else rows
    table = np.asarray(rows, dtype=None if hasattr(rows, "dtype") else object)
    if table.ndim != 2:
        raise InputError(
            "The rows must be a data frame, a 2-D array, or a list of dicts or of equally long "
            f"lists. These have the shape {table.shape}."
        )
    named = zip(_names_for(table.shape[1], names), table.T, strict=True)
    return {name: as_column(values) for name, values in named}, len(table)


def dicts_as_columns(rows: Sequence[Mapping[Any, Any]]) -> Columns:
    """A key that a row lacks is None there."""
    keys = dict.fromkeys(name for row in rows for name in row)
    return {name: [row.get(name) for row in rows] for name in keys}


def columns_as_dicts(columns: Columns, count: int) -> list[dict[Any, Any]]:
    """A dict for each row, without the features that it lacks."""
    cells = {name: c if isinstance(c, list) else c.tolist() for name, c in columns.items()}
    return [
        {name: values[i] for name, values in cells.items() if plain(values[i]) is not None}
        for i in range(count)
    ]


def columns_as_frame(columns: Columns, taken: Sequence[str] = ()) -> pl.DataFrame:
    """A column whose name is `taken` gets another."""
    series: dict[str, pl.Series] = {}
    for name, values in columns.items():
        title = feature_title(name)
        while title in taken or title in series:
            title += "_feature"
        series[title] = series_of(values) if isinstance(values, list) else pl.Series(values)
    return pl.DataFrame(series).fill_nan(None)


def id_and_fields(row: Mapping[Any, Any], default_id: Name) -> tuple[Name, dict[Any, Any]]:
    """A row's id and its features, as JSON can hold them."""
    own_id = next((plain(row[name]) for name in row if is_id(name)), None)
    fields = {name: plain(value) for name, value in row.items() if not is_id(name)}
    return default_id if own_id is None else own_id, fields


def _names_for(width: int, names: Sequence[Any]) -> Sequence[Any]:
    known = [name for name in names if not is_id(name)]
    if known and len(known) != width:
        raise InputError(
            f"These rows have {width} values without names, and earlier rows had {len(known)} "
            "features. Fill the gaps with NaN, or name the features."
        )
    return known or range(width)
