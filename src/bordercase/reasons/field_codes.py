"""One field's values as numbers, and back again in the type that the model's inputs have.

A tree holds its cases' values as plain texts and numbers, which need not be the inputs' types. An
amount or a time stands for itself. Any other value stands for its position in a list.
"""

import dataclasses
import math
import re
from collections.abc import Callable
from dataclasses import dataclass
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal
from typing import Any

import numpy as np
import polars as pl

from bordercase.base.arrays import Array, Mask
from bordercase.base.errors import InputError
from bordercase.base.spelling import is_gap
from bordercase.base.tensors import to_numpy
from bordercase.models.inputs import row_count
from bordercase.schema.values import as_series, is_categorical, is_present, series_of
from bordercase.tree.fields import Field, Number, as_text, number_array
from bordercase.tree.time_fields import TimeKind

# The code of a missing value, and of one that no case has. NaN is taken: it means no change.
MISSING, UNLISTED = np.inf, -np.inf
# A fraction moves in steps of at least this share of the field's spread. Smaller steps give closer
# values with more digits, and take more calls.
FINEST_STEP = 1e-3
TIME_STEPS = (86_400, 3600, 60, 1)
EPOCH = datetime(1970, 1, 1)
DAY = re.compile(r"\d{4}-\d\d-\d\d")
# The spellings that a field remembers between requests. More take more memory.
KEPT_SPELLINGS = 10_000


@dataclass(frozen=True)
class ColumnType:
    """All that a field's codes take from a column of the inputs. Equal types give equal codes."""

    dtype: str
    holds_missing: bool
    categories: tuple[Any, ...]
    ordered: bool
    example: Any = dataclasses.field(compare=False)  # a cell, or None if all are missing
    form: tuple[type, str, bool]  # of the example: its type, its time zone, whether it spells a day

    @staticmethod
    def of(column: Any) -> "ColumnType":
        cells = to_numpy(column)
        cells = cells.ravel() if isinstance(cells, np.ndarray) else cells
        dtype: Any = getattr(cells, "dtype", "object")
        is_enum = isinstance(dtype, pl.Enum)
        categories = tuple(dtype.categories.to_list()) if is_enum or is_categorical(dtype) else ()
        example = next(iter(categories or filter(is_present, cells)), None)
        return ColumnType(
            str(dtype),
            not (isinstance(dtype, np.dtype) and dtype.kind in "biuU"),
            categories,
            is_enum or bool(getattr(dtype, "ordered", False)),
            example,
            (type(example), str(getattr(example, "tzinfo", None)), _is_day(example)),
        )

    def can_hold(self, codes: Array) -> Mask:
        """Not every type has a missing value, and a small integer has its bounds."""
        fits = codes != UNLISTED
        if integer := re.match(r"u?int(8|16|32|64)", self.dtype.lower()):
            fits = (np.iinfo(integer[0]).min <= codes) & (codes <= np.iinfo(integer[0]).max)
        return np.where(codes == MISSING, self.holds_missing, fits)


