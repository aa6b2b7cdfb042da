import json as json_text
from pathlib import Path
from typing import Annotated

from typer import Option

from bordercase.base.progress import progress_bar
from bordercase.cli.options import Json
from bordercase.cli.output import say


def demo(
    output: Annotated[
        Path, Option("--output", "-o", metavar="DIR", help="The folder to write to.")
    ] = Path("bordercase-demo"),
    json: Json = False,
) -> None:
    """Train a small model on Fashion-MNIST and explain it. Needs no network."""
    from bordercase.demo.tour import tour

    with progress_bar():
        summary, story = tour(output)
    say(json_text.dumps(summary) if json else story)
