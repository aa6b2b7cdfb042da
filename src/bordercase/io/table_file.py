"""A table of any format, whole."""

from dataclasses import replace
from pathlib import Path

import polars as pl

from bordercase.base.errors import InputError
from bordercase.io.csv import Numeric
from bordercase.io.table import Table
from bordercase.io.table_parts import all_parts

__all__ = ["Table", "joined", "read_table"]


def read_table(path: Path, encoding: str | None = None, numeric: Numeric | None = None) -> Table:
    """Its errors name the line. `errors.naming_file` adds the file."""
    return joined(list(all_parts(path, encoding, numeric, whole=True)))


def joined(parts: list[Table]) -> Table:
    parts = [part for part in parts if len(part.table)] or parts[:1]
    try:
        table = pl.concat([part.table for part in parts], how="diagonal_relaxed", rechunk=False)
    except pl.exceptions.PolarsError as error:
        problem = str(error).splitlines()[0]
        raise InputError(f"A column changes its type on the way: {problem}.") from None
    origins = tuple(origin for part in parts for origin in part.origins)
    unpadded = all(part.unpadded for part in parts)
    return replace(parts[0], table=table, origins=origins, unpadded=unpadded)
