"""A table's classes and labels in one spelling, where its header or a spreadsheet changed it."""

import polars as pl

from bordercase.base.spelling import respelt, without_zero_decimals
from bordercase.rows.predictions import Predictions
from bordercase.schema.classes import OUTSIDE, label_codes


def with_labels_respelt(rows: Predictions, like: Predictions | None, rename: bool) -> Predictions:
    """The column P_CAT is of the class that the tree, or else the labels, call cat.

    Only a name that has no exact match is respelt. The label 1.0 becomes the class 1.
    """
    labels, classes = rows.labels, rows.classes
    if like is not None:
        classes = tuple(respelt(classes, like.classes))
    if labels is None or labels.dtype != pl.String:
        return rows.replace(classes=classes)
    outside = (rows.code_column == OUTSIDE).any()
    if not outside and classes == rows.classes and not any(str(c).isdigit() for c in classes):
        return rows
    seen = labels.drop_nulls().unique().to_list()
    if like is None and rename:
        classes = tuple(respelt(classes, seen))
    names = {str(name) for name in classes}
    changes = {}
    for label, name in zip(seen, respelt(seen, classes) if like else seen, strict=True):
        whole = without_zero_decimals(str(name))
        if label not in names and whole in names:
            changes[label] = whole
    if not changes and classes == rows.classes:
        return rows
    labels = labels.replace(changes)
    return rows.replace(classes=classes, labels=labels, label_codes=label_codes(labels, classes))
