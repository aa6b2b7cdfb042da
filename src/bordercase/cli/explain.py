"""`bordercase explain` and `show`, to both of which an ONNX model can add its reasons."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

import bordercase as bc
from bordercase.base.errors import RowError, naming_file
from bordercase.base.progress import progress_bar
from bordercase.cli.options import (
    ASKING,
    FEEDING,
    READING,
    Json,
    Report,
    Table,
    TreeFile,
    asks_model,
)
from bordercase.cli.output import Outputs

Model = Annotated[
    Path | None,
    Option(metavar="MODEL.onnx", help="Ask this model what decides, and what would change it."),
]


@asks_model
def explain(
    tree: TreeFile,
    paths: Annotated[
        list[Path],
        Argument(
            metavar="ROWS",
            help="A model's scores: a table, a folder of parts, or arrays. With --model, its "
            "inputs as for `predict`.",
        ),
    ],
    row_id: Annotated[
        str | None, Option("--id", metavar="ID", help="Explain only the row with this id.")
    ] = None,
    rows: Annotated[
        Path | None,
        Option(
            metavar="FILE", help="Take the examples from these training rows. It discloses them."
        ),
    ] = None,
    model: Model = None,
    to: Annotated[
        str | None, Option(metavar="CLASS", help="The class that a change must reach.")
    ] = None,
    output: Table = None,
    report: Report = None,
    json: Json = False,
    **options: Any,
) -> None:
    """Explain each prediction by the nearest case for it and against it, and by its reasons."""
    outputs = Outputs((tree, *paths, rows, model), json, report, output)
    _check_needs_model(model, options | {"to": to})
    if paths[1:] and not model:
        raise bc.InputError("Give one file or folder of scores. Only --model takes several images.")
    with progress_bar():
        loaded, reading = bc.load_tree(tree), {name: options[name] for name in READING}
        training = None
        if rows:
            training = outputs.read(rows, like=loaded.cases, **({} if model else reading))
        if model:
            with _model_and_inputs(model, paths, loaded, outputs, options) as (inputs, asking):
                explained = loaded.explain(inputs, training, to=to, **asking)
        else:
            scores = outputs.read(paths[0], like=loaded.cases, **reading)
            explained = loaded.explain(scores, training)
    outputs.deliver(explained if row_id is None else explained.by_id(row_id))


@asks_model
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
    max_pairs: Annotated[int, Option(help="The most pairs that a boundary shows.")] = 10,
    model: Model = None,
    like: Annotated[
        Path | None,
        Option(metavar="INPUTS", help="Some inputs of the model, for what the cases do not show."),
    ] = None,
    output: Table = None,
    report: Report = None,
    json: Json = False,
    **options: Any,
) -> None:
    """List all that a tree holds, or one of its boundaries."""
    outputs = Outputs((tree, rows, model, like), json, report, output)
    _check_needs_model(model, options | {"like": like})
    if (rows or model) and not boundary:
        about = "--rows draws" if rows else "--model explains"
        raise bc.InputError(f"{about} the pairs of a boundary. Name one with --boundary A B.")
    with progress_bar():
        loaded, reading = bc.load_tree(tree), {name: options[name] for name in READING}
        given = None
        if rows:
            given = outputs.read(rows, like=loaded.cases, **({} if model else reading))
        result: bc.Tree | bc.Boundary = loaded
        if boundary and model:
            paths = [like] if like else []
            with _model_and_inputs(model, paths, loaded, outputs, options) as (inputs, asking):
                result = loaded.boundary(
                    *boundary, given, max_pairs=max_pairs, like=inputs, **asking
                )
        elif boundary:
            result = loaded.boundary(*boundary, given, max_pairs=max_pairs)
    outputs.deliver(result)


def _check_needs_model(model: Path | None, options: dict[str, Any]) -> None:
    of_scores = ("predicted_column", "scheduler")
    unusable = of_scores if model else [name for name in options if name not in READING]
    for name in unusable:
        if options[name] is not None:
            needs = "cannot be used with" if model else "needs"
            raise bc.InputError(f"--{name.replace('_', '-')} {needs} --model.")


@contextmanager
def _model_and_inputs(
    model: Path, paths: list[Path], tree: "bc.Tree", outputs: Outputs, options: dict[str, Any]
) -> Iterator[tuple[Any, dict[str, Any]]]:
    """The inputs at `paths`, if any, and the options with which a tree asks the model."""
    from bordercase.io.write import check_spares_images
    from bordercase.models.input_file import read_inputs
    from bordercase.models.onnx import OnnxScorer
    from bordercase.models.onnx_inputs import PixelScaling
    from bordercase.models.scorer import ScorerOptions
    from bordercase.schema.options import ReadOptions

    columns, features, *scaling = (options[name] for name in FEEDING)
    [scores, *_], classes = options["scores"] or [None], options["classes"]
    about = ScorerOptions(classes, features, scores, options["kind"], known_classes=tree.classes)
    scorer = OnnxScorer(model, about, PixelScaling.of(*scaling))
    asking = {name: options[name] for name in (*ASKING, "classes", "threshold")} | {"model": scorer}
    if not paths:
        yield None, asking
        return
    layout = {n: options[n] for n in READING if n.endswith("_column") or n in ("show", "ignore")}
    reading = ReadOptions.of(like=tree.cases, encoding=options["encoding"], **layout)
    file = read_inputs(paths, scorer.specs, reading, columns or ())
    inputs, scorer.specs = file.as_batch(scorer.specs)
    items = file.items(tree.cases.schema.fields)
    check_spares_images(outputs.paths, items.images)
    asking |= {"items": items, "ids": file.kept.get("id"), "labels": file.kept.get("label")}
    try:
        yield inputs, asking
    except RowError as error:
        with naming_file(paths[0]):
            raise file.unscored(error) from None
