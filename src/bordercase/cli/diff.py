"""`bordercase diff`: two models or two trees compared, and the gates."""

import re
from functools import partial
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
    by: Annotated[
        list[str] | None,
        Option(metavar="COLUMNS", help="Columns whose groups are always reported."),
    ] = None,
    unit: Annotated[
        str | None,
        Option(metavar="COLUMN", help="Rows with one value here, as a customer's, count once."),
    ] = None,
    costs: Annotated[
        list[str] | None,
        Option(metavar="CLASS=COST", help="The cost of getting a row of this class wrong."),
    ] = None,
    old_train: TrainFile = None,
    new_train: TrainFile = None,
    tolerance: Annotated[
        float, Option(help="A net change too small to matter, as a share of the rows.")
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
    from bordercase.change.opening import open_pair
    from bordercase.schema.column_names import find_columns
    from bordercase.tree.file_format import is_tree_file

    outputs = Outputs((old, new, old_train, new_train), json, report, output, markdown=markdown)
    if is_tree_file(old) or is_tree_file(new):
        if any([old_train, new_train, by, unit, costs]) or (fail_on, max_changed) != (None, None):
            raise bc.InputError(
                "Gates, groups and causes need the models' scores for some rows, not trees."
            )
        outputs.deliver(bc.compare_trees(old, new))
        return
    shown, groups, weights = reading.pop("show") or [], by or [], _costs(costs)
    read = partial(outputs.read, **reading)
    with progress_bar():
        before, after = open_pair(old, new, [*shown, *groups, *filter(None, [unit])], read)
        fields = list(dict.fromkeys([*before.schema.fields, *after.schema.fields]))
        shown, groups = ([*map(str.strip, find_columns(n, fields))] for n in (shown, groups))
        trains: tuple[Any, Any] = old_train, new_train
        if old_train and new_train:
            trains = open_pair(old_train, new_train, [*shown, *groups], read)
        result = bc.compare(
            before,
            after,
            show=shown,
            by=groups,
            unit=unit,
            costs=weights,
            old_train=trains[0],
            new_train=trains[1],
            tolerance=tolerance,
            fail_on=fail_on,
            max_changed=max_changed,
        )
    with gated(result.failures()):
        outputs.deliver(result)


def _costs(given: list[str] | None) -> dict[str, float] | None:
    """A class may have = or a comma in its name, as `<=50K` does."""
    if not given:
        return None
    costs: dict[str, float] = {}
    for text in given:
        pairs = list(
            re.finditer(r"(.+?)=\s*([-+]?(?:\d+\.?\d*|\.\d+)(?:e[-+]?\d+)?)\s*(?:,|$)", text)
        )
        if "".join(pair[0] for pair in pairs) != text or not pairs:
            raise bc.InputError(f"--costs takes CLASS=COST, such as fraud=20, not {text!r}.")
        costs |= {pair[1].strip(): float(pair[2]) for pair in pairs}
    return costs
