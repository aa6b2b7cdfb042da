"""Rows brought to a tree's classes and threshold, from whatever form a user has them in."""

import math
import os
from typing import Any

import numpy as np

from bordercase.base.errors import InputError
from bordercase.base.spelling import normalize_name
from bordercase.base.tensors import to_numpy
from bordercase.rows.predictions import Predictions, scored_like
from bordercase.schema.classes import OUTSIDE, Name, column_order, label_codes, positions_of
from bordercase.schema.scores import keep_winners, shift_to_threshold


def as_predictions(rows: Any, like: Predictions | None = None) -> Predictions:
    """`rows` (predictions, a file, or bare scores), in the terms of the cases `like`, if given."""
    if isinstance(rows, str | os.PathLike):
        from bordercase.sources.reading import read_predictions

        rows = read_predictions(rows, like=like)
    if not isinstance(rows, Predictions):
        rows = Predictions(rows) if like is None else _bare(to_numpy(rows), like)
    if not len(rows):
        raise InputError("There are no rows.")
    return rows if like is None else _aligned(rows, like).with_features_of(like)


def _bare(scores: Any, like: Predictions) -> Predictions:
    if _is_one_row(scores, len(like.classes)):
        named = hasattr(scores, "to_frame") and hasattr(scores, "iloc")
        scores = scores.to_frame().T if named else np.asarray(scores)[None]
    if not hasattr(scores, "columns"):
        return scored_like(like, scores)
    names = list(scores.columns)  # 0, 1, 2 are names too, if the tree's are those
    by_name = sorted(positions_of(names, like.classes)) == list(range(len(like.classes)))
    return scored_like(like, scores, classes=names if by_name else None)


def _is_one_row(scores: Any, classes: int) -> bool:
    """Whether a flat list is the scores of one row, and not a column of a binary model."""
    if hasattr(scores, "columns") or (
        getattr(scores, "ndim", isinstance(scores, list | tuple)) != 1
        and not hasattr(scores, "to_frame")
    ):
        return False
    if len(scores) != classes or not np.isscalar(first := next(iter(scores))):
        return False
    if classes == 2 and not isinstance(first, str):
        raise InputError(
            "Two scores could be one row of two classes or two rows of the positive class. "
            "Pass [[a, b]] for one row, or [[a], [b]] for two."
        )
    return True


def _aligned(rows: Predictions, like: Predictions) -> Predictions:
    classes, threshold = like.classes, like.threshold
    if rows.classes is classes and rows.threshold == threshold:
        return rows
    order = order_of(rows, classes)
    proba = rows.proba if order is None else np.ascontiguousarray(rows.proba[:, order])
    if rows.threshold is not None:
        own = rows.threshold if order is None else 1 - rows.threshold
        if not math.isclose(own, threshold or 0.5):
            raise InputError(
                f"The rows are decided at the threshold {own:g}, but the tree at "
                f"{threshold or 0.5:g}. Leave the threshold out, or build a tree with it."
            )
        threshold = threshold or 0.5
    codes = rows.label_codes
    if rows.labels is not None and rows.classes != classes:
        codes = label_codes(rows.labels, classes)
    return rows.replace(
        proba=proba,
        decided=proba if threshold is None else shift_to_threshold(proba, threshold),
        classes=classes,
        threshold=threshold,
        label_codes=codes,
        named=True,
    )


def in_name_order(rows: Predictions) -> Predictions:
    """For a random search, whose course must not depend on the order of a file's columns."""
    names = [normalize_name(name) for name in rows.classes]
    order = sorted(range(len(names)), key=lambda n: (names[n].isdigit() * len(names[n]), names[n]))
    if order == sorted(order):
        return rows
    decided = np.take(rows.decided, order, axis=1)
    keep_winners(decided, np.argsort(order)[rows.decided.argmax(axis=1)])  # ties stay as they fell
    proba = decided if rows.proba is rows.decided else np.take(rows.proba, order, axis=1)
    classes = tuple(rows.classes[n] for n in order)
    codes = None if rows.labels is None else label_codes(rows.labels, classes)
    return rows.replace(proba=proba, decided=decided, classes=classes, label_codes=codes)


def order_of(rows: Predictions, classes: tuple[Name, ...]) -> list[int] | None:
    """The columns of `rows` in the order of `classes`; None if they are in that order already."""
    if rows.classes == classes:
        return None
    numbered = rows.classes == tuple(map(str, range(len(classes))))  # p_0, p_1... name nothing
    if not rows.named or (numbered and set(positions_of(classes, rows.classes)) == {OUTSIDE}):
        if len(rows.classes) != len(classes):
            given = 1 if rows.one_column else len(rows.classes)
            raise InputError(
                f"The tree has {len(classes)} classes, but the rows have scores for {given}. "
                "Use scores from the model that the tree was built for."
            )
        return None
    if rows.one_column and len(classes) == 2:  # only the positive class has a name of its own
        [positive] = positions_of(rows.classes[1:], classes)
        if positive != OUTSIDE:
            return None if positive == 1 else [1, 0]
    order = column_order(rows.classes, classes)
    return None if order == sorted(order) else order
