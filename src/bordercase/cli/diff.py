"""`bordercase diff`: two models or two trees compared, and the gates."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

import bordercase as bc
from bordercase.base.progress import progress_bar
from bordercase.cli.exit_status import gated
from bordercase.cli.options import Json, Report, Table, reads_rows
from bordercase.cli.output import Outputs

TrainFile = Annotated[
    Path | None,
    Option(metavar="FILE", help="That model's scores for its training rows, for causes."),
]


@reads_rows
def diff(
    old: Annotated[
        Path, Argument(metavar="OLD", help="The old model's scores or classes, or its tree.")
    ],
    new: Annotated[Path, Argument(metavar="NEW", help="The new model's, for the same rows.")],
    old_train: TrainFile = None,
    new_train: TrainFile = None,
    tolerance: Annotated[
        float, Option(help="A net change too small to matter, as a share of all rows.")
    ] = 0.001,
    fail_on: Annotated[
        str | None, Option(metavar="worse", help="Exit with 1 if the verdict is worse or mixed.")
    ] = None,
    max_changed: Annotated[
        float | None, Option(metavar="RATE", help="Exit with 1 if more than this share changed.")
    ] = None,
    output: Table = None,
    report: Report = None,
    markdown: Annotated[
        Path | None, Option(metavar="FILE.md", help="Write a summary for a pull request.")
    ] = None,
    json: Json = False,
    **reading: Any,
) -> None:
    """Explain what changed between two models, or between two trees."""
    from bordercase.schema.column_names import find_column
    from bordercase.tree.file_format import is_tree_file

    outputs = Outputs((old, new, old_train, new_train), json, report, output, markdown=markdown)
    if is_tree_file(old) or is_tree_file(new):
        if old_train or new_train or fail_on is not None or max_changed is not None:
            raise bc.InputError(
                "Gates and causes need the models' scores for some rows, not trees."
            )
        outputs.deliver(bc.compare_trees(old, new))
        return
    shown = [name.strip() for names in reading.pop("show") or () for name in names.split(",")]
    reading |= {"classes_suffice": True, "show_if_present": shown}
    with progress_bar():
        before, after = outputs.read(old, **reading), outputs.read(new, **reading)
        for name in shown:  # a field need be in only one of the files
            if not any(find_column(name, side.schema.fields) for side in (before, after)):
                raise bc.InputError(f"There is no column {name!r} to show in either file.")
        trains = [
            outputs.read(path, **reading) if path else None for path in (old_train, new_train)
        ]
        result = bc.compare(
            before, after, old_train=trains[0], new_train=trains[1], tolerance=tolerance
        )
    with gated(result.failures(fail_on, max_changed)):
        outputs.deliver(result)
