"""Labels that show a task other than choosing one class: multi-label, or regression."""

import re
from collections.abc import Sequence

import numpy as np
import polars as pl

from bordercase.base.arrays import Array, Ints
from bordercase.base.errors import InputError, RowError
from bordercase.base.formatting import listed
from bordercase.schema.classes import OUTSIDE, Name, positions_of

MULTI_LABEL = "Multi-label data is not supported: take one label at a time, as yes or no."
REGRESSION = "Regression is not supported: the model must choose between classes."
# So many different fractions are measurements, and not names such as 1.1 and 1.2.
MEASURED = 5
# The labels outside the classes that are looked at.
LOOKED_AT = 200
# Odds beyond this are certainty, even in 32 bits.
LARGEST_LOGIT = 100


class AmountsError(InputError):
    """Scores that look like a regression's, but might be logits."""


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


def check_lone_logits(
    values: Array, name: object, labels: pl.Series | None, codes: Ints | None
) -> None:
    """One column that passes for logits only by having a negative value may be a regression's."""
    sign = None
    if re.match(r"(p|proba?)[_ ]", str(name), re.IGNORECASE):
        sign = f"The column {name!r} has negative values, which no probability is"
    elif (size := np.abs(values[np.isfinite(values)]).max(initial=0)) > LARGEST_LOGIT:
        sign = f"The scores are as large as {size:.4g}"
    elif labels is not None and codes is not None:
        amounts = labels.filter(codes == OUTSIDE).cast(pl.Float64, strict=False).drop_nulls()
        if 2 * len(amounts) > labels.count() and amounts.n_unique() > 2:
            sign = f"The labels are amounts, such as {amounts[0]:g}"
    if sign:
        raise AmountsError(
            f"{sign}: this looks like a regression. {REGRESSION} If the scores are logits, say "
            "so with kind='logits' (--kind logits)."
        )


def check_predicted(distinct: pl.Series) -> None:
    if _fractions(distinct) >= max(4 * MEASURED, len(distinct) / 2):
        raise InputError(f"The predictions are measurements, such as {distinct[0]}. {REGRESSION}")


def _fractions(values: pl.Series) -> int:
    numbers = values.cast(pl.Float64, strict=False)
    return numbers.filter(numbers != numbers.round()).n_unique()
