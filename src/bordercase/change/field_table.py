"""Some rows' fields: which conditions on them are worth trying, and which rows meet those."""

import re
from collections.abc import Iterable, Sequence
from typing import get_args

import numpy as np
import polars as pl

from bordercase.base.arrays import Array, Ints, Mask
from bordercase.base.spelling import GAPS, is_gap
from bordercase.change.conditions import Condition, at_value, round_cut
from bordercase.schema.column_names import find_column
from bordercase.tree.categories import Categories
from bordercase.tree.fields import Number, as_number, field_of, number_array
from bordercase.tree.time_fields import TimeKind

# The commonest values of a category that are tried. A number with up to MOST_CODES values may be a
# code, so each of them is tried too.
MOST_CATEGORIES, MOST_CODES = 200, 24
# The rows, and the distinct values among them, by which a field is taken for numbers.
PROBED_ROWS, PROBED_VALUES = 20_000, 300
# The share of a field's texts that must read as numbers. The rest, as #DIV/0!, count as missing.
READABLE = 0.9
# How a number, a date or a duration starts.
NUMBER_START = re.compile(r"\s*[-+.PT]*\d")


class FieldTable:
    """Some rows' fields. Each is parsed once, however many conditions are tried on it."""

    def __init__(self, table: pl.DataFrame) -> None:
        self.table, self._names = table, table.columns
        self._kinds: dict[str, Number | None] = {}
        self._numbers: dict[str, Array] = {}
        self._categories: dict[str, Categories] = {}

    def __len__(self) -> int:
        return len(self.table)

    def column(self, field: str) -> pl.Series:
        return self.table[find_column(field, self._names) or field]

    def take(self, rows: Ints) -> "FieldTable":
        """Some of the rows. They keep what was parsed, so that many selections cost one parse."""
        some = FieldTable(self.table[rows])
        for field in self._names:
            some._kinds[field] = kind = self.as_number_field(field)
            if kind:
                some._numbers[field] = self.numbers(field, kind.time_kind)[rows]
            else:
                known = self.categories(field)
                some._categories[field] = known._replace(codes=known.codes[rows])
        return some

    def has(self, conditions: Iterable[Condition]) -> bool:
        return all(find_column(each.field, self._names) for each in conditions)

    def meets(self, condition: Condition) -> Mask:
        field, op, value, number, time_kind, spelling = condition
        if number is None:
            known = self.categories(field)
            return np.asarray((known.codes == known.by_spelling.get(spelling, -1)) ^ (op == "!="))
        values = self.numbers(field, time_kind)
        compare = {"==": np.equal, "<=": np.less_equal, ">": np.greater}[op]
        return np.asarray(np.isnan(values) if value is None else compare(values, number))

    def meets_all(self, conditions: Iterable[Condition]) -> Mask:
        meets = np.ones(len(self), np.bool_)
        for condition in conditions:
            meets &= self.meets(condition)
        return meets

    def numbers(self, field: str, time_kind: TimeKind | None) -> Array:
        """NaN where a cell holds none."""
        if field not in self._numbers:
            self._numbers[field] = number_array(self.column(field), time_kind)
        return self._numbers[field]

    def categories(self, field: str) -> Categories:
        if field not in self._categories:
            self._categories[field] = Categories.of(self.column(field))
        return self._categories[field]

    def as_number_field(self, field: str) -> Number | None:
        """None for a category."""
        if field not in self._kinds:
            self._kinds[field] = _number_field(self.column(field))
        return self._kinds[field]

    def conditions(self, field: str, parts: Sequence[Mask], bands: int) -> list[Condition]:
        """Those worth trying. A number is cut into so many equal `bands` of each of the `parts`.

        Of a category, the values that are commonest in the first part are taken.
        """
        kind = self.as_number_field(field)
        if kind is None:
            return self._values(field, parts[0])
        values = self.numbers(field, kind.time_kind)
        filled = [np.sort(values[part & ~np.isnan(values)]) for part in parts]
        codes = np.unique(values[~np.isnan(values)])
        found = [Condition.missing(field, kind)] if np.isnan(values).any() else []
        if len(codes) <= MOST_CODES:
            found += [at_value(kind, "==", code) for code in codes]
            cuts = codes[:-1].tolist()
        else:
            edges = [own[np.arange(bands) * len(own) // bands] for own in filled if len(own)]
            if len(first := filled[0]):  # the two cuts that hold the first part most narrowly
                edges += [codes[codes < first[0]][-1:], first[-1:]]
            cuts = sorted({round_cut(cut, kind) for own in edges for cut in own})
        return found + [at_value(kind, op, cut) for cut in cuts for op in ("<=", ">")]

    def _values(self, field: str, rows: Mask) -> list[Condition]:
        known = self.categories(field)
        counts, overall = np.bincount(known.codes[rows]), np.bincount(known.codes)
        commonest = np.argsort(-counts, kind="stable")[:MOST_CATEGORIES]
        found = [Condition.on_category(field, "==", known, c) for c in commonest if counts[c]]
        if np.count_nonzero(overall) > 2 and 2 * overall.max() > len(self):
            # The many rare values together.
            found.append(Condition.on_category(field, "!=", known, int(overall.argmax())))
        return found


def _number_field(column: pl.Series) -> Number | None:
    column = column.drop_nulls()
    if column.dtype.is_numeric():
        values = column.to_numpy().astype(float)
        values = values[np.abs(values) < 1e150]  # whose squares are finite
        varied = len(values) and ((values > values.min()) & (values < values.max())).any()
        return Number(column.name, values.mean(), values.std() or 1) if varied else None
    if column.dtype != pl.String:
        return None
    common = column.gather_every(len(column) // PROBED_VALUES + 1).to_list()
    common = [cell for cell in common if cell.lower() not in GAPS]
    if sum(bool(NUMBER_START.match(cell)) for cell in common) < READABLE * len(common):
        return None  # at once, since parsing times is slow even for a few cells
    rare = column.gather_every(len(column) // PROBED_ROWS + 1).unique(maintain_order=True)
    rare = rare[:PROBED_VALUES].filter(~is_gap(rare[:PROBED_VALUES]))
    cells = pl.concat([usual := pl.Series(column.name, common, pl.String), rare])
    for time_kind in (None, *get_args(TimeKind)):
        if all(as_number(own, time_kind).count() >= READABLE * len(own) for own in (usual, cells)):
            found = field_of(cells.filter(as_number(cells, time_kind).is_not_null()), time_kind)
            return found if isinstance(found, Number) else None
    return None
