"""Features as the kernels take them: a float64 for each, NaN if missing, a hash for a category."""

import math
import re
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field, replace
from hashlib import blake2b
from typing import Any, TypeAlias

import numpy as np

from bordercase.base.arrays import Array
from bordercase.base.errors import InputError, RowError
from bordercase.base.formatting import listed
from bordercase.schema.classes import Name, label_key
from bordercase.schema.named_columns import Columns, feature_title, is_id, named_columns, named_row
from bordercase.schema.values import Column, as_value, is_number, is_present

MAX_FEATURES = 4096
# Beyond this, squares overflow.
MAX_NUMBER = 1e150
# Categories that no row holds any more are dropped once there are about this many.
SPARE_CATEGORIES = 20_000

IF_CATEGORIES = "If they are categories, say so with categorical= (--categorical)."
PLAIN_NUMBER = re.compile(r"[-+]?\d*[.,]?\d+([eE][-+]?\d+)?")
FORMATTED_NUMBER = re.compile(
    r"[-+$€£ ]*\d{1,3}([,.'\u2019\s]\d{3})+([.,]\d+)?|[-+]?[$€£]\s?[\d.,]+"
)

# The features that were taken for categories on the strength of one text, with that text.
Unconfirmed: TypeAlias = dict[Any, Name | None]


@dataclass
class FeatureEncoder:
    """A feature's first value that is not missing decides whether it is a number or a category.

    Its lists and dicts of features are replaced and never changed, so copies may share them.
    """

    categorical: tuple[Any, ...] = ()  # categories even though they are numbers
    names: list[Any] = field(default_factory=list)  # as they came, with or without a value
    positions: dict[Any, int] = field(default_factory=dict)  # in a row, of those with a value
    category_flags: list[bool] = field(default_factory=list)  # by position
    categories: dict[float, Name] = field(default_factory=dict)  # by hash
    unconfirmed: Unconfirmed = field(default_factory=dict)
    categories_in_use: int = 0  # when the others were last dropped

    def encode_one(self, x: Any, learning: bool) -> Array:
        """One row, as a table. Unless `learning`, unknown features are left out."""
        row = named_row(x, self.names)
        all_known = self.positions.keys() >= row.keys()
        if learning and (self.unconfirmed or not all_known):
            return self.encode({name: [value] for name, value in row.items()}, True, 1)
        if not all_known:
            self._check_related(row, False)
        values = [math.nan] * len(self.positions)
        unconfirmed = self.unconfirmed if learning else None
        for name, value in row.items():
            if (at := self.positions.get(name)) is not None:
                try:
                    if self.category_flags[at]:
                        values[at] = self._hash(name, value, unconfirmed)
                    else:
                        values[at] = _as_float(value)
                except InputError as error:
                    raise InputError(f"Feature {feature_title(name)}: {error}") from None
        return np.array([values])

    def encode(self, rows: Any, learning: bool, count: int | None = None) -> Array:
        """Rows x features. After an error, the features are as they were."""
        columns, found = named_columns(rows, self.names)
        self._check_related(columns, hasattr(rows, "columns") and not learning)
        new = self._new_features(columns) if learning else {}
        undeclared = [name for name in new if new[name] and not self._declared(name)]
        unconfirmed = self.unconfirmed | dict.fromkeys(undeclared)
        positions = self.positions | {name: len(self.positions) + n for n, name in enumerate(new)}
        flags = self.category_flags + list(new.values())
        names = list(dict.fromkeys([*self.names, *columns])) if learning else self.names
        if len(names) > MAX_FEATURES:
            raise InputError(
                f"That makes {len(names):,} features; a stream may have {MAX_FEATURES:,} in all. "
                "Hash or embed words and other open-ended names into fewer features."
            )
        values = np.full((count or found, len(positions)), np.nan)
        for name in filter(positions.__contains__, columns):
            values[:, positions[name]] = self._column(
                name, columns[name], flags[positions[name]], unconfirmed if learning else None
            )
        self.names, self.positions = names, positions
        self.category_flags, self.unconfirmed = flags, unconfirmed
        return values

    def decode(self, values: Array) -> Columns:
        columns = Columns()
        for name in self.names:
            if (at := self.positions.get(name, MAX_FEATURES)) < values.shape[1]:
                columns[name] = values[:, at]
                if self.category_flags[at]:
                    columns[name] = list(map(self.categories.get, values[:, at].tolist()))
        return columns

    def is_category(self, name: Any) -> bool | None:
        """None for a feature that is not declared one, and has had no value yet."""
        if name in self.positions:
            return self.category_flags[self.positions[name]]
        return name in self.categorical or None

    def declare_category(self, name: Any) -> None:
        if self.is_category(name) is False:
            raise InputError(f"The state has learnt {name!r} as a number. Start another state.")
        self.categorical = tuple(dict.fromkeys([*self.categorical, name]))

    @property
    def kinds(self) -> dict[str, str]:
        """What each feature was taken for."""
        return {
            feature_title(name): "category" if self.is_category(name) else "number"
            for name in self.names
            if name in self.positions and not is_id(name)
        }

    def copy_for(self, *tables: Array) -> "FeatureEncoder":
        """A copy with only the categories that these rows hold."""
        held: Iterable[float] = (
            code
            for table in (tables if self.categories else ())
            for at in np.flatnonzero(self.category_flags[: table.shape[1]])
            for code in np.unique(table[:, at]).tolist()
        )
        return replace(
            self, categories={c: self.categories[c] for c in held if c in self.categories}
        )

    def prune(self, *tables: Array) -> None:
        """Now and then, forget the categories that none of these rows holds."""
        if len(self.categories) > 2 * self.categories_in_use + SPARE_CATEGORIES:
            self.categories = self.copy_for(*tables).categories
            self.categories_in_use = len(self.categories)

    def _new_features(self, columns: Columns) -> dict[Any, bool]:
        """Whether each is a category. Their order depends on no batch size and no column order."""
        found = []
        for name in columns.keys() - self.positions.keys():
            column = columns[name]
            if isinstance(column, list):
                row = next((i for i, cell in enumerate(column) if is_present(cell)), len(column))
            else:
                row = int(np.append(~np.isnan(column), True).argmax())
            if row < len(column):
                order = row, len(str(name)), str(name).casefold(), repr(name)
                found.append((order, name, self._declared(name) or not is_number(column[row])))
        return {name: category for _, name, category in sorted(found, key=lambda each: each[0])}

    def _column(
        self, name: Any, column: Column, category: bool, unconfirmed: Unconfirmed | None
    ) -> Column:
        if not isinstance(column, list):
            if not category and not (np.abs(column, dtype=float) > MAX_NUMBER).any():
                return column
            column = column.tolist()
        known: dict[str | int, float] = {}
        cells = []
        for row, value in enumerate(column):
            repeats = type(value) in (str, int)
            cell = known.get(value) if repeats else None
            try:
                if cell is None:
                    cell = self._hash(name, value, unconfirmed) if category else _as_float(value)
            except InputError as error:
                raise RowError(row, str(error), feature_title(name)) from None
            if repeats:
                known[value] = cell
            cells.append(cell)
        return cells

    def _hash(self, name: Any, value: Any, unconfirmed: Unconfirmed | None) -> float:
        """Of a category. Without `unconfirmed`, it is only looked at, and not learnt."""
        if (text := as_value(value)) is None:
            return math.nan
        # 48 bits, which a float holds exactly.
        code = float(int.from_bytes(blake2b(label_key(text).encode(), digest_size=6).digest()))
        if unconfirmed is not None:
            if name in unconfirmed and not self._declared(name):
                first = unconfirmed[name] = text if unconfirmed[name] is None else unconfirmed[name]
                _check_category(text, first or text)
                if text != first:
                    del unconfirmed[name]
            self.categories.setdefault(code, text)
        return code

    def _declared(self, name: Any) -> bool:
        return is_id(name) or name in self.categorical or feature_title(name) in self.categorical

    def _check_related(self, names: Collection[Any], strictly: bool) -> None:
        """Rows that share no feature with the earlier ones are most likely named otherwise."""
        if any(name in self.positions and not is_id(name) for name in names):
            return
        given, known = ([n for n in side if not is_id(n)] for side in (names, self.names))
        if given and known and set(given).isdisjoint(known):
            spelt = [{feature_title(name).casefold() for name in side} for side in (given, known)]
            if (
                strictly
                or spelt[0] == spelt[1]
                or isinstance(given[0], str) != isinstance(known[0], str)
            ):
                raise InputError(
                    f"The features {listed(given)} are all new: earlier rows had {listed(known)}. "
                    "Give all rows in one form, with the same names."
                )


