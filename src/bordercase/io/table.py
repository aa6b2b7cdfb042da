"""A table, or a part of one, that knows where in its file each row came from."""

import json
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from itertools import chain
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from bordercase.base.arrays import Ints
from bordercase.base.errors import InputError, PlaceError, RowError
from bordercase.base.formatting import listed
from bordercase.base.limits import MAX_COLUMNS, check_width
from bordercase.base.spelling import composed, composed_column
from bordercase.base.threads import in_parallel

# The rows from which it is decided what the columns hold.
FIRST_ROWS = 1000
EMPTY = "There are no rows: the file is empty."
ONLY_HEADER = "There are no rows, only a header."
THOUSANDS = r"^[+-]?[1-9]\d{0,2},\d{3}$"


class Origin(NamedTuple):
    """Where some consecutive rows stand in their file."""

    unit: str  # "line", "row", or "part-3.parquet, row"
    numbers: range | Ints


@dataclass(frozen=True)
class Table:
    """The cells of a CSV file or a sheet are all text: guessing types would turn 007 into 7."""

    table: pl.DataFrame
    origins: tuple[Origin, ...]
    header_place: str | None = None  # only where people type the cells, and so may pad them
    decimal_comma: bool = False  # whether even 1,234 is known to be a fraction

    def place_of(self, row: int) -> str:
        for unit, numbers in self.origins:
            if row < len(numbers):
                return f"{unit} {numbers[row]}"
            row -= len(numbers)
        raise IndexError(row)

    @contextmanager
    def naming_rows(self) -> Iterator[None]:
        """An error about a row of this table names the row's place in the file instead."""
        try:
            yield
        except RowError as error:
            raise error.placed(self.place_of(error.row), error.column) from None

    def take(self, rows: range | Ints) -> "Table":
        """Some of the rows, in ascending order, which still know where they came from."""
        origins, start = [], 0
        at = np.arange(rows.start, rows.stop) if isinstance(rows, range) else rows
        for unit, numbers in self.origins:
            low, high = np.searchsorted(at, [start, start + len(numbers)])
            if high > low:
                own = at[low:high] - start
                found = own + numbers.start if isinstance(numbers, range) else numbers[own]
                origins.append(Origin(unit, found))
            start += len(numbers)
        some = self.table[rows.start : rows.stop] if isinstance(rows, range) else self.table[rows]
        return replace(self, table=some, origins=tuple(origins))

    def trimmed(self, name: str) -> pl.Series:
        """A column, without the spaces that pad the cells of a CSV file or a sheet."""
        column = self.table[name]
        if self.header_place is None or column.dtype != pl.String:
            return column
        trimmed = pl.first().str.strip_chars().replace("", None)
        return column.to_frame().lazy().select(trimmed).collect().to_series()  # on all cores

    def as_words(self, name: str) -> pl.Series:
        """A trimmed column whose accents are composed, so that equal words compare as equal."""
        return composed_column(self.trimmed(name))

    def as_numbers(self, name: str) -> pl.Series:
        """A column as Float64, null where a cell is empty or no number. 85% is 0.85."""
        column = self.table[name]
        if column.dtype.is_numeric() or column.dtype == pl.Boolean:
            return column.cast(pl.Float64)
        if column.dtype not in (pl.String, pl.Categorical, pl.Enum):
            return pl.repeat(None, len(column), dtype=pl.Float64, eager=True).alias(name)
        text = column.cast(pl.String)
        pointed = text.str.replace(",", ".", literal=True) if self.decimal_comma else text
        plain = pointed.cast(pl.Float64, strict=False)
        return plain if plain.null_count() == text.null_count() else self._typed_numbers(text)

    def scores(self, names: Sequence[str]) -> pl.DataFrame:
        """The columns as numbers. The first cell that is none is an error."""
        cells = self.table[list(names)].get_columns()
        unparsed = [column.name for column in cells if not column.dtype.is_float()]
        parsed = dict(zip(unparsed, in_parallel(self.as_numbers, unparsed), strict=True))
        columns = [parsed.get(column.name, column) for column in cells]
        gaps = [(c.is_null().arg_true()[0], n) for n, c in enumerate(columns) if c.has_nulls()]
        if not gaps:
            return pl.DataFrame(columns)
        row, at = min(gaps)
        if cells[at].dtype.is_nested():
            raise InputError(f"The column {names[at]!r} holds {cells[at].dtype}, not numbers.")
        cell = str(self.trimmed(names[at])[row] or "")
        problem = f"{cell[:60]!r} is not a number. Fill it in or drop the row."
        if pl.Series([cell]).str.contains(THOUSANDS)[0]:
            problem = f"{cell!r} could be a fraction or thousands. Write it with a decimal point."
        empty = "the cell is empty. Fill it in or drop the row."
        raise RowError(row, problem if cell else empty, names[at])

    def head(self, rows: int) -> "Table":
        return replace(self, table=self.table.head(rows))

    def _typed_numbers(self, column: pl.Series) -> pl.Series:
        text = column.str.strip_chars().str.replace("\N{MINUS SIGN}", "-", literal=True)
        digits = text.str.strip_suffix("%").str.strip_chars_end()
        numbers = digits.str.replace(",", ".", literal=True).cast(pl.Float64, strict=False)
        numbers = numbers / (1 + 99 * text.str.ends_with("%").cast(pl.Float64))
        if self.decimal_comma:
            return numbers
        unclear = digits.str.contains(THOUSANDS).fill_null(False)
        fractions = digits.str.contains(",", literal=True) & numbers.is_not_null() & ~unclear
        return numbers if fractions.any() else numbers.set(unclear, None)


