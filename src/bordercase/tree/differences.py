"""In which fields a row differs from others, and by how much."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from bordercase.rows.predictions import Row
from bordercase.schema.values import series_of
from bordercase.tree.fields import Field


class Difference(NamedTuple):
    name: str
    differs: tuple[bool, ...]  # for each of the other rows
    size: float  # from 0 to 1, summed over them


def differences(fields: Sequence[Field], row: Row, others: Sequence[Row]) -> list[Difference]:
    """The fields that all the rows have, those that differ most first."""
    found = []
    for field in fields:
        if others and all(field.name in (each.item.fields or ()) for each in (row, *others)):
            values = series_of((each.item.fields or {})[field.name] for each in (row, *others))
            gaps = field.gaps(values)
            found.append(Difference(field.name, tuple((gaps > 0).tolist()), float(np.sum(gaps))))
    return sorted(found, key=lambda difference: -difference.size)
