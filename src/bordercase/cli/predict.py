"""`bordercase predict`: an ONNX model run over a file of inputs."""

import json as json_text
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import bordercase as bc
from bordercase.base.errors import InputError
from bordercase.base.formatting import printable
from bordercase.base.progress import progress_bar
from bordercase.cli.options import Json, reading_option
from bordercase.cli.output import Outputs, say
from bordercase.io.write import check_table_name, write_files

Columns = list[str] | None


def predict(
    model: Annotated[Path, Argument(metavar="MODEL.onnx", help="The model.")],
    inputs: Annotated[
        list[Path],
        Argument(metavar="INPUTS", help="A table, .npy or .npz; or images, or a folder of them."),
    ],
    output: Annotated[
        Path, Option("--output", "-o", metavar="FILE", help="The file: .csv, .parquet or .npz.")
    ],
    tree: Annotated[
        Path | None,
        Option("--tree", metavar="TREE", help="Take the classes, fields and columns of this tree."),
    ] = None,
    columns: Annotated[Columns, reading_option("inputs")] = None,
    classes: Annotated[
        str | None, Option(metavar="A,B", help="The classes, where the model does not name them.")
    ] = None,
    scores: Annotated[
        str | None, Option(metavar="OUTPUT", help="The model's output that holds the scores.")
    ] = None,
    features: Annotated[str | None, reading_option("features")] = None,
    kind: Annotated[str | None, reading_option("kind")] = None,
    show: Annotated[Columns, Option(metavar="COLUMNS", help="Other columns to keep.")] = None,
    id_column: Annotated[str | None, reading_option("id_column")] = None,
    label_column: Annotated[str | None, reading_option("label_column")] = None,
    text_column: Annotated[str | None, reading_option("text_column")] = None,
    image_column: Annotated[str | None, reading_option("image_column")] = None,
    encoding: Annotated[str | None, reading_option("encoding")] = None,
    white: Annotated[str | None, reading_option("white")] = None,
    mean: Annotated[str | None, reading_option("mean")] = None,
    std: Annotated[str | None, reading_option("std")] = None,
    json: Json = False,
) -> None:
    """Run an ONNX model, and write its scores and decisions for the other commands."""
    from bordercase.models import predictions_file
    from bordercase.models.onnx import OnnxScorer
    from bordercase.models.onnx_inputs import PixelScaling
    from bordercase.models.scorer import ScorerOptions
    from bordercase.schema.options import ColumnOptions, ReadOptions

    Outputs((model, tree, *inputs), json, None, tree=output)
    if output.suffix.lower() != ".npz":
        check_table_name(output)
    if features and output.suffix.lower() not in (".parquet", ".npz"):
        raise InputError(f"{output} cannot hold features. Write a .parquet or .npz file.")
    named = None if classes is None else classes.split(",")
    layout = ColumnOptions(
        id_column, label_column, text_column, image_column, show=tuple(show or ())
    )
    with progress_bar():
        like = bc.load_tree(tree).cases if tree else None
        reading = ReadOptions.of(like=like, encoding=encoding, **layout.given())
        pixels = PixelScaling.of(white, mean, std)
        scorer = OnnxScorer(model, ScorerOptions(named, features, scores, kind), pixels)
        done = predictions_file.predict(scorer, inputs, reading, columns or (), output, like)
    write_files({output: done.writer()})
    story = "\n".join(map(printable, [*done.notes(), f"Wrote {output}"]))
    say(json_text.dumps(done.summary()) if json else story)
