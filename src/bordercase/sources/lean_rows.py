"""Rows with only the parts that a step needs, so that fetching some copies nothing else."""

from collections.abc import Sequence
from functools import partial
from typing import Any, Literal

import polars as pl

from bordercase.rows.items import Items
from bordercase.rows.predictions import Predictions
from bordercase.schema.column_names import find_column
from bordercase.sources.protocol import RowSource

Kept = Literal["scores", "ids", "labels", "label_codes", "features", "items", "texts"]


def keeping(side: RowSource, *parts: Kept, fields: Sequence[str] = ()) -> RowSource:
    """With only these parts, and these `fields`, spelt as they are here."""
    return side.mapped(partial(_lean, parts=parts, fields=fields))


def _lean(rows: Predictions, parts: Sequence[Kept], fields: Sequence[str]) -> Predictions:
    optional = "labels", "label_codes", "features", "index", "row_keys"
    changes: dict[str, Any] = {name: None for name in optional if name not in parts}
    if "scores" not in parts:
        changes["proba"] = changes["decided"] = rows.proba[:, :0]
    if "ids" not in parts:
        changes["keys"] = range(len(rows))
    if "items" not in parts:
        table = rows.items.fields
        if fields and table is not None:
            table = pl.DataFrame({n: table[find_column(n, table.columns) or n] for n in fields})
        texts = rows.items.texts if "texts" in parts else None
        changes["items"] = Items(texts=texts, fields=table if fields else None)
    return rows.replace(**changes)
