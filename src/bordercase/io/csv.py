"""CSV and TSV."""

import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain
from typing import Any, TypeAlias

import numpy as np
import polars as pl

from bordercase.base.errors import InputError, PlaceError
from bordercase.base.formatting import counted
from bordercase.base.limits import MAX_COLUMNS, check_width
from bordercase.io.bits import count_where
from bordercase.io.escaped import unescaped
from bordercase.io.records import QUOTE, Records, whole_records
from bordercase.io.separator import sniffed
from bordercase.io.table import Origin, Table, check_header, column_names
from bordercase.io.text import Block, Job, count_lines, not_text

# The rows from which it is decided what the columns hold.
PROBE_ROWS = 1000

# Given a table's first rows, names columns to parse as numbers at once, which is faster.
Numeric: TypeAlias = Callable[[Table], Sequence[str]]


def delimited_jobs(blocks: Iterator[Block], numeric: Numeric | None) -> Iterator[Job]:
    """A job for each block. The first block starts with the header."""
    first = next(blocks)
    if count_lines(first.text) == 1:  # a pipe gave the header alone
        first = Block(first.text + next(blocks, Block(b"", 0)).text, first.line)
    if b"\0" in first.text[: first.text.index(b"\n") + 1]:
        raise not_text(first.line)
    separator = sniffed(first)
    batches = whole_records(chain([first], blocks), separator)
    top = next(batches)
    header, body = top.text[: top.bounds[1]], top.text[top.bounds[1] :]
    parser = _Parser.of(Records(header, top.line, separator))
    below = Records(body, top.line + count_lines(header), separator)
    if numeric:
        parser = parser.with_numbers(below, numeric)
    batches = chain([below], batches)
    for records in batches if len(parser.names) > 1 else _without_blank_end(batches):
        yield partial(parser.parse, records)


@dataclass(frozen=True)
class _Parser:
    """What the top of a file says about all its records."""

    names: list[str]
    separator: str
    place: str
    numeric: Sequence[str] = ()
    decimal_comma: bool = False

    @staticmethod
    def of(header: Records) -> "_Parser":
        width, place = int(header.widths()[0]), f"line {header.line}"
        check_width(width, MAX_COLUMNS, "columns")
        cells = _read(header.text, header.separator, infer_schema=False).row(0)
        check_header(cells, place)
        return _Parser(column_names(cells), header.separator, place)

    def with_numbers(self, records: Records, numeric: Numeric) -> "_Parser":
        end = records.bounds[: PROBE_ROWS + 1][-1]
        head, _ = self.parse(replace(records, text=records.text[:end]))
        if head.table.is_empty() or not (names := numeric(head)):
            return self
        commas = self.separator == ";" and head.table[names[0]].str.contains(",").any()
        return replace(self, numeric=names, decimal_comma=bool(commas))

    def parse(self, records: Records) -> tuple[Table, InputError | None]:
        width, fault = len(self.names), None
        if width == 1:  # it has no separator, so a comma between digits is a decimal one
            text = re.sub(
                rb"(?m)^ *[+-]?\d+,\d+(?:[eE][+-]?\d+)? *%? *$", rb'"\g<0>"', records.text
            )
            records = replace(records, text=text)
        table = self._with_numbers(records.text)
        if table is not None and (part := self._if_whole(table, records)):
            return part, None
        lines, widths = records.lines(), records.widths()
        # With one column, a blank line is a row with an empty cell.
        kept = ~records.blank() | (width == 1)
        for broken in np.flatnonzero(kept & (widths != width))[:1]:
            fault = self._ragged(int(lines[broken]), int(widths[broken]))
            kept[broken:] = False
        lines = lines[kept]
        unbroken = len(lines) and lines[-1] - lines[0] == len(lines) - 1
        origin = Origin("line", range(lines[0], lines[-1] + 1) if unbroken else lines)
        if table is None or not kept.all():
            return self._parsed(records.only(kept), origin), fault
        return self._part(table, origin, self._unpadded(records, len(table))), None

    def _if_whole(self, table: pl.DataFrame, records: Records) -> Table | None:
        """The part, if mere counts show that each line is a row with all its cells.

        A short row would lack its last cell, and a blank one its numbers. With neither, a long
        row would have a separator too many.
        """
        rows, text = len(table), records.text
        if any(table[name].has_nulls() for name in (self.names[-1], self.numeric[0])):
            return None
        origin = Origin("line", range(records.line, records.line + rows))
        if self._unpadded(records, rows):
            return self._part(table, origin, unpadded=True)
        whole = records.separators() == rows * (table.width - 1) and count_lines(text) == rows
        return self._part(table, origin) if whole else None

    def _unpadded(self, records: Records, rows: int) -> bool:
        """For rows that are not short: whether it is ASCII without a space, a quote or a long row.

        Commas and tabs lie below the digits, so that one count finds them and all of those.
        """
        if records.has_quotes:
            return False
        cells, low = rows * len(self.names), partial(count_where, records.text, np.less_equal)
        if self.separator in ",\t":
            return low(max(ord(self.separator), QUOTE)) == cells
        return low(QUOTE) == rows and records.separators() == cells - rows

    def _part(self, table: pl.DataFrame, origin: Origin, unpadded: bool = False) -> Table:
        return Table(unescaped(table), (origin,), self.place, self.separator == ";", unpadded)

    def _with_numbers(self, text: bytes) -> pl.DataFrame | None:
        if self.numeric and text:
            schema = dict.fromkeys(self.names, pl.String) | dict.fromkeys(self.numeric, pl.Float64)
            with suppress(pl.exceptions.PolarsError):
                return _read(text, self.separator, schema=schema, decimal_comma=self.decimal_comma)
        return None

    def _parsed(self, text: bytes, origin: Origin) -> Table:
        texts = dict.fromkeys(self.names, pl.String)
        table = _read(text, self.separator, schema=texts) if text else pl.DataFrame(schema=texts)
        part = self._part(
            table, origin, self._unpadded(Records(text, 0, self.separator), len(table))
        )
        # A column with a bad cell stays text, so that the cell can be quoted.
        numbers = [
            column for column in map(part.as_numbers, self.numeric) if not column.has_nulls()
        ]
        return replace(part, table=part.table.with_columns(numbers))

    def _ragged(self, line: int, cells: int) -> PlaceError:
        width = len(self.names)
        problem = f"it has {counted(cells, 'cell')}, but the header has {width:,}."
        if cells < width:
            remedy = f"Fill in the row from column {self.names[cells]} on, or delete it."
            remedy += f" Cells are split at {self.separator!r}."
        else:
            remedy = f"Put quotes around any cell that holds {self.separator!r}."
        if cells > width + 1 or width == 1:
            remedy += f" If {self.place}, {self.names[0][:60]!r}, is a title, delete it."
        return PlaceError(f"line {line}", f"{problem} {remedy}")


def _read(text: bytes, separator: str, **options: Any) -> pl.DataFrame:
    # Polars would take a text that starts with x^ for a compressed one.
    skipped = int(text.startswith(b"x"))
    scan = pl.scan_csv(
        b"\n" * skipped + text, has_header=False, separator=separator, skip_lines=skipped, **options
    )
    return scan.collect(engine="in-memory")


def _without_blank_end(batches: Iterator[Records]) -> Iterator[Records]:
    """Blank lines are held back until a filled one follows."""
    held = 0
    for records in batches:
        if filled := records.text.rstrip():
            yield Records(b"\n" * held + filled + b"\n", records.line - held, records.separator)
            held = -1
        held += count_lines(records.text[len(filled) :])
    yield Records(b"", 0, ",")
