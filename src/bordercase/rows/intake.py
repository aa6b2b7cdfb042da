"""The arguments of `Predictions`, checked and made into its attributes."""

from typing import Any

import numpy as np
import polars as pl

from bordercase.base.arrays import Ints
from bordercase.base.tensors import to_numpy
from bordercase.base.together import together
from bordercase.rows.items import NO_ITEMS, as_items
from bordercase.rows.pandas_index import with_index
from bordercase.schema import values as columns
from bordercase.schema.classes import Name, as_classes, label_codes
from bordercase.schema.options import Layout
from bordercase.schema.score_columns import check_order, class_names
from bordercase.schema.scores import as_scores, shift_to_threshold, to_probabilities
from bordercase.schema.unsupported import check_lone_logits, check_task


def attributes(
    scores: Any, classes: Any, kind: str | None, threshold: float | None, **per_row: Any
) -> dict[str, Any]:
    index, given = with_index(scores, per_row)
    ids, items, features = given["ids"], given["items"], given["features"]
    matrix, classes, implied = as_scores(to_numpy(scores)), to_numpy(classes), None
    rows, width = matrix.shape
    labels = None if given["labels"] is None else columns.as_labels(given["labels"], rows)
    if hasattr(scores, "columns"):
        named, implied = class_names(list(scores.columns), labels)
        classes = named if classes is None else classes
        check_order(named or [], classes)
    (proba, found), keys, (names, codes) = together(
        rows,
        [
            lambda: to_probabilities(matrix, kind or implied),
            lambda: range(rows) if ids is None else columns.as_ids(ids, rows),
            lambda: _coded(labels, classes, max(width, 2)),
        ],
    )
    if found == "logits" and width == 1 and not (kind or implied):
        check_lone_logits(
            np.asarray(matrix), next(iter(getattr(scores, "columns", ())), ""), labels, codes
        )
    declared = kind or (found == "logits" and width == 1)  # later rows may not show what they are
    return {
        "proba": proba,
        "decided": proba if threshold is None else shift_to_threshold(proba, threshold),
        "classes": names,
        "kind": found,
        "threshold": None if threshold is None else float(threshold),
        "named": classes is not None,
        "has_ids": ids is not None,
        "keys": keys,
        "labels": labels,
        "label_codes": codes,
        "features": None if features is None else columns.as_features(features, rows),
        "feature_names": columns.feature_names(features),
        "items": NO_ITEMS if items is None else as_items(items, rows),
        "layout": Layout(kind=found if declared else None),
        "one_column": width == 1,
        "index": index,
    }


def _coded(
    labels: pl.Series | None, given: Any, width: int
) -> tuple[tuple[Name, ...], Ints | None]:
    """The classes, and the labels' codes among them."""
    classes = tuple(range(width)) if given is None else as_classes(given, width)
    if labels is None:
        return classes, None
    codes = label_codes(labels, classes)
    check_task(labels, codes, classes)
    return classes, codes
