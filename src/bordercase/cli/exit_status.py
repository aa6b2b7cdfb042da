"""How a command ends. Only a tripped gate exits with 1, so that a CI job can rely on that."""

import os
import sys
import traceback
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from bordercase.base.errors import InputError
from bordercase.base.formatting import printable

GATE_TRIPPED, BAD_INPUT, SYSTEM_FAILURE, BUG, INTERRUPTED = 1, 2, 3, 4, 130


class GateError(Exception):
    """One gate or more tripped. Each argument says why."""


class OutputError(Exception):
    """Printing failed. It is no OSError, which a reader would take for a fault of its input."""


@contextmanager
def gated(failures: list[str]) -> Iterator[None]:
    """If there are `failures`, end as a tripped gate, whatever becomes of the output inside."""
    try:
        yield
    except BaseException as error:
        if not failures:
            raise
        report_failure(error)
    if failures:
        raise GateError(*failures)


def report_failure(error: BaseException) -> int:
    """Say on standard error why the command ended, and give its exit status."""
    status, message = _explain(error)
    if message and sys.stderr:
        with suppress(OSError):
            print(message, file=sys.stderr, flush=True)
    return status


def _explain(error: BaseException) -> tuple[int, str]:
    match error:
        case GateError():
            return GATE_TRIPPED, printable(" ".join(["Failed:", *error.args]))
        case InputError():
            return BAD_INPUT, f"Error: {printable(str(error))}"
        case OutputError() | OSError():
            return SYSTEM_FAILURE, f"Error: {printable(str(error))}"
        case MemoryError():
            return SYSTEM_FAILURE, "Error: There is not enough memory."
        case KeyboardInterrupt():
            return INTERRUPTED, "Interrupted."
        case SystemExit(code=1, __context__=BaseException() as cause):
            return _explain_swallowed(cause)
        case SystemExit(code=int(status)) if status != GATE_TRIPPED:
            return status, "Interrupted." if status == INTERRUPTED else ""
    trace = "".join(traceback.format_exception(error))
    return BUG, f"{trace}This is a bug in bordercase or in its installation."


def _explain_swallowed(error: BaseException) -> tuple[int, str]:
    """Typer and Rich turn a closed pipe into exit status 1; so does Typer an abort or EOFError."""
    from typer import Abort

    if not isinstance(error, Abort):
        return _explain(error)
    return _explain(error.__cause__) if error.__cause__ else (INTERRUPTED, "")  # Typer has said so


def discard_unwritable_output() -> None:
    """Python tries once more to write it at exit, and would then replace the exit status."""
    for stream in filter(None, (sys.stdout, sys.stderr)):
        try:
            stream.flush()
        except OSError:
            os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
