"""Data frames and Python's lists as the tables that files are read into."""

from collections.abc import Mapping, Sequence, Sized
from contextlib import suppress
from numbers import Real
from typing import Any

import numpy as np
import polars as pl

from bordercase.base.errors import InputError
from bordercase.base.tensors import is_loaded
from bordercase.io.table import Origin, Table, column_names
from bordercase.schema.named_columns import dicts_as_columns
from bordercase.schema.values import series_of


def as_frame(scores: Any) -> Any:
    """A data frame, if the scores have names or come in pairs. Bare numbers give None."""
    if isinstance(scores, pl.LazyFrame):
        return scores.collect()
    if is_loaded(scores, "pyarrow", "Table"):
        return pl.DataFrame(scores)
    if hasattr(scores, "columns"):
        return scores
    if isinstance(scores, Mapping):
        sizes = {len(each) if isinstance(each, Sized) else None for each in scores.values()}
        if len(sizes) != 1 or None in sizes:
            raise InputError("A dict of scores must hold columns, with one value for each row.")
        return pl.DataFrame([_column(values, str(name)) for name, values in scores.items()])
    if not isinstance(scores, list | tuple) and not hasattr(scores, "to_list"):
        return None
    first = next(iter(scores[:1]), None)
    if isinstance(first, Mapping):
        return as_frame(
            dicts_as_columns([row if isinstance(row, Mapping) else {} for row in scores])
        )
    return _column(scores, "scores").to_frame() if _is_pairs(first) else None


def frame_table(frame: Any, only: Sequence[str] | None = None, unit: str = "row") -> Table:
    """A pandas or Polars frame's columns, or only some of them."""
    names = column_names(map(str, frame.columns))
    own = dict(zip(names, frame.columns, strict=True))
    table = pl.DataFrame([_column(frame[own[name]], name) for name in only or names])
    return Table(table, (Origin(unit, range(len(frame))),))


def _column(values: Any, name: str) -> pl.Series:
    if isinstance(values, pl.Series):
        is_category = values.dtype in (pl.Categorical, pl.Enum)
        return (values.cast(pl.String) if is_category else values).alias(name)
    dtype = getattr(values, "dtype", None)
    if isinstance(dtype, np.dtype) and dtype.kind in "biuf" and values.ndim == 1:
        return pl.Series(name, np.asarray(values, np.float32 if dtype == np.float16 else None))
    if hasattr(getattr(values, "array", None), "__arrow_array__"):  # it need not go cell by cell
        with suppress(ImportError, TypeError, ValueError):
            return _column(pl.from_pandas(values), name)
    cells = list(values)
    first = next((cell for cell in cells if cell is not None and not isinstance(cell, float)), None)
    if not isinstance(first, list | tuple | np.ndarray | Mapping):
        return series_of(cells).alias(name)
    try:
        return pl.Series(name, [_nested(cell) for cell in cells], strict=False)
    except (TypeError, ValueError, pl.exceptions.PolarsError) as error:
        raise InputError(f"The cells of the column {name!r} are not alike: {error}") from None


def _nested(cell: Any) -> Any:
    if _is_pairs(cell):
        return [each if isinstance(each, Mapping) else _pair(*each) for each in cell]
    if isinstance(cell, Mapping):
        return {str(key): value for key, value in cell.items()}
    return np.asarray(cell).tolist() if isinstance(cell, list | tuple | np.ndarray) else None


def _pair(label: Any, score: Any) -> dict[str, Any]:
    return {"label": str(label), "score": float(score)}


def _is_pairs(cell: Any) -> bool:
    """Whether it is a list of {"label": ..., "score": ...}, or of (label, score)."""
    if not isinstance(cell, list | tuple | np.ndarray | pl.Series) or not len(cell):
        return False
    pair = cell[0]
    is_tuple = isinstance(pair, list | tuple) and len(pair) == 2 and not isinstance(pair[0], Real)
    return is_tuple or isinstance(pair, Mapping)
