"""A field's distinct values, numbered. Those that `as_text` spells alike are one."""

from typing import Any, NamedTuple

import numpy as np
import polars as pl

from bordercase.base.arrays import Ints
from bordercase.schema.values import FEW_CELLS
from bordercase.tree.fields import as_text


class Categories(NamedTuple):
    codes: Ints  # for each row
    by_spelling: dict[str | None, int]
    spellings: list[str | None]  # by code
    values: list[Any]  # by code, in the column's type

    @staticmethod
    def of(column: pl.Series) -> "Categories":
        cells = column if len(column) <= FEW_CELLS else column.unique(maintain_order=True)
        texts = as_text(cells).to_list()
        spellings = list(dict.fromkeys(texts))
        by_spelling = dict(zip(spellings, range(len(spellings)), strict=True))
        codes = np.fromiter(map(by_spelling.get, texts), np.int32, len(texts))
        values = spellings
        if column.dtype != pl.String:
            values = list(dict(zip(texts, cells.to_list(), strict=True)).values())
        if cells is not column:
            codes = column.replace_strict(cells, pl.Series(codes)).to_numpy()
        return Categories(codes, by_spelling, spellings, values)
