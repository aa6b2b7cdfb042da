"""The predictions that the command keeps for its table."""

import zlib
from collections.abc import Iterator, Sequence

import numpy as np

from bordercase.schema.classes import Name
from bordercase.stream.learner.run import PredictionCodes

# The journal is compressed in blocks of 131,072 rows, so that a save compresses only the last.
BLOCK_BYTES = 3 * 2 * 2**17


class Journal:
    """Every row's label and two predictions, so that a rerun's table is whole.

    They are three 16-bit class numbers a row, as one zlib stream after another. A label that
    came late is kept in `late` with its row's number, as two 64-bit numbers.
    """

    def __init__(
        self, first: int, classes: Sequence[Name], stored: bytes = b"", late: bytes = b""
    ) -> None:
        self.late = bytearray(late)
        self.classes = classes  # the stream's own list, which grows
        self.first, self._compressed, self._last_block = first, bytearray(stored), bytearray()

    def append(self, table: PredictionCodes) -> None:
        self._last_block += np.column_stack([table.labels, table.answers]).astype("<i2").tobytes()
        self.late += table.late.astype("<i8").tobytes()
        if len(self._last_block) >= BLOCK_BYTES:
            self._compressed += zlib.compress(self._last_block, 1)
            self._last_block.clear()

    def to_bytes(self) -> bytes:
        return bytes(self._compressed) + zlib.compress(self._last_block, 1)

    def __iter__(self) -> Iterator[PredictionCodes]:
        """At least one block, though it may be empty."""
        first, rest = self.first, self.to_bytes()
        late = np.frombuffer(bytes(self.late), "<i8").reshape(-1, 2)
        while rest:
            block = zlib.decompressobj()
            codes = np.frombuffer(block.decompress(rest), "<i2").reshape(-1, 3)
            yield PredictionCodes(first, codes[:, 0], codes[:, 1:], self.classes, late)
            first, rest = first + len(codes), block.unused_data
