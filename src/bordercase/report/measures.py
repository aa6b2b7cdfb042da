"""The measures of a tree, in the words that pages and terminals use."""

from typing import NamedTuple

from bordercase.base.formatting import percent
from bordercase.tree.measures import Measures


class Measure(NamedTuple):
    key: str
    title: str
    meaning: str
    form: str  # count, share or distance

    def of(self, measures: Measures) -> str:
        value = getattr(measures, self.key)
        if value is None or not measures.rows:
            return "n/a"
        return {"count": f"{value:,}", "share": percent(value, 2), "distance": f"{value:.3f}"}[
            self.form
        ]


BASELINE_NAMES = {
    "tree": "This tree",
    "most_confident": "Surest row of each class",
    "random": "Random rows",
}
MEASURES = (
    Measure("cases", "Cases", "Rows that are disclosed.", "count"),
    Measure(
        "fidelity",
        "Agrees with the model",
        "The path ends in the model's class. Higher is better.",
        "share",
    ),
    Measure(
        "contested_fidelity",
        "Agrees on contested rows",
        "The same, where the model hesitates.",
        "share",
    ),
    Measure(
        "near", "Distance to support and rival", "For contested rows. Lower is better.", "distance"
    ),
    Measure(
        "final", "Distance to the path's end", "For contested rows. Lower is better.", "distance"
    ),
    Measure(
        "typical", "Distance to the support", "For all other rows. Lower is better.", "distance"
    ),
    Measure(
        "edge", "Length of an edge", "The median. Shorter edges show finer differences.", "distance"
    ),
    Measure(
        "coverage", "Boundaries covered", "Contested rows whose two classes share an edge.", "share"
    ),
    Measure("visited", "Cases visited", "Cases that some row's path reaches.", "count"),
    Measure("tree_error", "The tree's mistakes", "Against the labels.", "share"),
    Measure("model_error", "The model's mistakes", "Against the labels.", "share"),
    Measure("labelled", "Labelled rows", "Rows whose label is one of the classes.", "count"),
    Measure("rows", "Rows measured", "", "count"),
)
