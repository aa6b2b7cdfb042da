"""A row source from whatever a user has: rows in memory, a file, a folder or a Dask data frame."""

import os
from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import replace
from functools import partial, wraps
from pathlib import Path
from typing import Any, ParamSpec, TypeVar

import numpy as np

from bordercase.base.errors import InputError, naming_file
from bordercase.base.forking import guarded_after_fork
from bordercase.base.progress import progress_bar
from bordercase.base.threads import Runner, in_parallel
from bordercase.io.parquet import is_parquet
from bordercase.io.table import FIRST_ROWS, ONLY_HEADER, Table, joined
from bordercase.rows.alignment import aligned_to, from_scores
from bordercase.rows.predictions import Predictions
from bordercase.schema.cells import table_cells
from bordercase.schema.column_names import find_column
from bordercase.schema.inference import infer_schema
from bordercase.schema.options import ReadOptions
from bordercase.schema.recognition import recognise
from bordercase.schema.roles import assign_roles
from bordercase.sources.cluster import Cluster
from bordercase.sources.parts import Parts, decode_piece
from bordercase.sources.protocol import RowSource
from bordercase.sources.reading import naming_cells, read_predictions
from bordercase.sources.scan import scan
from bordercase.sources.stores import FrameStore, ParquetStore, Store, is_dask_frame, loaded

# Parquet within this many cells, and bytes, is read whole: one pass costs less than several.
WHOLE_CELLS, WHOLE_BYTES = 1 << 24, 1 << 26

Arguments = ParamSpec("Arguments")
Answer = TypeVar("Answer")


def open_predictions(rows: Any, *, scheduler: Any = None, **options: Any) -> Predictions | Parts:
    """Like `read_predictions`, but large Parquet stays on the disk, and is read in chunks.

    Args:
        rows: A file, a folder of Parquet parts, or a Dask data frame with the columns of one.
        scheduler: A Dask scheduler's address, or a client. Its workers then read the Parquet, which
            they must find under the same path.
        options: Those of `read_predictions`.

    Returns:
        `Parts` for rows that stay on the disk or on a cluster, else `Predictions`. Every job takes
        either.
    """
    if is_dask_frame(rows):
        store = FrameStore(rows)
        return _opened(store, Cluster.of(scheduler), _for_frame(store, ReadOptions.of(**options)))
    if not _is_stored(rows):
        raise InputError(
            f"open_predictions takes a path or a Dask data frame, not {type(rows).__name__}. "
            "Rows in memory go to Predictions."
        )
    path = Path(rows)
    if _is_in_parts(path):
        with naming_file(path):
            path.stat()
            files = ParquetStore(path)
        if scheduler is not None:
            return _opened(files, Cluster.of(scheduler), ReadOptions.of(**options))
        if files.rows * len(files.schema) > WHOLE_CELLS or files.bytes > WHOLE_BYTES:
            return _opened(files, in_parallel, ReadOptions.of(**options))
    elif scheduler is not None:
        raise InputError(f"{path}: a scheduler's workers read only Parquet, as a file or a folder.")
    return read_predictions(rows, **options)


def _is_stored(rows: Any) -> bool:
    """Whether `rows` is for `open_predictions`."""
    return isinstance(rows, str | os.PathLike) or is_dask_frame(rows)


def _is_in_parts(rows: Any) -> bool:
    """Whether `rows` is stored in a form that can be read piece by piece."""
    return is_parquet(rows) if isinstance(rows, str | os.PathLike) else is_dask_frame(rows)


def as_source(rows: Any, like: RowSource | None = None, classes_suffice: bool = False) -> RowSource:
    """Whatever a job was given as its rows, in the terms of `like` if there is one."""
    if _is_stored(rows):
        rows = open_predictions(rows, like=like, classes_suffice=classes_suffice)
    elif not isinstance(rows, Predictions | Parts):
        rows = from_scores(rows, ReadOptions.of(like=like, classes_suffice=classes_suffice))
    source: RowSource = rows
    if not len(source):
        raise InputError("There are no rows.")
    return source if like is None else source.mapped(partial(aligned_to, like=like.schema))


def with_progress(job: Callable[Arguments, Answer]) -> Callable[Arguments, Answer]:
    """The job shows a bar on a terminal or in a notebook, unless all its rows are in memory."""

    @wraps(job)
    def with_bar(*arguments: Arguments.args, **options: Arguments.kwargs) -> Answer:
        given = (*arguments, *options.values())
        reads = any(isinstance(each, Parts) or _is_in_parts(each) for each in given)
        with progress_bar() if reads else nullcontext():
            return job(*arguments, **options)

    return guarded_after_fork(with_bar)


def _for_frame(store: FrameStore, options: ReadOptions) -> ReadOptions:
    """As with pandas, the index gives the ids, unless a column does or it has another role."""
    roles = assign_roles(store.names, options, unfit=store.names[store.levels :])
    keys = [name for name in store.names[: store.levels] if name in roles.free]
    has_ids = "id" in roles.columns or find_column("id", store.names)
    if len(keys) == 1 and not has_ids:
        columns = replace(options.columns, id_column=keys[0])
        options = replace(options, columns=columns, ids_from_index=True)
    return replace(options, given_as_scores=True)


def _opened(store: Store, runner: Runner, options: ReadOptions) -> Parts:
    with progress_bar(), naming_file(store.name):
        head = _head(store, runner)
        roles = recognise(head, options)
        pieces = store.pieces(roles.used)
        found = scan(pieces, roles, runner)
        with naming_cells(head, roles):
            schema = infer_schema(table_cells(head, roles), found.profile, roles, options)
        origin: Any = "incidental" if options.ids_from_index else "found"
        schema = replace(schema, paths=store.paths, id_origin=origin)
        empty = decode_piece(head, range(len(head.table)), schema)[:0]
    return Parts(store, pieces, found, runner, schema, empty)


def _head(store: Store, runner: Runner) -> Table:
    def step(task: tuple[Any]) -> Table:
        table = loaded(task[0])
        return table.take(np.arange(min(FIRST_ROWS, len(table.table))))

    tops: list[Table] = []
    for piece in store.pieces(None):
        tops += [top for top in runner(step, [(piece,)]) if len(top.table)]
        if sum(len(top.table) for top in tops) >= FIRST_ROWS:
            break
    if not tops:
        raise InputError(ONLY_HEADER)
    return joined(tops).head(FIRST_ROWS)
