"""Building a tree from a model's outputs on its training rows."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from bordercase.base.arrays import Ints
from bordercase.base.errors import InputError, one_of, whole_number
from bordercase.kernels.top_two import top_two
from bordercase.kernels.tree_arrays import SUPPORT
from bordercase.rows.alignment import in_name_order
from bordercase.rows.predictions import Chunk, Predictions
from bordercase.schema import values as columns
from bordercase.schema.classes import Name
from bordercase.sources.opening import as_source, with_progress
from bordercase.sources.protocol import LABELS_TOO, RowSource
from bordercase.sources.sampling import draw_evenly
from bordercase.tree.case_tree import SCORE_RADIUS, BuildInfo, CaseTree
from bordercase.tree.evaluation import evaluate
from bordercase.tree.file_format import disclose
from bordercase.tree.fit.builder import fit
from bordercase.tree.fit.coverage import Originals
from bordercase.tree.likeness_measures import held_out_rows, measure_likeness, support_distances
from bordercase.tree.novelty.detector import NoveltyDetector
from bordercase.tree.novelty.holdout import checked_holdout
from bordercase.tree.plain import plain
from bordercase.tree.previous import carried_over
from bordercase.tree.shape import NO_SHAPE, Shape, breadth_first
from bordercase.tree.space import Space
from bordercase.tree.stitch import stitch
from bordercase.tree.tree import Tree, complete_tree

Builder = Callable[[RowSource, Space, int, int], Shape]
BUILDERS: dict[str, Builder] = {"fit": fit, "stitch": stitch, "plain": plain}
# The budget of `fit`, unless one is given. It discloses at most one of every ROWS_PER_CASE rows.
CASES_PER_CLASS, FEWEST_CASES, ROWS_PER_CASE = 5, 20, 10
# Training rows that a tree's own figures are measured on, and the most coordinates in them.
QUALITY_ROWS, QUALITY_CELLS = 10_000, 2_500_000
# Outside scores, distances have no fixed meaning. A case is near if this share of rows get as near.
NEAR_SHARE = 0.99


@with_progress
def build_tree(
    train: Any,
    *,
    max_cases: int | None = None,
    method: str = "fit",
    space: str | None = None,
    shareable: Any = None,
    cost: Any = None,
    previous: Tree | None = None,
    holdout: Any = None,
    seed: int = 0,
) -> Tree:
    """Choose the few training rows that explain a model, and arrange them as a tree.

    Args:
        train: The model's predictions for its training rows, bare scores, a file or folder of them,
            or a Dask data frame.
        max_cases: The most rows to disclose. By default `fit` takes 5 for each predicted class and
            at least 20, but at most a tenth of the rows. The other methods take what they need.
        method: "fit", the paper's "stitch", or "plain".
        space: Compare rows by their "likeness" (features, else images or texts), their "scores",
            their "features", or their scores and "fields" together. By default "likeness" if they
            have images or texts, "fields" if they have only fields, else "scores".
        shareable: True for each row that may become a case. A missing value is a no.
        cost: How dear each row is to disclose, 0 or more. `fit` prefers the cheaper rows.
        previous: The tree of an earlier model. `fit` keeps its cases wherever it can, and by
            default its size and its space.
        holdout: Rows of known classes that the model was not trained on, for `Tree.novelty`.
        seed: The same rows and seed give the same tree.

    Returns:
        The tree, to save, to show, and to explain predictions with.
    """
    one_of(method, "method", BUILDERS)
    seed = whole_number(seed, "seed", 0)
    rows = _with_terms(as_source(train), shareable, cost)
    if method != "fit" and (rows.schema.has_cost or previous is not None):
        ignored = "a cost" if previous is None else "a previous tree"
        raise InputError(f"Only method='fit' weighs {ignored}; {method!r} would ignore it.")
    earlier = NO_SHAPE if previous is None else carried_over(previous, rows)
    held = None if holdout is None else checked_holdout(holdout, rows)
    predicted, available = _count_by_class(rows)
    budget = _budget(max_cases, method, predicted, available, previous)
    metric = (
        Space.of(space, rows, seed) if space or not previous else _space_like(previous, rows, seed)
    )
    if held is None and metric.compared_by != "features":
        # The tree has no use for them.
        rows = rows.mapped(partial(Predictions.with_schema, feature_names=None))

    held_out, builder = held_out_rows(rows, budget, seed), BUILDERS[method]
    if method == "fit":
        builder = partial(fit, originals=Originals(rows, held_out), earlier=earlier)
    shape = breadth_first(
        builder(rows.mapped(metric.lean).mapped(in_name_order), metric, budget, seed)
    )
    cases = disclose(rows.take(shape.positions), metric, _paths(rows, held, previous))
    metric = metric.narrowed_to(cases)
    flat = metric.flat(cases, shape.parents)

    sample = draw_evenly(
        rows.mapped(metric.lean), min(QUALITY_ROWS, QUALITY_CELLS // metric.width), seed + 1
    )
    absent = _absent_classes(cases.classes, flat.classes, predicted, available)
    masked = bool((available < predicted).any())
    overruled = rows.overruled or (0 if cases.schema.has_decisions else None)
    cases = cases.with_schema(has_decisions=overruled is not None)
    origin = BuildInfo(method, seed, len(rows), absent, masked, overruled)
    tree = CaseTree(cases, shape.parents, metric, (), origin)
    tree = replace(tree, radii=_radii(tree, rows, sample, seed))
    likeness = measure_likeness(tree, rows, held_out[~np.isin(held_out, shape.positions)])
    quality = (
        evaluate(flat, metric, sample, rows.schema.kind, seed).with_likeness(likeness).rounded()
    )
    detector = None if held is None else NoveltyDetector.fit(tree, rows, held)
    return complete_tree(tree, quality, detector)


def _space_like(previous: Tree, rows: RowSource, seed: int) -> Space:
    """The previous tree's space. It does not start to disclose features unasked."""
    try:
        space = Space.of(previous.space.name, rows, seed)
    except InputError as error:
        raise InputError(
            f"The previous tree compares rows by their {previous.space.compared_by}. Give those, "
            f"or choose another space, such as space='scores' (--space). {error}"
        ) from None
    items = tuple(basis for basis in space.alike_by if basis != "features")
    kept = items and previous.space.compared_by != "features"
    return replace(space, alike_by=items) if kept else space


