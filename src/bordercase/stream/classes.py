"""The classes of a stream, numbered as they appear."""

import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import cached_property
from typing import Any

import numpy as np

from bordercase.base.arrays import Ints
from bordercase.base.errors import InputError, RowError
from bordercase.base.spelling import composed
from bordercase.schema.classes import MISSING, Name, plain
from bordercase.stream.kernels.base import MAX_CLASSES
from bordercase.stream.shapes import as_column

WHOLE = re.compile(r"(-?\d+)\.0+")
TRUTHS = {"true": "1", "false": "0"}


def spelling(value: Name) -> str:
    """What makes two labels or categories the same: 1.0 and True are 1; accents are composed."""
    text = composed(str(value))
    return whole[1] if (whole := WHOLE.fullmatch(text)) else TRUTHS.get(text.lower(), text)


def single(value: Any) -> Name | None:
    """A label or a category as a plain value; None if it is missing."""
    if isinstance(value, list | dict | set) or getattr(value, "ndim", 0) > 0:
        raise InputError(f"{value!r:.40} is several values, where one is needed.")
    name = plain(value.item() if hasattr(value, "detach") else value)
    return None if name == "" else name


class Classes:
    def __init__(self, names: Iterable[Name] = ()) -> None:
        self.names = list(names)

    @cached_property
    def _codes(self) -> dict[str, int]:
        return {spelling(name): code for code, name in enumerate(self.names)}

    def name_of(self, code: int) -> Name | None:
        return None if code < 0 else self.names[code]

    def known(self, label: Any) -> int | None:
        """A shortcut for a label that is spelt just as its class is."""
        return self._codes.get(str(label)) if isinstance(label, str | int | np.integer) else None

    def code_of(self, label: Any) -> int:
        name = single(label)
        if name is None:
            return MISSING
        key = spelling(name)
        if key not in self._codes:
            if len(self.names) == MAX_CLASSES:
                raise InputError(
                    f"{name!r} would be class number {MAX_CLASSES + 1:,}, past the limit. "
                    "Are the labels measurements or ids, and not classes?"
                )
            self._codes[key] = len(self.names)
            self.names.append(name)
        return self._codes[key]

    def codes_of(self, labels: Any, rows: int) -> Ints:
        """No labels at all are all MISSING."""
        if labels is None:
            return np.full(rows, MISSING, np.int32)
        column = as_column(labels)
        if len(column) != rows:
            raise InputError(f"There are {len(column):,} labels for {rows:,} rows.")
        if isinstance(column, list):
            known: dict[Any, int] = {}
            return np.array([self._cached(v, known, i) for i, v in enumerate(column)], np.int32)
        distinct, first, inverse = np.unique(column, return_index=True, return_inverse=True)
        codes = np.empty(len(distinct), np.int32)
        for at in np.argsort(first):
            codes[at] = self._cached(distinct[at], {}, first[at])
        return codes[inverse]

    @contextmanager
    def unless_refused(self) -> Iterator[None]:
        """Classes that appear inside are forgotten again if it ends in an error."""
        count = len(self.names)
        try:
            yield
        except InputError:
            del self.names[count:]
            vars(self).pop("_codes", None)
            raise

    def _cached(self, label: Any, known: dict[Any, int], row: int) -> int:
        if type(label) in (str, int) and label in known:
            return known[label]
        try:
            code = self.code_of(label)
        except InputError as error:
            raise RowError(row, str(error), "label") from None
        if type(label) in (str, int):
            known[label] = code
        return code
