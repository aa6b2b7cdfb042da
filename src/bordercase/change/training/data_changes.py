"""How the training data changed as a whole: its fields, and the rows that each group has in it.

Samples of both sets show what to look at. The counts that are reported are of all the rows.
"""

from collections.abc import Iterator, Sequence
from itertools import islice
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from bordercase.base.arrays import Array, Ints
from bordercase.base.formatting import counted, percent
from bordercase.change.conditions import FEW_ROWS, Condition, all_of
from bordercase.change.field_table import FieldTable
from bordercase.change.paired_fields import field_blocks, sampled_rows
from bordercase.change.pairing import Pairing
from bordercase.change.training.field_changes import FieldChange, changed_values
from bordercase.change.training.lost_rows import Selection, lost_groups
from bordercase.rows.predictions import Chunk
from bordercase.schema.classes import Name
from bordercase.schema.column_names import find_column
from bordercase.sources.fetching import gathered
from bordercase.sources.lean_rows import keeping
from bordercase.sources.protocol import IDS_AND_ITEMS, RowSource
from bordercase.tree.fields import nearly_all_differ

# The rows of each set that are looked at. More find smaller changes, and take longer.
SAMPLED = 40_000
# A value is gone, or new, if the set without it would otherwise have had about this many such rows.
EXPECTED_ROWS = 10
# The most values of a field that are reported as gone, and as new.
MOST_VALUES = 5
# The change in a field's share of missing values that is reported.
MISSING_SHARE = 0.05


class TrainingRows(NamedTuple):
    """How many training rows meet some conditions, and have a label if it is not None.

    Attributes:
        conditions: The conditions.
        label: The label, or None for any.
        old_rows: The number of such rows in the old training set.
        new_rows: Their number in the new one.
        old_total: The size of the old training set.
        new_total: The size of the new one.
    """

    conditions: tuple[Condition, ...]
    label: Name | None
    old_rows: int
    new_rows: int
    old_total: int
    new_total: int

    @property
    def old_share(self) -> float:
        """Their share of the old training set."""
        return self.old_rows / self.old_total

    @property
    def new_share(self) -> float:
        """Their share of the new training set."""
        return self.new_rows / self.new_total

    @property
    def expected_rows(self) -> float:
        """The rows that the set with the smaller share would have at the larger."""
        more = self.old_share > self.new_share
        return self.old_share * self.new_total if more else self.new_share * self.old_total

    @property
    def counts(self) -> str:
        return (
            f"{self.old_rows:,} in the old training set ({percent(self.old_share, 1)} of it) and "
            f"{self.new_rows:,} in the new ({percent(self.new_share, 1)})"
        )

    @property
    def text(self) -> str:
        """The change in words."""
        return self._in_words(all_of(self.conditions))

    @property
    def redacted_text(self) -> str:
        return self._in_words(all_of(self.conditions, max(self.old_rows, self.new_rows)))

    def _in_words(self, conditions: str) -> str:
        rows = "Rows" if self.label is None else f"Rows labelled “{self.label}”"
        return f"{rows}{f' where {conditions}' * bool(conditions)}: {self.counts}"

    def summary(self) -> dict[str, Any]:
        conditions = [each.summary() for each in self.conditions]
        return self._asdict() | {"conditions": conditions, "text": self.text}


class DataChanges(NamedTuple):
    """How the fields of the two training sets differ.

    Attributes:
        fields: The fields whose values changed.
        lost: The groups that lost half of their share or more.
        compared: The fields that both sets have.
    """

    fields: tuple[FieldChange, ...]
    lost: tuple[TrainingRows, ...]
    asked: tuple[TrainingRows | None, ...]  # None where the sets lack a field
    compared: tuple[str, ...]

    def summary(self) -> dict[str, Any]:
        return {
            "fields": [each.summary() for each in self.fields],
            "lost_groups": [each.summary() for each in self.lost],
            "compared_fields": list(self.compared),
        }


