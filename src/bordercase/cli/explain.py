from typing import Annotated, Any

from typer import Option

import bordercase as bc
from bordercase.cli.options import Json, Report, RowsFile, Table, TreeFile, reads_rows
from bordercase.cli.output import Outputs, progress_bar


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
        loaded = bc.load_tree(tree)
        explained = loaded.explain(bc.read_predictions(rows, like=loaded.cases, **reading))
    outputs.deliver(explained if row_id is None else explained.by_id(row_id))
