"""A pandas index as the rows' ids, and pandas objects brought into its order."""

import warnings
from collections.abc import Mapping
from typing import Any

import numpy as np
import polars as pl

from bordercase.base.arrays import Ints
from bordercase.base.errors import InputError, RowError
from bordercase.base.formatting import listed
from bordercase.base.tensors import is_loaded
from bordercase.schema.values import as_ids, as_series, ids_as_text

DIFFERENT = "The pandas objects have different indexes"
BY_POSITION = "pass .to_numpy() to pair the rows by position"
PER_ROW = ("ids", "labels", "predicted", "items", "features")


def index_of(values: Any) -> Any:
    """The index of a pandas frame or series, and None for all else."""
    index = getattr(values, "index", None)
    return index if is_loaded(index, "pandas", "Index") else None


def is_numbering(index: Any) -> bool:
    """Whether it is what pandas gives rows that have no index: 0, 1, 2... without a name."""
    return bool(
        index.name is None
        and index.dtype.kind in "iu"
        and index.is_monotonic_increasing
        and index.is_unique
        and (not len(index) or (index[0], index[-1]) == (0, len(index) - 1))
    )


def with_index(lead: Any, options: Mapping[str, Any]) -> tuple[Any, dict[str, Any]]:
    """The rows' index, if any, and the options of `Predictions` in the order of `lead`.

    The index gives the ids, unless there are others or it only numbers the rows.
    """
    given = {name: options[name] for name in PER_ROW if options.get(name) is not None}
    index, columns = aligned(given, index_of(lead), given.get("ids"))
    columns = dict.fromkeys(PER_ROW) | columns
    if columns["ids"] is None and index is not None and not is_numbering(index):
        columns["ids"] = _as_ids(index)
    elif is_loaded(columns["ids"], "pandas", "Index"):
        columns["ids"] = _as_ids(columns["ids"])  # plain values, by which nothing is aligned again
    return index, {**options, **columns}


def aligned(columns: Mapping[str, Any], index: Any, ids: Any) -> tuple[Any, dict[str, Any]]:
    """The rows' index, and `columns` in its order, with no index of their own any more.

    Rows that have no index take that of the columns, in the order of `ids` if it holds those.
    """
    if index is None and (indexes := _indexes_in(columns)):
        index = _order_of_ids(indexes[0], ids)
        if index is None:
            check_same_index(*indexes)
            index = indexes[0]
    return index, {name: in_order(values, index, name) for name, values in columns.items()}


def in_order(values: Any, index: Any, name: str) -> Any:
    """The rows of a pandas object, or of a dict of them, that `index` names."""
    if isinstance(values, Mapping):
        return {key: in_order(column, index, name) for key, column in values.items()}
    own = index_of(values)
    if own is None:
        return values
    rows = values if own.equals(index) else values.iloc[_positions(own, index, name)]
    return rows.reset_index(drop=True)


def check_same_index(*indexes: Any) -> None:
    """Where position must pair the rows, no index may say otherwise."""
    known = [index for index in indexes if index is not None]
    if any(not index.equals(known[0]) for index in known[1:]):
        raise InputError(
            f"{DIFFERENT}, and nothing tells which has the order of the rows. Give the scores "
            f"the index of their rows, or {BY_POSITION}."
        )


def _indexes_in(columns: Mapping[str, Any]) -> list[Any]:
    found = []
    for values in columns.values():
        found += _indexes_in(values) if isinstance(values, Mapping) else [index_of(values)]
    return [index for index in found if index is not None]


def _positions(own: Any, index: Any, name: str) -> Ints:
    if not (own.is_unique and index.is_unique):
        raise InputError(
            f"{DIFFERENT}, and one repeats its values, so {name} cannot be aligned. "
            f"Give each row an index value of its own, or {BY_POSITION}."
        )
    comparable = own.nlevels == index.nlevels
    positions: Ints = own.get_indexer(index) if comparable else np.full(len(index), -1)
    if (positions < 0).any():
        raise InputError(
            f"{DIFFERENT}: that of {name} lacks {listed(index[positions < 0].tolist(), 3)}. "
            f"Give it a value for each row, or {BY_POSITION}."
        )
    if len(own) == len(index) and (is_numbering(own) or is_numbering(index)):
        warnings.warn(
            f"{name} was reordered by its pandas index, though one side's index is only 0, 1, "
            f"2... If the rows were in the same order already, {BY_POSITION}.",
            stacklevel=2,
        )
    return positions


def _order_of_ids(index: Any, ids: Any) -> Any:
    """`index` in the order of `ids`, if it is made of them."""
    if (
        ids is None
        or index_of(ids) is not None
        or not hasattr(ids, "__len__")
        or not index.is_unique
    ):
        return None
    stated = is_loaded(ids, "pandas", "Index")
    if stated and ids.nlevels == index.nlevels and ids.isin(index).all():
        return ids
    if is_numbering(index):
        return None
    own, wanted = ids_as_text(_as_ids(index)), ids_as_text(as_series(ids, len(ids), "ids"))
    found = wanted.replace_strict(own, np.arange(len(own)), default=None, return_dtype=pl.Int64)
    numbers = index.dtype.kind in "iuf"  # which may be the same as ids by chance
    if found.has_nulls():
        if numbers or not found.count():
            return None
        raise InputError(
            f"The pandas index holds the rows' ids, but lacks "
            f"{listed(wanted.filter(found.is_null()), 3)}. Give each row a value."
        )
    if numbers and len(own) == len(wanted) and not own.equals(wanted) and index.name is None:
        raise InputError(
            "The pandas index has the rows' ids in another order. Name the index, as with "
            f".rename_axis('id'), to align the rows by it, or {BY_POSITION}."
        )
    return index[found.to_numpy()]


def _as_ids(index: Any) -> pl.Series:
    values = ["/".join(map(str, levels)) for levels in index] if index.nlevels > 1 else index
    try:
        return as_ids(values, len(index))
    except RowError as error:
        raise InputError(
            f"The pandas index gives the ids. {error} Pass ids=, or number the rows with "
            ".reset_index(drop=True)."
        ) from None
