"""Features as the kernels take them: a float64 for each, NaN if missing, a hash for a category."""

import math
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from bordercase.base.arrays import Array
from bordercase.base.errors import InputError, RowError
from bordercase.base.formatting import listed
from bordercase.schema.classes import Name
from bordercase.stream.classes import single
from bordercase.stream.shapes import Column, Columns, is_id, named_columns, named_row, title_of
from bordercase.stream.values import (
    LARGEST,
    as_number,
    check_category,
    hashed,
    is_number,
    is_present,
)

MAX_FEATURES = 4096
# Texts that no row holds any more are dropped once there are about this many.
SPARE_TEXTS = 20_000


@dataclass
class Codebook:
    """A feature's first value that is not missing decides whether it is a number or a category."""

    categorical: tuple[Any, ...] = ()  # categories even though they are numbers
    names: list[Any] = field(default_factory=list)  # as they came, with or without a value
    places: dict[Any, int] = field(default_factory=dict)  # those with a value, in a row's order
    categories: list[bool] = field(default_factory=list)  # by place
    texts: dict[float, Name] = field(default_factory=dict)  # by hash
    # The undeclared categories that have had only one value so far, with that value.
    lone: dict[Any, Name | None] = field(default_factory=dict)
    texts_kept: int = 0

    def encode_one(self, x: Any, learning: bool) -> Array:
        """One row, as a table. Unless `learning`, unknown features are left out."""
        row = named_row(x, self.names)
        familiar = self.places.keys() >= row.keys()
        if learning and (self.lone or not familiar):
            return self.encode({name: [value] for name, value in row.items()}, True, 1)
        if not familiar:
            self._check_related(row, False)
        values, lone = [math.nan] * len(self.places), self.lone if learning else None
        for name, value in row.items():
            if (place := self.places.get(name)) is not None:
                try:
                    values[place] = self._cell(name, value, self.categories[place], lone)
                except InputError as error:
                    raise InputError(f"Feature {title_of(name)}: {error}") from None
        return np.array([values])

    def encode(self, rows: Any, learning: bool, count: int | None = None) -> Array:
        """Rows x features. After an error, the codebook is as it was."""
        columns, found = named_columns(rows, self.names)
        self._check_related(columns, hasattr(rows, "columns") and not learning)
        fresh = self._new_features(columns) if learning else {}
        lone = self.lone | {
            name: None for name in fresh if fresh[name] and not self._declared(name)
        }
        places = self.places | {name: len(self.places) + n for n, name in enumerate(fresh)}
        categories = self.categories + list(fresh.values())
        names = list(dict.fromkeys([*self.names, *columns])) if learning else self.names
        if len(names) > MAX_FEATURES:
            raise InputError(
                f"That makes {len(names):,} features; a stream may have {MAX_FEATURES:,} in all. "
                "Hash or embed words and other open-ended names into fewer features."
            )
        values = np.full((count or found, len(places)), np.nan)
        for name in filter(places.__contains__, columns):
            category = categories[places[name]]
            values[:, places[name]] = self._column(
                name, columns[name], category, lone if learning else None
            )
        self.names, self.places, self.categories, self.lone = names, places, categories, lone
        return values

    def decode(self, values: Array) -> Columns:
        columns = Columns()
        for name in self.names:
            place = self.places.get(name, MAX_FEATURES)
            if place < values.shape[1]:
                column, texts = values[:, place], self.categories[place]
                columns[name] = list(map(self.texts.get, column.tolist())) if texts else column
        return columns

    def only_for(self, *tables: Array) -> "Codebook":
        """A copy with only the texts that these rows hold."""
        held: Iterable[float] = (
            code
            for table in (tables if self.texts else ())
            for place in np.flatnonzero(self.categories[: table.shape[1]])
            for code in np.unique(table[:, place]).tolist()
        )
        texts = {code: self.texts[code] for code in held if code in self.texts}
        return Codebook(
            self.categorical, self.names, self.places, self.categories, texts, self.lone, len(texts)
        )

    @property
    def kinds(self) -> dict[str, str]:
        """What each feature was taken for."""
        return {
            title_of(name): "category" if self.categories[self.places[name]] else "number"
            for name in self.names
            if name in self.places and not is_id(name)
        }

    @property
    def cluttered(self) -> bool:
        return len(self.texts) > 2 * self.texts_kept + SPARE_TEXTS

    def _new_features(self, columns: Mapping[Any, Column]) -> dict[Any, bool]:
        """Whether each is a category. Their order depends on no batch size and no column order."""
        found = []
        for name in columns.keys() - self.places.keys():
            column = columns[name]
            if isinstance(column, list):
                row = next((i for i, cell in enumerate(column) if is_present(cell)), len(column))
            else:
                row = int(np.append(~np.isnan(column), True).argmax())
            if row < len(column):
                category = self._declared(name) or not is_number(column[row])
                found.append(
                    ((row, len(str(name)), str(name).casefold(), repr(name)), name, category)
                )
        return {name: category for _, name, category in sorted(found, key=lambda each: each[0])}

    def _column(
        self, name: Any, column: Column, category: bool, lone: dict[Any, Name | None] | None
    ) -> Column:
        if not isinstance(column, list):
            if not category and not (np.abs(column, dtype=float) > LARGEST).any():
                return column
            column = column.tolist()
        known: dict[str | int, float] = {}
        cells = []
        for row, value in enumerate(column):
            repeats = type(value) in (str, int)
            cell = known.get(value) if repeats else None
            try:
                cell = self._cell(name, value, category, lone) if cell is None else cell
            except InputError as error:
                raise RowError(row, str(error), title_of(name)) from None
            if repeats:
                known[value] = cell
            cells.append(cell)
        return cells

    def _cell(
        self, name: Any, value: Any, category: bool, lone: dict[Any, Name | None] | None
    ) -> float:
        """Without `lone`, the value is only looked at, and not learnt."""
        if not category:
            return as_number(value)
        if (text := single(value)) is None:
            return math.nan
        code = hashed(text)
        if lone is not None:
            if name in lone and not self._declared(name):
                first = lone[name] = text if lone[name] is None else lone[name]
                check_category(text, first or text)
                if text != first:
                    del lone[name]
            self.texts.setdefault(code, text)
        return code

    def _declared(self, name: Any) -> bool:
        return is_id(name) or name in self.categorical or title_of(name) in self.categorical

    def _check_related(self, names: Collection[Any], strictly: bool) -> None:
        """Rows that share no feature with the earlier ones are most likely named otherwise."""
        if any(name in self.places and not is_id(name) for name in names):
            return
        given, known = ([n for n in side if not is_id(n)] for side in (names, self.names))
        if given and known and set(given).isdisjoint(known):
            spelt = [{title_of(name).casefold() for name in side} for side in (given, known)]
            if (
                strictly
                or spelt[0] == spelt[1]
                or isinstance(given[0], str) != isinstance(known[0], str)
            ):
                raise InputError(
                    f"The features {listed(given)} are all new: earlier rows had {listed(known)}. "
                    "Give all rows in one form, with the same names."
                )
