"""The groups that `by` names: one for each value of a field, or for each band of a number."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from bordercase.base.arrays import Array, Ints
from bordercase.base.errors import InputError
from bordercase.change.conditions import Condition, at_value, round_cut
from bordercase.change.field_table import FieldTable
from bordercase.change.paired_fields import PairedFields, joined_blocks, sampled_rows
from bordercase.tree.fields import Number

# The most values of one field. A number with more than MOST_NUMBERS is cut into BANDS instead.
MOST_VALUES, MOST_NUMBERS, BANDS = 1000, 50, 5
# The rows by which the bands are placed.
SAMPLED = 50_000


class Partition(NamedTuple):
    """Groups that share no row, each as its conditions."""

    groups: Sequence[tuple[Condition, ...]]

    @property
    def fields(self) -> set[str]:
        return {condition.field for group in self.groups for condition in group}

    def numbers(self, table: FieldTable) -> Ints:
        """Each row's group, or -1."""
        numbers = np.full(len(table), -1, np.int16)
        for number, conditions in enumerate(self.groups):
            numbers[table.meets_all(conditions)] = number
        return numbers


def named_groups(fields: PairedFields, name: str, rows: int) -> Partition:
    sample = joined_blocks(fields, sampled_rows(rows, SAMPLED), [name])
    if kind := sample.as_number_field(name):
        numbers = sample.numbers(name, kind.time_kind)
        numbers = np.sort(numbers[~np.isnan(numbers)])
        if len(np.unique(numbers)) > MOST_NUMBERS:
            return _by_band(kind, numbers)
    return _by_value(fields, name)


def _by_band(kind: Number, ascending: Array) -> Partition:
    quantiles = ascending[np.arange(1, BANDS) * len(ascending) // BANDS]
    cuts = sorted({round_cut(cut, kind) for cut in quantiles})
    lows = [(), *((at_value(kind, ">", cut),) for cut in cuts)]
    highs = [*((at_value(kind, "<=", cut),) for cut in cuts), ()]
    bands = [low + high for low, high in zip(lows, highs, strict=True)]
    return Partition([*bands, (Condition.missing(kind.name, kind),)])


def _by_value(fields: PairedFields, name: str) -> Partition:
    found: dict[str | None, Condition] = {}
    for block in fields.blocks(slice(None), [name]):
        known = block.categories(name)
        for code, text in enumerate(known.spellings):
            found[text] = Condition.on_category(name, "==", known, code)
            if len(found) > MOST_VALUES:
                raise InputError(
                    f"by names {name!r}, which has over {MOST_VALUES:,} values. For a column of "
                    "related rows, such as a customer, use unit."
                )
    return Partition([(found[text],) for text in sorted(found, key=str)])
