"""What users give with one value a row (ids, labels, masks, costs), checked and made uniform."""

from collections.abc import Iterable, Sized
from decimal import Decimal
from numbers import Real
from typing import Any, TypeAlias

import numpy as np
import polars as pl

from bordercase.base.arrays import Array, Mask
from bordercase.base.errors import InputError, RowError
from bordercase.base.formatting import counted, listed
from bordercase.base.spelling import composed_column
from bordercase.base.tensors import is_loaded, to_numpy
from bordercase.schema.classes import Name, plain
from bordercase.schema.nested_scores import lists_as_matrix
from bordercase.schema.scores import as_matrix
from bordercase.schema.unsupported import MULTI_LABEL

YES = ("true", "t", "yes", "y", "1", "1.0")
NO = ("false", "f", "no", "n", "0", "0.0", "")
NUMBERS = (float, int, Real, np.bool_, Decimal)  # the first two are the quickest to test for

# Up to this many cells, converting each is quicker than finding the distinct ones.
FEW_CELLS = 32

# Numbers as an array, anything else as a list.
Column: TypeAlias = Array | list[Any]


def check_length(values: Any, rows: int, name: str) -> None:
    if (
        isinstance(values, str | bytes | set)
        or not isinstance(values, Sized)
        or getattr(values, "ndim", 1) == 0
    ):
        raise InputError(f"{name} must be a list with one value for each row.")
    if len(values) != rows:
        raise InputError(
            f"The lengths differ: {name} has {counted(len(values), 'value')}, "
            f"but the scores have {counted(rows, 'row')}."
        )


def series_of(values: Iterable[Any]) -> pl.Series:
    """A series that shares no memory with `values`. A mix of text and numbers becomes text."""
    cells = [value if type(value) is str and value.isascii() else plain(value) for value in values]
    kinds = {type(cell) for cell in cells if cell is not None}
    if kinds == {int, float}:
        return pl.Series(cells, dtype=pl.Float64, strict=False)
    too_long = kinds == {int} and any(abs(cell) >> 63 for cell in cells if type(cell) is int)
    if len(kinds) == 1 and not too_long:
        return pl.Series(cells)
    return pl.Series([None if cell is None else str(cell) for cell in cells], dtype=pl.String)


def as_series(values: Any, rows: int, name: str) -> pl.Series:
    """Text, numbers or booleans, with null for every kind of missing value."""
    if is_loaded(values, "pandas", "Series"):
        values = values.values if _is_numeric(values.dtype) else values.array
    check_length(values, rows, name)
    series = _uncleaned(to_numpy(values), rows, name)
    kind = series.dtype
    if kind.is_integer() or isinstance(kind, pl.String | pl.Boolean):
        return series
    if kind.is_nested():
        return series_of(series.to_list())
    if kind.is_float():  # through text, so that a 32-bit 0.1 stays 0.1
        exact = series if kind == pl.Float64 else series.cast(pl.Float32).cast(pl.String)
        return pl.Series(series.name, exact.cast(pl.Float64).to_numpy(), nan_to_null=True)
    return series.cast(pl.String) if kind in (pl.Categorical, pl.Enum) else series_of(series)


def _uncleaned(values: Any, rows: int, name: str) -> pl.Series:
    if isinstance(values, pl.DataFrame) and values.width == 1:
        values = values.to_series()
    if isinstance(values, pl.Series):
        return values
    shape, dtype = getattr(values, "shape", (rows,)), getattr(values, "dtype", None)
    if shape not in ((rows,), (rows, 1)):
        raise InputError(f"{name} must have one value a row, not the shape {shape}.")
    # Only a plain array goes whole. NumPy would lose masks, dates and gaps among integers.
    if isinstance(dtype, np.dtype) and dtype.kind in "biufU" and not np.ma.isMA(values):
        return pl.Series(np.array(values).reshape(rows))
    if is_categorical(dtype) or is_loaded(dtype, "pandas", "StringDtype"):
        if rows <= FEW_CELLS:
            return series_of(values[row] for row in range(rows))
        codes, distinct = values.factorize()  # so that each distinct value is converted once
        return series_of([*distinct, None]).gather(codes)  # the code of a gap is -1
    return series_of(np.ravel(values) if len(shape) > 1 else values)


def _is_numeric(dtype: Any) -> bool:
    return isinstance(dtype, np.dtype) and dtype.kind in "biuf"


def is_categorical(dtype: Any) -> bool:
    return is_loaded(dtype, "pandas", "CategoricalDtype")


def as_value(value: Any) -> Name | None:
    """One label or category as a plain value; None if it is missing or an empty text."""
    if type(value) is str and value.isascii():  # the usual case, kept quick
        return value or None
    if _is_several(value):
        raise InputError(f"{value!r:.40} is several values, where one is needed.")
    name = plain(to_numpy(value))
    return None if name == "" else name


def is_present(value: Any) -> bool:
    return _is_several(value) or as_value(value) is not None


def is_number(value: Any) -> bool:
    return isinstance(value, NUMBERS) and not isinstance(value, np.timedelta64)


def has_fractions(values: pl.Series) -> bool:
    """Whether any value is a number that is not whole, and so hardly the name of a class."""
    return values.dtype.is_float() and bool((values != values.round()).any())


