"""Signs of a task other than choosing one class: multi-label data, or regression."""

import re
from collections.abc import Sequence
from typing import Any

import numpy as np
import polars as pl

from bordercase.base.arrays import Array, Ints
from bordercase.base.errors import InputError, RowError
from bordercase.base.formatting import listed
from bordercase.schema.classes import OUTSIDE, Name, label_codes, positions_of

MULTI_LABEL = "Multi-label data is not supported: take one label at a time, as yes or no."
REGRESSION = "Regression is not supported: the model must choose between classes."
# So many different fractions are measurements, and not names such as 1.1 and 1.2.
MEASURED = 5
# The labels outside the classes that are looked at.
LOOKED_AT = 200
# Odds beyond this are certainty, even in 32 bits.
LARGEST_LOGIT = 100
# Fewer rows than this show a pattern by chance.
FEW_ROWS = 10


def check_one_class_each(labels: pl.Series, codes: Ints, classes: Sequence[Name]) -> None:
    rows = (codes == OUTSIDE).nonzero()[0][:LOOKED_AT]
    for row, label in zip(rows, labels.gather(rows), strict=True) if len(rows) else ():
        named = [name.strip(" '\"") for name in re.split(r"[,;|]", str(label).strip("[](){}"))]
        if len(named) > 1 and OUTSIDE not in positions_of(named, classes):
            raise RowError(row, f"the label {label!r} names several classes. {MULTI_LABEL}")


def check_not_measurements(labels: pl.Series, classes: Sequence[Name]) -> None:
    outside = _mostly_outside(labels, classes)
    if (
        len(outside)
        and _fractions(outside) >= MEASURED
        and not _fractions(pl.Series(map(str, classes)))
    ):
        raise InputError(
            f"The labels are measurements, such as {listed(outside[:3])}. {REGRESSION}"
        )


def check_logits(
    first: Array, headers: Sequence[Any], labels: pl.Series | None, classes: Sequence[Name]
) -> None:
    """Numbers that pass for logits only by having a negative value may be something else."""
    finite = np.where(np.isfinite(first), first, 0)
    if first.shape[1] == 1:
        sign = _sign_of_regression(finite, next(iter(headers), ""), labels, classes)
        problem = sign and f"{sign}: this looks like a regression. {REGRESSION}"
    else:
        problem = _sign_of_measurements(finite, headers)
    if problem:
        raise InputError(
            f"{problem} If the scores are logits, say so with kind='logits' (--kind logits)."
        )


def _sign_of_measurements(values: Array, headers: Sequence[Any]) -> str:
    """A bare array of large values may be an SVM's, unless one column dwarfs the others."""
    tops = values.max(axis=1)
    if 2 * np.count_nonzero(tops > LARGEST_LOGIT) <= len(tops):
        return ""
    leads = values[:, [values[0].argmax()]] - np.delete(values, values[0].argmax(), axis=1)
    if not headers and (len(values) < FEW_ROWS or leads.min() <= LARGEST_LOGIT):
        return ""
    return (
        f"The columns{f' {listed(headers)}' * bool(headers)} are no scores: they do not add up to "
        f"1, and values such as {np.median(tops):.6g} are too large for logits. Name the score "
        "columns with --scores."
    )


def _sign_of_regression(
    values: Array, name: object, labels: pl.Series | None, classes: Sequence[Name]
) -> str:
    if re.match(r"(p|proba?)[_ ]", str(name), re.IGNORECASE):
        return f"The column {name!r} has negative values, which no probability is"
    if (size := np.abs(values).max()) > LARGEST_LOGIT:
        return f"The scores are as large as {size:.4g}"
    if labels is not None:
        amounts = _mostly_outside(labels, classes).cast(pl.Float64, strict=False).drop_nulls()
        if amounts.n_unique() > 2:
            return f"The labels are amounts, such as {amounts[0]:g}"
    return ""


def check_predicted(distinct: pl.Series) -> None:
    """For predicted classes that come without scores."""
    shares = distinct.cast(pl.Float64, strict=False).is_between(0, 1, closed="none")
    if shares.any() and not shares.has_nulls():
        raise InputError(
            f"The predicted classes look like scores. If so, name them with --scores. {REGRESSION}"
        )
    if _fractions(distinct) >= max(4 * MEASURED, len(distinct) / 2):
        raise InputError(f"The predictions are measurements, such as {distinct[0]}. {REGRESSION}")


def _mostly_outside(labels: pl.Series, classes: Sequence[Name]) -> pl.Series:
    """The labels that are no class, if most are none."""
    outside = label_codes(labels, classes) == OUTSIDE
    return labels.filter(outside) if 2 * outside.sum() > labels.count() else labels.clear()


def _fractions(values: pl.Series) -> int:
    numbers = values.cast(pl.Float64, strict=False)
    return numbers.filter(numbers != numbers.round()).n_unique()
