"""Lines of a typed table that are no rows: a title, a row of units, a row of totals."""

import re
from collections.abc import Sequence

import numpy as np
import polars as pl

from bordercase.base.errors import PlaceError
from bordercase.io.table_file import Table

TOTAL = re.compile(
    r"(grand |sub)?(totals?|totaal|totale|sum|summe|gesamt|average|avg|mean|overall|all)\W*",
    re.IGNORECASE,
)
# With fewer rows above it, a row may equal their sum by chance.
LEAST_SUMMED = 4


def title_hint(file: Table) -> str:
    """For an error about missing columns, which a title causes by standing in for the header."""
    if file.header_place is None:
        return ""
    return f" The header was read from {file.header_place}: delete any title or notes before it."


def check_units(file: Table, scores: Sequence[str]) -> None:
    top = file.head(2)
    if file.header_place is None or len(file.table) < 2 or not scores:
        return
    first, second = zip(*(top.as_numbers(name).is_null() for name in scores[:20]), strict=True)
    if all(first) and not any(second) and (len(scores) > 1 or top.trimmed(scores[0])[0]):
        cell = top.trimmed(scores[0])[0]
        problem = f"{cell[:60]!r} is not a number" if cell else "the cell is empty"
        raise PlaceError(
            f"{file.place_of(0)}, column {scores[0]}",
            f"{problem}. If this is a row of units or a second header, delete it.",
        )


def check_totals(file: Table, scores: Sequence[str]) -> None:
    """A last row that sums or averages the others could pass for logits or probabilities."""
    above = len(file.table) - 1
    if file.header_place is None or above < 2 or not scores:
        return
    cells = file.table.row(-1)
    word = next((c for c in cells if isinstance(c, str) and TOTAL.fullmatch(c.strip())), None)
    columns = pl.DataFrame([file.as_numbers(name) for name in scores[:20]])
    last = columns[-1].to_numpy()[0]
    if word is None and (above < LEAST_SUMMED or len(scores) < 2 or abs(last.sum() - 1) < 0.5):
        return
    sums = columns[:-1].sum().to_numpy()[0]
    summed = np.allclose(last, sums, rtol=1e-3, atol=0.006)
    averaged = np.allclose(last, sums / above, rtol=1e-3, atol=0.006)
    if summed or (word and (averaged or np.isnan(last).all())):
        called = f"{word.strip()!r}" if word else "this"
        raise PlaceError(file.place_of(above), f"{called} looks like a totals row. Delete it.")
