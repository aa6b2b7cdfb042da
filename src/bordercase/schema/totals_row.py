"""A row of totals in a table that arrives part by part, where no row is known to be the last."""

from collections.abc import Mapping, Sequence

import numpy as np
import polars as pl

from bordercase.base.arrays import Array
from bordercase.base.errors import PlaceError
from bordercase.io.table import LEAST_SUMMED, TOTAL, Table

# So many columns of numbers are enough to tell.
MAX_COLUMNS = 20


class RunningTotals:
    """The sums of a typed table's columns of numbers so far."""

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
            (np.isclose(cells, each, rtol=1e-3, atol=0.006) | blank).all(axis=1)
            for each in (sums[:-1], sums[:-1] / np.maximum(above, 1)[:, None])
        )
        beyond = (np.abs(values) > largest[:-1] + 0.012).sum(axis=1) >= 2
        found = dict.fromkeys(np.flatnonzero(summed & beyond & (above >= LEAST_SUMMED))[:1], "this")
        for row, word in self._new_words(part):
            if blank[row].all() and (not part.header_place or ids[row] not in (None, word)):
                continue
            if above[row] >= 2 and (summed[row] or averaged[row]):
                found[row] = repr(word)
        if not found:
            return None
        row = int(min(found))
        problem = f"{found[row]} looks like a totals row. Delete it."
        return row, PlaceError(part.place_of(row), problem)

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
