"""Any rows of a table as `Predictions`, read as they would be if the table were read whole."""

from collections import Counter
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from bordercase.base.arrays import Ints
from bordercase.base.errors import InputError, RowError
from bordercase.io.table import Origin, Table
from bordercase.io.table_file import joined
from bordercase.rows.predictions import Predictions
from bordercase.schema import values as columns
from bordercase.schema.plan import Plan
from bordercase.sources.reading import Reading


@dataclass(frozen=True)
class Decoder:
    """The kind of the scores, and the names of the classes, follow from a few rows of the table.

    Those `deciding` rows are read before any others and dropped again, so that the one reader of
    tables comes to the same decisions each time.
    """

    reading: Reading
    plan: Plan
    deciding: Table

    def only_for(self, roles: Collection[str]) -> list[str]:
        """The columns that serve these roles, and nothing else."""
        own = self.plan.roles
        uses = Counter([*own.taken, *self.plan.scores, own.predicted])
        return [name for role, name in own.columns.items() if role in roles and uses[name] == 1]

    def rows(self, table: Table, positions: range | Ints) -> Predictions:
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


def picked(table: Table, rows: range | Ints) -> Table:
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
def naming_rows(table: Table) -> Iterator[None]:
    try:
        yield
    except RowError as error:
        raise error.placed(table.place_of(error.row), error.column) from None