def joined(parts: list[Table]) -> Table:
    """Consecutive parts as one table. A column that a part lacks is empty there."""
    parts = [part for part in parts if len(part.table)] or parts[:1]
    tables = [part.table for part in parts]
    if len(parts) > 1 and parts[0].header_place is None:  # typed cells are never nested
        tables = _with_mixed_nesting_as_text(tables)
    try:
        table = pl.concat(tables, how="diagonal_relaxed", rechunk=False)
    except pl.exceptions.PolarsError as error:
        problem = str(error).splitlines()[0]
        raise InputError(f"A column changes its type on the way: {problem}.") from None
    origins = tuple(origin for part in parts for origin in part.origins)
    return replace(parts[0], table=table, origins=origins)


def _with_mixed_nesting_as_text(tables: list[pl.DataFrame]) -> list[pl.DataFrame]:
    """A key of JSON Lines may hold objects in one part, and lists or words in another."""
    nestings = defaultdict(set)
    for column in chain.from_iterable(tables):
        if column.dtype != pl.Null:
            nestings[column.name].add(_nesting(column.dtype))
    mixed = {name for name, found in nestings.items() if len(found) > 1}
    if not mixed:
        return tables
    return [table.with_columns(_as_json(c) for c in table if c.name in mixed) for table in tables]


def _nesting(dtype: Any) -> str:
    if isinstance(dtype, pl.List | pl.Array):
        return f"list of {_nesting(dtype.inner)}"
    return "object" if isinstance(dtype, pl.Struct) else "value"


def _as_json(column: pl.Series) -> pl.Series:
    if not column.dtype.is_nested():
        return column
    return pl.Series(column.name, map(json_text, column.to_list()), pl.String)


def json_text(value: Any) -> str | None:
    """A text stays as it is, and any other value is spelt as JSON."""
    if value is None or isinstance(value, str):
        return value
    return json.dumps(value, ensure_ascii=False, default=str)


def column_names(header: Iterable[str | None]) -> list[str]:
    names = [composed(name or "").strip() or f"column {n + 1}" for n, name in enumerate(header)]
    check_width(len(names), MAX_COLUMNS, "columns")
    repeated = sorted(name for name, times in Counter(names).items() if times > 1)
    if repeated:
        raise InputError(f"Duplicate column names: {listed(repeated)}. Name each column once.")
    return names


def with_clean_names(table: pl.DataFrame) -> pl.DataFrame:
    return table.rename(dict(zip(table.columns, column_names(table.columns), strict=True)))


def check_header(cells: Sequence[str | None], place: str) -> None:
    """A spreadsheet pads a title with empty cells to the width of the table below it."""
    filled = [cell for cell in cells if cell and cell.strip()]
    if len(filled) == 1 and len(cells) > 2 and cells[0]:
        raise PlaceError(
            place, f"{filled[0][:60]!r} looks like a title. Delete what stands above the header."
        )


def title_hint(file: Table) -> str:
    """For an error about missing columns, which a title causes by standing in for the header."""
    if file.header_place is None:
        return ""
    return f" If {file.header_place} is a title or a note, and not the header, delete it."
