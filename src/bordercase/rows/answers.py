"""A model's predicted classes, where it gives no scores."""

from typing import Any

import numpy as np
import polars as pl

from bordercase.base.errors import InputError, RowError
from bordercase.base.limits import MAX_CLASSES
from bordercase.rows.pandas_index import with_index
from bordercase.rows.predictions import Predictions
from bordercase.schema.classes import as_classes, label_codes
from bordercase.schema.unsupported import REGRESSION, check_predicted
from bordercase.schema.values import as_labels

# What a column of predicted classes may be called.
COLUMNS = ("predicted", "prediction", "pred", "y_pred")
MAX_CELLS = 2**31


def is_classes(values: Any) -> bool:
    """Whether `values` is a flat list of names or whole numbers, and so no column of scores."""
    if isinstance(values, Predictions) or hasattr(values, "columns"):
        return False
    flat = np.asarray(values, dtype=None if hasattr(values, "dtype") else object)
    if flat.ndim != 1 or not len(flat) or np.ndim(flat[0]):
        return False
    column = as_labels(values, len(flat)).drop_nulls()
    return not column.dtype.is_float() or bool((column == column.round()).all())


def from_classes(predicted: Any, **options: Any) -> Predictions:
    """Rows that give their predicted class all the probability. `options` are of `Predictions`."""
    if not len(predicted):
        raise InputError("There are no rows.")
    index, options = with_index(predicted, options)
    column = as_labels(predicted, len(predicted))
    if column.has_nulls():
        raise RowError(column.is_null().arg_true()[0], "the predicted class is missing.")
    distinct = column.unique().sort()
    shares = distinct.cast(pl.Float64, strict=False).is_between(0, 1, closed="none")
    if shares.any() and not shares.has_nulls():
        raise InputError(
            f"The predicted classes look like scores. If so, name them with --scores. {REGRESSION}"
        )
    check_predicted(distinct)
    if len(distinct) > MAX_CLASSES or len(distinct) * len(column) > MAX_CELLS:
        raise InputError(
            f"There are {len(distinct):,} predicted classes. Is that the right column?"
        )
    classes = as_classes(distinct, len(distinct))
    proba = np.zeros((len(column), len(classes)), np.float32)
    proba[np.arange(len(column)), label_codes(column, classes)] = 1
    rows = Predictions(np.zeros(len(column)), **options)
    codes = None if rows.labels is None else label_codes(rows.labels, classes)
    known = {"classes": classes, "label_codes": codes, "kind": "classes", "named": True}
    return rows.replace(proba=proba, decided=proba, one_column=False, index=index, **known)
