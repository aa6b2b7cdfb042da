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
def explain(
    tree: TreeFile,
    rows: RowsFile,
    row_id: Annotated[
        str | None, Option("--id", metavar="ID", help="Explain only the row with this id.")
    ] = None,
    output: Table = None,
    report: Report = None,
    json: Json = False,
    **reading: Any,
) -> None:
    """Explain each prediction by the nearest case for it and against it."""
    outputs = Outputs((tree, rows), json, report, output)
    with progress_bar():
        loaded, given = tree_and_rows(tree, rows, outputs, reading)
        explained = loaded.explain(given)
    outputs.deliver(explained if row_id is None else explained.by_id(row_id))
