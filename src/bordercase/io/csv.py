"""Reading CSV and TSV.

Polars parses a file block by block. It pads a short row in silence, misreads loose quotes and
cannot name a line, so its result is kept only if counts show that neither has happened. Any
other block goes to the standard `csv` module, which is slower and gives one record at a time.
"""

import csv
import io
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import chain, islice
from typing import NamedTuple, TypeAlias

import numpy as np
import polars as pl

from bordercase.base.arrays import Ints
from bordercase.base.errors import PlaceError
from bordercase.base.formatting import counted
from bordercase.base.limits import MAX_CELL_BYTES
from bordercase.io.csv_writing import unescaped
from bordercase.io.table import FIRST_ROWS, Origin, Table, check_header, column_names
from bordercase.io.text import NEWLINE, Block, check_length, count_byte, count_lines, not_text

# In the order of preference: a name holds a comma more often than a tab.
SEPARATORS = "\t;,|"
# Before the separator is known: the header and the first row, and what their cells hold.
RECORD = rb'(?:(?<![^\t;,|\n]) *+"(?:[^"]++|"")*+"|[^\n])*+\n'
HEADER_AND_ROW = re.compile(rb'(%b)(?:(?:[ \t;,|"]*+\n)*+(%b))?' % (RECORD, RECORD))
CONTENTS = re.compile(rb'(?<![^\t;,|]) *+"(?:[^"]++|"")*+"|[^\t;,|]')
EXCEL_SEPARATOR_LINE = re.compile(rb'(?i)"?sep=."?[ \t;,|]*\n')

QUOTE = ord('"')
QUOTED_CELL = re.compile(r' *"((?:[^"]++|"")*+)" *')
TYPED_NUMBER = re.compile(r" *[+-]?(\d*+[.,])?\d++([eE][+-]?\d+)? *%? *")


# Given a table's first rows, names the columns to parse as numbers at once. Kept as text to the
# end, many scores would take several times the memory.
Numeric: TypeAlias = Callable[[Table], Sequence[str]]


class CsvRecord(NamedTuple):
    """A row of the file, or its header. It spans several lines if a quoted cell does."""

    line: int
    text: str  # without the last line's end
    cells: list[str]

    @property
    def last_line(self) -> int:
        return self.line + self.text.count("\n")


@dataclass(frozen=True)
class CsvHeader:
    """What the top of a file says about all its rows."""

    names: list[str]
    separator: str
    line: int
    numeric: frozenset[str] = frozenset()

    def schema(self, numeric: bool = False) -> dict[str, type[pl.DataType]]:
        floats = self.numeric if numeric else ()
        return {name: pl.Float64 if name in floats else pl.String for name in self.names}

    def part(self, cells: pl.DataFrame, lines: range | Ints) -> Table:
        """A numeric column with a bad cell stays text, so that an error can quote the cell."""
        origins = (Origin("line", lines),)
        part = Table(unescaped(cells), origins, f"line {self.line}", self.separator == ";")
        if not self.numeric:
            return part
        unparsed = self.numeric.intersection(part.table.select(pl.selectors.string()).columns)
        numbers = [column for column in map(part.as_numbers, unparsed) if not column.has_nulls()]
        return replace(part, table=part.table.with_columns(numbers))


def csv_parts(blocks: Iterator[Block], numeric: Numeric | None = None) -> Iterator[Table]:
    """The rows below the header. All rows before a faulty line come before its error."""
    header, below = _read_header(blocks)
    yield header.part(pl.DataFrame(schema=header.schema()), range(0))
    if numeric:
        top = b"".join(islice(io.BytesIO(below.text), FIRST_ROWS))
        head, _, _ = _parse_by_record(Block(top, below.line), header)
        if len(head.table):
            header = replace(header, numeric=frozenset(numeric(head)))
    blocks = chain([below], blocks)
    rest = Block(b"", 0)  # a row whose quoted cell goes on in the next block
    for block in blocks if len(header.names) > 1 else _without_blank_end(blocks):
        rest = rest.followed_by(block)
        closed, unclosed = rest.split(_end_of_closed_quotes(rest.text))
        if part := _parse_with_polars(closed, header):
            yield part
            rest = unclosed
        if rest.text:
            part, rest, fault = _parse_by_record(rest, header)
            yield part
            if fault:
                raise fault
            check_length(len(rest.text), rest.line)
    if rest.text:
        raise _open_quote(rest.line)


