"""The `audit` command."""

from pathlib import Path
from typing import Annotated, Any

from typer import Option

import bordercase as bc
from bordercase.base.progress import progress_bar
from bordercase.cli.options import Json, Report, RowsFile, Table, reads_rows
from bordercase.cli.output import Outputs

Decisions = Annotated[
    list[Path] | None,
    Option(
        metavar="FILE",
        help="A review's decisions, as its page saved them. May be repeated. -o then writes the "
        "corrected labels, and --report the rows that are not yet decided.",
    ),
]


@reads_rows
def audit(
    rows: RowsFile,
    decisions: Decisions = None,
    output: Table = None,
    report: Report = None,
    json: Json = False,
    **reading: Any,
) -> None:
    """Find wrong labels, from a model's scores for rows that it was not trained on."""
    outputs = Outputs((rows, *(decisions or ())), json, report, output)
    with progress_bar():
        audited = bc.audit_labels(
            outputs.read(rows, **reading), decisions or None, reading["encoding"]
        )
    outputs.deliver(audited)
