"""A column that holds all of a row's scores in one cell.

The cell is a list of numbers, a list of label and score pairs, or an object with a key for each
class. The labels of a list of numbers may stand in a second column of lists.
"""

from collections.abc import Sequence

import numpy as np
import polars as pl

from bordercase.base.arrays import Array
from bordercase.base.errors import InputError, RowError
from bordercase.base.formatting import listed
from bordercase.schema.scores import mostly_probabilities
from bordercase.schema.unsupported import FEW_ROWS

# How Spark ML saves a vector. A dense one has only its values.
SPARK_VECTOR = ["type", "size", "indices", "values"]


def holds_scores(column: pl.Series, named: bool) -> bool:
    """Whether it has one of the three forms. Without a usual name, its numbers must add up."""
    if not column.dtype.is_nested():
        return False
    try:
        headers = nested_headers(column)
        return named or mostly_probabilities(unnested(column, headers))
    except InputError:
        return named


def with_their_labels(table: pl.DataFrame, name: str) -> list[str]:
    """A column of scores, and any column that lists as many texts in each row: their classes."""
    if not _is_list(table[name]) or _pairs(table[name]) is not None:
        return [name]
    widths = _as_list(table[name]).list.len()
    lists = table.select(pl.col(pl.List(pl.String)))
    labels = [column.name for column in lists if column.list.len().equals(widths)]
    if not labels and len(table) >= FEW_ROWS and (np.diff(unnested(table[name], None)) <= 0).all():
        raise InputError(
            f"The scores of the column {name!r} fall in every row, so they seem to be sorted. "
            "Give each its label, or save them in the order of the classes."
        )
    return [name, *labels[:1]]


def nested_column(table: pl.DataFrame, names: Sequence[str]) -> pl.Series:
    """The column of scores. Labels that stand in a second one are paired with them."""
    if len(names) != 2 or table[names[1]].dtype != pl.List(pl.String):
        return table[names[0]]
    cells = zip(table[names[1]].to_list(), table[names[0]].to_list(), strict=True)
    pairs = (
        [{"label": c, "score": p} for c, p in zip(a or (), b or (), strict=False)] for a, b in cells
    )
    return pl.Series(
        names[0], list(pairs), pl.List(pl.Struct({"label": pl.String, "score": pl.Float64}))
    )


def nested_headers(first: pl.Series) -> tuple[str, ...] | None:
    """The classes that the first rows name. Lists of bare numbers name none."""
    if not _is_list(first):
        return tuple(first.struct.fields)
    pairs = _pairs(first)
    return None if pairs is None else tuple(pairs["class"].drop_nulls().unique().sort())


def unnested(column: pl.Series, headers: Sequence[str] | None) -> Array:
    """The scores as rows x classes."""
    if not _is_list(column):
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
    lists = _as_list(column)
    widths = lists.list.len()
    width = widths.drop_nulls().mode().max() or 1
    for row in widths.ne_missing(width).arg_true().head(1):
        raise RowError(row, f"its {name} are missing, or not as many as the others have.")
    return _numbers(column, lists.explode().to_frame()).reshape(len(column), -1)


def _is_list(column: pl.Series) -> bool:
    return column.dtype != pl.Struct or column.struct.fields == SPARK_VECTOR


def _as_list(column: pl.Series) -> pl.Series:
    if column.dtype == pl.Struct:
        for row in column.struct.field("indices").is_not_null().arg_true().head(1):
            raise RowError(row, "it is a sparse vector. Save it with vector_to_array.", column.name)
        return column.struct.field("values")
    return column.arr.to_list() if column.dtype == pl.Array else column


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
