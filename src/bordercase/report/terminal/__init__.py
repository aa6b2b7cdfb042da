"""Results as text and tables for a terminal."""

from rich.console import Console
from rich.text import Text

from bordercase.base.formatting import printable
from bordercase.report import view_of
from bordercase.result import Result

# Into a pipe, a table is as wide as it needs, up to this.
PIPE_WIDTH = 160


def for_terminal(result: Result, **options: bool) -> str:
    """The answer and its tables, styled if standard output is a terminal."""
    console = Console()
    if not console.is_terminal:
        console.width = PIPE_WIDTH
    with console.capture() as captured:
        console.print(Text(printable(result.sentence), "bold"), soft_wrap=not console.is_terminal)
        for part in view_of(result, "terminal")(result, **options):
            console.print(part)
    return "\n".join(line.rstrip() for line in captured.get().splitlines())
