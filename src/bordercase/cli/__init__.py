"""The `bordercase` command. Each command imports the library only when it runs."""

import atexit
import gc
import sys

import typer

from bordercase import __version__
from bordercase.base.errors import InputError
from bordercase.base.formatting import printable
from bordercase.cli import (
    audit,
    build,
    demo,
    diff,
    evaluate,
    explain,
    novelty,
    predict,
    show,
    stream,
)

BAD_INPUT = 2

# Plain help, because drawing it with Rich would double the time that `--help` takes.
app = typer.Typer(
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
for command in (
    demo.demo,
    predict.predict,
    build.build,
    show.show,
    explain.explain,
    evaluate.evaluate,
    diff.diff,
    novelty.novelty,
    audit.audit,
    stream.stream,
):
    app.command()(command)


def _print_version(asked: bool) -> None:
    if asked:
        print(f"bordercase {__version__}")
        raise typer.Exit


@app.callback()
def _about(
    version: bool = typer.Option(
        False, "--version", callback=_print_version, help="Print the version."
    ),
) -> None:
    """Explain any classifier with a few dozen real training examples."""


def main(arguments: list[str] | None = None) -> None:
    try:
        app(arguments, prog_name="bordercase")
    except InputError as error:
        print(f"Error: {printable(str(error))}", file=sys.stderr)
        sys.exit(BAD_INPUT)


def run() -> None:
    """`main` as a whole process.

    The libraries load many objects that never become garbage. Searching them for cycles, as
    they load and again at exit, would take a fifth of a short command's time.
    """
    gc.set_threshold(200_000)
    atexit.register(gc.freeze)
    main()
