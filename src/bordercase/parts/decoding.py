"""Any rows of a table as `Predictions`, read as they would be if the table were read whole."""

from collections import Counter
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from bordercase.data import columns
from bordercase.data.arrays import Ints
from bordercase.data.errors import InputError, RowError
from bordercase.data.files.table import Origin, TableFile
from bordercase.data.plan import Plan
from bordercase.data.predictions import Predictions
from bordercase.data.read import Reading
from bordercase.data.table_file import joined


@dataclass(frozen=True)
class Decoder:
    """The kind of the scores, and the names of the classes, follow from a few rows of the table.

    Those `deciding` rows are read before any others and dropped again, so that the one reader of
    tables comes to the same decisions each time.
    """

    reading: Reading
    plan: Plan
    deciding: TableFile

    def only_for(self, roles: Collection[str]) -> list[str]:
        """The columns that serve these roles, and nothing else."""
        own = self.plan.roles
        uses = Counter([*own.taken, *self.plan.scores, own.predicted])
        return [name for role, name in own.columns.items() if role in roles and uses[name] == 1]

    def rows(self, table: TableFile, positions: range | Ints) -> Predictions:
        """`positions` are those of the rows in the whole table. Unread columns are left out."""
        roles = self.plan.roles
        read = {role: name for role, name in roles.columns.items() if name in table.table}
        others = {role: name for role, name in read.items() if role != "id"}
        plan = replace(self.plan, roles=replace(roles, columns=others))
        both = joined(
            [replace(self.deciding, table=self.deciding.table[table.table.columns]), table]
        )
        rows = self.reading.from_table(both, plan)[len(self.deciding.table) :]
        if "id" not in read:
            numbers = positions if isinstance(positions, range) else pl.Series(positions)
            return rows.replace(keys=numbers)
        ids = columns.as_series(table.table[read["id"]], len(rows), "ids")  # checked by the survey
        return rows.replace(keys=ids, has_ids=True)


def check_read_alike(rows: Predictions, like: tuple[str, object], place: str) -> None:
    if rows.kind != like[0]:
        raise InputError(
            f"From {place} on, the scores look like {rows.kind}, and before that like {like[0]}. "
            "Say which they are with kind= (--kind)."
        )
    if rows.classes != like[1]:
        raise InputError(
            f"The labels from {place} on would give the classes other names. Name them with "
            "classes= (--classes)."
        )


def picked(table: TableFile, rows: range | Ints) -> TableFile:
    """Some of the rows, in ascending order, which still know where they came from."""
    origins, start = [], 0
    at = np.arange(rows.start, rows.stop) if isinstance(rows, range) else rows
    for unit, numbers in table.origins:
        low, high = np.searchsorted(at, [start, start + len(numbers)])
        own = at[low:high] - start
        found = own + numbers.start if isinstance(numbers, range) else numbers[own]
        origins += [Origin(unit, found)] * bool(len(own))
        start += len(numbers)
    some = table.table[rows.start : rows.stop] if isinstance(rows, range) else table.table[rows]
    return replace(table, table=some, origins=tuple(origins))


@contextmanager
def naming_rows(table: TableFile) -> Iterator[None]:
    try:
        yield
    except RowError as error:
        raise error.placed(table.place_of(error.row), error.column) from None