def _with_terms(source: RowSource, shareable: Any, cost: Any) -> RowSource:
    """The rows with the terms on which each may be disclosed, where those are given beside them."""
    if shareable is None and (unused := source.schema.roles.unused_masks):
        raise InputError(
            f"The name {unused[0]!r} suggests that it says which rows may be disclosed, but it is "
            f"not used for that. If it is true for those rows, use it with --shareable {unused[0]} "
            f"(shareable=). If it means something else, leave it out with --ignore {unused[0]} "
            "(ignore=), or give a shareable= that is true for all rows."
        )
    if shareable is None and cost is None:
        return source
    rows = source[:]
    shareable, cost = rows.in_order(shareable=shareable, cost=cost).values()
    if shareable is not None:
        mask = columns.as_mask(shareable, len(rows))
        rows = rows.replace(shareable=mask if rows.shareable is None else mask & rows.shareable)
    return rows if cost is None else rows.replace(cost=columns.as_cost(cost, len(rows)))


def _paths(rows: RowSource, held: Predictions | None, previous: Tree | None) -> tuple[Path, ...]:
    sources = (rows, held, previous and previous.cases)
    return tuple(path for each in sources if each for path in each.schema.paths)


def _count_by_class(source: RowSource) -> Ints:
    """How many rows the model gives each class, and how many of those are shareable."""

    count = len(source.classes)

    def step(chunk: Chunk) -> Ints:
        own, shareable = top_two(chunk.rows.decided).predicted, chunk.rows.shareable
        groups = own, own if shareable is None else own[shareable]
        return np.array([np.bincount(group, minlength=count) for group in groups])

    return np.asarray(sum(source.map_chunks(step, "Counting rows", LABELS_TOO)))


def _budget(
    max_cases: int | None, method: str, predicted: Ints, available: Ints, previous: Tree | None
) -> int:
    if not available.any():
        raise InputError("No row is shareable, so there is nothing to make cases of.")
    classes, most = int(np.count_nonzero(predicted)), int(predicted.sum()) // ROWS_PER_CASE
    if max_cases is None and previous is not None and previous.origin.method == "fit":
        kept, new = len(previous), max(0, classes - len(np.unique(previous.flat.classes)))
        return max(kept + new, min(kept + CASES_PER_CLASS * new, most))
    if max_cases is None and method == "fit":
        usual = max(FEWEST_CASES, CASES_PER_CLASS * classes)
        return max(classes, min(usual, most))
    if max_cases is None:
        return int(available.sum())
    if whole_number(max_cases, "max_cases") < classes:
        raise InputError(
            f"max_cases is {max_cases}, but the model predicts {classes} classes and each needs a "
            f"case. Raise max_cases (--max-cases) to at least {classes}."
        )
    return int(max_cases)


def _absent_classes(
    classes: Sequence[Name], with_case: Ints, predicted: Ints, available: Ints
) -> dict[str, str]:
    """For each class without a case, a key of `WHY_ABSENT`."""
    reasons = np.select(
        [predicted == 0, available == 0], ["never predicted", "not shareable"], "not chosen"
    )
    return {str(name): str(reasons[c]) for c, name in enumerate(classes) if c not in with_case}


def _radii(tree: CaseTree, rows: RowSource, sample: Predictions, seed: int) -> tuple[float, ...]:
    def radius(basis: str) -> float:
        if basis == "scores":
            return SCORE_RADIUS
        if tree.space.name == "likeness":
            away = support_distances(tree, rows, basis, seed)
        else:
            away = tree.search(sample).distances[SUPPORT]
        return float(
            np.ceil(100 * np.quantile(np.append(away[away < np.inf], 0.01), NEAR_SHARE)) / 100
        )

    return tuple(map(radius, tree.space.bases))
