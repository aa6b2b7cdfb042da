"""The app and its shorter commands. Each imports the library only when it runs."""

import json as json_text
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Exit, Option, Typer

import bordercase as bc
from bordercase.base.progress import progress_bar
from bordercase.cli.diff import diff
from bordercase.cli.explain import explain, show
from bordercase.cli.options import Json, Report, RowsFile, Seed, Table, TreeFile, reads_rows
from bordercase.cli.output import Outputs, say
from bordercase.cli.predict import predict
from bordercase.cli.stream import stream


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


@reads_rows
def build(
    train: Annotated[
        Path, Argument(metavar="TRAIN", help="The model's scores for its training rows.")
    ],
    output: Annotated[Path, Option("--output", "-o", metavar="TREE", help="The file to write.")],
    max_cases: Annotated[
        int | None,
        Option(help="The most rows to disclose. For fit: 5 a class or 20, but at most a tenth."),
    ] = None,
    method: Annotated[str, Option(metavar="NAME", help="fit, stitch or plain.")] = "fit",
    space: Annotated[
        str | None,
        Option(
            metavar="NAME",
            help="likeness, scores, features or fields. Default: likeness for images or texts, "
            "fields if only those are shown, else scores.",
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
        like = earlier.cases if earlier else None
        rows = outputs.read(train, like=like, shareable=shareable, cost=cost, **reading)
        alike = {n: reading[n] for n in ("classes", "scores", "kind", "ignore", "encoding")}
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
        loaded, given = _tree_and_rows(tree, rows, outputs, reading)
        evaluation = loaded.evaluate(given, seed=seed)
    outputs.deliver(evaluation)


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
        loaded, given = _tree_and_rows(tree, rows, outputs, reading)
        flags = loaded.novelty(given, false_alarms, method=method)
    outputs.deliver(flags)


@reads_rows
def audit(
    rows: RowsFile,
    decisions: Annotated[
        list[Path] | None,
        Option(
            metavar="FILE",
            help="A review's decisions, as its page saved them. May be repeated. -o then writes "
            "the corrected labels, and --report the rows that are not yet decided.",
        ),
    ] = None,
    output: Table = None,
    report: Report = None,
    json: Json = False,
    **reading: Any,
) -> None:
    """Find wrong labels, from a model's scores for rows that it was not trained on."""
    outputs = Outputs((rows, *(decisions or ())), json, report, output)
    with progress_bar():
        given = outputs.read(rows, **reading)
        audited = bc.audit_labels(given, decisions or None, reading["encoding"])
    outputs.deliver(audited)


def _tree_and_rows(
    tree: Path, rows: Path, outputs: Outputs, reading: dict[str, Any]
) -> tuple["bc.Tree", "bc.Predictions | bc.Parts"]:
    """A tree, and rows read with its column options where `reading` gives none."""
    loaded = bc.load_tree(tree)
    return loaded, outputs.read(rows, like=loaded.cases, **reading)


# Plain help, because drawing it with Rich would double the time that `--help` takes.
app = Typer(
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
for command in (demo, predict, build, show, explain, evaluate, diff, novelty, audit, stream):
    app.command()(command)


def _print_version(asked: bool) -> None:
    if asked:
        say(f"bordercase {bc.__version__}")
        raise Exit


@app.callback()
def _about(
    version: bool = Option(False, "--version", callback=_print_version, help="Print the version."),
) -> None:
    """Explain any classifier with a few dozen real training examples."""
