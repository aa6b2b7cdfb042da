"""Labels that show a task other than choosing one class: multi-label, or regression."""

import re
from collections.abc import Sequence

import polars as pl

from bordercase.data.arrays import Ints
from bordercase.data.classes import OUTSIDE, Name, positions_of
from bordercase.data.errors import InputError, RowError
from bordercase.data.words import listed

MULTI_LABEL = "Multi-label data is not supported: take one label at a time, as yes or no."
REGRESSION = "Regression is not supported: the model must choose between classes."
# So many different fractions are measurements, and not names such as 1.1 and 1.2.
MEASURED = 5
# The labels outside the classes that are looked at.
LOOKED_AT = 200


def check_task(labels: pl.Series, codes: Ints, classes: Sequence[Name]) -> None:
    rows = (codes == OUTSIDE).nonzero()[0]
    outside = labels.gather(rows[:LOOKED_AT])
    for row, label in zip(rows, outside, strict=False):
        named = [name.strip(" '\"") for name in re.split(r"[,;|]", str(label).strip("[](){}"))]
        if len(named) > 1 and OUTSIDE not in positions_of(named, classes):
            raise RowError(row, f"the label {label!r} names several classes. {MULTI_LABEL}")
    mostly = 2 * len(rows) > labels.count()
    if mostly and _fractions(outside) >= MEASURED and not _fractions(pl.Series(map(str, classes))):
        raise InputError(
            f"The labels are measurements, such as {listed(outside[:3])}. {REGRESSION}"
        )


def check_predicted(distinct: pl.Series) -> None:
    if _fractions(distinct) >= max(4 * MEASURED, len(distinct) / 2):
        raise InputError(f"The predictions are measurements, such as {distinct[0]}. {REGRESSION}")


def _fractions(values: pl.Series) -> int:
    numbers = values.cast(pl.Float64, strict=False)
    return numbers.filter(numbers != numbers.round()).n_unique()
