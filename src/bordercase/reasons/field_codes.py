"""One field's values as numbers, and back again in the type that the model's inputs have.

A tree holds its cases' values as plain texts and numbers, which need not be the inputs' types. An
amount or a time stands for itself. Any other value stands for its position in a list.
"""

import math
import re
from collections.abc import Callable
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
from bordercase.reasons.columns import is_pandas
from bordercase.schema.values import as_series, is_present, series_of
from bordercase.tree.fields import Field, Number, as_number, as_text
from bordercase.tree.time_fields import TimeKind

# The code of a missing value, and of one that no case has. NaN is taken: it means no change.
GAP, UNLISTED = np.inf, -np.inf
# A fraction moves in steps of at least this share of the field's spread. Smaller steps give closer
# values with more digits, and take more calls.
FINEST_STEP = 1e-3
TIME_STEPS = (86_400, 3600, 60, 1)
EPOCH = datetime(1970, 1, 1)


class FieldCodes:
    """`lent` has each case's code, or NaN where the inputs' type cannot hold its value."""

    def __init__(self, field: Field, of_cases: pl.Series, column: Any, is_code: bool) -> None:
        self.name = field.name
        categories = _categories(column)
        present = (cell for cell in _cells(column) if is_present(cell))
        example = next(iter(categories or present), next(iter(of_cases.drop_nulls()), ""))
        if type(example) is int and not _is_typed(column) and of_cases.dtype.is_float():
            example = float(example)  # a list may hold 2 beside 2.5
        self.time_kind = _time_kind(example, field)
        self.from_number = _writer(example, self.time_kind)
        self.is_number = self.from_number is not None
        self.is_whole = isinstance(example, int | np.integer) and self.is_number
        self.ordered = self.is_number or isinstance(example, bool | np.bool_) or _is_ordered(column)
        self.values: list[Any] = []
        self.positions: dict[Any, float] = {None: GAP}  # by each spelling of a value
        if not self.is_number:
            self._list_values(of_cases, example, categories, _is_ordered(column))
        self.lent = self._codes(of_cases)
        if (of_cases.is_not_null().to_numpy() & (self.lent == GAP)).any():
            self._check_gaps(of_cases, example)
        self.lent = self.lent.round() if self.is_whole else self.lent
        self.lent[~_can_hold(column, self.lent)] = np.nan
        known = self.lent[np.isfinite(self.lent)]
        # The least by which it moves; NaN for a value that is borrowed whole.
        self.step, self.span = math.nan, 1.0
        if isinstance(field, Number) and self.is_number and len(known):
            self.span = max(float(np.ptp(known)), 4 * field.scale)
            if not (is_code or categories):
                self.step = self._step(known, field.scale)

    def read(self, column: Any) -> Array:
        """The codes of a column of the inputs."""
        if is_pandas(column) and 0 < len(categories := _categories(column)) < len(column):
            places = np.array(column.array.codes, int)  # -1 for a gap
            return np.asarray(np.append(self.read(categories), GAP)[places])
        return self._codes(as_series(column, row_count(column), f"the field {self.name!r}"))

    def written(self, codes: Array) -> list[Any]:
        """The values that these codes stand for. None is a gap."""
        value = self.from_number or (lambda code: self.values[int(code)])
        return [None if code == GAP else value(code) for code in codes.tolist()]

    def _codes(self, cells: pl.Series) -> Array:
        if self.is_number:
            numbers = as_number(cells, self.time_kind).to_numpy()
            return np.where(np.isnan(numbers), GAP, numbers)
        values, positions = cells.to_list(), self.positions
        if others := list(set(values) - positions.keys()):
            texts = as_text(pl.Series(others, dtype=cells.dtype))
            positions = positions | {
                value: positions.get(text, UNLISTED)
                for value, text in zip(others, texts, strict=True)
            }
        return np.fromiter(map(positions.__getitem__, values), float, len(values))

    def _list_values(
        self, of_cases: pl.Series, example: Any, categories: list[Any], is_ordered: bool
    ) -> None:
        """The inputs' own categories, then the cases' others, unless the inputs' have an order."""
        if isinstance(example, bool | np.bool_):
            self.values = [False, True]
            self.positions |= {"false": 0, "true": 1, "0": 0, "1": 1}
            return
        cells = of_cases if of_cases.dtype == pl.String else as_text(of_cases)
        values = categories if is_ordered else [*categories, *cells.drop_nulls()]
        for value, text in zip(values, as_text(series_of(values)), strict=True):
            if text not in self.positions:
                self.positions[text] = len(self.values)
                self.values.append(value)

    def _check_gaps(self, of_cases: pl.Series, example: Any) -> None:
        unread = as_text(of_cases.filter(self.lent == GAP)).drop_nulls()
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


def _cells(column: Any) -> Any:
    cells = to_numpy(column)
    return cells.ravel() if isinstance(cells, np.ndarray) else cells


def _categories(column: Any) -> list[Any]:
    """Those of a pandas Categorical or a Polars Enum."""
    categories = getattr(getattr(column, "dtype", None), "categories", ())
    is_enum = isinstance(column, pl.Series) and column.dtype == pl.Enum
    return list(categories) if is_enum or is_pandas(column) else []


def _is_ordered(column: Any) -> bool:
    if isinstance(column, pl.Series):
        return column.dtype == pl.Enum
    return bool(getattr(getattr(column, "dtype", None), "ordered", False))


def _is_typed(column: Any) -> bool:
    return str(getattr(column, "dtype", "object")) != "object"


def _can_hold(column: Any, codes: Array) -> Mask:
    """Not every type has a gap, and a small integer has its bounds."""
    dtype = getattr(to_numpy(column), "dtype", None)
    has_gaps = not (isinstance(dtype, np.dtype) and dtype.kind in "biuU")
    fits = codes != UNLISTED
    if integer := re.match(r"u?int(8|16|32|64)", str(dtype).lower()):
        fits = (np.iinfo(integer[0]).min <= codes) & (codes <= np.iinfo(integer[0]).max)
    return np.where(codes == GAP, has_gaps, fits)


def _time_kind(example: Any, field: Field) -> TimeKind | None:
    if isinstance(example, date | np.datetime64):
        return "date"
    if isinstance(example, time | timedelta | np.timedelta64):
        return "duration"
    # Of times that are texts, only a plain day is sure to be written as the model reads it.
    is_day = isinstance(example, str) and len(example) == len("2024-12-31")
    return "date" if is_day and isinstance(field, Number) and field.time_kind == "date" else None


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
