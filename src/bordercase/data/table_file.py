"""CSV and Parquet files as tables that can name the place of any row."""

from dataclasses import dataclass
from pathlib import Path

import polars as pl

from bordercase.data.errors import InputError, RowError
from bordercase.data.words import listed


@dataclass(frozen=True)
class TableFile:
    """A CSV file's cells are all text: guessing types would turn 007 into 7."""

    table: pl.DataFrame
    records: pl.DataFrame | None = None  # a CSV file whole, with its header and blank lines

    def trimmed(self, name: str) -> pl.Series:
        """A column, without the spaces that pad the cells of a CSV file."""
        column = self.table[name]
        return column if self.records is None else column.str.strip_chars().replace("", None)

    def place_of(self, row: int) -> str:
        if self.records is None:
            return f"row {row}"
        record = _filled(self.records).arg_true()[row + 1]
        breaks = self.records.head(record).select(pl.all().str.count_matches("\n").sum())
        return f"line {record + 1 + sum(breaks.row(0))}"


def read_table(path: Path) -> TableFile:
    try:
        if path.suffix.lower() == ".parquet":
            return TableFile(pl.read_parquet(path, glob=False))
        records = pl.read_csv(path, has_header=False, infer_schema=False, glob=False)
    except pl.exceptions.NoDataError:
        raise InputError("There are no rows: the file is empty.") from None
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException) as error:
        raise InputError(
            f"It cannot be read as a table: {str(error).splitlines()[0]}. A CSV file must be "
            "UTF-8, start with its header, and have the same number of commas on every line."
        ) from None
    filled = records.filter(_filled(records))
    if filled.is_empty():
        raise InputError("There are no rows: the file is empty.")
    names = [(name or "").strip() or f"column {n + 1}" for n, name in enumerate(filled.row(0))]
    repeated = sorted({name for name in names if names.count(name) > 1})
    if repeated:
        raise InputError(f"Duplicate column names: {listed(repeated)}. Name each column once.")
    return TableFile(filled[1:].rename(dict(zip(filled.columns, names, strict=True))), records)


def numbers(columns: pl.DataFrame) -> pl.DataFrame:
    """The columns as numbers. The first cell that is none is an error."""
    cast = columns.with_columns(
        pl.selectors.string().str.strip_chars().cast(pl.Float64, strict=False)
    )
    for column in cast:
        if not (column.dtype.is_numeric() or column.dtype == pl.Boolean):
            raise InputError(f"The column {column.name!r} holds {column.dtype}, not numbers.")
        if column.has_nulls():
            row = column.is_null().arg_true()[0]
            cell = columns[row, column.name]
            problem = f"{cell!r} is not a number" if cell else "the cell is empty"
            raise RowError(row, f"{problem}. Fill it in or drop the row.", column.name)
    return cast.with_columns((~pl.selectors.float()).cast(pl.Float64))


def _filled(records: pl.DataFrame) -> pl.Series:
    """Which records are not blank. With one column, a blank line is a row with an empty cell."""
    return records.select(
        pl.any_horizontal(pl.all().is_not_null()) | (records.width == 1)
    ).to_series()
