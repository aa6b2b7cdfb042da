"""The `bordercase` command."""

import atexit
import gc
import os
import sys

from bordercase.cli.exit_status import discard_unwritable_output, report_failure


def main(arguments: list[str] | None = None) -> None:
    try:
        # Imported here, because Python would end a broken installation with a gate's status.
        from bordercase.cli.commands import app

        app(arguments, prog_name="bordercase")
    except BaseException as error:
        sys.exit(report_failure(error))


def run() -> None:
    """`main` as a whole process.

    The libraries load many objects that never become garbage. Searching them for cycles, as
    they load and again at exit, would take a fifth of a short command's time.
    """
    if (threads := os.environ.get("BORDERCASE_THREADS", "")).isdecimal() and int(threads):
        for library in ("POLARS_MAX_THREADS", "OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS"):
            os.environ.setdefault(library, threads)  # each reads its own, once, as it loads
    gc.set_threshold(200_000)
    atexit.register(gc.freeze)
    atexit.register(discard_unwritable_output)
    main()
