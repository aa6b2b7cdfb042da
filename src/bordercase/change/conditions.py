"""Conditions on a field, such as `age over 60`: which are worth trying, and who meets them."""

import re
from collections.abc import Iterable, Sequence
from functools import lru_cache
from typing import Any, NamedTuple, get_args

import numpy as np
import polars as pl

from bordercase.base.arrays import Array, Ints, Mask
from bordercase.base.spelling import is_gap
from bordercase.schema.classes import Name, plain
from bordercase.schema.column_names import find_column
from bordercase.tree.fields import Number, as_number, as_text, field_of
from bordercase.tree.time_fields import TimeKind, written_time

# A value that fewer rows have may point at a person, and stays out of a Markdown summary.
FEW_ROWS = 20
# The commonest values of a category that are tried. A number with up to MOST_CODES values may be a
# code, so each of them is tried too.
MOST_CATEGORIES, MOST_CODES = 200, 24
# The rows, and the distinct values among them, by which a field is taken for numbers.
PROBED_ROWS, PROBED_VALUES = 20_000, 300
# The share of a field's texts that must read as numbers. The rest, as #DIV/0!, count as missing.
READABLE = 0.9
# Dates and durations: what a cut may be rounded to, in seconds, and the least steps in a spread.
TIME_UNITS, TIME_STEPS = (86_400, 3600, 60, 1, 1e-3), 40


class Condition(NamedTuple):
    """A condition on one field, such as age > 57.

    Attributes:
        field: The field's name.
        op: "==", "!=", "<=" or ">".
        value: What the field is compared with. None stands for a missing value.
    """

    field: str
    op: str
    value: Name | None
    number: float | None = None  # in a field of numbers or times: the value as one, or NaN
    time_kind: TimeKind | None = None

    @property
    def phrase(self) -> str:
        """Such as "over 57" or "is Sales"."""
        over = "after" if self.time_kind == "date" else "over"
        words = {"==": "is", "!=": "is not", "<=": "up to", ">": over}
        return f"{words[self.op]} {'missing' if self.value is None else self.value}"

    @property
    def text(self) -> str:
        """The condition in words, such as "age over 57"."""
        return f"{self.field} {self.phrase}"

    def outline(self, rows: float) -> str:
        """The text for a Markdown summary, if so many rows meet the condition."""
        if rows >= FEW_ROWS or self.op == "!=" or self.value is None:
            return self.text
        return f"{self.field} is {'a rare value' if self.op == '==' else 'in a narrow range'}"

    def clause(self, rows: float) -> str:
        cut = self.op in ("<=", ">") and rows >= FEW_ROWS
        return f"{self.field} is {self.phrase}" if cut else self.outline(rows)

    def summary(self) -> dict[str, Any]:
        return {"field": self.field, "op": self.op, "value": self.value}


def all_of(conditions: Sequence[Condition], rows: float = np.inf) -> str:
    """Conditions as one clause. Given the `rows` that meet them, it is fit for Markdown."""
    if rows >= FEW_ROWS and len(conditions) == 2 and conditions[0].field == conditions[1].field:
        low, high = sorted(conditions, key=lambda each: each.op != ">")
        if (low.op, high.op) == (">", "<="):
            return f"{low.clause(rows)} and {high.phrase}"
    return " and ".join(dict.fromkeys(condition.clause(rows) for condition in conditions))


