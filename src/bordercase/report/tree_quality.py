"""How all views word a tree's quality: what they lead with, and the table of measures."""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple

from bordercase.base.formatting import percent

if TYPE_CHECKING:
    from bordercase.tree.evaluation import Evaluation, Measures
    from bordercase.tree.space import Space


class Measure(NamedTuple):
    key: str
    title: str
    meaning: str
    form: str  # count, share, rough share (of a sample) or distance

    def of(self, measures: Measures, rounded: bool = False) -> str:
        value = getattr(measures, self.key)
        if value is None or not measures.rows:
            return "n/a"
        if self.form == "share" and rounded:
            return rounded_share(value)
        if self.form.endswith("share"):
            return percent(value, 2 if self.form == "share" else 0)
        return f"{value:,}" if self.form == "count" else f"{value:.3f}"


def rounded_share(share: float | None) -> str:
    """A share that a tree holds, without decimals that its rounding has taken away."""
    return percent(share, 1).replace(".0%", "%")


class Figure(NamedTuple):
    share: str
    meaning: str


def likeness_figures(evaluation: Evaluation) -> list[Figure]:
    """What every view of a tree leads with. Nothing where likeness could not be measured."""
    tree, random = evaluation.tree, evaluation.random
    figures = (
        (tree.agreement_by_likeness, "of rows have the same class as the case most like them"),
        (random.agreement_by_likeness, "would, if the cases were picked at random"),
        (tree.guessing, "would be right by always guessing the commonest class"),
    )
    if tree.agreement_by_likeness is None:
        return []
    return [Figure(percent(share), meaning) for share, meaning in figures if share is not None]


def likeness_warning(evaluation: Evaluation) -> str:
    """A sentence if the cases tell no more than guessing does."""
    tree = evaluation.tree
    if tree.agreement_by_likeness is None or tree.guessing is None:
        return ""
    lead = min(CLEAR_LEAD, CLEAR_SHARE * (1 - tree.guessing))
    return NO_BETTER * (tree.agreement_by_likeness <= tree.guessing + lead)


# Agreement must beat guessing by this much, or mend this share of its mistakes. With less, the
# noise of a small sample would pass for a lead.
CLEAR_LEAD, CLEAR_SHARE = 0.05, 0.2
NO_BETTER = (
    "That is hardly better than guessing, or worse: the most alike case alone says little about "
    "what the model answers."
)
ONLY_SCORES = (
    "With only the model's scores to go by, the cases can show which classes "
    "the model weighs against each other, and which training rows it scores as it does a given "
    "row. They cannot show what in a row the model reacts to, and need not look like it. Even a "
    "model of random numbers has a tree that agrees with it."
)
UNMEASURED = (
    "How much the cases look like the rows was not measured. That takes enough rows with images, "
    "texts, fields or features, given to the command evaluate."
)
NEARNESS = {
    "scores": "the model scores them alike, whatever their appearance",
    "features": "they are alike in the features that a model draws from them",
    "fields": "they are alike in their fields and in the model's scores",
    "images": "their images look alike, in shape and colour",
    "texts": "their texts share words and parts of words",
}


def nearness(space: Space, compared_by: str | None = None) -> str:
    by = compared_by or space.compared_by
    only_fields = by == "fields" and space.name == "likeness"
    return (
        f"Two rows are near if {'they are alike in their fields' if only_fields else NEARNESS[by]}."
    )


BASELINE_NAMES = {
    "tree": "This tree",
    "most_confident": "Surest row of each class",
    "random": "Random rows",
}
LIKENESS_MEASURES = (
    Measure(
        "agreement_by_likeness",
        "Same class as the most alike case",
        "No score is used to find that case. Higher is better.",
        "rough share",
    ),
    Measure("guessing", "Guessing", "The share of the commonest class.", "rough share"),
    Measure(
        "support_rank",
        "Rows more alike than the support",
        "Of the rows of its class. A random one gives 50%; lower is better.",
        "rough share",
    ),
    Measure(
        "rival_rank",
        "Rows more alike than the rival",
        "The same, in the rival's class.",
        "rough share",
    ),
)
CHECKS = (
    Measure(
        "fidelity",
        "The path agrees with the model",
        "It ends in the model's class. Higher is better.",
        "share",
    ),
    Measure(
        "contested_fidelity",
        "It agrees on contested rows",
        "The same, for those rows alone.",
        "share",
    ),
    Measure(
        "near",
        "Distance to the cases of the top two classes",
        "From a contested row to the nearest of each. Lower is better.",
        "distance",
    ),
    Measure(
        "final", "Distance to the path's end", "From a contested row. Lower is better.", "distance"
    ),
    Measure(
        "typical",
        "Distance to the cases of the chosen class",
        "From any other row to the nearest. Lower is better.",
        "distance",
    ),
    Measure(
        "edge",
        "Distance between linked cases",
        "The median. Shorter links show finer differences.",
        "distance",
    ),
    Measure(
        "coverage",
        "Boundaries covered",
        "Contested rows whose two classes are linked in the tree.",
        "share",
    ),
    Measure("tree_error", "The paths' mistakes", "Against the labels.", "share"),
    Measure("model_error", "The model's mistakes", "Against the labels.", "share"),
    Measure("cases", "Cases", "Rows that are disclosed.", "count"),
    Measure("visited", "Cases visited", "Cases that some row's path reaches.", "count"),
    Measure("labelled", "Labelled rows", "Rows whose label is one of the classes.", "count"),
    Measure("rows", "Rows measured", "", "count"),
)


def measures_of(evaluation: Evaluation) -> tuple[Measure, ...]:
    return (*(LIKENESS_MEASURES if likeness_figures(evaluation) else ()), *CHECKS)
