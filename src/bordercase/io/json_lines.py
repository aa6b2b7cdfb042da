"""JSON Lines: an object on each line, whose keys may come and go."""

import json
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from typing import Any

import numpy as np
import polars as pl

from bordercase.base.errors import InputError, PlaceError
from bordercase.base.limits import MAX_COLUMNS, check_width
from bordercase.io.table import Origin, Table, with_clean_names
from bordercase.io.text import Block, Job, count_lines

# A block's table may have this many cells for each of its bytes: few, unless most keys are new.
CELLS_PER_BYTE = 20


def json_jobs(blocks: Iterator[Block]) -> Iterator[Job]:
    return (partial(_parse, block) for block in blocks)


def _parse(block: Block) -> tuple[Table, InputError | None]:
    lines = range(block.line, block.line + count_lines(block.text))
    with suppress(pl.exceptions.PolarsError, pl.exceptions.PanicException):
        table = _regular(block.text)
        if table is not None and len(table) == len(lines):
            return Table(with_clean_names(table), (Origin("line", lines),)), None
    return _line_by_line(block)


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
    if colons != np.count_nonzero(np.frombuffer(text, np.uint8) == ord(":")):
        return None
    typed = table.cast(dict(whole))  # type: ignore[arg-type]
    return typed if all(typed[name].cast(pl.String).equals(table[name]) for name in whole) else None


def _line_by_line(block: Block) -> tuple[Table, InputError | None]:
    objects, fault = {}, None
    for line, text in enumerate(block.text.split(b"\n"), block.line):
        if not text.strip():
            continue
        try:
            objects[line] = _object(text)
        except (ValueError, RecursionError) as error:
            problem = f"it is not a JSON object ({getattr(error, 'msg', error)})."
            fault = PlaceError(f"line {line}", f"{problem} Write one whole object on each line.")
            break
    keys = dict.fromkeys(key for each in objects.values() for key in each)
    most = min(MAX_COLUMNS, CELLS_PER_BYTE * len(block.text) // max(len(objects), 1) + 1000)
    check_width(len(keys), most, "keys")
    table = pl.DataFrame(
        {key: _column([each.get(key) for each in objects.values()]) for key in keys}
    )
    table = with_clean_names(table) if keys else pl.DataFrame([{}] * len(objects))
    return Table(table, (Origin("line", np.fromiter(objects, np.intp)),)), fault


def _object(text: bytes) -> dict[str, Any]:
    value = json.loads(text.decode())
    if not isinstance(value, dict):
        raise ValueError("it does not start with {")
    if b"\\ud" in text.lower():
        json.dumps(value, ensure_ascii=False).encode()  # half a surrogate pair is no text
    return value


def _column(values: list[Any]) -> pl.Series:
    """Values of one type keep it. A mix becomes text."""
    kinds = {type(value) for value in values if value is not None}
    with suppress(TypeError, ValueError, OverflowError, pl.exceptions.PolarsError):
        if kinds == {int, float} and all(v == float(v) for v in values if type(v) is int):
            return pl.Series(values, dtype=pl.Float64)
        if kinds == {list} and all(isinstance(n, int | float) for v in values for n in v or ()):
            return pl.Series(values, dtype=pl.List(pl.Float64))
        if len(kinds) <= 1 and not kinds & {list, dict}:
            return pl.Series(values)
    spelt = partial(json.dumps, ensure_ascii=False)
    return pl.Series([v if v is None or isinstance(v, str) else spelt(v) for v in values])
