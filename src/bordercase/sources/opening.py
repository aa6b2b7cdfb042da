"""A row source from whatever a user has: rows in memory, a file, a folder or a Dask data frame."""

import os
from pathlib import Path
from typing import Any

import numpy as np

from bordercase.base.errors import InputError, naming_file
from bordercase.base.progress import progress_bar
from bordercase.base.threads import Runner, in_parallel
from bordercase.io.csv import PROBE_ROWS
from bordercase.io.folder import is_parquet
from bordercase.io.table import ONLY_HEADER, Table
from bordercase.io.table_file import joined
from bordercase.rows import answers
from bordercase.rows.alignment import as_predictions
from bordercase.rows.predictions import Predictions
from bordercase.schema.options import find_column
from bordercase.schema.plan import plan_table
from bordercase.schema.roles import IN_TABLES
from bordercase.schema.score_columns import PREFIX
from bordercase.sources.cluster import Cluster
from bordercase.sources.decoding import Decoder, picked
from bordercase.sources.parts import Parts
from bordercase.sources.protocol import RowSource
from bordercase.sources.reading import Reading, read_predictions
from bordercase.sources.stores import FrameStore, ParquetStore, Store, is_dask_frame, loaded
from bordercase.sources.survey import survey

# Parquet within this many cells, and bytes, is read whole: one pass costs less than several.
WHOLE_CELLS, WHOLE_BYTES = 1 << 24, 1 << 26
ROLE_NAMES = (*IN_TABLES, *answers.COLUMNS, "shareable")
ABOUT_SCORES = ("classes", "kind", "threshold", "like", "classes_suffice")


def open_predictions(rows: Any, *, scheduler: Any = None, **options: Any) -> Predictions | Parts:
    """Like `read_predictions`, but large Parquet stays on the disk, and is read in chunks.

    Args:
        rows: A file, a folder of Parquet parts, or a Dask data frame with the columns of one.
        scheduler: A Dask scheduler's address, or a client. Its workers then read the Parquet,
            which they must find under the same path.
        options: Those of `read_predictions`.
    """
    if is_dask_frame(rows):
        return _of_frame(FrameStore(rows), Cluster.of(scheduler), options)
    if not is_stored(rows):
        raise InputError(
            f"open_predictions takes a path or a Dask data frame, not {type(rows).__name__}. "
            "Rows in memory go to Predictions."
        )
    path = Path(rows)
    if is_in_parts(path):
        with naming_file(path):
            path.stat()
            store = ParquetStore(path)
        if scheduler is not None:
            return _opened(store, Cluster.of(scheduler), path, options)
        if store.rows * len(store.schema) > WHOLE_CELLS or store.bytes > WHOLE_BYTES:
            return _opened(store, in_parallel, path, options)
    elif scheduler is not None:
        raise InputError(f"{path}: a scheduler's workers read only Parquet, as a file or a folder.")
    return read_predictions(rows, **options)


def is_stored(rows: Any) -> bool:
    """Whether `rows` is for `open_predictions`."""
    return isinstance(rows, str | os.PathLike) or is_dask_frame(rows)


def is_in_parts(rows: Any) -> bool:
    """Whether `rows` is stored in a form that can be read piece by piece."""
    return is_parquet(rows) if isinstance(rows, str | os.PathLike) else is_dask_frame(rows)


def as_source(rows: Any, like: Predictions | None = None) -> RowSource:
    """`rows` in the terms of the cases `like`, if given."""
    if is_stored(rows):
        rows = open_predictions(rows, like=like)
    if not isinstance(rows, Parts):
        return as_predictions(rows, like)
    terms = _terms(like)
    return rows if terms is None else rows.mapped(lambda some: as_predictions(some, terms))


def in_memory(source: RowSource) -> Predictions:
    return source if isinstance(source, Predictions) else source.take(np.arange(len(source)))


def _terms(like: Predictions | None) -> Predictions | None:
    """One row says how to read others, and is less to send to a worker than all."""
    return None if like is None else like.take(np.array([0]))


def _of_frame(store: FrameStore, runner: Runner, options: dict[str, Any]) -> Parts:
    """As with pandas, an index gives the ids, and a frame of nothing but numbers is scores."""
    levels, scores = store.names[: store.levels], store.names[store.levels :]
    if store.only_numbers and not _names_roles(scores, options):
        options = options | {"scores": scores}
    keys = [name for name in levels if not any(find_column(role, [name]) for role in ROLE_NAMES)]
    if len(keys) == 1 and not (options.get("id_column") or find_column("id", store.names)):
        options = options | {"id_column": keys[0]}
    return _opened(store, runner, Path("frame"), options)


def _names_roles(names: list[str], options: dict[str, Any]) -> bool:
    """Whether a column is, or is said to be, something other than scores."""
    like = options.get("like")
    said = any(value for name, value in options.items() if name not in ABOUT_SCORES)
    known = like is not None and len(names) > len(like.classes)
    prefixed = any(map(PREFIX.fullmatch, names))
    return said or known or prefixed or any(find_column(name, names) for name in ROLE_NAMES)


def _opened(store: Store, runner: Runner, path: Path, options: dict[str, Any]) -> Parts:
    options = {**options, "like": _terms(options.get("like"))}
    reading = Reading.of(path.absolute(), **options)
    with progress_bar(), naming_file(store.name):
        plan = plan_table(_head(store, runner), reading.request)
        used = [*plan.scores, *plan.roles.taken, plan.roles.predicted]
        pieces = store.pieces(list(dict.fromkeys(filter(None, used))))
        found = survey(pieces, plan, runner)
        decoder = Decoder(reading, plan, found.deciding)
        first = decoder.rows(picked(found.deciding, range(1)), range(1))
    return Parts(store, pieces, found, decoder, runner, first, (first.kind, first.classes))


def _head(store: Store, runner: Runner) -> Table:
    def step(task: tuple[Any]) -> Table:
        table = loaded(task[0])
        return picked(table, np.arange(min(PROBE_ROWS, len(table.table))))

    tops: list[Table] = []
    for piece in store.pieces(None):
        tops += [top for top in runner(step, [(piece,)]) if len(top.table)]
        if sum(len(top.table) for top in tops) >= PROBE_ROWS:
            break
    if not tops:
        raise InputError(ONLY_HEADER)
    return joined(tops).head(PROBE_ROWS)
