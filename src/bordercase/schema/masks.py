"""Columns that seem to say which rows may be disclosed, and that nobody has said to use.

`build` refuses them, since ignoring one could make a forbidden row a case.
"""

import re
from collections.abc import Callable, Iterable, Mapping
from itertools import islice
from typing import Any

import numpy as np

from bordercase.base.spelling import GAPS
from bordercase.base.tensors import is_loaded
from bordercase.schema.classes import as_number
from bordercase.schema.column_names import mentions_sharing, nearly_shareable
from bordercase.schema.values import NO, YES

# The filled cells of a column that are looked at.
LOOKED_AT = 100
_MISSING = {*GAPS, "none", "<na>"}  # with Python's and pandas' own, as text


def unused_masks(names: Iterable[Any], column: Callable[[Any], Iterable[Any]]) -> tuple[str, ...]:
    """`sharable` counts unless it holds amounts, and `shared` only if it holds yes and no."""

    def is_mask(name: Any) -> bool:
        if not mentions_sharing(str(name)):
            return False
        texts = (str(cell).strip().lower() for cell in column(name))
        cells = set(islice((text for text in texts if text not in _MISSING), LOOKED_AT))
        if nearly_shareable(str(name)):
            return not any((as_number(cell) or 0) % 1 > 0 for cell in cells)
        return bool(cells) and cells <= {*YES, *NO}

    return tuple(str(name) for name in names if is_mask(name))


def has_mask_inside(cell: Any) -> bool:
    """Whether an object, or its JSON, has such a key, as in {"meta": {"shareable": false}}."""
    is_object = isinstance(cell, Mapping) or (isinstance(cell, str) and cell.startswith("{"))
    return is_object and any(map(nearly_shareable, re.findall(r"""([^"']+)["']:""", str(cell))))


def masks_among(values: Any) -> tuple[str, ...]:
    """Those among a data frame's columns and index levels, a dict's columns or records' keys."""
    if isinstance(values, list | tuple) and values and isinstance(values[0], Mapping):
        return unused_masks(values[0], lambda name: (row.get(name) for row in values))
    if isinstance(values, np.ndarray) or values is None:
        return ()
    names = values if isinstance(values, Mapping) else getattr(values, "columns", ())
    found = unused_masks(names, lambda name: values[name])
    index: Any = getattr(values, "index", None)
    if is_loaded(index, "pandas", "Index"):
        found += unused_masks(index.names, index.get_level_values)
    return found
