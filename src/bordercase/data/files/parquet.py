"""A Parquet file, or a folder of them that are the parts of one table."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import unquote

import polars as pl

from bordercase.data.errors import InputError, PlaceError
from bordercase.data.files.folder import part_files
from bordercase.data.files.table import Origin, TableFile, with_clean_names
from bordercase.data.limits import (
    MAX_CELL_BYTES,
    MAX_COLUMNS,
    TOO_LONG,
    check_unpacked,
    check_width,
)
from bordercase.data.words import listed

# Cells in a part. Larger parts cost less to hand over, and more memory.
PART_CELLS = 1 << 20
CELL_BYTES = 4


def parquet_parts(path: Path, whole: bool) -> Iterator[TableFile]:
    """With `whole`, a part is a file. The files are compared before any is read."""
    files = part_files(path) if path.is_dir() else [path]
    if not files:
        raise InputError("The folder holds no .parquet files.")
    names = [file.relative_to(path).as_posix() if file != path else "" for file in files]
    scans = [_scan(file, name) for file, name in zip(files, names, strict=True)]
    first = scans[0].collect_schema()
    for name, scan in zip(names[1:], scans[1:], strict=True):
        _check_alike(scan.collect_schema(), name, first, names[0])
    for name, scan in zip(names, scans, strict=True):
        start, rows = 0, max(1, PART_CELLS // max(len(first), 1))
        with _readable(name):
            for batch in [scan.collect()] if whole else scan.collect_batches(chunk_size=rows):
                origin = Origin(f"{name}, row" if name else "row", range(start, start + len(batch)))
                ordered = batch[first.names()] if name else batch
                yield _checked(TableFile(with_clean_names(ordered), (origin,)))
                start += len(batch)


def _scan(file: Path, name: str) -> pl.LazyFrame:
    with _readable(name):
        scan = pl.scan_parquet(file.absolute(), glob=False, hive_partitioning=False)
        schema = scan.collect_schema()
        check_width(len(schema), MAX_COLUMNS, "columns")
        cells = scan.select(pl.len()).collect().item() * len(schema)
        check_unpacked(cells * CELL_BYTES, file.stat().st_size)
    # A partitioned table keeps a column in its folders' names, as in label=cat/part-0.parquet.
    keys = dict(unquote(folder).split("=", 1) for folder in name.split("/")[:-1] if "=" in folder)
    return scan.with_columns(
        pl.lit(None if value == "__HIVE_DEFAULT_PARTITION__" else value, pl.String).alias(key)
        for key, value in keys.items()
        if key not in schema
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


def _checked(part: TableFile) -> TableFile:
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
