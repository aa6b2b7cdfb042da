from typing import Any

from bordercase.base.progress import progress_bar
from bordercase.cli.options import (
    Json,
    Report,
    RowsFile,
    Seed,
    Table,
    TreeFile,
    reads_rows,
    tree_and_rows,
)
from bordercase.cli.output import Outputs


@reads_rows
def evaluate(
    tree: TreeFile,
    rows: RowsFile,
    seed: Seed = 0,
    output: Table = None,
    report: Report = None,
    json: Json = False,
    **reading: Any,
) -> None:
    """Measure a tree on new rows, beside two baselines."""
    outputs = Outputs((tree, rows), json, report, output)
    with progress_bar():
        loaded, given = tree_and_rows(tree, rows, outputs, reading)
        evaluation = loaded.evaluate(given, seed=seed)
    outputs.deliver(evaluation)
