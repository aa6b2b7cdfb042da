"""Each row scored by a copy of the model that never saw it."""

from typing import Any

import numpy as np

from bordercase.base.arrays import Array, Ints
from bordercase.base.errors import InputError, whole_number
from bordercase.base.formatting import listed
from bordercase.base.progress import advancing
from bordercase.base.tensors import to_numpy
from bordercase.models.batches import Feed, row_count, rows_of
from bordercase.models.estimators import Estimator, check_classifier
from bordercase.models.naming import has_fractions
from bordercase.models.running import answer_all
from bordercase.schema.classes import Name, as_classes, label_codes, positions_of
from bordercase.schema.values import as_labels


def score_out_of_sample(
    model: Any, inputs: Any, labels: Any, classes: Any, cv: Any, batch_size: int | None
) -> tuple[Array, tuple[Name, ...]]:
    """Each row's probabilities from a copy of `model` that never saw it, and their classes.

    A row whose label is missing, or is not among `classes`, is scored but never learnt from.
    """
    from sklearn.base import clone

    if hasattr(model, "get_params"):
        check_classifier(model)
    if not all(hasattr(model, method) for method in ("get_params", "fit", "predict_proba")):
        raise InputError(
            "cv needs a scikit-learn estimator with fit and predict_proba, which a "
            f"{type(model).__name__} is not. Wrap a classifier in CalibratedClassifierCV."
        )
    if labels is None:
        raise InputError("cv fits the model again, and needs the rows' labels: pass labels=.")
    inputs = to_numpy(inputs)
    labels = as_labels(labels, row_count(inputs))
    if classes is None and has_fractions(labels):
        raise InputError(
            "The labels have fractions, as the targets of a regression do, which cannot be "
            "explained. If they are classes all the same, list them in classes=."
        )
    names = labels.drop_nulls().unique().sort() if classes is None else classes
    classes = as_classes(names, len(names))
    codes = label_codes(labels, classes)
    if (codes < 0).all():
        raise InputError(f"No label is one of the classes {listed(classes)}, so cv cannot learn.")
    scores = np.zeros((len(codes), len(classes)))
    # scikit-learn takes fractions for a regression's targets, so such classes go as text.
    targets = labels.cast(str) if has_fractions(labels) else labels
    advance = advancing("Fitting and scoring", len(codes))
    for train, test in _splits(cv, inputs, codes):
        train = train[codes[train] >= 0]
        if len(np.unique(codes[train])) < 2:
            raise InputError(
                "A fold has labels of fewer than two classes to learn from. "
                "cv needs at least two classes with two labelled rows each."
            )
        fitted = clone(model).fit(rows_of(inputs, train), targets.gather(train).to_numpy())
        known = np.array(positions_of(fitted.classes_, classes))  # a fold may lack a rare class
        feed = Feed(rows_of(inputs, test), batch_size or Estimator.batch_size)
        scores[np.ix_(test, known)] = answer_all(Estimator(fitted), feed, advance).scores
    return scores, classes


def _splits(cv: Any, inputs: Any, codes: Ints) -> list[tuple[Ints, Ints]]:
    """The positions to learn from and to score, for each fold."""
    everything = np.arange(len(codes))
    if isinstance(cv, str) or not (hasattr(cv, "split") or np.iterable(cv)):
        # Dealt out in turn, class by class: unlike StratifiedKFold, this allows any rare class.
        folds = whole_number(cv, "cv", 2, max(2, len(codes)))
        order = np.lexsort((np.random.default_rng(0).random(len(codes)), codes))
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
