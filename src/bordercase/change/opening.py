"""Two sides opened for a comparison: with the columns that it names, and with ids that pair."""

import os
from collections.abc import Callable, Mapping, Sequence, Sized
from dataclasses import replace
from functools import partial
from typing import Any

from bordercase.base.errors import InputError
from bordercase.base.formatting import listed
from bordercase.base.spelling import normalize_name
from bordercase.rows.alignment import from_scores
from bordercase.rows.items import as_fields
from bordercase.rows.predictions import Predictions
from bordercase.schema.column_names import find_column
from bordercase.schema.options import ReadOptions, as_names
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
    remedy = (
        " The rows were read without it: pass the file or the data frame itself, or read it with "
        f"show={name!r}."
    )
    scores = {n for s in sides for n in s.schema.roles.scores}
    columns = (n for s in sides for n in (*s.schema.fields, *s.schema.roles.free))
    others = dict.fromkeys(n for n in columns if n not in scores)
    choices = f" Choose among {listed(others, 20)}." * bool(others)
    raise InputError(
        f"There is no column {name!r} for {option} on either side.{remedy if unread else choices}"
    )


def columns_of_by(by: Any) -> tuple[list[str], dict[str, Any]]:
    """The names in `by`; and their values, if it is a dict, a data frame or a named series."""
    if isinstance(by, Mapping) or hasattr(by, "columns"):
        given = {str(name): by[name] for name in getattr(by, "columns", by)}
    elif hasattr(by, "dtype") and getattr(by, "name", None):
        given = {str(by.name): by}
    else:
        return list(as_names(by)), {}
    return list(given), given


def column_of_unit(unit: Any) -> tuple[str | None, dict[str, Any]]:
    """Its name; and its values, if those were given."""
    if isinstance(unit, str | None):
        return unit, {}
    if not isinstance(unit, Sized) or hasattr(unit, "columns") or len(unit) < 2:
        raise InputError("unit must be the name of one column, or have a value for each row.")
    name = str(getattr(unit, "name", None) or "given unit")
    return name, {name: unit}


def with_fields(side: RowSource, columns: Mapping[str, Any]) -> RowSource:
    """With these columns among its fields. That takes the rows into memory."""
    if not columns:
        return side
    rows = side[:]
    given, own = as_fields(rows.in_order(fields=columns)["fields"], len(rows)), rows.items.fields
    assert given is not None
    if own is not None:
        given = given.with_columns(own[n] for n in own.columns if not find_column(n, given.columns))
    return rows.replace(items=replace(rows.items, fields=given))


def without_field(side: RowSource, name: str | None) -> RowSource:
    """So that the field's values reach no page."""
    own = name and find_column(name, side.schema.fields)
    return side.mapped(partial(_drop_field, name=own)) if own else side


def _drop_field(rows: Predictions, name: str) -> Predictions:
    assert rows.items.fields is not None
    rest = rows.items.fields.drop(name)
    return rows.replace(items=replace(rows.items, fields=rest if rest.width else None))
