"""Where a CSV file's records end, and how many cells each has.

Polars parses the cells, but it pads a short record in silence and cannot name a line.
"""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from bordercase.data.arrays import Array, Ints, Mask
from bordercase.data.errors import PlaceError
from bordercase.data.files.text import NEWLINE, Block, check_length, count_lines

QUOTE = ord('"')
QUOTED = rb'"(?:[^"]++|"")*+'  # without the closing quote


@dataclass(frozen=True)
class Records:
    """Whole records, in which every quote opens a cell, closes one, or is doubled inside one."""

    text: bytes
    line: int
    separator: str

    @cached_property
    def bounds(self) -> Ints:
        """Where each record starts, and where the last one ends."""
        return np.concatenate([[0], self._outside_quotes(NEWLINE) + 1])

    def lines(self) -> Ints:
        if self._quoted is None:
            return self.line + np.arange(len(self.bounds) - 1)
        return self.line + np.searchsorted(np.flatnonzero(self._bytes == NEWLINE), self.bounds[:-1])

    def widths(self) -> Ints:
        return np.diff(np.searchsorted(self._outside_quotes(ord(self.separator)), self.bounds)) + 1

    def blank(self) -> Mask:
        """Which records hold only spaces, separators and empty quotes."""
        filler = np.zeros(256, bool)
        filler[list(f' \t\n"{self.separator}'.encode())] = True
        starts = self.bounds[:-1]
        may_be: Mask = filler[self._bytes[starts]]
        for step in (1, 2):  # a glance at both ends clears nearly every record
            may_be &= filler[self._bytes[np.maximum(self.bounds[1:] - 1 - step, starts)]]
        return np.logical_and.reduceat(filler[self._bytes], starts) if may_be.any() else may_be

    def only(self, kept: Mask) -> bytes:
        if kept.all():
            return self.text
        return self._bytes[np.repeat(kept, np.diff(self.bounds))].tobytes()

    @property
    def _bytes(self) -> Array:
        return np.frombuffer(self.text, np.uint8)

    @cached_property
    def _quoted(self) -> Mask | None:
        if QUOTE not in self.text:
            return None
        runs = np.diff(np.flatnonzero(self._bytes == QUOTE), prepend=0, append=len(self.text))
        return np.repeat(np.arange(len(runs)) % 2 == 1, runs)

    def _outside_quotes(self, byte: int) -> Ints:
        found = self._bytes == byte
        return np.flatnonzero(found if self._quoted is None else found > self._quoted)


def whole_records(blocks: Iterable[Block], separator: str) -> Iterator[Records]:
    """The blocks, cut again so that no quoted cell lies in two."""
    rest, line = b"", 0
    for block in blocks:
        text, line = rest + block.text, line if rest else block.line
        text, opened = _regular(text, separator)
        records = Records(text[:opened], line, separator)
        end = len(text) if opened == len(text) else int(records.bounds[-1])
        if end:
            if len(text) > len(block.text):
                check_length(int(records.bounds[1]), line)
            yield records if end == len(text) else Records(text[:end], line, separator)
        if rest := text[end:]:
            line += count_lines(text[:end])
            if not re.fullmatch(b" *" + QUOTED, text[opened:]):
                break
            check_length(len(rest), line)
    if rest:
        raise PlaceError(
            f"line {line}", 'a quote is not closed. Close it, and write a quote inside as "".'
        )


def _regular(text: bytes, separator: str) -> tuple[bytes, int]:
    """The text with regular quotes, and where a cell starts that is not closed (else the end)."""
    if QUOTE not in text:
        return text, len(text)
    data = np.frombuffer(text, np.uint8)
    quotes = np.flatnonzero(data == QUOTE)
    before, after = data[quotes[::2] - 1], data[quotes[1::2] + 1]
    if np.isin(np.concatenate([before, after]), [NEWLINE, QUOTE, ord(separator)]).all():
        still_open = len(quotes) % 2
        return text, int(quotes[::2][before != QUOTE][-1]) if still_open else len(text)

    unclosed = b""

    def mended(cell: re.Match[bytes]) -> bytes:
        nonlocal unclosed
        unclosed = cell["unclosed"] or b""
        return cell["padded"] or unclosed or b'"' + cell[0].replace(b'"', b'""') + b'"'

    ends = separator.encode() + b"\n"
    cells = (
        rb'(?<![^%b])(?: *+(?P<padded>%b") *+(?=[%b])' % (ends, QUOTED, ends)
        + rb'|(?P<unclosed> *+"(?:[^"\n]++|"")*+\n.*)'
        + rb'|[^"%b]*+"[^%b]*+)' % (ends, ends)  # a quote that is part of the text, as in 5" disk
    )
    text = re.sub(cells, mended, text, flags=re.DOTALL)
    return text, len(text) - len(unclosed)
