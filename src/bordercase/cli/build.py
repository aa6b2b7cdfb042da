from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

import bordercase as bc
from bordercase.base.progress import progress_bar
from bordercase.cli.options import Json, Report, Seed, reads_rows
from bordercase.cli.output import Outputs


@reads_rows
def build(
    train: Annotated[
        Path, Argument(metavar="TRAIN", help="The model's scores for its training rows.")
    ],
    output: Annotated[Path, Option("--output", "-o", metavar="TREE", help="The file to write.")],
    max_cases: Annotated[
        int | None, Option(help="The most rows to disclose. For fit: 5 a class, at least 20.")
    ] = None,
    method: Annotated[str, Option(metavar="NAME", help="fit, stitch or plain.")] = "fit",
    space: Annotated[
        str | None,
        Option(
            metavar="NAME", help="scores, features or fields. Default: fields if any are shown."
        ),
    ] = None,
    shareable: Annotated[
        list[str] | None,
        Option(metavar="COLUMN", help="Only rows where this is true become cases."),
    ] = None,
    cost: Annotated[
        str | None, Option(metavar="COLUMN", help="Prefer rows where this number is low.")
    ] = None,
    previous: Annotated[
        Path | None,
        Option(metavar="TREE", help="Keep this tree's cases wherever that is possible."),
    ] = None,
    holdout: Annotated[
        Path | None,
        Option(metavar="FILE", help="Rows that the model was not trained on, for `novelty`."),
    ] = None,
    seed: Seed = 0,
    report: Report = None,
    json: Json = False,
    **reading: Any,
) -> None:
    """Choose the cases that explain a model, and write them as a tree."""
    outputs = Outputs((train, previous, holdout), json, report, tree=output)
    with progress_bar():
        earlier = bc.load_tree(previous) if previous else None
        rows = outputs.read(
            train,
            like=earlier.cases if earlier else None,
            shareable=shareable,
            cost=cost,
            **reading,
        )
        alike = {
            name: reading[name] for name in ("classes", "scores", "kind", "ignore", "encoding")
        }
        held = outputs.read(holdout, like=rows, **alike) if holdout else None
        tree = bc.build_tree(
            rows,
            max_cases=max_cases,
            method=method,
            space=space,
            previous=earlier,
            holdout=held,
            seed=seed,
        )
    outputs.deliver(tree, tree.to_bytes())