def _as_float(value: Any) -> float:
    if type(value) is float and abs(value) <= MAX_NUMBER:  # the usual case, kept quick
        return value
    if is_number(value):
        # In a narrow NumPy type, the limit or the absolute value would itself overflow.
        if abs(float(value) if isinstance(value, np.generic) else value) > MAX_NUMBER:
            raise InputError(f"{value} is too large. Leave the cell empty if it is not known.")
        return float(value)
    if (name := as_value(value)) is not None:
        raise InputError(f"{name!r:.40} is not a number, and earlier values were. {IF_CATEGORIES}")
    return math.nan


def _check_category(value: Name, first: Name) -> None:
    """A column of numbers that starts with a stray text must not pass for categories."""
    text = str(value)
    if text.startswith(("{", "[")):
        raise InputError(f"{value!r:.40} is several values. Give each a column. {IF_CATEGORIES}")
    if FORMATTED_NUMBER.fullmatch(text) and not PLAIN_NUMBER.fullmatch(text.replace(",", " ")):
        raise InputError(
            f"{value!r} looks like a number. Write it in plain digits. {IF_CATEGORIES}"
        )
    if PLAIN_NUMBER.fullmatch(text) and not PLAIN_NUMBER.fullmatch(str(first)):
        raise InputError(
            f"{value!r} is a number, and the only value before it was {first!r:.40}. If that "
            f"stands for a gap, leave its cell empty. {IF_CATEGORIES}"
        )
