"""CSV and TSV."""

import csv
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain
from typing import Any, TypeAlias

import numpy as np
import polars as pl

from bordercase.data.errors import InputError, PlaceError
from bordercase.data.files.records import Records, whole_records
from bordercase.data.files.table import Origin, TableFile, check_header, column_names
from bordercase.data.files.text import Block, Job, count_lines, not_text
from bordercase.data.limits import MAX_COLUMNS, check_width
from bordercase.data.words import counted

# In the order of preference: a name holds a comma more often than a tab.
SEPARATORS = "\t;,|"
# The sniffer's time grows with the square of what it is given.
SNIFFED_BYTES = 2000
# The rows from which it is decided what the columns hold.
PROBE_ROWS = 1000

# Given a table's first rows, names columns to parse as numbers at once, which is faster.
Numeric: TypeAlias = Callable[[TableFile], Sequence[str]]


def delimited_jobs(blocks: Iterator[Block], numeric: Numeric | None) -> Iterator[Job]:
    """A job for each block. The first block starts with the header."""
    first = next(blocks)
    if b"\0" in first.text[: first.text.index(b"\n") + 1]:
        raise not_text(first.line)
    top_line = re.split(rb'^((?:"[^"]*"|[^\n])*)', first.text[:SNIFFED_BYTES], maxsplit=1)[1]
    separator = _sniffed(top_line.decode(errors="ignore"))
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


def _sniffed(header: str) -> str:
    """Only the header is shown to the sniffer: decimal commas and texts below would mislead it."""
    sniffer = csv.Sniffer()
    sniffer.preferred = list(SEPARATORS)
    try:
        return sniffer.sniff(header, SEPARATORS).delimiter
    except csv.Error:  # one column
        return ","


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
        read = partial(pl.read_csv, has_header=False, infer_schema=False)
        cells = read(header.text, separator=header.separator).row(0)
        check_header(cells, place)
        return _Parser(column_names(cells), header.separator, place)

    def with_numbers(self, records: Records, numeric: Numeric) -> "_Parser":
        end = records.bounds[: PROBE_ROWS + 1][-1]
        head, _ = self.parse(replace(records, text=records.text[:end]))
        if head.table.is_empty() or not (names := numeric(head)):
            return self
        commas = self.separator == ";" and head.table[names[0]].str.contains(",").any()
        return replace(self, numeric=names, decimal_comma=bool(commas))

    def parse(self, records: Records) -> tuple[TableFile, InputError | None]:
        width, fault = len(self.names), None
        if width == 1:  # it has no separator, so a comma between digits is a decimal one
            text = re.sub(
                rb"(?m)^ *[+-]?\d+,\d+(?:[eE][+-]?\d+)? *%? *$", rb'"\g<0>"', records.text
            )
            records = replace(records, text=text)
        lines, widths = records.lines(), records.widths()
        # With one column, a blank line is a row with an empty cell.
        kept = ~records.blank() | (width == 1)
        for broken in np.flatnonzero(kept & (widths != width))[:1]:
            fault = self._ragged(int(lines[broken]), int(widths[broken]))
            kept[broken:] = False
        lines = lines[kept]
        unbroken = len(lines) and lines[-1] - lines[0] == len(lines) - 1
        origin = Origin("line", range(lines[0], lines[-1] + 1) if unbroken else lines)
        text, padding = records.only(kept), set(b' \t"') - {ord(self.separator)}
        unpadded = text.isascii() and not any(byte in text for byte in padding)
        part = TableFile(pl.DataFrame(), (origin,), self.place, self.separator == ";", unpadded)
        return self._filled(part, text), fault

    def _filled(self, part: TableFile, text: bytes) -> TableFile:
        texts: dict[str, Any] = dict.fromkeys(self.names, pl.String)
        if not text:
            return replace(part, table=pl.DataFrame(schema=texts))
        read = partial(pl.read_csv, text, has_header=False, separator=self.separator)
        if self.numeric:
            with suppress(pl.exceptions.ComputeError):
                schema = texts | dict.fromkeys(self.numeric, pl.Float64)
                return replace(part, table=read(schema=schema, decimal_comma=self.decimal_comma))
        part = replace(part, table=read(schema=texts))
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


def _without_blank_end(batches: Iterator[Records]) -> Iterator[Records]:
    """Blank lines are held back until a filled one follows."""
    held = 0
    for records in batches:
        if filled := records.text.rstrip():
            yield Records(b"\n" * held + filled + b"\n", records.line - held, records.separator)
            held = -1
        held += count_lines(records.text[len(filled) :])
    yield Records(b"", 0, ",")
