"""The first pass over a table: its pieces' sizes, its deciding rows, and whether its ids differ."""

import hashlib
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from bordercase.base.arrays import Array, Ints
from bordercase.base.errors import PlaceError
from bordercase.base.limits import MAX_CLASSES
from bordercase.base.progress import advancing
from bordercase.base.threads import Runner
from bordercase.io.table import Table
from bordercase.io.table_file import joined
from bordercase.schema import values as columns
from bordercase.schema.plan import Plan
from bordercase.schema.scores import PROBABILITY_ATOL
from bordercase.sources.decoding import naming_rows, picked
from bordercase.sources.sorting import KEY, in_key_order
from bordercase.sources.stores import loaded, mark_of

# Distinct labels that have a say in how the classes are spelt. A column of free text has millions.
MOST_LABELS = 2000
# Equal hashes that are looked into. Those of different ids are equal once in 10^19 pairs.
MOST_CLASHES = 100


class Survey(NamedTuple):
    sizes: list[int]
    marks: list[bytes]
    deciding: Table
    id_digest: bytes  # equal for tables that have the same ids in the same order


def survey(pieces: list[Any], plan: Plan, runner: Runner) -> Survey:
    id_column = plan.roles.columns.get("id")
    sizes: list[int] = []
    marks: list[bytes] = []
    deciding: list[Table] = []
    digest, advance = hashlib.sha256(), advancing("Reading", len(pieces))

    def step(task: tuple[Any]) -> tuple[int, bytes, Table, Array]:
        table = loaded(task[0])
        with naming_rows(table):
            hashes = _hashed(_ids(table, id_column))
            return len(table.table), mark_of(task[0]), picked(table, _deciding(table, plan)), hashes

    def hashes() -> Iterator[pl.DataFrame]:
        for size, mark, rows, own in runner(step, zip(pieces)):
            sizes.append(size)
            marks.append(mark)
            if size:
                both = joined([*deciding, rows])
                deciding[:] = [picked(both, _deciding(both, plan))]
            digest.update(own.data)
            advance(1)
            yield pl.DataFrame({KEY: own})

    clashes: list[int] = []
    for keys in (frame[KEY].to_numpy() for frame in in_key_order(hashes(), "Checking the ids")):
        clashes += np.unique(keys[1:][keys[1:] == keys[:-1]])[:MOST_CLASHES].tolist()
        if len(clashes) >= MOST_CLASHES:
            break
    if clashes:
        _refuse_repeats(pieces, id_column, np.array(clashes, np.uint64), runner)
    return Survey(sizes, marks, deciding[0], digest.digest())


def _deciding(table: Table, plan: Plan) -> Ints:
    """The first row, a row with a negative score, and the first of each label or answer."""
    if table.table.is_empty():
        return np.empty(0, int)
    rows = [0]
    if plan.scores:
        scores = table.scores(plan.scores)
        negative = np.flatnonzero(scores.min().to_numpy()[0] < -PROBABILITY_ATOL)
        rows += [scores[:, int(column)].arg_min() or 0 for column in negative[:1]]
    answers = None if plan.scores else plan.roles.predicted
    for name, most in ((plan.roles.columns.get("label"), MOST_LABELS), (answers, MAX_CLASSES + 1)):
        if name and not table.table[name].dtype.is_nested():
            rows += table.table[name].arg_unique().head(most).to_list()
    return np.unique(rows)


def _ids(table: Table, column: str | None) -> pl.Series:
    if column is None or table.table.is_empty():
        return pl.Series(dtype=pl.Int64)
    return columns.as_ids(table.table[column], len(table.table))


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
