"""Results as Matplotlib figures."""

from collections.abc import Callable
from typing import Any

from matplotlib.axes import Axes

from bordercase.report.figures import audit, change, novelty, reasons, stream, tree
from bordercase.result import Result

VIEWS: dict[str, Callable[[Any, Any], Axes]] = {
    "audit": audit.audit,
    "boundary": tree.boundary,
    "comparison": change.comparison,
    "difference": stream.difference,
    "explanation": tree.explanation,
    "model_boundary": reasons.boundary,
    "model_explanation": reasons.explanation,
    "novelty": novelty.novelty,
    "run": stream.run,
    "tree": tree.tree,
    "tree_comparison": change.tree_comparison,
    "update": stream.update,
}


def plot(result: Result, target: Any) -> Axes:
    return VIEWS[result.view](result, target)
