"""A Parquet file, or a folder of them that are the parts of one table."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import unquote

import polars as pl

from bordercase.base.errors import InputError, PlaceError
from bordercase.base.formatting import listed
from bordercase.base.limits import (
    MAX_CELL_BYTES,
    MAX_COLUMNS,
    TOO_LONG,
    check_unpacked,
    check_width,
)
from bordercase.io.folder import part_files
from bordercase.io.table import Origin, Table, column_names

# Cells in a part. Larger parts cost less to hand over, and more memory.
PART_CELLS = 1 << 20
CELL_BYTES = 4


@dataclass(frozen=True)
class ParquetFile:
    path: Path
    name: str  # within its folder; empty if it stands alone
    rows: int
    schema: pl.Schema

    def read(self, start: int, rows: int, columns: Sequence[str] | None = None) -> Table:
        """A slice is read alone. Polars' batches would be decoded far ahead of their reader."""
        with _readable(self.name):
            places = {name: n for n, name in enumerate(column_names(self.schema))}
            wanted = [pl.nth(places[name]).alias(name) for name in columns or places]
            table = _scan(self.path, self.name).slice(start, rows).select(wanted).collect()
        unit = f"{self.name}, row" if self.name else "row"
        return _checked(Table(table, (Origin(unit, range(start, start + len(table))),)))


def parquet_files(path: Path) -> list[ParquetFile]:
    """The files are compared before any is read."""
    paths = part_files(path) if path.is_dir() else [path]
    if not paths:
        raise InputError("The folder holds no .parquet files.")
    files = [_opened(p, p.relative_to(path).as_posix() if p != path else "") for p in paths]
    for file in files[1:]:
        _check_alike(file.schema, file.name, files[0].schema, files[0].name)
    return files


def parquet_parts(path: Path, whole: bool) -> Iterator[Table]:
    """With `whole`, a part is a file."""
    files = parquet_files(path)
    columns = column_names(files[0].schema)
    for file in files:
        size = max(1, file.rows if whole else PART_CELLS // max(len(columns), 1))
        for start in range(0, max(1, file.rows), size):
            yield file.read(start, size, columns)


def _opened(file: Path, name: str) -> ParquetFile:
    with _readable(name):
        scan = _scan(file, name)
        schema, rows = scan.collect_schema(), scan.select(pl.len()).collect().item()
    check_width(len(schema), MAX_COLUMNS, "columns")
    check_unpacked(rows * len(schema) * CELL_BYTES, file.stat().st_size)
    return ParquetFile(file.absolute(), name, rows, schema)


def _scan(file: Path, name: str) -> pl.LazyFrame:
    scan = pl.scan_parquet(file.absolute(), glob=False, hive_partitioning=False)
    # A partitioned table keeps a column in its folders' names, as in label=cat/part-0.parquet.
    keys = dict(unquote(folder).split("=", 1) for folder in name.split("/")[:-1] if "=" in folder)
    return scan.with_columns(
        pl.lit(None if value == "__HIVE_DEFAULT_PARTITION__" else value, pl.String).alias(key)
        for key, value in keys.items()
        if key not in scan.collect_schema()
    )


def _check_alike(schema: pl.Schema, name: str, first: pl.Schema, first_name: str) -> None:
    unshared = sorted(set(schema) ^ set(first))
    retyped = [each for each in first if each in schema and not _fit(schema[each], first[each])]
    if unshared or retyped:
        problem = (
            f"only one of them has {listed(unshared)}"
            if unshared
            else f"{retyped[0]!r} is {schema[retyped[0]]} here and {first[retyped[0]]} there"
        )
        raise PlaceError(
            name, f"its columns differ from {first_name}: {problem}. Keep one table in a folder."
        )


def _fit(one: pl.DataType, other: pl.DataType) -> bool:
    numbers = one.is_numeric() and other.is_numeric()
    return one == other or numbers or pl.Null in (one, other)


def _checked(part: Table) -> Table:
    for column in part.table.select(pl.selectors.string()):
        if column.estimated_size() <= MAX_CELL_BYTES:  # all its cells together
            continue
        if (sizes := column.str.len_bytes()).gt(MAX_CELL_BYTES).any():
            place = f"{part.place_of(sizes.arg_max() or 0)}, column {column.name}"
            raise PlaceError(place, f"the cell is {TOO_LONG}. Shorten it.")
    return part


@contextmanager
def _readable(name: str) -> Iterator[None]:
    try:
        yield
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException) as error:
        problem = f"is damaged, or not a Parquet file: {str(error).splitlines()[0]}."
        raise InputError(f"{name or 'It'} {problem}") from None
