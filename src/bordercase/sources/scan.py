"""The first pass over a table: its pieces' sizes, its profile, and whether its ids differ."""

import hashlib
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from bordercase.base.arrays import Array
from bordercase.base.errors import PlaceError
from bordercase.base.progress import advancing
from bordercase.base.threads import Runner
from bordercase.io.table import Table
from bordercase.schema.cells import table_cells
from bordercase.schema.profile import Profile
from bordercase.schema.roles import Roles
from bordercase.schema.values import as_ids
from bordercase.sources.reading import naming_cells
from bordercase.sources.sorting import KEY, in_key_order
from bordercase.sources.stores import loaded, mark_of

# Equal hashes that are looked into. Those of different ids are equal once in 10^19 pairs.
MOST_CLASHES = 100


class Scan(NamedTuple):
    sizes: list[int]
    marks: list[bytes]
    profile: Profile
    id_digest: bytes  # equal for tables that have the same ids in the same order


def scan(pieces: list[Any], roles: Roles, runner: Runner) -> Scan:
    id_column = roles.columns.get("id")
    sizes: list[int] = []
    marks: list[bytes] = []
    profile = Profile()
    digest, advance = hashlib.sha256(), advancing("Reading", len(pieces))

    def step(task: tuple[Any]) -> tuple[int, bytes, Profile, Array]:
        table = loaded(task[0], roles.only_for(("text", "image", "features")))
        with naming_cells(table, roles):
            own = Profile.of(table_cells(table, roles)) if len(table.table) else Profile()
            return len(table.table), mark_of(task[0]), own, _hashed(_ids(table, id_column))

    def hashes() -> Iterator[pl.DataFrame]:
        nonlocal profile
        for size, mark, own, hashed in runner(step, zip(pieces)):
            sizes.append(size)
            marks.append(mark)
            profile = profile.joined(own)
            digest.update(hashed.data)
            advance(1)
            yield pl.DataFrame({KEY: hashed.copy()})  # an array from Dask may not be aligned

    clashes: list[int] = []
    for keys in (frame[KEY].to_numpy() for frame in in_key_order(hashes(), "Checking the ids")):
        clashes += np.unique(keys[1:][keys[1:] == keys[:-1]])[:MOST_CLASHES].tolist()
        if len(clashes) >= MOST_CLASHES:
            break
    if clashes:
        _refuse_repeats(pieces, id_column, np.array(clashes, np.uint64), runner)
    return Scan(sizes, marks, profile, digest.digest())


def _ids(table: Table, column: str | None) -> pl.Series:
    if column is None or table.table.is_empty():
        return pl.Series(dtype=pl.Int64)
    return as_ids(table.table[column], len(table.table))


def _hashed(ids: pl.Series) -> Array:
    """The partitions of a frame may hold integers of different widths."""
    wide = ids.cast(pl.Int64, wrap_numerical=True) if ids.dtype.is_integer() else ids
    return wide.hash().to_numpy()


def _refuse_repeats(pieces: list[Any], column: str | None, clashes: Array, runner: Runner) -> None:
    def step(task: tuple[Any]) -> list[tuple[Any, str]]:
        table = loaded(task[0])
        ids = _ids(table, column)
        rows = np.flatnonzero(np.isin(_hashed(ids), clashes)).tolist()
        return [(ids[row], table.place_of(row)) for row in rows]

    seen: dict[Any, str] = {}
    for found in runner(step, zip(pieces)):
        for row_id, place in found:
            if seen.setdefault(row_id, place) != place:
                raise PlaceError(
                    place,
                    f"duplicate id {row_id!r}, as in {seen[row_id]}. "
                    "Give every row an id of its own.",
                )
