"""Where a CSV file's records end, and how many cells each has.

Polars parses the cells, but it pads a short record in silence and cannot name a line.
"""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from bordercase.base.arrays import Array, Ints, Mask
from bordercase.base.errors import PlaceError
from bordercase.io.bits import (
    bits_of,
    count_before,
    count_where,
    following,
    odd_so_far,
    places_of,
)
from bordercase.io.text import NEWLINE, Block, check_length, count_lines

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
        return np.concatenate([[0], places_of(self._unquoted(self._newlines)) + 1])

    def lines(self) -> Ints:
        return self.line + count_before(self._newlines, self.bounds[:-1])

    def widths(self) -> Ints:
        return np.diff(count_before(self._unquoted(self._separators), self.bounds)) + 1

    def separators(self) -> int:
        if not self.has_quotes:
            return count_where(self.text, np.equal, ord(self.separator))
        return int(np.bitwise_count(self._unquoted(self._separators)).sum())

    def end(self) -> int:
        """Where the last whole record ends."""
        is_open = self.has_quotes and np.bitwise_count(self._quotes).sum() % 2
        return int(self.bounds[-1]) if is_open or self.text[-1:] != b"\n" else len(self.text)

    def regular(self) -> bool:
        """Whether the quotes are as the class needs them, save that the last may be open."""
        if not self.has_quotes:
            return True
        edges = self._quotes | self._newlines | self._separators
        opening, closing = self._quotes & self._quoted, self._quotes & ~self._quoted
        return not ((following(~edges) & opening) | (following(closing) & ~edges)).any()

    def blank(self) -> Mask:
        """Which records hold only spaces, separators and empty quotes."""
        filler = np.zeros(256, bool)
        filler[list(f' \t\n"{self.separator}'.encode())] = True
        starts = self.bounds[:-1]
        may_be: Mask = filler[self._bytes[starts]]
        if may_be.any():  # a glance at both ends clears nearly every record
            for step in (2, 3):
                may_be &= filler[self._bytes[np.maximum(self.bounds[1:] - step, starts)]]
        return np.logical_and.reduceat(filler[self._bytes], starts) if may_be.any() else may_be

    def only(self, kept: Mask) -> bytes:
        if kept.all():
            return self.text
        return self._bytes[np.repeat(kept, np.diff(self.bounds))].tobytes()

    @property
    def _bytes(self) -> Array:
        return np.frombuffer(self.text, np.uint8)

    @cached_property
    def has_quotes(self) -> bool:
        return QUOTE in self.text

    @cached_property
    def _newlines(self) -> Array:
        return bits_of(self.text, NEWLINE)

    @cached_property
    def _separators(self) -> Array:
        return bits_of(self.text, ord(self.separator))

    @cached_property
    def _quotes(self) -> Array:
        return bits_of(self.text, QUOTE)

    @cached_property
    def _quoted(self) -> Array:
        return odd_so_far(self._quotes)

    def _unquoted(self, bits: Array) -> Array:
        return bits & ~self._quoted if self.has_quotes else bits


def whole_records(blocks: Iterable[Block], separator: str) -> Iterator[Records]:
    """The blocks, cut again so that no quoted cell lies in two."""
    rest, line = b"", 0
    for block in blocks:
        text, line = rest + block.text, line if rest else block.line
        records, broken = Records(text, line, separator), False
        if not records.regular():
            text, unclosed = _mended(text, separator)
            records = Records(text[: len(text) - len(unclosed)], line, separator)
            broken = bool(unclosed) and not re.fullmatch(b" *" + QUOTED, unclosed)
        end = records.end()
        if end:
            if len(text) > len(block.text):
                check_length(int(records.bounds[1]), line)
            yield records if end == len(text) else Records(text[:end], line, separator)
        if rest := text[end:]:
            line += count_lines(text[:end])
            if broken:
                break
            check_length(len(rest), line)
    if rest:
        raise PlaceError(
            f"line {line}", 'a quote is not closed. Close it, and write a quote inside as "".'
        )


def _mended(text: bytes, separator: str) -> tuple[bytes, bytes]:
    """The text with regular quotes, and its end from any cell that is not closed."""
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
    return text, unclosed