class FieldTable:
    """Some rows' fields. Each is parsed once, however many conditions are tried on it."""

    def __init__(self, table: pl.DataFrame) -> None:
        self.table = table
        self._kinds: dict[str, Number | None] = {}
        self._numbers: dict[str, Array] = {}
        self._categories: dict[str, tuple[Ints, dict[str | None, int], list[Any]]] = {}

    def __len__(self) -> int:
        return len(self.table)

    def column(self, field: str) -> pl.Series:
        return self.table[find_column(field, self.table.columns) or field]

    def has(self, conditions: Iterable[Condition]) -> bool:
        return all(find_column(each.field, self.table.columns) for each in conditions)

    def meets(self, condition: Condition) -> Mask:
        field, op, value, number, time_kind = condition
        if number is None:
            codes, known, _ = self.categories(field)
            return np.asarray((codes == known.get(_spelling(value), -1)) ^ (op == "!="))
        values = self.numbers(field, time_kind)
        compare = {"==": np.equal, "<=": np.less_equal, ">": np.greater}[op]
        return np.asarray(np.isnan(values) if value is None else compare(values, number))

    def meets_all(self, conditions: Iterable[Condition]) -> Mask:
        every = [np.ones(len(self), np.bool_), *map(self.meets, conditions)]
        return np.asarray(np.logical_and.reduce(every))

    def numbers(self, field: str, time_kind: TimeKind | None) -> Array:
        """NaN where a cell holds none."""
        if field not in self._numbers:
            self._numbers[field] = as_number(self.column(field), time_kind).to_numpy()
        return self._numbers[field]

    def categories(self, field: str) -> tuple[Ints, dict[str | None, int], list[Any]]:
        """Each row's code; the code of each spelling; and for each code a cell that has it."""
        if field not in self._categories:
            column = self.column(field)
            cells = column.unique(maintain_order=True)
            known: dict[str | None, int] = {}
            codes = [known.setdefault(text, len(known)) for text in as_text(cells).to_list()]
            typed = cells if cells.dtype != pl.String else as_text(cells)
            values = dict(zip(codes, typed.to_list(), strict=True))
            own = column.replace_strict(cells, codes, return_dtype=pl.Int32).to_numpy()
            self._categories[field] = own, known, [*values.values()]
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
        found = [Condition(field, "==", None, np.nan, kind.time_kind)] * int(np.isnan(values).any())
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
        codes, _, values = self.categories(field)
        counts = np.bincount(codes[rows], minlength=len(values))
        commonest = np.argsort(-counts, kind="stable")[
            : min(MOST_CATEGORIES, np.count_nonzero(counts))
        ]
        found = [Condition(field, "==", plain(values[code])) for code in commonest]
        overall = np.bincount(codes)
        if len(values) > 2 and 2 * overall.max() > len(codes):  # the many small values together
            found.append(Condition(field, "!=", plain(values[overall.argmax()])))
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
    rare = column.gather_every(len(column) // PROBED_ROWS + 1).unique(maintain_order=True)
    common = column.gather_every(len(column) // PROBED_VALUES + 1)
    if not re.search(r"\d", "".join(cells := pl.concat([common, rare[:PROBED_VALUES]]))):
        return None  # at once, since parsing times is slow even for a few cells
    common, cells = common.filter(~is_gap(common)), cells.filter(~is_gap(cells))
    for time_kind in (None, *get_args(TimeKind)):
        if all(as_number(own, time_kind).count() >= READABLE * len(own) for own in (common, cells)):
            found = field_of(cells.filter(as_number(cells, time_kind).is_not_null()), time_kind)
            return found if isinstance(found, Number) else None
    return None


def at_value(kind: Number, op: str, number: float) -> Condition:
    number = float(number)
    whole = number.is_integer() and abs(number) < 1e15
    shown = (
        written_time(number, kind.time_kind) if kind.time_kind else int(number) if whole else number
    )
    return Condition(kind.name, op, shown, number, kind.time_kind)


def round_cut(cut: float, kind: Number) -> float:
    """With no more detail than the field's spread calls for."""
    if kind.time_kind:
        unit = next((unit for unit in TIME_UNITS if TIME_STEPS * unit <= kind.scale), 1e-6)
        return float(cut // unit * unit)  # down, so that the last day of 9999 stays a date
    digits = 4 + max(0, int(np.log10(1 + abs(kind.centre) / kind.scale)))
    return float(f"{cut:.{digits}g}")


@lru_cache(maxsize=1 << 14, typed=True)
def _spelling(value: Name | None) -> str | None:
    text: str | None = as_text(pl.Series([value]))[0]
    return text
