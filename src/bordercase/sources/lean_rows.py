"""Rows with only the parts that a step needs, so that fetching some copies nothing else."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import polars as pl

from bordercase.rows.predictions import Predictions
from bordercase.schema.column_names import find_column
from bordercase.sources.protocol import RowSource

# The attributes of `Predictions` that are left out unless they are asked for.
OPTIONAL = ("labels", "label_codes", "features", "index", "row_keys")


def keeping(source: RowSource, *parts: str, fields: Sequence[str] = ()) -> RowSource:
    """Each chunk `with_only` these parts."""
    return source.mapped(lambda rows: with_only(rows, *parts, fields=fields))


def with_only(rows: Predictions, *parts: str, fields: Sequence[str] = ()) -> Predictions:
    """The parts are among "scores", "ids", OPTIONAL and the kinds of item.

    Naming some `fields` keeps only those, spelt as here. Without "ids", the rows are numbered.
    """
    unwanted = (name for name in OPTIONAL if name not in parts)
    changes: dict[str, Any] = {name: None for name in unwanted if getattr(rows, name) is not None}
    if "scores" not in parts:
        changes["proba"] = changes["decided"] = rows.proba[:, :0]
    if "ids" not in parts and not isinstance(rows.keys, range):
        changes["keys"] = range(len(rows))
    items: dict[str, Any] = {kind: None for kind in rows.items.kinds if kind not in parts}
    if fields and (table := rows.items.fields) is not None:
        names = table.columns
        items["fields"] = pl.DataFrame({n: table[find_column(n, names) or n] for n in fields})
    if items:
        changes["items"] = replace(rows.items, **items)
    return rows.replace(**changes) if changes else rows
