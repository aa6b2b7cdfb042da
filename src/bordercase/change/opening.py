"""Two sides opened for a comparison: with the columns that it names, and with ids that pair."""

import os
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from bordercase.base.errors import InputError
from bordercase.base.spelling import normalize_name
from bordercase.rows.alignment import from_scores
from bordercase.rows.predictions import Predictions
from bordercase.schema.column_names import find_column
from bordercase.schema.options import ReadOptions
from bordercase.schema.schema import Schema
from bordercase.sources.opening import open_predictions
from bordercase.sources.parts import Parts
from bordercase.sources.protocol import RowSource
from bordercase.sources.stores import is_dask_frame

# What a column of ids is often called. It is read as one only to pair with ids of another name.
ID_NAMES = (
    *("ids", "uid", "uuid", "guid", "rowid", "row_id", "_id"),
    *("sample_id", "example_id", "record_id", "instance_id", "case_id"),
)


def _open_side(rows: Any, **options: Any) -> RowSource:
    if isinstance(rows, Predictions | Parts):
        return rows
    if isinstance(rows, str | os.PathLike) or is_dask_frame(rows):
        return open_predictions(rows, **options)
    return from_scores(rows, ReadOptions.of(**options))


def open_pair(
    old: Any, new: Any, columns: Sequence[str], read: Callable[..., RowSource] = _open_side
) -> tuple[RowSource, RowSource]:
    """Each side has as fields those of the `columns` that its file or data frame holds."""
    read = partial(read, classes_suffice=True, show_if_present=list(dict.fromkeys(columns)))
    sides = read(old), read(new)
    names = [usual_id(side.schema) for side in sides]
    if None in names or normalize_name(names[0]) == normalize_name(names[1]):
        return sides
    before, after = (
        side if side.schema.has_ids else read(rows, id_column=name)
        for rows, side, name in zip((old, new), sides, names, strict=True)
    )
    return before, after


def usual_id(schema: Schema) -> str | None:
    """The name of the column that holds the rows' ids, or seems to."""
    if schema.has_ids:
        return "id"
    names = [name for name in schema.roles.row_keys if normalize_name(name) in ID_NAMES]
    return names[0] if len(names) == 1 else None


def field_named(name: str, sides: Sequence[RowSource], option: str) -> str:
    """As the first side that has this field spells it."""
    for side in sides:
        if found := find_column(name, side.schema.fields):
            return found
    unread = any(find_column(name, side.schema.roles.free) for side in sides)
    remedy = f" The rows were read without it: pass the file itself, or show={name!r}." * unread
    raise InputError(f"There is no column {name!r} for {option} on either side.{remedy}")


def without_field(side: RowSource, name: str | None) -> RowSource:
    """So that the field's values reach no page."""
    own = name and find_column(name, side.schema.fields)
    return side.mapped(partial(_drop_field, name=own)) if own else side


def _drop_field(rows: Predictions, name: str) -> Predictions:
    assert rows.items.fields is not None
    rest = rows.items.fields.drop(name)
    return rows.replace(items=replace(rows.items, fields=rest if rest.width else None))
