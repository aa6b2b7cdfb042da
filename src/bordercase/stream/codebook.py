"""Features as the kernels take them: a float64 for each, NaN if missing, a hash for a category."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from decimal import Decimal
from hashlib import blake2b
from numbers import Real
from typing import Any

import numpy as np

from bordercase.data.arrays import Array
from bordercase.data.classes import Name
from bordercase.data.errors import InputError, RowError
from bordercase.stream.classes import single, spelling
from bordercase.stream.shapes import Column, Columns, is_id, named_columns, named_row

MAX_FEATURES = 4096
# Beyond this, squares overflow.
LARGEST = 1e150
NUMBERS = (float, int, Real, np.bool_, Decimal)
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
    texts_kept: int = 0

    def encode_one(self, x: Any, learning: bool) -> Array:
        """One row, as a table. Unless `learning`, unknown features are left out."""
        row = named_row(x, self.names)
        if learning and not self.places.keys() >= row.keys():
            return self.encode({name: [value] for name, value in row.items()}, True, 1)
        values = [math.nan] * len(self.places)
        for name, value in row.items():
            if (place := self.places.get(name)) is not None:
                try:
                    values[place] = self._cell(value, self.categories[place], learning)
                except InputError as error:
                    raise InputError(f"Feature {name}: {error}") from None
        return np.array([values])

    def encode(self, rows: Any, learning: bool, count: int | None = None) -> Array:
        """Rows x features. After an error, the codebook is as it was."""
        columns, found = named_columns(rows, self.names)
        fresh = self._new_features(columns) if learning else {}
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
            values[:, places[name]] = self._column(name, columns[name], category, learning)
        self.names, self.places, self.categories = names, places, categories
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
            self.categorical, self.names, self.places, self.categories, texts, len(texts)
        )

    @property
    def cluttered(self) -> bool:
        return len(self.texts) > 2 * self.texts_kept + SPARE_TEXTS

    def _new_features(self, columns: Mapping[Any, Column]) -> dict[Any, bool]:
        """Whether each is a category. Their order depends on no batch size and no column order."""
        found = []
        for name in columns.keys() - self.places.keys():
            column = columns[name]
            if isinstance(column, list):
                row = next((i for i, cell in enumerate(column) if _present(cell)), len(column))
            else:
                row = int(np.append(~np.isnan(column), True).argmax())
            if row < len(column):
                category = is_id(name) or name in self.categorical or not _is_number(column[row])
                found.append(
                    ((row, len(str(name)), str(name).casefold(), repr(name)), name, category)
                )
        return {name: category for _, name, category in sorted(found, key=lambda each: each[0])}

    def _column(self, name: Any, column: Column, category: bool, learning: bool) -> Column:
        if not isinstance(column, list):
            if not category and not (np.abs(column, dtype=float) > LARGEST).any():
                return column
            column = column.tolist()
        known: dict[str | int, float] = {}
        cells = []
        for row, value in enumerate(column):
            repeats = type(value) in (str, int)
            try:
                cell = (
                    known[value]
                    if repeats and value in known
                    else self._cell(value, category, learning)
                )
            except InputError as error:
                raise RowError(row, str(error), name) from None
            if repeats:
                known[value] = cell
            cells.append(cell)
        return cells

    def _cell(self, value: Any, category: bool, learning: bool) -> float:
        if not category and _is_number(value):
            if abs(value) > LARGEST:
                raise InputError(f"{value} is too large. Leave the cell empty if it is not known.")
            return float(value)
        name = single(value)
        if name is None:
            return math.nan
        if not category:
            raise InputError(
                f"{name!r:.40} is not a number, and earlier values were. If they are categories, "
                "say so with categorical= (--categorical)."
            )
        code = float(int.from_bytes(blake2b(spelling(name).encode(), digest_size=6).digest()))
        if learning:
            self.texts.setdefault(code, name)
        return code


def _is_number(value: Any) -> bool:
    return isinstance(value, NUMBERS)


def _present(value: Any) -> bool:
    try:
        return single(value) is not None
    except InputError:
        return True
