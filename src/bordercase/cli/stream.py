"""`bordercase stream`: a file or a pipe run through a monitor."""

import signal
import sys
from contextlib import nullcontext, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Exit, Option

from bordercase.base.errors import InputError
from bordercase.base.progress import progress_bar
from bordercase.cli.exit_status import INTERRUPTED
from bordercase.cli.options import Json, Report, Table, reading_option
from bordercase.cli.output import Outputs, say

if TYPE_CHECKING:
    from bordercase.stream.learner.run import Run
    from bordercase.stream.monitor.update import Update
    from bordercase.stream.state.session import Source, StreamSession


def stream(
    file: Annotated[
        Path | None,
        Argument(
            metavar="FILE",
            help="A table with a label column; or - for CSV or JSON Lines on standard input. "
            "Leave it out to see a --state, or to decide on its pending update.",
        ),
    ] = None,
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
    replay: Annotated[
        bool,
        Option("--replay", help="The pipe begins again with rows that the state has consumed."),
    ] = False,
    serve: Annotated[
        str | None,
        Option(metavar="MODEL", help="small (the default), or whole for a copy of the candidate."),
    ] = None,
    delay: Annotated[
        int | None, Option(metavar="ROWS", help="Let each label arrive this many rows late.")
    ] = None,
    max_waiting: Annotated[
        int | None,
        Option(metavar="ROWS", help="The most rows that wait for a label. Default: 50000."),
    ] = None,
    require_approval: Annotated[
        bool, Option("--require-approval", help="An update waits for --approve or --reject.")
    ] = False,
    approve: Annotated[
        bool, Option("--approve", help="Serve the state's pending update, before any rows.")
    ] = False,
    reject: Annotated[
        bool, Option("--reject", help="Drop the state's pending update, before any rows.")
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
    from bordercase.stream.state.locking import locked
    from bordercase.stream.state.session import Source, StreamSession

    piped = str(file) == "-"
    outputs = Outputs((None if piped else file,), json, report, output, state=state)
    _check_flags(file, state, append and replay, approve + reject, require_approval)
    options: dict[str, object] = {"max_cases": max_cases, "policy": policy, "serve": serve}
    options |= {"min_difference": min_difference, "patience": patience, "min_gap": min_gap}
    options |= {"delay": delay, "max_waiting": max_waiting, "label_column": label_column}
    options |= {"ignore": ignore, "categorical": categorical}
    options["require_approval"] = require_approval or None
    finished, changes_state = True, file or approve or reject
    with locked(state) if state and changes_state else nullcontext():
        session = StreamSession(state, options)
        if approve or reject:
            update = session.decide(approve)
            done = f"Update {update.number:,} is {'served now' if approve else 'rejected'}."
            say(done, sys.stderr if json else sys.stdout)
        if file:
            source = Source(sys.stdin.buffer if piped else file, encoding, append, replay)
            finished = _follow(session, source, outputs)
    if finished or piped:  # a live stream has no other end
        outputs.deliver(session.result())
    if not finished:
        raise Exit(INTERRUPTED)


def _check_flags(
    file: Path | None, state: Path | None, both_ways: bool, decisions: int, require_approval: bool
) -> None:
    if both_ways:
        raise InputError("Give --append for new rows or --replay for old ones, not both.")
    if decisions > 1:
        raise InputError("Give --approve or --reject, not both.")
    if (decisions or require_approval) and not state:
        raise InputError("An update waits for approval in a state. Name one with --state.")
    if not (file or state):
        raise InputError("Name a FILE of rows, or - for standard input.")
    if state and (decisions or not file) and not state.exists():
        raise InputError(f"There is no state {state}. Give a FILE of rows to start one.")


def _follow(session: "StreamSession", source: "Source", outputs: Outputs) -> bool:
    """Returns whether the source ended, and was not interrupted."""
    from bordercase.report.terminal.stream import as_it_happens

    pending = session.monitor.pending

    def on_rows(run: "Run[Update]") -> None:
        nonlocal pending
        if source.piped:
            predictions = not (outputs.table or outputs.as_json)
            for line in as_it_happens(run, predictions, proposed=run.pending is not pending):
                say(line, sys.stderr if outputs.as_json else sys.stdout)
        pending = run.pending

    before = signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        with suppress(KeyboardInterrupt), nullcontext() if source.piped else progress_bar():
            session.follow(source, bool(outputs.table), on_rows)
            return True
    finally:
        signal.signal(signal.SIGTERM, before)
    return False
