from pathlib import Path
from typing import Annotated, Any

from typer import Option

import bordercase as bc
from bordercase.base.progress import progress_bar
from bordercase.cli.options import Json, Report, Table, TreeFile, reads_rows
from bordercase.cli.output import Outputs


@reads_rows
def show(
    tree: TreeFile,
    boundary: Annotated[
        tuple[str, str] | None, Option(metavar="A B", help="Show what separates two classes.")
    ] = None,
    rows: Annotated[
        Path | None,
        Option(
            metavar="FILE", help="Draw the boundary's pairs from these rows. It discloses them."
        ),
    ] = None,
    max_pairs: Annotated[int, Option(help="The most pairs to draw from --rows.")] = 10,
    output: Table = None,
    report: Report = None,
    json: Json = False,
    **reading: Any,
) -> None:
    """List all that a tree holds, or one of its boundaries."""
    outputs = Outputs((tree, rows), json, report, output)
    if rows and not boundary:
        raise bc.InputError("--rows draws the pairs of a boundary. Name one with --boundary A B.")
    with progress_bar():
        loaded = bc.load_tree(tree)
        given = outputs.read(rows, like=loaded.cases, **reading) if rows else None
        result = loaded.boundary(*boundary, given, max_pairs=max_pairs) if boundary else loaded
    outputs.deliver(result)
