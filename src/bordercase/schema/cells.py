"""Some rows' values, sorted by role. Arrays, tables and array files all come to this form."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from bordercase.base.arrays import Array
from bordercase.io.table import Table
from bordercase.schema.nested_scores import nested_column, unnested
from bordercase.schema.roles import Roles
from bordercase.schema.values import as_labels

# Numbers as locales write them: the mark between thousands, and the decimal mark.
NUMBER_STYLES = ((",", r"\."), (r"[. \u00a0\u202f]", ","), (r"[ \u00a0\u202f']", r"\."))


class Cells(NamedTuple):
    rows: int
    scores: Array | pl.DataFrame | None = None  # None where predicted classes stand in
    labels: pl.Series | None = None
    predicted: pl.Series | None = None
    # The rest is checked when the rows are decoded.
    ids: Any = None
    features: Any = None
    items: Any = None  # as `Predictions` takes them
    images: Any = None
    texts: Any = None
    fields: Mapping[str, Any] | None = None
    masks: tuple[Any, ...] = ()
    cost: Any = None
    row_keys: Array | None = None  # a hash for each row and each of `Roles.row_keys`


def table_cells(table: Table, roles: Roles) -> Cells:
    """As the clean file would have them. Columns that were not read are left out."""
    columns = {role: name for role, name in roles.columns.items() if name in table.table}
    verbatim = (columns.get("id"), columns.get("image"))
    values = {}
    for name in {*columns.values(), *roles.masks, *roles.options.show}:
        values[name] = table.trimmed(name) if name in verbatim else table.as_words(name)
    for name in filter(None, [*roles.options.show, columns.get("cost")]):
        if name not in verbatim and table.header_place:
            values[name] = _plain_numbers(values[name], table.decimal_comma)
    cells = named_cells(values, roles, table_scores(table, roles), len(table.table))
    if roles.row_keys and all(name in table.table for name in roles.row_keys):
        keys = map(table.trimmed, roles.row_keys)  # numbers as text, so that CSV and Parquet agree
        hashes = [
            (
                k.cast(pl.String)
                if k.dtype.is_numeric() or k.dtype in (pl.Categorical, pl.Enum)
                else k
            ).hash()
            for k in keys
        ]
        cells = cells._replace(row_keys=np.column_stack(hashes))
    return cells


def table_scores(table: Table, roles: Roles) -> Array | pl.DataFrame | None:
    """A frame of floats stays one, because making it a matrix would be a copy more."""
    if roles.scores and table.table[roles.scores[0]].dtype.is_nested():
        return unnested(nested_column(table.table, roles.scores), roles.headers)
    return table.scores(roles.scores) if roles.scores else None


def named_cells(values: Mapping[str, Any], roles: Roles, scores: Any, rows: int) -> Cells:
    """From columns or arrays by name."""
    by_role = {role: values.get(name) for role, name in roles.columns.items()}
    label, predicted = by_role.get("label"), by_role.get("predicted")
    return Cells(
        rows,
        scores,
        labels=None if label is None else as_labels(label, rows),
        predicted=None if predicted is None else as_labels(predicted, rows, "predicted"),
        ids=by_role.get("id"),
        features=by_role.get("features"),
        images=by_role.get("image"),
        texts=by_role.get("text"),
        fields={name: values[name] for name in roles.options.show},
        masks=tuple(values[name] for name in roles.masks),
        cost=by_role.get("cost"),
    )


def _plain_numbers(column: pl.Series, decimal_comma: bool) -> pl.Series:
    """1.234,5 as 1234.5, if the whole column is written in one such style and has decimals."""
    column = column.str.replace(r"^\u2212(\d[\d.,]*)$", "-$1")  # a typeset minus sign
    for thousands, point in NUMBER_STYLES:
        number = rf"^[+-]?(\d+|[1-9]\d{{0,2}}({thousands}\d{{3}})+)({point}\d+)?$"
        if all(rows.str.contains(number).all() for rows in (column.head(10), column)):
            if column.str.contains(point).any():
                return column.str.replace_all(thousands, "").str.replace(point, ".")
            if not decimal_comma and column.str.contains(",").any():
                break  # 1,234 could be either, and stays text
    return column