def find_data_changes(pairing: Pairing, asked: Sequence[Selection]) -> DataChanges:
    """`pairing` is of the two training sets. The `asked` groups are counted in both."""
    sides = pairing.old, pairing.new
    names = [
        name for name in pairing.old.schema.fields if find_column(name, pairing.new.schema.fields)
    ]
    rows = [sampled_rows(len(side), SAMPLED) for side in sides]
    old, new = (_fields(side, at, names) for side, at in zip(sides, rows, strict=True))
    some = sampled_rows(len(pairing), SAMPLED)
    common = [_fields(side, at[some], names) for side, at in pairing.sides if len(some)]
    changed = [each for name in names for each in changed_values(name, (old, new), common)]

    # A field whose values were changed would seem to have lost the rows with the former ones.
    altered = {each.field for each in changed if each.change != "shifted"}
    both = FieldTable(pl.concat([old.table, new.table], how="vertical_relaxed"))
    labels = np.concatenate([_labels(side, at) for side, at in zip(sides, rows, strict=True)])
    lost = lost_groups(both, [name for name in names if name not in altered], labels, len(rows[0]))
    values = [((each,), None) for name in names for each in _odd_values(name, old, new)]
    known = [each for each in asked if each[0] and both.has(each[0])]
    counts = _counted(pairing, [*lost, *values, *known])
    changed += filter(None, (_value_change(counts[each]) for each in values))
    return DataChanges(
        tuple(changed),
        tuple(counts[each] for each in lost),
        tuple(map(counts.get, asked)),
        tuple(names),
    )


def _fields(side: RowSource, positions: Ints, names: Sequence[str]) -> FieldTable:
    blocks = field_blocks(side, positions, names) if names else [pl.DataFrame()]
    return FieldTable(pl.concat(blocks, how="vertical_relaxed"))


def _labels(side: RowSource, positions: Ints) -> Ints:
    labels: Ints = gathered(
        keeping(side, "label_codes"), positions, lambda rows: {"label": rows.code_column}
    )["label"]
    return labels


def _odd_values(name: str, old: FieldTable, new: FieldTable) -> Iterator[Condition]:
    """Missing values, and the commonest categories that only one of the samples has."""
    kind = old.as_number_field(name)
    yield Condition.missing(name, kind)
    if kind or nearly_all_differ(old.column(name)):
        return
    for own, other in (old, new), (new, old):
        values = own.conditions(name, [np.ones(len(own), np.bool_)], 1)
        lone = (
            c for c in values if c.op == "==" and c.value is not None and not other.meets(c).any()
        )
        yield from islice(lone, MOST_VALUES)


def _value_change(rows: TrainingRows) -> FieldChange | None:
    [condition] = rows.conditions
    field, value = condition.field, condition.value
    if value is None:
        if (
            abs(rows.new_share - rows.old_share) < MISSING_SHARE
            or rows.expected_rows < EXPECTED_ROWS
        ):
            return None
        before, after = percent(rows.old_share), percent(rows.new_share)
        text = f"{field} is missing in {after} of the rows, and was in {before}"
        return FieldChange(field, "missing", text, text)
    if (rows.old_rows and rows.new_rows) or rows.expected_rows < EXPECTED_ROWS:
        return None
    count, how = max(rows.old_rows, rows.new_rows), "gone" if rows.old_rows else "new"
    rest = f"of {field} is {how} ({counted(count, 'row')})"
    text = f"the value “{value}” {rest}"
    redacted_text = text if count >= FEW_ROWS else f"a rare value {rest}"
    return FieldChange(field, f"value {how}", text, redacted_text, value=value)


def _counted(pairing: Pairing, selections: Sequence[Selection]) -> dict[Selection, TrainingRows]:
    if not selections:
        return {}

    def step(chunk: Chunk) -> Array:
        table, labels = FieldTable(pl.DataFrame(chunk.rows.items.fields)), chunk.rows.code_column

        def count(conditions: Sequence[Condition], label: int | None) -> int:
            meets = table.meets_all(conditions) if conditions else True
            return int(np.count_nonzero(meets & (label is None or labels == label)))

        return np.array([count(*each) for each in selections])

    sizes = len(pairing.old), len(pairing.new)
    old, new = (
        np.sum([*side.map_chunks(step, "Counting the training rows", IDS_AND_ITEMS)], axis=0)
        for side in (pairing.old, pairing.new)
    )
    return {
        (conditions, label): TrainingRows(
            conditions, None if label is None else pairing.classes[label], a, b, *sizes
        )
        for (conditions, label), a, b in zip(selections, old.tolist(), new.tolist(), strict=True)
    }
