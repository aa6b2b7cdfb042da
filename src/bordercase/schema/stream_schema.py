"""What the columns of a stream's table are: the label, the features, and those left out."""

from collections.abc import Callable, Collection, Sequence
from difflib import get_close_matches
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from bordercase.base.arrays import Ints
from bordercase.base.errors import InputError
from bordercase.base.formatting import listed
from bordercase.base.spelling import is_gap
from bordercase.io.table import Table
from bordercase.schema.column_names import (
    IN_TABLES,
    UNNAMED,
    find_column,
    find_columns,
    require_columns,
    synonyms_of,
)
from bordercase.schema.named_columns import Columns, is_id
from bordercase.schema.options import ReadOptions
from bordercase.schema.roles import assign_roles
from bordercase.schema.values import Column, as_column, has_fractions

# How alike two names must be for one to count as the other misspelt, from 0 to 1.
MISSPELT = 0.75


class LabelledRows(NamedTuple):
    """Consecutive rows of a part of a table."""

    columns: Columns
    labels: Column
    part: Table
    start: int = 0

    @property
    def size(self) -> int:
        return len(self.labels)

    def slice(self, start: int, stop: int | None = None) -> "LabelledRows":
        columns = {name: column[start:stop] for name, column in self.columns.items()}
        return LabelledRows(columns, self.labels[start:stop], self.part, self.start + start)

    def take(self, rows: Ints) -> "LabelledRows":
        """Some of them, in ascending order."""

        def some(column: Column) -> Column:
            return [column[row] for row in rows] if isinstance(column, list) else column[rows]

        columns = {name: some(column) for name, column in self.columns.items()}
        return LabelledRows(columns, some(self.labels), self.part.take(self.start + rows))

    @property
    def ids(self) -> list[Any]:
        """None for a row without one."""
        given = next((column for name, column in self.columns.items() if is_id(name)), None)
        return [None] * self.size if given is None else list(given)

    def place_of(self, row: int) -> str:
        return self.part.place_of(self.start + row)


class StreamSchema:
    """A column gets its role when it first appears, and keeps it.

    With a header, that is all of them at once. The keys of JSON Lines may come and go.

    Args:
        label: The labels' column. By default it is found by its name.
        ignore: Columns that are no features. One name may list several, with commas.
        categorical: Likewise, columns whose numbers are categories.
        known: The features of an earlier run. A column may spell one in another letter case.
    """

    def __init__(
        self,
        label: str | None,
        ignore: Sequence[str],
        categorical: Sequence[str],
        known: Collection[Any],
    ) -> None:
        self.label, self.ignore, self.categorical = label, tuple(ignore), tuple(categorical)
        self.columns: list[str] = []  # all that have appeared
        self.label_columns: list[str] = []  # more than one where JSON Lines respell the key
        self.features: dict[str, Any] = {}  # by column, the feature's name; an id is among them
        self.categories: list[Any] = []  # the features that `categorical` names
        self._given_label, self._known = label, list(known)

    def add_columns(self, part: Table) -> None:
        """Decide the roles of the columns that have not appeared before."""
        names, seen = part.table.columns, set(self.columns)
        if not (new := [name for name in names if name not in seen]):
            return
        self.columns += new
        spellings = {str(name).casefold(): name for name in self._known}
        self._find_label(part, [name for name in new if name.casefold() not in spellings])
        label = self.label and find_column(self.label, names)
        ignored, declared = (
            set(find_columns(option, names).values()) for option in (self.ignore, self.categorical)
        )
        for column in new:
            name = column if column in self._known else spellings.get(column.casefold(), column)
            if column == label:
                self.label_columns.append(column)
            elif column not in ignored and (name in self._known or not UNNAMED.fullmatch(column)):
                self.features[column] = name
                self._known.append(name)
                self.categories += [name] * (column in declared and not is_id(name))

    def check_complete(self, needs_label: bool) -> None:
        """Refuse a table that lacks a column, once no more can appear."""
        require_columns([*self.ignore, *self.categorical], self.columns)
        if needs_label and not self.label_columns:
            raise InputError(
                f"There is no column {self.label or IN_TABLES['label']!r}, only "
                f"{listed(self.columns, 20)}. Name the labels' column with --label-column."
            )
        delivers_labels = self.features and self.label_columns  # by id, for rows that came earlier
        if all(map(is_id, self._known if delivers_labels else self.features)):
            raise InputError(f"There are no features: the only columns are {listed(self.columns)}.")

    @property
    def absent(self) -> list[str]:
        """The names in `ignore` and `categorical` that no column has had so far."""
        found = find_columns([*self.ignore, *self.categorical], self.columns)
        return [name for name, column in found.items() if column is None]

    def misspelt(self, names: Sequence[str]) -> list[str]:
        """Those of the absent `names` that are nearly the name of a feature."""
        features = [column.casefold() for column in self.features]
        return [name for name in names if get_close_matches(name.casefold(), features, 1, MISSPELT)]

    def read(self, part: Table, is_category: Callable[[Any], bool | None]) -> LabelledRows:
        """`is_category` says what a feature's earlier values were: None if it has had none."""
        columns = Columns()
        for column in filter(self.features.__contains__, part.table.columns):
            name = self.features[column]
            if is_id(name):
                columns[name] = part.trimmed(column).to_list()
            else:
                columns[name] = _typed(part, column, name in self.categories or is_category(name))
        label = next((name for name in self.label_columns if name in part.table), None)
        labels = as_column(part.trimmed(label)) if label else [None] * len(part.table)
        return LabelledRows(columns, labels, part)

    def _find_label(self, part: Table, new: list[str]) -> None:
        """The usual names decide, unless the label was named. Amounts, such as a `y`, are none."""
        if self._given_label or self.label == IN_TABLES["label"]:
            return
        amounts = [
            name for name in synonyms_of("label", new) if has_fractions(part.as_numbers(name))
        ]
        options, own_name = ReadOptions(ignore=self.ignore), IN_TABLES["label"]
        found = assign_roles(new, options, {"label": own_name}, amounts).columns.get("label")
        if found and self.label and not find_column(self.label, [found]):
            raise InputError(
                f"Each of the columns {listed([self.label, found])} could hold the labels, and "
                f"{self.label!r} has been taken for them so far. Start again, and name the right "
                "one with --label-column."
            )
        if found and not self.label:
            self.label = own_name if find_column(own_name, [found]) else found


def _typed(part: Table, name: str, category: bool | None) -> Column:
    """Numbers if the first cell is one. A later cell that is none stays text, and is refused."""
    cells = part.trimmed(name)
    if cells.dtype != pl.String:
        return [_as_text(cell) for cell in cells.to_list()] if category else as_column(cells)
    numbers = part.as_numbers(name)
    if not category and numbers.null_count() == cells.null_count():
        return numbers.to_numpy()
    cells = cells.set(is_gap(cells), None)
    is_text = cells.is_not_null() & numbers.is_null()
    if category or (category is None and is_text.filter(cells.is_not_null()).head(1).any()):
        return cells.to_list()
    if not is_text.any():
        return numbers.to_numpy()
    return list(np.where(is_text.to_numpy(), cells.to_numpy(), numbers.to_numpy()))


def _as_text(cell: Any) -> Any:
    return str(cell) if isinstance(cell, int | float) and cell == cell else cell
