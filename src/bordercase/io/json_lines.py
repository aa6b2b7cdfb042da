"""JSON Lines: an object on each line, whose keys may come and go, or a list on each line."""

import json
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from itertools import chain
from typing import Any

import numpy as np
import polars as pl

from bordercase.base.errors import InputError, PlaceError
from bordercase.base.limits import MAX_COLUMNS, check_width
from bordercase.io.table import Origin, Table, json_text, with_clean_names
from bordercase.io.text import Block, count_byte, count_lines

# A block's table may have this many cells for each of its bytes: few, unless most keys are new.
CELLS_PER_BYTE = 20
# Objects inside a line stay text if a field for each of their keys would have this many cells for
# each value, as with counts of words.
CELLS_PER_VALUE = 10
# The one column of a file whose lines are lists.
LIST_COLUMN = "scores"
SCALARS = {str: pl.String, bool: pl.Boolean, int: pl.Int64, float: pl.Float64}


def json_parts(blocks: Iterator[Block]) -> Iterator[Table]:
    """The first line says whether all are objects or lists. Rows come before a later error."""
    first = next(blocks)
    lists = first.text.lstrip().startswith(b"[")
    for block in chain([first], blocks):
        if not lists and (part := _parse_with_polars(block)):
            yield part
            continue
        part, fault = _parse_by_line(block, lists)
        yield part
        if fault:
            raise fault


def _parse_with_polars(block: Block) -> Table | None:
    lines = range(block.line, block.line + count_lines(block.text))
    with suppress(pl.exceptions.PolarsError, pl.exceptions.PanicException):
        table = _regular(block.text)
        if table is not None and len(table) == len(lines):
            return Table(with_clean_names(table), (Origin("line", lines),))
    return None


def _regular(text: bytes) -> pl.DataFrame | None:
    """The table, if the first lines show all its keys and types.

    Polars drops a key that they lack. Each key has a colon, so counting those finds it out.
    """
    schema = pl.scan_ndjson(text).collect_schema()
    # Polars would cut a later 1.5 to 1, so whole numbers are read as text and checked.
    whole = {name: dtype for name, dtype in schema.items() if dtype.is_integer()}
    table = pl.read_ndjson(text, schema={**schema, **dict.fromkeys(whole, pl.String)})
    if any(dtype.base_type() == pl.Struct for dtype in schema.values()):
        return None
    if any(column.abs().ge(2.0**53).any() for column in table.select(pl.selectors.float())):
        return None  # a whole number among them may have lost digits
    colons = sum(
        column.count() + (column.str.count_matches(":").sum() if column.dtype == pl.String else 0)
        for column in table
    )
    if table.null_count().sum_horizontal().sum():
        colons += text.count(b'":null') + text.count(b'": null')
    if colons != count_byte(text, ord(":")):
        return None
    typed = table.cast(dict(whole))  # type: ignore[arg-type]
    return typed if all(typed[name].cast(pl.String).equals(table[name]) for name in whole) else None


def _parse_by_line(block: Block, lists: bool) -> tuple[Table, InputError | None]:
    """The rows up to the first fault, and the fault."""
    objects, fault, noun = {}, None, "list" if lists else "object"
    for line, text in enumerate(block.text.split(b"\n"), block.line):
        if not text.strip():
            continue
        try:
            objects[line] = _row(text, lists)
        except (ValueError, RecursionError) as error:
            problem = f"it is not a JSON {noun} ({getattr(error, 'msg', error)})."
            fault = PlaceError(f"line {line}", f"{problem} Write one whole {noun} on each line.")
            break
    keys = dict.fromkeys(key for each in objects.values() for key in each)
    most = min(MAX_COLUMNS, CELLS_PER_BYTE * len(block.text) // max(len(objects), 1) + 1000)
    check_width(len(keys), most, "keys")
    table = pl.DataFrame(
        {key: _column([each.get(key) for each in objects.values()]) for key in keys}
    )
    table = with_clean_names(table) if keys else pl.DataFrame([{}] * len(objects))
    return Table(table, (Origin("line", np.fromiter(objects, np.intp)),)), fault


def _row(text: bytes, lists: bool) -> dict[str, Any]:
    value: Any = json.loads(text.decode())
    if not isinstance(value, list if lists else dict):
        raise ValueError(f"it does not start with {'[' if lists else '{'}")
    if b"\\ud" in text.lower():
        json.dumps(value, ensure_ascii=False).encode()  # half a surrogate pair is no text
    return {LIST_COLUMN: value} if lists else dict(value)


def _column(values: list[Any]) -> pl.Series:
    """Values of one type keep it, and so do the lists and objects that may hold scores or
    features. Anything else becomes text.
    """
    filled = [value for value in values if value is not None]
    kinds = set(map(type, filled))
    with suppress(TypeError, ValueError, OverflowError, pl.exceptions.PolarsError):
        if kinds == {list}:
            items = list(chain.from_iterable(filled))
            if all(isinstance(item, int | float) for item in items):
                return pl.Series(values, dtype=pl.List(pl.Float64))
            return pl.Series(values, dtype=pl.List(_struct_type(items)))
        if kinds == {dict}:
            struct = _struct_type(filled)
            if all(field.dtype.is_numeric() for field in struct.fields):
                return pl.Series(values, dtype=struct)
        else:
            return pl.Series(values, dtype=_scalar_type(filled) if len(kinds) > 1 else None)
    return pl.Series(map(json_text, values), dtype=pl.String)


def _struct_type(objects: list[Any]) -> pl.Struct:
    """Raises TypeError unless they are objects with much the same keys, and one type for each."""
    values = defaultdict(list)
    for each in objects:
        for key, value in dict.items(each):
            values[key].append(value)
    if not 0 < len(values) * len(objects) <= CELLS_PER_VALUE * sum(map(len, objects)):
        raise TypeError
    return pl.Struct({key: _scalar_type(own) for key, own in values.items()})


def _scalar_type(values: list[Any]) -> type[pl.DataType]:
    """Raises TypeError unless one type holds them all exactly."""
    kinds = set(map(type, values)) - {type(None)} or {float}
    if kinds == {int, float} and all(v == float(v) for v in values if type(v) is int):
        return pl.Float64
    if len(kinds) > 1 or not kinds <= SCALARS.keys():
        raise TypeError
    return SCALARS[kinds.pop()]
