"""`bordercase stream`: a file or a pipe run through a monitor."""

import signal
import sys
from contextlib import nullcontext, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Exit, Option

from bordercase.base.progress import progress_bar
from bordercase.cli.exit_status import INTERRUPTED
from bordercase.cli.options import Json, Report, Table, reading_option
from bordercase.cli.output import Outputs, say

if TYPE_CHECKING:
    from bordercase.stream.learner.run import Run
    from bordercase.stream.monitor.update import Update


def stream(
    file: Annotated[
        Path,
        Argument(
            metavar="FILE",
            help="A table with a label column; or - for CSV or JSON Lines on standard input.",
        ),
    ],
    output: Table = None,
    report: Report = None,
    json: Json = False,
    state: Annotated[
        Path | None,
        Option(metavar="FILE", help="Save to this file, and resume from it. It contains rows."),
    ] = None,
    append: Annotated[
        bool, Option("--append", help="The rows follow those that the state has consumed.")
    ] = False,
    max_cases: Annotated[
        int | None, Option(metavar="N", help="The most cases. Default: 1000.")
    ] = None,
    policy: Annotated[
        str | None, Option(metavar="NAME", help="adaptive (the default) or iblstreams.")
    ] = None,
    min_difference: Annotated[
        float | None,
        Option(
            metavar="SHARE",
            help="The least share of recent rows that an update changes. Default: 0.01.",
        ),
    ] = None,
    patience: Annotated[
        int | None,
        Option(
            metavar="ROWS", help="The mean rows between false updates, at least. Default: 100000."
        ),
    ] = None,
    min_gap: Annotated[
        int | None, Option(metavar="ROWS", help="The fewest rows between updates.")
    ] = None,
    ignore: Annotated[
        list[str] | None, Option(metavar="COLUMNS", help="Columns that are no features.")
    ] = None,
    categorical: Annotated[
        list[str] | None,
        Option(metavar="COLUMNS", help="Columns of numbers that stand for categories."),
    ] = None,
    label_column: Annotated[str | None, reading_option("label_column")] = None,
    encoding: Annotated[str | None, reading_option("encoding")] = None,
) -> None:
    """Learn on a stream behind a stable model, and explain each update."""
    from bordercase.report.terminal.stream import as_it_happens
    from bordercase.stream.state.session import StreamSession

    piped = str(file) == "-"
    outputs = Outputs((None if piped else file,), json, report, output, state=state)
    options = {"max_cases": max_cases, "policy": policy, "min_difference": min_difference}
    options |= {"patience": patience, "min_gap": min_gap, "label_column": label_column}
    session = StreamSession(state, options | {"ignore": ignore, "categorical": categorical})

    def on_rows(run: "Run[Update]") -> None:
        if piped:
            for line in as_it_happens(run, predictions=not (output or json)):
                say(line, sys.stderr if json else sys.stdout)

    finished, before = False, signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        with suppress(KeyboardInterrupt), nullcontext() if piped else progress_bar():
            session.follow(
                sys.stdin.buffer if piped else file, encoding, bool(output), append, on_rows
            )
            finished = True
    finally:
        signal.signal(signal.SIGTERM, before)
    if finished or piped:  # a live stream has no other end
        outputs.deliver(session.result())
    if not finished:
        raise Exit(INTERRUPTED)
