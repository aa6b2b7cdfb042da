"""A part of a table file as features and labels."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from bordercase.base.errors import InputError
from bordercase.base.formatting import listed
from bordercase.base.spelling import is_gap
from bordercase.io.table import Table
from bordercase.schema.column_names import find_column, require_columns
from bordercase.stream.codebook import Codebook
from bordercase.stream.shapes import Column, Columns, as_column, is_id

# What pandas and a blank header cell call the column of row numbers.
ROW_NUMBERS = ("Unnamed: 0", "column 1", "__index_level_0__")


class Roles(NamedTuple):
    label: str
    ignored: Sequence[str]
    categorical: Sequence[str]


class Rows(NamedTuple):
    """Consecutive rows of a part."""

    columns: Columns
    labels: Column
    part: Table
    start: int = 0

    @property
    def size(self) -> int:
        return len(self.labels)

    def cut(self, start: int, stop: int | None = None) -> "Rows":
        columns = {name: column[start:stop] for name, column in self.columns.items()}
        return Rows(columns, self.labels[start:stop], self.part, self.start + start)

    def place_of(self, row: int) -> str:
        return self.part.place_of(self.start + row)


def check_columns(part: Table, roles: Roles, label_needed: bool) -> None:
    columns = part.table.columns
    require_columns([*roles.ignored, *roles.categorical], columns)
    if label_needed and not find_column(roles.label, columns):
        raise InputError(
            f"There is no column {roles.label!r}, only {listed(columns, 20)}. "
            "Name the labels' column with --label-column."
        )
    if not [name for name in _features(part, roles) if not is_id(name)]:
        raise InputError(f"There are no features: the only columns are {listed(columns)}.")


def rows_in(part: Table, roles: Roles, codebook: Codebook) -> Rows:
    """Features are known by the spelling that the stream first had for them, in any letter case."""
    label, columns = find_column(roles.label, part.table.columns), Columns()
    spelt = {str(name).casefold(): name for name in codebook.names}
    declared = _among([*roles.categorical, *map(str, codebook.categorical)], part.table.columns)
    for column in _features(part, roles):
        name = column if column in codebook.names else spelt.get(column.casefold(), column)
        category = codebook.categories[codebook.places[name]] if name in codebook.places else None
        if is_id(name):
            columns[name] = part.trimmed(column).to_list()
        else:
            if column in declared:
                _declare(name, category, codebook)
            columns[name] = _typed(part, column, True if column in declared else category)
    labels = as_column(part.trimmed(label)) if label else [None] * len(part.table)
    return Rows(columns, labels, part)


def _declare(name: str, category: bool | None, codebook: Codebook) -> None:
    if category is False:
        raise InputError(f"The state has learnt {name!r} as a number. Start another state.")
    codebook.categorical = tuple(dict.fromkeys([*codebook.categorical, name]))


def _features(part: Table, roles: Roles) -> list[str]:
    columns = part.table.columns
    others = {find_column(roles.label, columns), *_among(roles.ignored, columns)}
    return [name for name in columns if name not in others and name not in ROW_NUMBERS]


def _among(names: Sequence[str], columns: list[str]) -> set[str | None]:
    """The columns that an option names. One name may list several, with commas."""
    parts = (part.strip() for name in names for part in (name, *name.split(",")))
    return {find_column(part, columns) for part in parts}


def _typed(part: Table, name: str, category: bool | None) -> Column:
    """Numbers if the first cell is one. A later cell that is none stays text, and is refused."""
    cells = part.trimmed(name)
    if cells.dtype != pl.String:
        return [_as_text(cell) for cell in cells.to_list()] if category else as_column(cells)
    numbers = part.as_numbers(name)
    if not category and numbers.null_count() == cells.null_count():
        return numbers.to_numpy()
    cells = cells.set(is_gap(cells), None)
    wordy = cells.is_not_null() & numbers.is_null()
    if category or (category is None and wordy.filter(cells.is_not_null()).head(1).any()):
        return cells.to_list()
    if not wordy.any():
        return numbers.to_numpy()
    return list(np.where(wordy.to_numpy(), cells.to_numpy(), numbers.to_numpy()))


def _as_text(cell: Any) -> Any:
    return str(cell) if isinstance(cell, int | float) and cell == cell else cell
