"""A tree, its quality, its boundaries and its explanations, for a terminal."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING, cast

from rich.console import RenderableType

from bordercase.base.formatting import counted, percent
from bordercase.report.terminal.tables import (
    SHOWN,
    cell_text,
    plain,
    row_table,
    table_of,
    top_scores,
)
from bordercase.report.tree_layout import outline
from bordercase.report.tree_quality import (
    BASELINE_NAMES,
    ONLY_SCORES,
    UNMEASURED,
    likeness_figures,
    likeness_warning,
    measures_of,
    rounded_share,
)
from bordercase.report.wording import NOT_REASONS, contested_rule, threshold_rule
from bordercase.rows.predictions import Predictions, Row

if TYPE_CHECKING:
    from bordercase.tree.boundary import Boundary
    from bordercase.tree.evaluation import Evaluation
    from bordercase.tree.explanations import Explanation, Explanations
    from bordercase.tree.tree import Tree

DEEPEST_INDENT = 8
SUPPORT_AND_RIVAL = (
    "A row's support is the nearest training example of its class, and its rival the nearest of "
    "the model's second choice."
)


def built_tree(tree: Tree) -> Iterator[RenderableType]:
    quality, cases = tree.quality.tree, tree.cases
    held = ["ids" if cases.schema.has_ids else "row numbers", "scores"]
    held += ["labels"] * (cases.labels is not None) + ["features"] * (cases.features is not None)
    yield from _likeness(tree.quality, tree.space.compared_by)
    yield plain(
        f"As a check, its paths agree with the model on {rounded_share(quality.fidelity)} "
        f"of {counted(quality.rows, 'training row')}, rounded down."
    )
    yield plain(
        f"It holds its cases' {', '.join(held + cases.items.kinds)}. "
        f"The scores were read as {cases.kind}."
    )
    held_too = (text for name, text in tree.settings.items() if name.startswith("novelty"))
    yield from (plain(f"For novelty it holds {text}.") for text in held_too)


def tree(tree: Tree) -> Iterator[RenderableType]:
    yield from built_tree(tree)
    yield from _threshold(tree.cases)
    lines = [
        ([f"{'. ' * min(node.depth, DEEPEST_INDENT)}{node.case.id}"], node.case)
        for node in outline(tree)
    ]
    yield row_table(["id"], lines)
    yield table_of(["it also holds", ""], tree.settings.items())
    yield _measures(tree.quality)
    yield plain("--json lists every value in full; --report shows the images.")


def evaluation(evaluation: Evaluation) -> Iterator[RenderableType]:
    """Where likeness was measured, the result's sentence has given it already."""
    if not likeness_figures(evaluation):
        yield plain(f"{UNMEASURED} {ONLY_SCORES}")
    elif warning := likeness_warning(evaluation):
        yield plain(warning)
    yield _measures(evaluation)


def _likeness(quality: Evaluation, compared_by: str) -> Iterator[RenderableType]:
    if figures := likeness_figures(quality):
        said = "; ".join(f"{share} {meaning}" for share, meaning in figures)
        yield plain(f"In training, {said}. {likeness_warning(quality)}")
    if compared_by == "scores":
        yield plain(ONLY_SCORES)


def _measures(evaluation: Evaluation) -> RenderableType:
    lines = evaluation.lines
    return table_of(
        ["measure", "key", *(BASELINE_NAMES[name] for name in lines)],
        (
            [measure.title, measure.key, *map(measure.of, lines.values())]
            for measure in measures_of(evaluation)
        ),
    )


def explanations(explained: Explanations) -> Iterator[RenderableType]:
    shown, counts = explained[explained.display_order(SHOWN)], explained.counts
    if explained.compared_by == "scores" and (
        explained.from_rows or explained.tree.space.compared_by != "scores"
    ):
        yield plain(ONLY_SCORES)
    elif not explained.from_rows:
        yield from _likeness(cast("Tree", explained.tree).quality, explained.compared_by)
    yield from _threshold(explained.tree.cases)
    yield plain(
        f"Contested are {counted(counts.contested, 'row')}: {contested_rule(explained.tree.cases)}."
    )
    yield plain(SUPPORT_AND_RIVAL)
    yield table_of(
        ["id", "top scores", "support", "rival", "the tree"],
        (
            [
                each.id,
                top_scores(each.row),
                each.support_id if each.support else "no case",
                each.rival_id if each.rival else "no case",
                ("agrees" if each.agrees else f"says {each.final.predicted}")
                + ", no case near" * each.far,
            ]
            for each in shown
        ),
    )
    if len(shown) < len(explained):
        yield plain(
            f"The tree's disagreements come first, then the closest calls. "
            f"-o FILE writes all {len(explained):,} rows, and --id ID shows one."
        )
    yield plain(
        f"As a check, the tree's paths agree with the model on {percent(explained.fidelity, 2)} "
        f"of {counted(len(explained), 'row')}."
    )


def explanation(explanation: Explanation) -> Iterator[RenderableType]:
    roles = {
        "this row": explanation.row,
        "support": explanation.support,
        "rival": explanation.rival,
    }
    yield plain(SUPPORT_AND_RIVAL)
    if explanation.compared_by == "scores":
        yield plain(ONLY_SCORES)
    shown = {role: row for role, row in roles.items() if row}
    compared = explanation.fields
    lines = [([role, row.id], row) for role, row in shown.items()]
    yield row_table(["", "id"], lines, with_fields=not compared)
    if compared:
        values = [row.item.fields or {} for row in shown.values()]
        yield plain(NOT_REASONS)
        yield table_of(
            ["field", *shown],
            ([each.name, *(cell_text(own[each.name]) for own in values)] for each in compared),
        )
    yield plain(
        "Path through the tree, as a check: "
        + " > ".join(f"{case.id} ({case.predicted})" for case in explanation.steps)
    )


def boundary(boundary: Boundary) -> Iterator[RenderableType]:
    lines: list[tuple[list[object], Row]] = []
    for number, pair in enumerate(boundary, 1):
        lines += [
            ([number, f"{pair.distance:.3f}", pair.a.id], pair.a),
            (["", "", pair.b.id], pair.b),
        ]
    if lines:
        yield from _threshold(boundary.rows)
        yield plain("The distance says how much the two of a pair differ: 0 is not at all.")
        yield row_table(["pair", "distance", "id"], lines)


def _threshold(rows: Predictions) -> Iterator[RenderableType]:
    if rule := threshold_rule(rows):
        yield plain(rule)