def _read_header(blocks: Iterator[Block]) -> tuple[CsvHeader, Block]:
    """The header, and the lines below it that have been read with it."""
    top = next(blocks)
    if b"\0" in top.first_line:
        raise not_text(top.line)
    if EXCEL_SEPARATOR_LINE.match(top.text):
        raise _no_header(top, "Excel's note of the separator")
    if count_lines(top.text) == 1:  # a pipe gave the header alone
        top = top.followed_by(next(blocks, Block(b"", 0)))
    separator = _find_separator(top)
    while not (record := next(_records(top, separator), None)):
        check_length(len(top.text), top.line)
        if not (block := next(blocks, None)):
            raise _open_quote(top.line)
        top = top.followed_by(block)
    cells = _cells_as_typed(record, separator)
    check_header(cells, f"line {top.line}")
    _, below = top.split(len(record.text.encode()) + 1)
    return CsvHeader(column_names(cells), separator, top.line), below


def _find_separator(top: Block) -> str:
    """The sniffer is shown the header and the first row, without what their cells hold."""
    found = HEADER_AND_ROW.match(top.text)
    assert found
    header, row = (CONTENTS.sub(b"", record or found[1]).decode() for record in found.groups())
    # A header may start with #, as NumPy's does. Then a row of as many cells follows it.
    fits = header == row or any(header.count(each) == row.count(each) for each in header)
    if top.text.lstrip(b' "').startswith(b"#") and (not fits or found[0].count(b"\n# ")):
        raise _no_header(top, "a comment")
    if not header:  # one column, and nothing to separate
        return ","
    sniffer = csv.Sniffer()
    sniffer.preferred = list(SEPARATORS)
    try:
        return sniffer.sniff(f"{header}\n{row if len(set(header)) > 1 else header}").delimiter
    except csv.Error:
        raise PlaceError(
            f"line {top.line + count_lines(top.text[: found.start(2)])}",
            f"no separator gives it as many cells as the header has. Give it a cell for each "
            f"column, and put quotes around any that holds a separator. If line {top.line} is a "
            "title, delete it.",
        ) from None


def _without_blank_end(blocks: Iterator[Block]) -> Iterator[Block]:
    """For one column, where a blank line is an empty cell only if a filled one follows."""
    blank = Block(b"", 0)
    for block in blocks:
        if size := len(block.text.rstrip()):
            filled, after = block.split(block.text.index(b"\n", size) + 1)
            yield blank.followed_by(filled)
            blank = after
        else:
            blank = blank.followed_by(block)
            check_length(len(blank.text), blank.line)


def _end_of_closed_quotes(text: bytes) -> int:
    """The last end of a line that has an even number of quotes before it."""
    end, quotes = len(text), count_byte(text, QUOTE)
    while quotes % 2:
        start = text.rfind(b"\n", 0, end - 1) + 1
        quotes, end = quotes - text.count(b'"', start, end), start
    return end


