"""Every row's label and predictions, at a byte or so a row, so that a rerun's table is whole."""

import zlib
from collections.abc import Iterator, Sequence

import numpy as np

from bordercase.schema.classes import Name
from bordercase.stream.run import Table

BLOCK_BYTES = 3 * 2 * 2**17


class Journal:
    """Three 16-bit class numbers a row, as one zlib stream after another."""

    def __init__(self, first: int, classes: Sequence[Name], stored: bytes = b"") -> None:
        self.classes = classes  # the stream's own list, which grows
        self.first, self._closed, self._open = first, bytearray(stored), bytearray()

    def append(self, table: Table) -> None:
        self._open += np.column_stack([table.labels, table.answers]).astype("<i2").tobytes()
        if len(self._open) >= BLOCK_BYTES:
            self._closed += zlib.compress(self._open, 1)
            self._open.clear()

    def to_bytes(self) -> bytes:
        return bytes(self._closed) + zlib.compress(self._open, 1)

    def __iter__(self) -> Iterator[Table]:
        """At least one, though it may be empty."""
        first, rest = self.first, self.to_bytes()
        while rest:
            block = zlib.decompressobj()
            codes = np.frombuffer(block.decompress(rest), "<i2").reshape(-1, 3)
            yield Table(first, codes[:, 0], codes[:, 1:], self.classes)
            first, rest = first + len(codes), block.unused_data