class FieldCodes:
    """`of_cases` has each case's code, or NaN where the inputs' type cannot hold its value.

    `is_code` says that the model reads the field's numbers as categories.
    """

    def __init__(self, field: Field, cases: pl.Series, column: ColumnType, is_code: bool) -> None:
        self.name, example = field.name, column.example
        example = next(iter(cases.drop_nulls()), "") if example is None else example
        if type(example) is int and column.dtype == "object" and cases.dtype.is_float():
            example = float(example)  # a list may hold 2 beside 2.5
        self.time_kind = _time_kind(example, field)
        self.from_number = _writer(example, self.time_kind)
        self.is_number = self.from_number is not None
        self.is_whole = isinstance(example, int | np.integer) and self.is_number
        self.ordered = self.is_number or isinstance(example, bool | np.bool_) or column.ordered
        self.values: list[Any] = []
        self.positions: dict[Any, float] = {None: MISSING}  # by each spelling of a value
        if not self.is_number:
            self._list_values(cases, example, column)
        codes = self._codes(cases)
        if (cases.is_not_null().to_numpy() & (codes == MISSING)).any():
            self._check_missing(cases.filter(codes == MISSING), example)
        codes = codes.round() if self.is_whole else codes
        self.of_cases = np.where(column.can_hold(codes), codes, np.nan)
        known = self.of_cases[np.isfinite(self.of_cases)]
        # The least by which it moves; NaN for a value that is borrowed whole.
        self.step, self.span = math.nan, 1.0
        if isinstance(field, Number) and self.is_number and len(known):
            self.span = max(float(np.ptp(known)), 4 * field.scale)
            if not (is_code or column.categories):
                self.step = self._step(known, field.scale)

    def read(self, column: Any) -> Array:
        """The codes of a column of the inputs."""
        dtype: Any = getattr(column, "dtype", None)
        if self.is_number and isinstance(dtype, np.dtype) and dtype.char in "lqd":  # 64 bits
            numbers = np.asarray(column, float).ravel()  # in a third of the time of any other
            return np.where(np.isfinite(numbers), numbers, MISSING)
        return self._codes(as_series(column, row_count(column), f"the field {self.name!r}"))

    def written(self, codes: Array) -> list[Any]:
        """The values that these codes stand for. None is a missing one."""
        value = self.from_number or (lambda code: self.values[int(code)])
        return [None if code == MISSING else value(code) for code in codes.tolist()]

    def _codes(self, cells: pl.Series) -> Array:
        if self.is_number:
            numbers = number_array(cells, self.time_kind)
            return np.where(np.isnan(numbers), MISSING, numbers)
        values, positions = cells.to_list(), self.positions
        if others := list(set(values) - positions.keys()):
            texts = as_text(pl.Series(others, dtype=cells.dtype))
            positions = positions | {
                value: positions.get(text, UNLISTED)
                for value, text in zip(others, texts, strict=True)
            }
            self.positions = positions if len(positions) <= KEPT_SPELLINGS else self.positions
        return np.fromiter(map(positions.__getitem__, values), float, len(values))

    def _list_values(self, cases: pl.Series, example: Any, column: ColumnType) -> None:
        """The inputs' own categories, then the cases' others, unless the inputs' have an order."""
        if isinstance(example, bool | np.bool_):
            self.values = [False, True]
            self.positions |= {"false": 0, "true": 1, "0": 0, "1": 1}
            return
        cells = cases if cases.dtype == pl.String else as_text(cases)
        values = [*column.categories, *(() if column.ordered else cells.drop_nulls())]
        for value, text in zip(values, as_text(series_of(values)), strict=True):
            if text not in self.positions:
                self.positions[text] = len(self.values)
                self.values.append(value)

    def _check_missing(self, cases: pl.Series, example: Any) -> None:
        """The cases' cells that gave no number must say that they are missing or infinite."""
        unread = as_text(cases).drop_nulls()
        unread = unread.filter(~is_gap(unread) & ~unread.str.contains(r"^-?inf"))
        if len(unread):
            raise InputError(
                f"The tree's cases have {unread[0]!r:.40} in the field {self.name!r}, but the "
                f"inputs have {example!s:.40}. Pass the inputs as the tree shows them, and a model "
                "or function that does any encoding itself."
            )

    def _step(self, known: Array, scale: float) -> float:
        """The roundest step that the cases' values are multiples of."""
        if self.is_whole:
            return 1
        finest = math.floor(math.log10(FINEST_STEP * scale))
        coarsest = max(finest, min(0, math.ceil(math.log10(scale))))
        decimals = [10.0**power for power in range(coarsest, finest - 1, -1)]
        steps = TIME_STEPS if self.time_kind else decimals
        fits = (
            step for step in steps if np.abs(known / step - (known / step).round()).max() < 1e-6
        )
        return next(fits, steps[-1])


def _is_day(cell: Any) -> bool:
    return isinstance(cell, str) and bool(DAY.fullmatch(cell))


def _time_kind(example: Any, field: Field) -> TimeKind | None:
    if isinstance(example, date | np.datetime64):
        return "date"
    if isinstance(example, time | timedelta | np.timedelta64):
        return "duration"
    # Of times that are texts, only a plain day is sure to be written as the model reads it.
    has_dates = isinstance(field, Number) and field.time_kind == "date"
    return "date" if has_dates and _is_day(example) else None


def _writer(example: Any, time_kind: TimeKind | None) -> Callable[[float], Any] | None:
    """What makes a value like `example` from a number; None if it is no amount and no time."""

    def moment(seconds: float) -> datetime:
        return EPOCH + timedelta(seconds=seconds)

    if isinstance(example, datetime) and example.tzinfo:
        return lambda seconds: moment(seconds).replace(tzinfo=UTC).astimezone(example.tzinfo)
    writers: list[tuple[Any, Callable[[float], Any] | None]] = [
        (datetime | np.datetime64, moment),
        (date, lambda seconds: moment(seconds).date()),
        (time, lambda seconds: moment(seconds).time()),
        (timedelta | np.timedelta64, lambda seconds: timedelta(seconds=seconds)),
        (str, (lambda seconds: str(moment(seconds).date())) if time_kind else None),
        (bool, None),
        (int | np.integer, round),
        (float | np.floating, float),
        (Decimal, lambda number: Decimal(str(number))),
    ]
    return next((writer for kind, writer in writers if isinstance(example, kind)), None)