def _parse_with_polars(block: Block, header: CsvHeader) -> Table | None:
    """The block's rows, if all are complete, none is blank, and every quote is a regular one."""
    text, separator = block.text, header.separator
    if not 0 < len(text) <= MAX_CELL_BYTES or not _has_regular_quotes(text, separator):
        return None
    if (cells := _read_cells(text, header)) is None or _has_blank_row(cells):
        return None
    lines = range(block.line, block.line + cells.height)
    more_lines = count_lines(text) - cells.height
    if not more_lines and not cells[header.names[-1]].has_nulls():  # a padded row would have one
        return header.part(cells, lines)
    # Any separators and ends of lines beyond those between the cells must stand inside them.
    # Polars refuses a row with too many cells, so a padded row shows as a separator too few.
    more_separators = count_byte(text, ord(separator)) - cells.height * (cells.width - 1)
    if QUOTE not in text:
        return None if more_separators or more_lines else header.part(cells, lines)
    separators = _count_in_rows(cells, separator)
    if separators.sum() != more_separators:
        return None
    if not more_lines:
        return header.part(cells, lines)
    breaks = _count_in_rows(cells, "\n")
    suspects = cells.filter((breaks > 0) & (separators >= cells.width - 1))
    rows = suspects.cast(pl.String).fill_null("").iter_rows()
    if breaks.sum() != more_lines or any(_holds_other_rows(row, separator) for row in rows):
        return None
    return header.part(cells, np.arange(lines.start, lines.stop) + breaks.cumsum() - breaks)


def _has_regular_quotes(text: bytes, separator: str) -> bool:
    """Whether each of an even number of quotes opens a cell, closes one, or is doubled in one."""
    data = np.frombuffer(text, np.uint8)
    quotes = np.flatnonzero(data == QUOTE)
    # The text ends with a line's end, which index -1 also puts before its first byte.
    neighbours = data[quotes[::2] - 1].tobytes() + data[quotes[1::2] + 1].tobytes()
    return not neighbours.translate(None, delete=bytes([ord(separator), NEWLINE, QUOTE]))


def _read_cells(text: bytes, header: CsvHeader) -> pl.DataFrame | None:
    """With plain numbers parsed, or else all as text. None if a row has too many cells."""
    # Polars would take a text that starts with x^ for a compressed one.
    skipped = int(text.startswith(b"x"))
    for numeric in (True, False) if header.numeric else (False,):
        with suppress(pl.exceptions.PolarsError):
            return pl.scan_csv(
                b"\n" * skipped + text,
                has_header=False,
                separator=header.separator,
                schema=header.schema(numeric),
                skip_lines=skipped,
            ).collect(engine="in-memory")
    return None


def _has_blank_row(cells: pl.DataFrame) -> bool:
    blank = pl.Series([True])
    for name in cells.columns:
        column = cells[name]
        if column.dtype == pl.String:
            blank &= (column.str.strip_chars_start() == "") | column.is_null()
        else:
            blank &= column.is_null()
        if not blank.any():  # nearly always after the first column
            return False
    return True


def _count_in_rows(cells: pl.DataFrame, character: str) -> Ints:
    counts = pl.selectors.string().as_expr().str.count_matches(character, literal=True)
    total = cells.select(pl.sum_horizontal(pl.repeat(0, pl.len()), counts))
    return total.to_series().to_numpy().astype(np.intp)


def _parse_by_record(block: Block, header: CsvHeader) -> tuple[Table, Block, PlaceError | None]:
    """The rows up to the first fault, the lines of a last row that is still open, and the fault."""
    rows, lines, size, fault = [], [], 0, None
    try:
        for record in _records(block, header.separator):
            if row := _checked_row(record, header):
                rows.append([cell or None for cell in row])
                lines.append(record.line)
            size += len(record.text.encode()) + 1
    except PlaceError as error:
        fault = error
    cells = pl.DataFrame(rows, header.schema(), orient="row")
    return header.part(cells, np.array(lines, np.intp)), block.split(size)[1], fault


