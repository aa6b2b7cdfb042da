"""The `audit` command."""

from typing import Any

import bordercase as bc
from bordercase.base.progress import progress_bar
from bordercase.cli.options import Json, Report, RowsFile, Table, reads_rows
from bordercase.cli.output import Outputs


@reads_rows
def audit(
    rows: RowsFile,
    output: Table = None,
    report: Report = None,
    json: Json = False,
    **reading: Any,
) -> None:
    """Find wrong labels, from a model's scores for rows that it was not trained on."""
    outputs = Outputs((rows,), json, report, output)
    with progress_bar():
        audited = bc.audit_labels(outputs.read(rows, **reading))
    outputs.deliver(audited)
