"""Cross-validation: each row is scored by a copy of the model that never saw it."""

from typing import Any

import numpy as np
import polars as pl

from bordercase.base.arrays import Ints, shuffled_within
from bordercase.base.errors import InputError, whole_number
from bordercase.base.formatting import listed
from bordercase.base.progress import advancing
from bordercase.base.tensors import is_loaded, to_numpy
from bordercase.models.decisions import decided_columns
from bordercase.models.inputs import Batches, row_count, take_rows
from bordercase.models.outputs import ModelOutput
from bordercase.models.scikit_learn import EstimatorScorer, check_classifier
from bordercase.models.scorer import ScorerOptions
from bordercase.schema.classes import Name, as_classes, label_codes, positions_of
from bordercase.schema.values import as_labels, has_fractions


def score_out_of_sample(
    model: Any, inputs: Any, labels: Any, cv: Any, options: ScorerOptions, batch_size: int | None
) -> ModelOutput:
    """Each row's probabilities and decision, from a copy of `model` that never saw it.

    A row whose label is missing, or is not among the classes, is scored but never learnt from.
    """
    _check_can_refit(model, labels)
    inputs = to_numpy(inputs)
    labels = as_labels(labels, row_count(inputs))
    classes = _classes(labels, options.classes)
    codes = label_codes(labels, classes)
    if (codes < 0).all():
        raise InputError(f"No label is one of the classes {listed(classes)}, so cv cannot learn.")
    # scikit-learn takes fractions for a regression's targets, so such classes go as text.
    targets = labels.cast(str) if has_fractions(labels) else labels

    scores, decided = np.zeros((len(codes), len(classes))), np.full(len(codes), -1)
    advance = advancing("Fitting and scoring", len(codes))
    for train, test in _splits(cv, inputs, codes):
        train = train[codes[train] >= 0]
        if len(np.unique(codes[train])) < 2:
            raise InputError(
                "A fold has labels of fewer than two classes to learn from. "
                "cv needs at least two classes with two labelled rows each."
            )
        fitted, learnt = _fit_copy(model, take_rows(inputs, train), targets.gather(train))
        scorer = EstimatorScorer(fitted, options)
        batches = Batches(take_rows(inputs, test), batch_size or scorer.batch_size)
        fold = scorer.score_all(batches, advance)
        columns = np.array(positions_of(learnt, classes))  # a fold may lack a rare class
        scores[np.ix_(test, columns)] = fold.scores
        if fold.decisions is not None:
            decided[test] = columns[decided_columns(fold, None)]
    decisions = None if (decided < 0).any() else np.array(classes, object)[decided]
    return ModelOutput(scores, decisions=decisions, classes=classes, kind=options.kind)


def _check_can_refit(model: Any, labels: Any) -> None:
    if hasattr(model, "get_params"):
        check_classifier(model)
    if not all(hasattr(model, method) for method in ("get_params", "fit", "predict_proba")):
        raise InputError(
            "cv needs a scikit-learn estimator with fit and predict_proba, which a "
            f"{type(model).__name__} is not. Wrap a classifier in CalibratedClassifierCV."
        )
    if labels is None:
        raise InputError("cv fits the model again, and needs the rows' labels: pass labels=.")


def _classes(labels: pl.Series, given: Any) -> tuple[Name, ...]:
    if given is None and has_fractions(labels):
        raise InputError(
            "The labels have fractions, as the targets of a regression do, which cannot be "
            "explained. If they are classes all the same, list them in classes=."
        )
    names = labels.drop_nulls().unique().sort() if given is None else given
    return as_classes(names, len(names))


def _fit_copy(model: Any, inputs: Any, targets: pl.Series) -> tuple[Any, Any]:
    """A fitted copy of the model, and the label that each column of its scores stands for."""
    from sklearn.base import clone

    copy = clone(model)
    parts = [copy, *copy.get_params().values()]
    boosted = [part for part in parts if is_loaded(part, "xgboost", "XGBClassifier")]
    if not boosted:  # it gets the labels themselves, which `class_weight` or `pos_label` may name
        return copy.fit(inputs, targets.to_numpy()), copy.classes_
    # XGBoost takes only the labels 0, 1, 2... without a gap, and two only with a binary objective.
    names, numbers = np.unique(targets.to_numpy(), return_inverse=True)
    for part in boosted:
        if len(names) == 2 and str(part.objective).startswith("multi:"):
            part.set_params(objective="binary:logistic", num_class=None)
    return copy.fit(inputs, numbers), names


def _splits(cv: Any, inputs: Any, codes: Ints) -> list[tuple[Ints, Ints]]:
    """The positions to learn from and to score, for each fold."""
    everything = np.arange(len(codes))
    if isinstance(cv, str) or not (hasattr(cv, "split") or np.iterable(cv)):
        # Dealt out in turn, class by class: unlike StratifiedKFold, this allows any rare class.
        folds = whole_number(cv, "cv", 2, max(2, len(codes)))
        order = shuffled_within(codes)
        tests = (np.sort(order[fold::folds]) for fold in range(folds))
        return [(np.delete(everything, test), test) for test in tests]
    try:
        given = cv.split(inputs, codes) if hasattr(cv, "split") else cv
        splits = [(everything[train], everything[test]) for train, test in given]
    except (TypeError, ValueError, IndexError) as error:
        raise InputError(f"cv gives no splits ({error}). Pass a list of (train, test).") from None
    scored = np.sort(np.concatenate([everything[:0], *(test for _, test in splits)]))
    if not np.array_equal(scored, everything) or any(np.isin(*each).any() for each in splits):
        raise InputError(
            "The splits of cv must score every row exactly once, and never learn from a row that "
            "they score. Pass a number of folds, or a splitter such as KFold."
        )
    return splits