def _is_several(value: Any) -> bool:
    return isinstance(value, list | dict | set) or getattr(value, "ndim", 0) > 0


def as_column(values: Any) -> Column:
    """Unlike in `as_series`, each cell keeps its type and its bits, whatever the others hold."""
    if isinstance(values, list | tuple):
        return list(values)
    if isinstance(values, pl.Series) and not values.dtype.is_numeric():
        return values.to_list()
    array = np.asarray(to_numpy(values))
    if array.ndim != 1:
        raise InputError(f"A column has one value for each row, not the shape {array.shape}.")
    # NumPy would drop a mask. Of integers with gaps it makes floats, which lose digits.
    if np.ma.isMA(values) or (array.dtype.kind == "f" and _holds_integers(values)):
        return list(values)
    return array if array.dtype.kind in "biuf" else list(array)


def _holds_integers(values: Any) -> bool:
    if isinstance(values, pl.Series):
        return values.dtype.is_integer()
    return getattr(getattr(values, "dtype", None), "kind", None) in ("i", "u")


def as_labels(values: Any, rows: int, name: str = "labels") -> pl.Series:
    check_length(values, rows, name)
    shape = getattr(values, "shape", (rows,))
    if np.prod(shape[1:]) > 1 or (len(shape) == 1 and _is_nested(values)):
        raise InputError(f"{name} must have one value a row: a class, not a list. {MULTI_LABEL}")
    labels = as_series(values, rows, name)
    has_empty = labels.dtype == pl.String and (labels == "").any()
    return labels.replace("", None) if has_empty else labels


def _is_nested(values: Any) -> bool:
    values = values[:1] if isinstance(values, pl.Series) else values  # it iterates in large batches
    return bool(np.ndim(to_numpy(next(iter(values), 0))))


def as_ids(values: Any, rows: int) -> pl.Series:
    ids = as_series(values, rows, "ids")
    if ids.has_nulls():
        raise RowError(ids.is_null().arg_true()[0], "the id is missing. Give every row an id.")
    ascending = rows == 1 or (ids.dtype.is_integer() and (ids[1:] > ids[:-1]).all())
    if not ascending and _has_repeats(ids):
        row = (~ids.is_first_distinct()).arg_true()[0]
        raise RowError(row, f"duplicate id {ids[row]!r}. Give every row an id of its own.")
    return ids


def _has_repeats(ids: pl.Series) -> bool:
    """Sorting hashes is faster than counting the ids, and works in a forked child too."""
    hashes = np.sort(ids.hash().to_numpy())
    return bool((hashes[1:] == hashes[:-1]).any()) and ids.n_unique() < len(ids)


def ids_as_text(ids: pl.Series) -> pl.Series:
    """One spelling for ids of different types: 7, 7.0 and "7" are the same id."""
    if ids.dtype.is_float():
        whole = ids.cast(pl.Int64, strict=False)
        return (
            whole.cast(pl.String)
            .zip_with((whole == ids).fill_null(False), ids.cast(pl.String))
            .alias(ids.name)
        )
    return composed_column(ids.cast(pl.String))


def as_mask(values: Any, rows: int) -> Mask:
    """True only where a row is plainly marked shareable: a missing value is a no."""
    series = as_series(values, rows, "shareable")
    if series.dtype == pl.Boolean:
        return series.fill_null(False).to_numpy()
    words = series.cast(pl.String).fill_null("").str.strip_chars().str.to_lowercase()
    unclear = (~words.is_in(YES + NO)).arg_true()
    if len(unclear):
        raise RowError(unclear[0], f"shareable must be true or false, not {series[unclear[0]]!r}.")
    return words.is_in(YES).to_numpy()


def as_cost(values: Any, rows: int) -> Array:
    series = as_series(values, rows, "cost")
    cost = series.cast(pl.Float64, strict=False).to_numpy()
    bad = np.flatnonzero(~((cost >= 0) & (cost < np.inf)))
    if len(bad):
        raise RowError(bad[0], f"cost must be a number, 0 or more, not {series[int(bad[0])]!r}.")
    return cost


def as_features(values: Any, rows: int) -> Array:
    if isinstance(values, pl.Series) and values.dtype.is_nested() and len(values):
        values = lists_as_matrix(values, "features")
    features = as_matrix(to_numpy(values), "features")
    check_length(features, rows, "features")
    finite = np.isfinite(features)
    if not finite.all():
        row = finite.all(axis=1).argmin()
        raise RowError(int(row), "a feature is NaN or infinite. Fill it in or drop the row.")
    return features


def feature_names(values: Any) -> tuple[str, ...] | None:
    """The columns of a data frame, if they have names of their own."""
    names = tuple(map(str, getattr(values, "columns", ())))
    numbered = all(name in (str(n), f"column_{n}") for n, name in enumerate(names))
    return None if numbered or len(set(names)) < len(names) else names


def feature_order(given: tuple[str, ...], wanted: tuple[str, ...]) -> list[int]:
    """For each of a tree's features, its position among the given ones."""
    positions = {name: position for position, name in enumerate(given)}
    if absent := [name for name in wanted if name not in positions]:
        raise InputError(
            f"The features lack the columns {listed(absent)}. Give the same embedding that the "
            "tree was built with, or pass .to_numpy() to take the columns by position."
        )
    return [positions[name] for name in wanted]
