"""How a row's fields differ from those of its cases. Without the model, these are not reasons."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from bordercase.base.arrays import Array, Ints
from bordercase.rows.predictions import Row
from bordercase.schema.values import series_of
from bordercase.tree.fields import Category, Field

EQUALS_RIVAL = (
    "It equals its rival in every field shown, so those fields cannot account for its class."
)


class FieldDifference(NamedTuple):
    """How one field of a row differs from that of some other rows.

    Attributes:
        name: The field's name.
        differs: For each of the other rows, whether its value differs.
        size: The difference from 0 to 1, summed over the other rows.
    """

    name: str
    differs: tuple[bool, ...]
    size: float


def differences(fields: Sequence[Field], row: Row, others: Sequence[Row]) -> list[FieldDifference]:
    """The fields that all the rows have, in `table_order`. Two others are a support and a rival."""
    found = dict(_gaps(fields, row, others))
    if not found:
        return []
    names, gaps = list(found), np.array(list(found.values()))
    return [
        FieldDifference(names[at], tuple((gaps[at] > 0).tolist()), float(gaps[at].sum()))
        for at in table_order(gaps.T[:, None])[0]
    ]


def has_same_fields(fields: Sequence[Field], row: Row, other: Row) -> bool:
    """Whether the two have fields in common, and differ in none of those."""
    own, theirs = row.fields or {}, other.fields or {}
    if any(_plainly_differ(each, own.get(each.name), theirs.get(each.name)) for each in fields):
        return False
    gaps = (gap for _, [gap] in _gaps(fields, row, [other]))
    return next(gaps, 1) == 0 and not any(gaps)


def _plainly_differ(field: Field, left: object, right: object) -> bool:
    """Whether they differ however a field reads them. That spares most rows a slower look."""
    if isinstance(left, str) and isinstance(right, str):
        return isinstance(field, Category) and left.strip()[:1].lower() != right.strip()[:1].lower()
    return isinstance(left, int | float) and isinstance(right, int | float) and left != right


def table_order(gaps: Array) -> Ints:
    """For each row, its fields' positions. `gaps` are others x rows x fields.

    First come those in which a row is nearer to its support than to its rival, by how much; then
    the others, the largest differences first.
    """
    sizes = gaps.sum(axis=0).round(5)
    siding = (gaps[1] - gaps[0]).clip(0) if len(gaps) == 2 else np.zeros_like(sizes)
    return np.asarray(np.lexsort((-sizes, -siding)))


def _gaps(fields: Sequence[Field], row: Row, others: Sequence[Row]) -> Iterator[tuple[str, Array]]:
    own, *theirs = (each.fields or {} for each in (row, *others))
    for field in fields if others else ():
        if all(field.name in each for each in (own, *theirs)):
            values = series_of(each[field.name] for each in (own, *theirs))
            yield (
                field.name,
                field.gaps(values, np.zeros(len(others), int), np.arange(1, len(values))),
            )
