"""The arguments of `Predictions`, as cells and a schema like those of a file."""

import re
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from bordercase.base.arrays import Array
from bordercase.base.errors import InputError
from bordercase.base.forking import guarded_after_fork
from bordercase.base.tensors import to_numpy
from bordercase.io.table import FIRST_ROWS, column_names
from bordercase.rows.decoding import decode
from bordercase.rows.items import categorical_among
from bordercase.rows.pandas_index import index_of, with_index
from bordercase.schema.cells import Cells, table_cells
from bordercase.schema.column_names import may_have_a_role, mentions_sharing
from bordercase.schema.frames import as_frame, frame_table
from bordercase.schema.inference import infer_schema
from bordercase.schema.masks import masks_among
from bordercase.schema.options import ReadOptions
from bordercase.schema.profile import Profile
from bordercase.schema.recognition import recognise
from bordercase.schema.roles import Roles
from bordercase.schema.scores import as_matrix, mostly_probabilities
from bordercase.schema.values import as_labels

_NUMBERS = re.compile(r"u?int\d|float\d", re.IGNORECASE)  # the types of pandas and of Polars


@guarded_after_fork
def attributes(scores: Any, per_row: Mapping[str, Any], options: ReadOptions) -> dict[str, Any]:
    """`per_row` has the other arguments that have a value for each row."""
    scores = _with_masks_as_columns(scores)
    frame = as_frame(values := to_numpy(scores))
    if frame is not None:
        options = replace(options, given_as_scores=True)
        cells, roles = _frame_cells(frame, options)
    else:
        cells, roles = array_cells(values, options), Roles(options.columns)
    id_origin: Any = "given"
    if per_row.get("ids") is None:
        id_origin = "incidental" if cells.ids is None else "found"
    if id_origin == "found":  # the column comes before the index
        per_row = {**per_row, "ids": cells.ids}
    index, given = with_index(scores, per_row)
    given = {name: value for name, value in given.items() if value is not None}
    for name in sorted(given.keys() & {"labels", "predicted"}):
        given[name] = as_labels(given[name], cells.rows, name)
    cells = cells._replace(**given)
    beside = (scores if frame is None else None, per_row.get("items"), per_row.get("features"))
    if masks := tuple(name for values in beside for name in masks_among(values)):
        roles = replace(roles, unused_masks=(*roles.unused_masks, *masks))
    schema = infer_schema(cells, Profile.of(cells), roles, options)
    schema = replace(schema, id_origin=id_origin, categorical=categorical_among(cells.items))
    return decode(cells, schema) | {"index": index}


def array_cells(values: Any, options: ReadOptions) -> Cells:
    """An array of scores; or, where those suffice, a flat list of predicted classes."""
    if options.classes_suffice and options.classes is None and is_classes(values):
        return Cells(len(values), predicted=as_labels(values, len(values), "predicted"))
    matrix = as_matrix(values, "scores")
    return Cells(len(matrix), matrix)


def is_classes(values: Any) -> bool:
    """Whether `values` are names or whole numbers, and so no column of scores."""
    flat = np.asarray(values, dtype=None if hasattr(values, "dtype") else object)
    if flat.ndim != 1 or not len(flat) or np.ndim(flat[0]):
        return False
    column = as_labels(values, len(flat)).drop_nulls()
    return not column.dtype.is_float() or bool((column == column.round()).all())


def _frame_cells(frame: Any, options: ReadOptions) -> tuple[Cells, Roles]:
    if not len(frame) or not len(frame.columns):
        raise InputError(f"There are no {'columns' if len(frame) else 'rows'} in the scores.")
    if (matrix := _nothing_but_probabilities(frame)) is not None:
        names = tuple(map(str, frame.columns))
        roles = Roles(options.columns, scores=names, headers=tuple(frame.columns))
        return Cells(len(frame), matrix), roles
    headers = dict(zip(column_names(map(str, frame.columns)), frame.columns, strict=True))
    head = frame_table(frame.head(FIRST_ROWS))
    roles = recognise(head, options, headers)
    table = head if len(frame) <= FIRST_ROWS else frame_table(frame, roles.used)
    return table_cells(table, roles), roles


def _nothing_but_probabilities(frame: Any) -> Array | None:
    """Most frames are that. Seeing it at once spares them a look at each column, which is slow."""
    if len(frame.columns) < 2 or not all(map(_NUMBERS.match, map(str, set(frame.dtypes)))):
        return None
    first = (frame if len(frame) <= FIRST_ROWS else frame.head(FIRST_ROWS)).to_numpy()
    if first.dtype == object:  # pandas' types with gaps
        return None
    # A class may be called `target`. It is one if the rows add up with it, and not without it.
    doubtful = [may_have_a_role(str(name)) for name in frame.columns]
    needed = first[:, doubtful].any(axis=0).all() and np.allclose(first.sum(axis=1), 1, atol=0.01)
    plain = needed if any(doubtful) else mostly_probabilities(first)
    return as_matrix(frame.to_numpy(), "scores") if plain else None


def _with_masks_as_columns(scores: Any) -> Any:
    """What says which rows may be shared does so as a level of a pandas index too."""
    index = index_of(scores)
    if index is None or not hasattr(scores, "columns"):
        return scores
    levels = [n for n in index.names if mentions_sharing(str(n)) and n not in scores.columns]
    return scores.assign(**{n: index.get_level_values(n) for n in levels}) if levels else scores
