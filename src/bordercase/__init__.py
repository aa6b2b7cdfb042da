"""Explain any classifier with a few dozen real training examples."""

from importlib import import_module
from typing import TYPE_CHECKING

from bordercase.base.registry import register

if TYPE_CHECKING:
    from bordercase import stream as stream
    from bordercase.audit.labels import audit_labels as audit_labels
    from bordercase.audit.result import Audit as Audit
    from bordercase.base.errors import InputError as InputError
    from bordercase.change.comparison import compare as compare
    from bordercase.change.result import Comparison as Comparison
    from bordercase.change.trees import TreeComparison as TreeComparison
    from bordercase.change.trees import compare_trees as compare_trees
    from bordercase.reasons.boundary import ModelBoundary as ModelBoundary
    from bordercase.reasons.explanations import ModelExplanation as ModelExplanation
    from bordercase.reasons.explanations import ModelExplanations as ModelExplanations
    from bordercase.rows.predictions import Predictions as Predictions
    from bordercase.sources.opening import open_predictions as open_predictions
    from bordercase.sources.parts import Parts as Parts
    from bordercase.sources.reading import read_predictions as read_predictions
    from bordercase.tree.boundary import Boundary as Boundary
    from bordercase.tree.build import build_tree as build_tree
    from bordercase.tree.evaluation import Evaluation as Evaluation
    from bordercase.tree.explanations import Explanation as Explanation
    from bordercase.tree.explanations import Explanations as Explanations
    from bordercase.tree.novelty.result import Novelty as Novelty
    from bordercase.tree.tree import Tree as Tree
    from bordercase.tree.tree import load_tree as load_tree

__version__ = "0.1.0"

# Imported on first use, so that `bordercase --help` loads neither NumPy nor Numba.
_HOMES = {
    "Audit": "audit.result",
    "Boundary": "tree.boundary",
    "Comparison": "change.result",
    "Evaluation": "tree.evaluation",
    "Explanation": "tree.explanations",
    "Explanations": "tree.explanations",
    "InputError": "base.errors",
    "ModelBoundary": "reasons.boundary",
    "ModelExplanation": "reasons.explanations",
    "ModelExplanations": "reasons.explanations",
    "Novelty": "tree.novelty.result",
    "Parts": "sources.parts",
    "Predictions": "rows.predictions",
    "Tree": "tree.tree",
    "TreeComparison": "change.trees",
    "audit_labels": "audit.labels",
    "build_tree": "tree.build",
    "compare": "change.comparison",
    "compare_trees": "change.trees",
    "load_tree": "tree.tree",
    "open_predictions": "sources.opening",
    "read_predictions": "sources.reading",
}
__all__ = list(_HOMES)

register(
    from_model="bordercase.models.from_model:from_model",
    explain_with_model="bordercase.reasons.explanations:explain_with_model",
    boundary_with_model="bordercase.reasons.boundary:boundary_with_model",
    page="bordercase.report.pages:page",
    notebook_view="bordercase.report.pages:notebook_view",
    markdown="bordercase.report.pages:markdown",
    plot="bordercase.report.figures:plot",
)


def __getattr__(name: str) -> object:
    if name == "stream":
        return import_module("bordercase.stream")
    if name not in _HOMES:
        raise AttributeError(f"module 'bordercase' has no attribute {name!r}")
    globals()[name] = value = getattr(import_module(f"bordercase.{_HOMES[name]}"), name)
    return value


def __dir__() -> list[str]:
    return [*__all__, "stream", "__version__"]
