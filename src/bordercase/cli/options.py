"""The arguments and options that several commands share."""

import inspect
from collections.abc import Callable
from functools import wraps
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

TreeFile = Annotated[Path, Argument(metavar="TREE", help="A tree's file, as `build` writes it.")]
RowsFile = Annotated[
    Path, Argument(metavar="ROWS", help="A model's scores: a table, a folder of parts, or arrays.")
]
Table = Annotated[
    Path | None, Option("--output", "-o", metavar="FILE", help="Write the table: .csv or .parquet.")
]
Report = Annotated[Path | None, Option(metavar="FILE.html", help="Write the page.")]
Json = Annotated[bool, Option("--json", help="Print only the summary, as JSON.")]
Seed = Annotated[int, Option(help="The same input and seed give the same result.")]

# The options of `open_predictions`: type, placeholder and help.
READING: dict[str, tuple[Any, str, str]] = {
    "scores": (list[str], "COLUMNS", "The score columns, with commas or by repeating the option."),
    "classes": (str, "A,B", "The score columns' classes, where the file does not name them."),
    "kind": (str, "KIND", "probabilities or logits. By default the values decide."),
    "threshold": (float, "P", "With two classes, the probability from which the second wins."),
    "show": (list[str], "COLUMNS", "Fields to show. A tree stores them for its cases."),
    "id_column": (str, "COLUMN", "The ids, if the column is not called id."),
    "label_column": (str, "COLUMN", "The labels, if the column is not called label."),
    "predicted_column": (str, "COLUMN", "The model's decisions, if not called predicted."),
    "text_column": (str, "COLUMN", "The texts, if the column is not called text."),
    "image_column": (str, "COLUMN", "The images' paths, if the column is not called image."),
    "ignore": (list[str], "COLUMNS", "Columns that get no role by their name."),
    "encoding": (str, "NAME", "That of a text file which is not UTF-8, such as cp1252."),
    "scheduler": (str, "ADDRESS", "A Dask scheduler, whose workers read the Parquet input."),
}
# How a file of inputs reaches an ONNX model.
FEEDING: dict[str, tuple[Any, str, str]] = {
    "inputs": (list[str], "COLUMNS", "What the model takes, in order."),
    "features": (str, "OUTPUT", "The model's output to keep as features."),
    "white": (str, "N", "What a pixel of 255 becomes: 1 for image files."),
    "mean": (str, "R,G,B", "Subtracted from the pixels after that."),
    "std": (str, "R,G,B", "Divides them after that."),
}
# The options of `explain` and `boundary` with a model.
ASKING: dict[str, tuple[Any, str, str]] = {
    "fixed": (list[str], "PARTS", "Fields or words that may not change."),
    "only_up": (list[str], "FIELDS", "Fields that may only rise."),
    "only_down": (list[str], "FIELDS", "Fields that may only fall."),
    "max_calls": (int, "N", "The most inputs that the model scores for one row."),
}


def reading_option(name: str) -> Any:
    _, placeholder, text = (READING | FEEDING | ASKING)[name]
    return Option(f"--{name.replace('_', '-')}", metavar=placeholder, help=text)


def reads_rows(command: Callable[..., None]) -> Callable[..., None]:
    """Give a command the READING options. They reach it in its `**reading`."""
    return _with_options(command, READING)


def asks_model(command: Callable[..., None]) -> Callable[..., None]:
    """The same, with the ASKING and FEEDING options too."""
    return _with_options(command, ASKING | FEEDING | READING)


def _with_options(command: Callable[..., None], options: dict[str, Any]) -> Callable[..., None]:
    @wraps(command)
    def with_options(**arguments: Any) -> None:
        classes = arguments["classes"]
        command(**arguments | {"classes": None if classes is None else classes.split(",")})

    own = [*inspect.signature(command).parameters.values()][:-1]
    added = [
        inspect.Parameter(
            name,
            inspect.Parameter.KEYWORD_ONLY,
            default=None,
            annotation=Annotated[kind | None, reading_option(name)],
        )
        for name, (kind, *_) in options.items()
    ]
    with_options.__signature__ = inspect.Signature(own + added)  # type: ignore[attr-defined]
    with_options.__annotations__ = {each.name: each.annotation for each in own + added}
    return with_options
