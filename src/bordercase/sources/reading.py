"""Predictions from a file, read whole."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from bordercase.base.errors import InputError, RowError, naming_file
from bordercase.base.formatting import listed
from bordercase.io.npz import open_arrays
from bordercase.io.read import read_table
from bordercase.io.table import FIRST_ROWS, ONLY_HEADER, Table
from bordercase.io.write import PathLike
from bordercase.rows.arguments import array_cells, is_classes
from bordercase.rows.decoding import decode
from bordercase.rows.predictions import Predictions
from bordercase.schema.cells import Cells, named_cells, table_cells
from bordercase.schema.column_names import IN_ARRAYS, synonyms_of
from bordercase.schema.inference import infer_schema
from bordercase.schema.options import ReadOptions
from bordercase.schema.profile import Profile
from bordercase.schema.recognition import recognise
from bordercase.schema.roles import Roles, assign_roles
from bordercase.schema.stray_rows import check_totals, check_units

ARRAY_SUFFIXES = (".npz", ".npy")


def read_predictions(
    path: PathLike,
    *,
    classes: Sequence[Any] | None = None,
    threshold: float | None = None,
    shareable: str | Sequence[str] | None = None,
    cost: str | None = None,
    ignore: str | Sequence[str] | None = None,
    encoding: str | None = None,
    like: Predictions | None = None,
    classes_suffice: bool = False,
    show_if_present: Sequence[str] = (),
    **options: Any,
) -> Predictions:
    """Read CSV, TSV, JSON Lines, Parquet (a file or a folder of parts), xlsx, .npz or .npy.

    Args:
        path: The file.
        classes: The classes of the score columns, in order, where the file does not name them.
        threshold: With two classes, the probability from which the second is predicted.
        shareable: Columns that must all be true for a row to become a case. A column that is called
            `shareable` always counts among them.
        cost: The column that says how dear each row is to disclose.
        ignore: Columns that get no role by their name.
        encoding: That of a text file which is not UTF-8, such as "cp1252" or "utf-16".
        like: A tree's `cases`. The options that they were read with fill in for those not given.
        classes_suffice: Accept a column of predicted classes where there are no scores.
        show_if_present: Fields to show, which the file need not have.
        options: `id_column`, `label_column`, `predicted_column`, `text_column` and `image_column`
            name those columns; `scores` and `show` list the score columns and the fields to show;
            `kind` is "probabilities" or "logits".

    Returns:
        All the file's rows, in memory.
    """
    asked = ReadOptions.of(
        classes=classes,
        threshold=threshold,
        shareable=shareable,
        cost=cost,
        ignore=ignore,
        encoding=encoding,
        like=like,
        classes_suffice=classes_suffice,
        show_if_present=show_if_present,
        **options,
    )
    read = _read_arrays if Path(path).suffix.lower() in ARRAY_SUFFIXES else _read_table
    with naming_file(path):
        return read(Path(path), asked)


@contextmanager
def naming_cells(table: Table, roles: Roles) -> Iterator[None]:
    """An error in a row names its place in the file, and a score's column by its name."""
    with table.naming_rows():
        try:
            yield
        except RowError as error:
            if not isinstance(error.column, int) or not roles.scores:
                raise
            name = roles.scores[min(error.column, len(roles.scores) - 1)]
            raise RowError(error.row, error.problem, name) from None


def _read_table(path: Path, options: ReadOptions) -> Predictions:
    table = read_table(path, options.encoding, partial(_score_columns, options=options))
    if table.table.is_empty():
        raise InputError(ONLY_HEADER)
    roles = recognise(table.head(FIRST_ROWS), options)
    check_units(table, roles.scores)
    check_totals(table, roles.scores)
    with naming_cells(table, roles):
        return _decoded(table_cells(table, roles), roles, options, path)


def _score_columns(head: Table, options: ReadOptions) -> list[str]:
    """The columns of a text file that can be parsed as numbers while it is read."""
    try:
        roles = recognise(head, options)
    except InputError:  # it comes again once the table is read, unless a broken line explains it
        return []
    taken = set(roles.taken)
    return [name for name in roles.scores if name not in taken]


def _read_arrays(path: Path, options: ReadOptions) -> Predictions:
    with open_arrays(path) as arrays:
        usual = [name for role in ("label", "predicted") for name in synonyms_of(role, [*arrays])]
        unfit = [name for name in usual if name != "labels" and not is_classes(arrays[name]())]
        roles = assign_roles(list(arrays), options, IN_ARRAYS, unfit)
        roles = roles.with_masks_checked(lambda name: arrays[name]().flat)
        scores = next(iter(roles.scores), roles.columns.get("scores"))
        lead = scores or (roles.columns.get("predicted") if options.classes_suffice else None)
        if not lead:
            raise InputError(f"It has no array named 'scores', only {listed(arrays)}.")
        values = {name: arrays[name]() for name in {*roles.taken, lead}}
    if options.classes is None:
        options = replace(options, classes=values.get(roles.columns.get("classes", "")))
    try:
        own = array_cells(values[scores], options) if scores else Cells(len(values[lead]))
        cells = named_cells(values, roles, own.scores, own.rows)
        if own.predicted is not None or (scores and options.threshold is not None):
            cells = cells._replace(predicted=own.predicted)
        return _decoded(cells, replace(roles, scores=(scores,) if scores else ()), options, path)
    except RowError as error:
        raise error.placed(f"row {error.row}", error.column) from None


def _decoded(cells: Cells, roles: Roles, options: ReadOptions, path: Path) -> Predictions:
    schema = infer_schema(cells, Profile.of(cells), roles, options)
    return Predictions.of(decode(cells, replace(schema, paths=(path.absolute(),))))
