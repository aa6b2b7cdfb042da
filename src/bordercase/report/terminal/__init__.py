"""Results as text and tables for a terminal. Each job has a file of views."""

from collections.abc import Callable, Iterator
from typing import Any

from rich.console import Console, RenderableType
from rich.text import Text

from bordercase.base.formatting import printable
from bordercase.report.terminal import audit, change, novelty, reasons, stream, tree
from bordercase.report.terminal.tables import plain
from bordercase.result import Result

# Into a pipe, a table is as wide as it needs, up to this.
PIPE_WIDTH = 160

VIEWS: dict[str, Callable[[Any], Iterator[RenderableType]]] = {
    "audit": audit.audit,
    "boundary": tree.boundary,
    "built_tree": tree.built_tree,
    "comparison": change.comparison,
    "evaluation": tree.evaluation,
    "explanation": tree.explanation,
    "explanations": tree.explanations,
    "model_boundary": reasons.boundary,
    "model_explanation": reasons.explanation,
    "model_explanations": reasons.explanations,
    "novelty": novelty.novelty,
    "run": stream.run,
    "tree": tree.tree,
    "tree_comparison": change.tree_comparison,
}


def for_terminal(result: Result, view: str | None = None) -> str:
    """The answer, its notes and its tables, styled if standard output is a terminal."""
    console = Console()
    if not console.is_terminal:
        console.width = PIPE_WIDTH
    with console.capture() as captured:
        console.print(Text(printable(result.sentence), "bold"), soft_wrap=not console.is_terminal)
        for part in (*map(plain, result.notes), *VIEWS[view or result.view](result)):
            console.print(part)
    return "\n".join(line.rstrip() for line in captured.get().splitlines())
