from typing import Annotated, Any

from typer import Option

from bordercase.base.progress import progress_bar
from bordercase.cli.options import (
    Json,
    Report,
    RowsFile,
    Table,
    TreeFile,
    reads_rows,
    tree_and_rows,
)
from bordercase.cli.output import Outputs


@reads_rows
def novelty(
    tree: TreeFile,
    rows: RowsFile,
    false_alarms: Annotated[
        float, Option(metavar="RATE", help="The share of known rows that may be flagged.")
    ] = 0.01,
    method: Annotated[
        str, Option(metavar="NAME", help="centres, or the paper's node.")
    ] = "centres",
    output: Table = None,
    report: Report = None,
    json: Json = False,
    **reading: Any,
) -> None:
    """Flag rows unlike those the model knows, at a promised false-alarm rate."""
    outputs = Outputs((tree, rows), json, report, output)
    with progress_bar():
        loaded, given = tree_and_rows(tree, rows, outputs, reading)
        flags = loaded.novelty(given, false_alarms, method=method)
    outputs.deliver(flags)