def _records(block: Block, separator: str) -> Iterator[CsvRecord]:
    """The block's records, without a last one whose quote is still open."""
    csv.field_size_limit(2**31 - 1)  # its default is far below ours, which is checked on the row
    lines = io.StringIO(block.text.decode()).readlines()
    # The blank line that is added ends up in the open record, if there is one.
    reader = csv.reader([*lines, "\n"], delimiter=separator, skipinitialspace=True)
    start = 0
    for cells in reader:
        if reader.line_num <= len(lines):
            yield CsvRecord(block.line + start, "".join(lines[start : reader.line_num])[:-1], cells)
        start = reader.line_num


def _checked_row(record: CsvRecord, header: CsvHeader) -> list[str] | None:
    """The record's cells, one for each column. A blank record is no row."""
    cells, width = _cells_as_typed(record, header.separator), len(header.names)
    if width == 1 and TYPED_NUMBER.fullmatch(record.text):  # its comma is a decimal one
        return [record.text]
    if not "".join(cells).strip():
        return [""] if width == 1 else None
    if len(cells) != width:
        raise _wrong_width(record, header)
    if "\n" in record.text:
        check_length(len(record.text.encode()), record.line)
        if _holds_other_rows(cells, header.separator):
            raise PlaceError(
                f"line {record.line}",
                f"a quote opens here and closes on line {record.last_line}, but each of these "
                "lines looks like a row of its own. If they are, put quotes around the cells "
                'that hold a quote, and write it as "". If not, save the table as Parquet.',
            )
    return cells


def _cells_as_typed(record: CsvRecord, separator: str) -> list[str]:
    """The `csv` module drops the quotes of `"Fine" film`, which are part of the text."""
    if '"' not in record.text:
        return record.cells
    pieces, cells = iter(record.text.split(separator)), []
    for cell in record.cells:
        typed = separator.join(islice(pieces, cell.count(separator) + 1))
        quoted = QUOTED_CELL.fullmatch(typed)
        if not quoted and "\n" in typed:  # it ran on to a quote that opens another cell
            raise _open_quote(record.line)
        cells.append(quoted[1].replace('""', '"') if quoted else typed)
    return cells


def _holds_other_rows(cells: Sequence[str], separator: str) -> bool:
    """Whether a row of several lines is rather several rows, which two stray quotes have joined.

    Each line then has a cell for every column. A text's commas may do that by chance, so the
    lines must also have numbers in most of the columns where the row has. Texts seldom hold tabs.
    """
    rows = [line.split(separator) for line in separator.join(cells).split("\n") if line.strip()]
    if len(cells) < 2 or len(rows) < 2 or any(len(row) != len(cells) for row in rows):
        return False
    numeric = [n for n, cell in enumerate(cells) if TYPED_NUMBER.fullmatch(cell)]
    alike = [n for n in numeric if all(TYPED_NUMBER.fullmatch(row[n]) for row in rows)]
    return separator == "\t" or 2 * len(alike) > len(numeric)


def _no_header(top: Block, what: str) -> PlaceError:
    text = top.first_line.decode()[:60]
    return PlaceError(f"line {top.line}", f"{text!r} is {what}, not a header. Delete that line.")


def _open_quote(line: int) -> PlaceError:
    return PlaceError(
        f"line {line}", 'a quote is not closed. Close it, and write a quote inside as "".'
    )


def _wrong_width(record: CsvRecord, header: CsvHeader) -> PlaceError:
    cells, names, separator = len(record.cells), header.names, header.separator
    problem = f"it has {counted(cells, 'cell')}, but the header has {len(names):,}."
    if record.last_line > record.line:
        problem += f" A quote in it runs on to line {record.last_line}."
    if cells < len(names):
        remedy = f"Fill in the row from column {names[cells]} on, or delete it."
        remedy += f" Cells are split at {separator!r}."
    else:
        remedy = f"Put quotes around any cell that holds {separator!r}."
    if cells > len(names) + 1 or len(names) == 1:
        remedy += f" If line {header.line}, {names[0][:60]!r}, is a title, delete it."
    return PlaceError(f"line {record.line}", f"{problem} {remedy}")
