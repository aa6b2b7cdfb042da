"""A column that holds all of a row's scores in one cell.

The cell is a list of numbers, a list of label and score pairs, or an object with a key for each
class.
"""

from collections.abc import Sequence

import numpy as np
import polars as pl

from bordercase.base.arrays import Array
from bordercase.base.errors import InputError, RowError
from bordercase.base.formatting import listed
from bordercase.schema.scores import mostly_probabilities


def holds_scores(column: pl.Series, named: bool) -> bool:
    """Whether it has one of the three forms. Without a usual name, its numbers must add up."""
    if not column.dtype.is_nested():
        return False
    try:
        headers = nested_headers(column)
        return named or mostly_probabilities(unnested(column, headers))
    except InputError:
        return named


def nested_headers(first: pl.Series) -> tuple[str, ...] | None:
    """The classes that the first rows name. Lists of bare numbers name none."""
    if isinstance(first.dtype, pl.Struct):
        return tuple(first.struct.fields)
    pairs = _pairs(first)
    return None if pairs is None else tuple(pairs["class"].drop_nulls().unique().sort())


def unnested(column: pl.Series, headers: Sequence[str] | None) -> Array:
    """The scores as rows x classes."""
    if isinstance(column.dtype, pl.Struct):
        return _numbers(column, column.struct.unnest().select(headers or ()))
    pairs = _pairs(column)
    if pairs is None or headers is None:
        return lists_as_matrix(column, "scores")
    places = pairs["class"].cast(pl.Enum(headers), strict=False).to_physical()
    rows, known = pairs["row"].to_numpy(), places.is_not_null().to_numpy()
    scores = np.full((len(column), len(headers)), np.nan)
    scores[rows[known], places.drop_nulls().to_numpy()] = pairs["score"].to_numpy()[known]
    odd = (np.bincount(rows, minlength=len(column)) != len(headers)) | np.isnan(scores).any(axis=1)
    if odd.any():
        raise RowError(
            int(odd.argmax()),
            f"it must have one score for each of the classes {listed(headers)}. Save the scores of "
            "all classes: in a Hugging Face pipeline, with top_k=None.",
            column.name,
        )
    return scores


def lists_as_matrix(column: pl.Series, name: str) -> Array:
    lists = column.arr.to_list() if column.dtype == pl.Array else column
    widths = lists.list.len()
    width = widths.drop_nulls().mode().max() or 1
    for row in widths.ne_missing(width).arg_true().head(1):
        raise RowError(row, f"its {name} are missing, or not as many as the others have.")
    return _numbers(column, lists.explode().to_frame()).reshape(len(column), -1)


def _numbers(column: pl.Series, cells: pl.DataFrame) -> Array:
    if not all(dtype.is_numeric() or dtype == pl.Boolean for dtype in cells.dtypes):
        raise InputError(
            f"The column {column.name!r} holds {column.dtype}. A cell must be a list of numbers, "
            "a list of label and score pairs, or an object with a number for each class."
        )
    numbers = cells.to_numpy()
    return numbers if numbers.dtype.kind == "f" else numbers.astype(np.float64)


def _pairs(column: pl.Series) -> pl.DataFrame | None:
    """Each pair's row, class and score, if the cells are lists of objects with two keys."""
    inner = getattr(column.dtype, "inner", None)
    if not isinstance(inner, pl.Struct) or len(inner.fields) != 2:
        return None
    label, score = sorted(inner.fields, key=lambda field: field.dtype.is_float())
    cells = pl.col("cell").struct
    return (
        column.to_frame("cell")
        .with_row_index("row")
        .explode("cell")
        .select(
            "row",
            cells.field(label.name).cast(pl.String).alias("class"),
            cells.field(score.name).cast(pl.Float64, strict=False).alias("score"),
        )
    )
