"""From an input's cells to the arrays of `Predictions`, as its schema says. Each row is checked."""

from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from bordercase.base.arrays import Floats, Ints
from bordercase.base.errors import InputError, RowError
from bordercase.base.formatting import listed
from bordercase.rows.items import NO_ITEMS, Items, as_fields, as_images, as_items, as_texts
from bordercase.schema import values
from bordercase.schema.cells import Cells
from bordercase.schema.classes import MISSING, OUTSIDE, label_codes
from bordercase.schema.decisions import decided_scores
from bordercase.schema.schema import Schema
from bordercase.schema.scores import to_probabilities
from bordercase.schema.unsupported import check_one_class_each

# The most cells that predicted classes are spread over, one for each row and class.
MAX_CELLS = 2**31


def decode(cells: Cells, schema: Schema, ids_checked: bool = False) -> dict[str, Any]:
    """The attributes of `Predictions`."""
    rows, labels, codes = cells.rows, cells.labels, None
    decisions = None if cells.predicted is None else _decisions(cells.predicted, schema)
    proba = _probabilities(cells, schema, decisions)
    if labels is not None:
        if schema.label_spellings and labels.dtype == pl.String:
            labels = labels.replace(schema.label_spellings)
        codes = label_codes(labels, schema.classes)
        check_one_class_each(labels, codes, schema.classes)
    ids = cells.ids
    if ids is not None:
        ids = values.as_series(ids, rows, "ids") if ids_checked else values.as_ids(ids, rows)
    masks = [values.as_mask(mask, rows) for mask in cells.masks]
    return {
        "schema": replace(
            schema, has_ids=ids is not None, feature_names=values.feature_names(cells.features)
        ),
        "proba": proba,
        "decided": decided_scores(proba, schema.threshold, decisions),
        "keys": range(rows) if ids is None else ids,
        "labels": labels,
        "label_codes": codes,
        "features": None if cells.features is None else values.as_features(cells.features, rows),
        "items": _items(cells, schema),
        "shareable": np.all(masks, axis=0) if masks else None,
        "cost": None if cells.cost is None else values.as_cost(cells.cost, rows),
        "row_keys": cells.row_keys,
    }


def _decisions(predicted: pl.Series, schema: Schema) -> Ints:
    column = schema.roles.columns.get("predicted")
    codes = label_codes(predicted, schema.decided_as)
    for row in np.flatnonzero(codes == OUTSIDE)[:1].tolist():
        problem = f"the predicted class {predicted[row]!r} is none of {listed(schema.classes)}."
        remedy = "Correct it, or leave the column out (--ignore)." if column else "Give its name."
        raise RowError(row, f"{problem} {remedy}", column)
    if (schema.kind == "classes" or schema.scale.of_decision) and (codes == MISSING).any():
        raise RowError(int(codes.argmin()), "the predicted class is missing.")
    return codes


def _probabilities(cells: Cells, schema: Schema, decisions: Ints | None) -> Floats:
    if cells.scores is not None:
        proba = to_probabilities(cells.scores, schema.scale)
        if schema.scale.of_decision:
            proba[decisions == 0] = proba[decisions == 0, ::-1]
        return proba
    if cells.rows * (count := len(schema.classes)) > MAX_CELLS:
        raise InputError(f"There are {count:,} predicted classes. Is that the right column?")
    proba = np.zeros((cells.rows, count), np.float32)
    proba[np.arange(cells.rows), decisions] = 1
    return proba


def _items(cells: Cells, schema: Schema) -> Items:
    """Paths of images start from the folder that the table lies in."""
    rows, folder = cells.rows, str(schema.paths[0].parent) if schema.paths else ""
    given = NO_ITEMS if cells.items is None else as_items(cells.items, rows)
    own: dict[str, Any] = {}
    if cells.images is not None and given.images is None:
        judged = Items(as_images(cells.images, rows, folder)).judged()
        own |= {"images": judged.images, "brightness": judged.brightness}
    if cells.texts is not None and given.texts is None:
        own["texts"] = as_texts(cells.texts, rows)
    if cells.fields:
        own["fields"] = as_fields(
            dict(zip(schema.fields, cells.fields.values(), strict=True)), rows
        )
    return replace(given, **own) if own else given
