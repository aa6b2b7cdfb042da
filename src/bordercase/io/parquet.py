"""A Parquet file, or a folder of them that are the parts of one table."""

import json
import os
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from itertools import chain
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import BinaryIO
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
from bordercase.io.table import Origin, Table, column_names

# Cells in a part. Larger parts cost less to hand over, and more memory.
PART_CELLS = 1 << 20
CELL_BYTES = 4
# The rows that show whether a column of a rare type can be read, and whether it holds UUIDs.
SAMPLE_ROWS = 100
# What shows that a folder is a table with a history, whose files include deleted and old rows.
TABLE_FORMATS = {
    "_delta_log": "a Delta Lake table",
    "metadata/[v0-9]*.metadata.json": "an Iceberg table",
    ".hoodie": "a Hudi table",
    "snapshot/snapshot-*": "a Paimon table",
}
NO_PARTITION = "__HIVE_DEFAULT_PARTITION__"
POLARS_ERRORS = (pl.exceptions.PolarsError, pl.exceptions.PanicException)


@dataclass(frozen=True)
class ParquetFile:
    path: Path
    name: str  # within its folder; empty if it stands alone
    rows: int
    schema: pl.Schema  # the stored columns come first, in their order
    derived: dict[str, pl.Expr]  # the columns that are not read just as they are stored
    index: dict[str, range]  # a pandas index that only the file's metadata holds

    def read(self, start: int, rows: int, columns: Sequence[str] | None = None) -> Table:
        """A slice is read alone. Polars' batches would be decoded far ahead of their reader."""
        made = {name: pl.nth(n) for n, name in enumerate(self.schema)} | self.derived
        for name, values in self.index.items():
            own = values[start : start + rows]
            made[name] = own.start + own.step * pl.int_range(len(own), dtype=pl.Int64)
        wanted = [made[name].alias(name) for name in columns or made]
        with _readable(self.name):
            table = _scan(self.path).slice(start, rows).select(wanted).collect()
        unit = f"{self.name}, row" if self.name else "row"
        return _checked(Table(table, (Origin(unit, range(start, start + len(table))),)))


def is_parquet(path: str | os.PathLike[str]) -> bool:
    """Whether it is read as Parquet: a folder, or a file with that suffix."""
    return os.path.isdir(path) or Path(path).suffix.lower() == ".parquet"  # noqa: PTH112 (never raises)


def parquet_files(path: Path) -> list[ParquetFile]:
    """The files are compared before any is read."""
    paths = part_files(path) if path.is_dir() else [path]
    if not paths:
        raise InputError("The folder holds no .parquet files.")
    if path.is_dir():
        _check_no_history(path, paths)
    files = [_opened(p, p.relative_to(path).as_posix() if p != path else "") for p in paths]
    for file in files[1:]:
        _check_alike(file.schema, file.name, files[0].schema, files[0].name)
    return files


