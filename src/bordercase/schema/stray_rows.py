"""Lines of a typed table that are no rows of data: units below the header, and totals."""

import re
from collections.abc import Mapping, Sequence

import numpy as np
import polars as pl

from bordercase.base.arrays import Array, Mask
from bordercase.base.errors import PlaceError
from bordercase.io.table import Table

TOTAL = re.compile(
    r"(grand |sub)?(totals?|totaal|totale|sum|summe|gesamt|average|avg|mean|overall|all)\W*",
    re.IGNORECASE,
)
# With fewer rows above it, a row may equal their sum by chance.
LEAST_SUMMED = 4
# So many columns of numbers are enough to tell.
MAX_COLUMNS = 20


def check_units(file: Table, scores: Sequence[str]) -> None:
    top = file.head(2)
    if file.header_place is None or len(file.table) < 2 or not scores:
        return
    first, second = zip(
        *(top.as_numbers(name).is_null() for name in scores[:MAX_COLUMNS]), strict=True
    )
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
    bottom = file.take(range(max(0, above - 100), above + 1))  # enough to show a decimal comma
    last = np.array([bottom.as_numbers(name)[-1] for name in scores[:MAX_COLUMNS]], float)
    if word is None and (above < LEAST_SUMMED or len(scores) < 2 or abs(last.sum() - 1) < 0.5):
        return
    sums = np.array([file.as_numbers(name)[:-1].sum() for name in scores[:MAX_COLUMNS]])
    summed, averaged = (_is_close(last, each).all() for each in (sums, sums / above))
    if summed or (word and (averaged or np.isnan(last).all())):
        raise _totals_error(file, above, word and word.strip())


class RunningTotals:
    """Finds totals in a table that arrives part by part, where no row is known to be the last."""

    def __init__(self) -> None:
        self.rows, self.names = 0, list[str]()
        self.sums = self.largest = np.zeros(0)
        self.words: set[str] = set()  # such as "average", where that is a label or a category

    def first_in(
        self, part: Table, numbers: Mapping[str, Array], ids: Sequence[object]
    ) -> tuple[int, PlaceError] | None:
        """The place of the first totals row in the next part, and the error that names it.

        With a word such as "Total" that no earlier row has, it holds the sums or the means of the
        rows above it, or no numbers. Without one it holds the sums, which exceed all those rows.
        A row without numbers is none if it has an id, as it then delivers a late label, or if the
        table has no header, as its keys may then come and go.
        """
        if not self.rows:
            self.names = list(numbers)[:MAX_COLUMNS]
            self.sums = self.largest = np.zeros(len(self.names))
        if not self.names:
            return None
        absent = np.full(len(part.table), np.nan)
        cells = np.column_stack([numbers.get(name, absent) for name in self.names]).astype(float)
        blank = np.isnan(cells)
        values = np.where(np.isfinite(cells), cells, 0)
        sums = np.cumsum(np.vstack([self.sums, values]), axis=0)
        largest = np.maximum.accumulate(np.vstack([self.largest, np.abs(values)]), axis=0)
        above = np.arange(self.rows, self.rows + len(cells))
        self.rows, self.sums, self.largest = self.rows + len(cells), sums[-1], largest[-1]

        summed, averaged = (
            (_is_close(cells, each) | blank).all(axis=1)
            for each in (sums[:-1], sums[:-1] / np.maximum(above, 1)[:, None])
        )
        beyond = (np.abs(values) > largest[:-1] + 0.012).sum(axis=1) >= 2
        found = dict.fromkeys(np.flatnonzero(summed & beyond & (above >= LEAST_SUMMED))[:1], "")
        for row, word in self._new_words(part):
            if blank[row].all() and (not part.header_place or ids[row] not in (None, word)):
                continue
            if above[row] >= 2 and (summed[row] or averaged[row]):
                found[row] = word
        if not found:
            return None
        row = int(min(found))
        return row, _totals_error(part, row, found[row])

    def _new_words(self, part: Table) -> list[tuple[int, str]]:
        """Where each word for a total comes for the first time."""
        found, pattern = [], rf"(?i)^\s*(?:{TOTAL.pattern})\s*$"
        for column in part.table.select(pl.selectors.string()):
            for row in (
                column.str.contains(pattern).arg_true() if column.name not in self.names else ()
            ):
                if (word := column[row].strip()) not in self.words:
                    self.words.add(word)
                    found.append((row, word))
        return found


def _is_close(cells: Array, totals: Array) -> Mask:
    """As far as a sheet that shows two decimals can tell."""
    return np.isclose(cells, totals, rtol=1e-3, atol=0.006)


def _totals_error(table: Table, row: int, word: str | None) -> PlaceError:
    called = repr(word) if word else "this"
    return PlaceError(table.place_of(row), f"{called} looks like a totals row. Delete it.")
