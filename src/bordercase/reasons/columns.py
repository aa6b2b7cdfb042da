"""Reading and replacing the columns of a batch, whatever holds them, without changing its type."""

import sys
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import polars as pl

from bordercase.base.arrays import Array, Ints
from bordercase.base.tensors import is_loaded, is_tensor, to_numpy
from bordercase.models.inputs import PositionalInputs

# The key of a batch that is itself the texts or the images.
WHOLE = ...


def is_pandas(values: Any) -> bool:
    return is_loaded(values, "pandas", "DataFrame") or is_loaded(values, "pandas", "Series")


def column_keys(batch: Any) -> list[Any]:
    """The names of a frame's, a dict's or some records' columns; none for any other batch."""
    if isinstance(batch, PositionalInputs):
        return list(range(len(batch)))
    if isinstance(batch, Mapping):
        return list(batch)
    if _is_records(batch):
        return list(dict.fromkeys(key for record in batch for key in record))
    return list(getattr(batch, "columns", ()))


def as_array(values: Any) -> Array:
    """A matrix or a stack of images as an array. Lists of mixed cells keep each cell's type."""
    values = values.toarray() if hasattr(values, "toarray") else to_numpy(values)
    has_cells = isinstance(values, list) and isinstance(values[0], list | tuple)
    return np.array(values, object) if has_cells else np.asarray(values)


def like(array: Array, original: Any) -> Any:
    """The inverse of `as_array`."""
    if is_tensor(original):
        return original.new_tensor(array)
    if hasattr(original, "toarray"):
        return type(original)(array)
    if is_loaded(original, "pandas", "DataFrame"):
        return type(original)(array, original.index, original.columns).astype(original.dtypes)
    if isinstance(original, pl.DataFrame):
        return pl.DataFrame(array, original.schema, orient="row")
    if isinstance(original, list):
        cells = isinstance(original[0], list | tuple)
        return array.tolist() if cells else [like(row, original[0]) for row in array]
    return array


def like_column(objects: list[Any], original: Any) -> Any:
    """Images or paths in the kind of sequence that `original` is."""
    if isinstance(original, list):
        return objects
    if isinstance(original, pl.Series):
        return pl.Series(original.name, objects, None if isinstance(objects[0], str) else pl.Object)
    cells = np.fromiter(objects, object, len(objects))
    return (
        type(original)(cells, original.index, name=original.name) if is_pandas(original) else cells
    )


def columns_of(batch: Any, keys: Sequence[Any]) -> list[Any]:
    """The columns at these keys, which are positions if the batch has no names."""
    if not keys:
        return []
    if list(keys) == [WHOLE]:
        return [batch]
    if _is_records(batch):
        return [[record.get(key) for record in batch] for key in keys]
    if isinstance(batch, PositionalInputs | Mapping) or hasattr(batch, "columns"):
        return [batch[key] for key in keys]
    matrix = as_array(batch)
    return [matrix[:, key] for key in keys]


def with_columns(batch: Any, columns: Mapping[Any, Any]) -> Any:
    """A batch of the same type in which these columns are replaced."""
    if WHOLE in columns:
        return columns[WHOLE]
    if isinstance(batch, PositionalInputs):
        return PositionalInputs(columns.get(key, each) for key, each in enumerate(batch))
    if isinstance(batch, Mapping):
        return {**batch, **columns}
    if isinstance(batch, pl.DataFrame):
        return batch.with_columns(column.alias(key) for key, column in columns.items())
    if _is_records(batch):
        return [
            {**record, **{k: v[at] for k, v in columns.items() if k in record or v[at] is not None}}
            for at, record in enumerate(batch)
        ]
    if is_pandas(batch):
        changed = batch.copy(deep=False)
        for key, column in columns.items():
            changed[key] = column
        return changed
    own = as_array(batch)
    types = [own.dtype, *(column.dtype for column in columns.values())]
    matrix = own.astype(np.result_type(*types))  # texts may have grown longer
    for key, column in columns.items():
        matrix[:, key] = column
    return like(matrix, batch)


def with_cells(column: Any, rows: Ints, values: list[Any], codes: Ints) -> Any:
    """A copy of the column, in its own type, with `values[codes]` at `rows`. None is missing."""
    if isinstance(column, pl.Series):
        dtype = None if column.dtype == pl.Null else column.dtype
        new = pl.Series(column.name, values, strict=False)
        new = new.cast(dtype) if dtype else new
        positions = np.arange(len(column))
        positions[rows] = len(column) + codes
        return pl.concat([column.cast(new.dtype), new]).gather(positions)
    if is_pandas(column):
        return _pandas_with_cells(column, rows, values, codes)
    if isinstance(column, list):
        cells = list(column)
        for row, code in zip(rows.tolist(), codes.tolist(), strict=True):
            cells[row] = values[code]
        return cells
    array = _array_with_cells(to_numpy(column), rows, values, codes)
    return like(array, column)


def _pandas_with_cells(column: Any, rows: Ints, values: list[Any], codes: Ints) -> Any:
    pandas = sys.modules["pandas"]
    if isinstance(column.dtype, np.dtype):
        cells = _array_with_cells(column.to_numpy(), rows, values, codes)
    elif isinstance(column.dtype, pandas.CategoricalDtype):
        known = {name: code for code, name in enumerate(column.dtype.categories.tolist())}
        # New categories go last, so that the others keep their codes.
        new = [value for value in values if value is not None and value not in known]
        dtype = column.cat.add_categories(new).dtype if new else column.dtype
        known |= {value: len(known) + at for at, value in enumerate(new)}
        own = column.array.codes.astype(np.int32)
        own[rows] = np.array([known.get(value, -1) for value in values], np.int32)[codes]
        cells = pandas.Categorical.from_codes(own, dtype=dtype, validate=False)
    else:
        cells = column.array.copy()
        cells[rows] = pandas.array(values, column.dtype).take(codes)
    return pandas.Series(cells, column.index, cells.dtype, column.name, copy=False)


def _array_with_cells(array: Array, rows: Ints, values: list[Any], codes: Ints) -> Array:
    has_text = any(isinstance(value, str) for value in values)
    # A column of texts in which all are missing has the type of floats.
    if array.dtype.kind == "O" or (has_text and array.dtype.kind == "f"):
        missing = None if None in values and any(cell is None for cell in array) else np.nan
        new = np.fromiter((missing if value is None else value for value in values), object)
    else:
        new = np.array(values, str if array.dtype.kind == "U" else array.dtype)
    cells = array.astype(np.result_type(array.dtype, new.dtype))
    cells[rows] = new[codes].reshape(-1, *[1] * (array.ndim - 1))
    return cells


def _is_records(batch: Any) -> bool:
    return isinstance(batch, list) and isinstance(batch[0], Mapping)
