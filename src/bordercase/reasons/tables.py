"""Findings as plain records, and as the columns that they add to a result's table."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import polars as pl

from bordercase.reasons.explainer import Explainer, Finding
from bordercase.reasons.fields import FieldParts
from bordercase.schema.values import series_of


def record_of(finding: Finding) -> dict[str, Any]:
    """The columns of one row, with each value in its own type."""
    found = [
        {
            "changes": [*map(dict, each.described)],
            "becomes": each.becomes,
            "probability": each.probability,
        }
        for each in finding.changes
    ]
    return {
        "against": finding.against,
        "reasons": [
            {"part": name, "weight": weight}
            for name, weight in zip(finding.names, finding.weights, strict=True)
        ],
        "changes": found[0]["changes"] if found else None,
        "becomes": found[0]["becomes"] if found else None,
        "alternatives": found,
    }


def columns_of_findings(findings: Sequence[Finding], explainer: Explainer) -> pl.DataFrame:
    """A column has one type, so `from` and `to` are text unless every part is a number."""
    class_type, value_type = series_of(explainer.cases.classes).dtype, _value_type(explainer)
    found = [change for finding in findings for change in finding.changes]
    edits = [edit for change in found for edit in change.described]

    def values(side: str) -> pl.Series:
        cells = (edit[side] for edit in edits)
        if value_type == pl.String:
            return pl.Series(
                [None if cell is None else str(cell) for cell in cells], dtype=pl.String
            )
        return pl.Series(list(cells), dtype=value_type, strict=False)

    changes = {"part": pl.Series([edit["part"] for edit in edits], dtype=pl.String)}
    changes |= {"from": values("from"), "to": values("to")}
    alternatives = {
        "changes": _lists(changes, [len(change.parts) for change in found]),
        "becomes": pl.Series([change.becomes for change in found], dtype=class_type),
        "probability": pl.Series([change.probability for change in found], dtype=pl.Float64),
    }
    reasons = {
        "part": pl.Series([name for each in findings for name in each.names], dtype=pl.String),
        "weight": pl.Series([w for each in findings for w in each.weights], dtype=pl.Float64),
    }
    listed = _lists(alternatives, [len(each.changes) for each in findings])
    first = listed.list.first().struct
    return pl.DataFrame(
        {
            "against": pl.Series([each.against for each in findings], dtype=class_type),
            "reasons": _lists(reasons, [len(each.names) for each in findings]),
            "changes": first.field("changes"),
            "becomes": first.field("becomes"),
            "alternatives": listed,
        }
    )


def _value_type(explainer: Explainer) -> Any:
    first, *others = explainer.setup.parts.kinds
    if others or not isinstance(first, FieldParts):
        return pl.String
    if all(field.is_number and not field.time_kind for field in first.fields):
        return pl.Int64 if all(field.is_whole for field in first.fields) else pl.Float64
    return pl.String


def _lists(columns: dict[str, pl.Series], lengths: list[int]) -> pl.Series:
    """The columns' records, cut into lists of these lengths."""
    owners = pl.Series(np.repeat(np.arange(len(lengths)), lengths))
    records = pl.DataFrame({"owner": owners, "records": pl.DataFrame(columns).to_struct()})
    grouped = records.group_by("owner", maintain_order=True).agg("records")["records"]
    filled = np.array(lengths, int) > 0
    with_empty = pl.concat([grouped, pl.Series([[]], dtype=grouped.dtype)])
    return with_empty.gather(np.where(filled, np.cumsum(filled) - 1, len(grouped)))