def parquet_parts(path: Path, whole: bool) -> Iterator[Table]:
    """With `whole`, a part is a file."""
    files = parquet_files(path)
    columns = files[0].schema.names()
    for file in files:
        size = max(1, file.rows if whole else PART_CELLS // max(len(columns), 1))
        for start in range(0, max(1, file.rows), size):
            yield file.read(start, size, columns)


def part_files(folder: Path) -> list[Path]:
    """In natural order: part-2 comes before part-10."""
    parts = [path for path in folder.rglob("*") if is_part(path, folder) and not path.is_dir()]
    return sorted(parts, key=_natural)


def is_part(path: Path, folder: Path) -> bool:
    """Names that start with . or _ are a writer's own notes, such as _SUCCESS and _temporary."""
    return (
        path.is_relative_to(folder)
        and path.suffix.lower() == ".parquet"
        and not any(name.startswith((".", "_")) for name in path.relative_to(folder).parts)
    )


def _natural(path: Path) -> tuple[list[str | int], Path]:
    pieces = re.split(r"([0-9]+)", path.as_posix())
    return [int(piece) if n % 2 else piece for n, piece in enumerate(pieces)], path


def _check_no_history(folder: Path, parts: list[Path]) -> None:
    """The table may lie in a subfolder, or the folder may be a table's data or one partition."""
    above = [folder.resolve()]
    while above[-1].name == "data" or "=" in above[-1].name:
        above.append(above[-1].parent)
    within = {each for part in parts for each in part.parents if each.is_relative_to(folder)}
    for each in [*sorted(within), *above[1:]]:
        for sign, table in TABLE_FORMATS.items():
            if found := next(each.glob(sign), None):
                raise InputError(
                    f"It holds files of {table}, as {found} shows, and some of them may be "
                    "superseded. Export the table's current rows to plain Parquet."
                )


def _opened(path: Path, name: str) -> ParquetFile:
    path = path.absolute()
    with _readable(name):
        scan = _scan(path)
        stored, rows = scan.collect_schema(), scan.select(pl.len()).collect().item()
        check_width(len(stored), MAX_COLUMNS, "columns")
        check_unpacked(rows * len(stored) * CELL_BYTES, path.stat().st_size)
        schema = pl.Schema(zip(column_names(stored), stored.values(), strict=True))
        derived = {key: value for key, value in _partition(name).items() if key not in schema}
        for number, (key, dtype) in enumerate(schema.items()):
            if (converted := _converted(scan, pl.nth(number), dtype)) is not None:
                derived[key] = converted
        schema.update(scan.select(each.alias(k) for k, each in derived.items()).collect_schema())
        index = {key: values for key, values in _pandas_index(path).items() if key not in schema}
    for key, values in index.items():
        if len(values) != rows:
            raise InputError(
                f"{name or 'It'} has lost its index {key!r}: pandas kept it only as a range of "
                f"{len(values):,} numbers, for {rows:,} rows. Save it with index=True or "
                "index=False."
            )
        schema[key] = pl.Int64
    return ParquetFile(path, name, rows, schema, derived, index)


def _scan(path: Path) -> pl.LazyFrame:
    _allow_rare_types()
    return pl.scan_parquet(path, glob=False, hive_partitioning=False)


@cache
def _allow_rare_types() -> None:
    """Otherwise Polars cannot open a file that has intervals, or a time zone such as +05:30."""
    os.environ.setdefault("POLARS_IMPORT_INTERVAL_AS_STRUCT", "1")
    os.environ.setdefault("POLARS_IGNORE_TIMEZONE_PARSE_ERROR", "1")
    if hasattr(pl.Config, "reload_env_vars"):  # older versions look at each use
        pl.Config.reload_env_vars()


def _converted(scan: pl.LazyFrame, column: pl.Expr, dtype: pl.DataType) -> pl.Expr | None:
    """What stands in for a column of a rare type, which must not stop the others being read."""
    if dtype.is_float() or dtype.is_integer() or dtype in (pl.String, pl.Boolean):
        return None
    if isinstance(dtype, pl.Datetime) and (dtype.time_zone or "").startswith(("+", "-")):
        return column.dt.convert_time_zone("UTC")
    try:
        head = scan.select(column).head(SAMPLE_ROWS).collect().to_series().drop_nulls()
    except POLARS_ERRORS:
        # Bytes that are no text are refused wherever the column is used, and these show why.
        return pl.repeat(f"unreadable {dtype}".encode() + b"\xff", pl.len())
    if dtype == pl.Binary and (head.bin.size() == 16).all():
        groups = "^(.{8})(.{4})(.{4})(.{4})(.{12})$"
        return column.bin.encode("hex").str.replace(groups, "${1}-${2}-${3}-${4}-${5}")  # a UUID
    return None


def _partition(name: str) -> dict[str, pl.Expr]:
    """A partitioned table keeps a column in its folders' names, as in label=cat/part-0.parquet."""
    keys = dict(unquote(folder).split("=", 1) for folder in name.split("/")[:-1] if "=" in folder)
    return {
        key: pl.repeat(None if value == NO_PARTITION else value, pl.len(), dtype=pl.String)
        for key, value in zip(column_names(keys), keys.values(), strict=True)
    }


def _pandas_index(path: Path) -> dict[str, range]:
    """pandas stores evenly spaced whole numbers as a range. One without a name numbers the rows."""
    try:
        levels = json.loads(pl.read_parquet_metadata(path)["pandas"])["index_columns"]
        return {
            column_names([str(level["name"])])[0]: range(
                level["start"], level["stop"], level["step"]
            )
            for level in levels
            if isinstance(level, dict) and level["name"] is not None
        }
    except (KeyError, TypeError, ValueError):  # it was not written by pandas
        return {}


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
    except POLARS_ERRORS as error:
        problem = "is damaged, not a Parquet file, or has a type of column that Polars cannot read"
        raise InputError(f"{name or 'It'} {problem}: {str(error).splitlines()[0]}.") from None


def write_parquet(parts: Iterable[pl.DataFrame], file: BinaryIO, scratch: Path) -> None:
    """Polars cannot append to a file, so several parts first wait in the folder `scratch`."""
    rest = iter(parts)
    first, second = next(rest), next(rest, None)
    try:
        if second is None:
            first.write_parquet(file)
            return
        with TemporaryDirectory(prefix=".", suffix=".parts", dir=scratch) as folder:
            paths = []
            for number, part in enumerate(chain([first, second], rest)):
                paths.append(Path(folder, str(number)))
                part.cast(first.schema).write_parquet(paths[-1], compression="lz4")
            pl.scan_parquet(paths, glob=False, hive_partitioning=False).sink_parquet(file)
    except pl.exceptions.ComputeError as error:
        _, found, cause = str(error).partition("underlying IO error: ")
        raise OSError(cause) if found else error from None
