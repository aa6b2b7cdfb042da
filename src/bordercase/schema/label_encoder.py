"""Classes that are not known in advance, numbered as their labels appear."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import cached_property
from typing import Any

import numpy as np

from bordercase.base.arrays import Ints
from bordercase.base.errors import InputError, RowError
from bordercase.schema.classes import MISSING, Name, label_key
from bordercase.schema.values import as_column, as_value

MAX_STREAM_CLASSES = 10_000


class LabelEncoder:
    """A class is named as its first label was spelt, and its code never changes."""

    def __init__(self, names: Iterable[Name] = ()) -> None:
        self.names = list(names)

    @cached_property
    def _codes(self) -> dict[str, int]:
        return {label_key(name): code for code, name in enumerate(self.names)}

    def name_of(self, code: int) -> Name | None:
        return None if code < 0 else self.names[code]

    def lookup(self, label: Any) -> int | None:
        """A shortcut for a label that is spelt as the key of a known class, or is None."""
        if label is None:
            return MISSING
        return self._codes.get(str(label)) if isinstance(label, (str, int, np.integer)) else None

    def encode_one(self, label: Any) -> int:
        """The label's code, or MISSING. A new label becomes a class."""
        if (code := self.lookup(label)) is not None:
            return code
        if (name := as_value(label)) is None:
            return MISSING
        if (key := label_key(name)) not in self._codes:
            if len(self.names) == MAX_STREAM_CLASSES:
                raise InputError(
                    f"{name!r} would be class number {MAX_STREAM_CLASSES + 1:,}, past the limit. "
                    "Are the labels measurements or ids, and not classes?"
                )
            self._codes[key] = len(self.names)
            self.names.append(name)
        return self._codes[key]

    def encode(self, labels: Any, rows: int) -> Ints:
        """The codes of a column. With None for `labels`, all are MISSING."""
        if labels is None:
            return np.full(rows, MISSING, np.int32)
        column = as_column(labels)
        if len(column) != rows:
            raise InputError(f"There are {len(column):,} labels for {rows:,} rows.")
        if isinstance(column, list):
            return self._encode_rows(column, range(rows))
        _, first_rows, inverse = np.unique(column, return_index=True, return_inverse=True)
        order = np.argsort(first_rows)
        codes = self._encode_rows(column[first_rows[order]], first_rows[order])
        return codes[np.argsort(order)][inverse]

    @contextmanager
    def undone_on_error(self) -> Iterator[None]:
        """Classes that appear inside are forgotten again if it ends in bad input."""
        count = len(self.names)
        try:
            yield
        except InputError:
            del self.names[count:]
            vars(self).pop("_codes", None)
            raise

    def _encode_rows(self, labels: Iterable[Any], rows: Iterable[int]) -> Ints:
        codes = []
        for label, row in zip(labels, rows, strict=True):
            try:
                codes.append(self.encode_one(label))
            except InputError as error:
                raise RowError(row, str(error), "label") from None
        return np.array(codes, np.int32)
