"""Scores from a model."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from bordercase.data.arrays import Array, Ints
from bordercase.data.classes import Name, as_classes, label_codes, positions_of
from bordercase.data.columns import as_labels
from bordercase.data.errors import InputError, whole_number
from bordercase.data.scores import as_matrix
from bordercase.data.words import listed


def score_in_batches(model: Any, inputs: Any, batch_size: int) -> Any:
    """The scores of a callable, or of anything with `predict_proba`, for all `inputs`."""
    score = getattr(model, "predict_proba", model)
    if not callable(score):
        raise InputError(
            f"A {type(model).__name__} has no predict_proba and cannot be called. "
            "Pass a function from a batch of inputs to their scores."
        )
    whole_number(batch_size, "batch_size", 1)
    inputs = inputs.tocsr() if hasattr(inputs, "tocsr") else inputs
    rows = _row_count(inputs)
    batches = []
    for start in range(0, rows, batch_size):
        stop = min(start + batch_size, rows)
        output = score(getattr(inputs, "iloc", inputs)[start:stop])
        batches.append(as_matrix(output, "model's scores"))
        if batches[-1].shape != (stop - start, batches[0].shape[1]):
            raise InputError(
                f"The model gave scores of the shape {batches[-1].shape} for {stop - start} "
                "inputs. It must give one row of scores for each input, all equally long."
            )
    scores = np.concatenate(batches)
    # A model that names its columns keeps the names.
    return (
        type(output)(dict(zip(output.columns, scores.T, strict=True)))
        if hasattr(output, "columns")
        else scores
    )


def score_out_of_sample(
    model: Any, inputs: Any, labels: Any, classes: Any, cv: Any, batch_size: int
) -> tuple[Array, tuple[Name, ...]]:
    """Each row's probabilities from a copy of `model` that never saw it, and their classes.

    A row whose label is missing, or is not among `classes`, is scored but never learnt from.
    """
    from sklearn.base import clone

    if not all(hasattr(model, method) for method in ("get_params", "fit", "predict_proba")):
        raise InputError(
            "cv needs a scikit-learn estimator with fit and predict_proba, which a "
            f"{type(model).__name__} is not. Wrap a classifier in CalibratedClassifierCV."
        )
    if labels is None:
        raise InputError("cv fits the model again, and needs the rows' labels: pass labels=.")
    labels = as_labels(labels, _row_count(inputs))
    names = labels.drop_nulls().unique().sort() if classes is None else classes
    classes = as_classes(names, len(names))
    codes = label_codes(labels, classes)
    if (codes < 0).all():
        raise InputError(f"No label is one of the classes {listed(classes)}, so cv cannot learn.")
    scores = np.zeros((len(codes), len(classes)))
    for train, test in _splits(cv, inputs, codes):
        train = train[codes[train] >= 0]
        if len(np.unique(codes[train])) < 2:
            raise InputError(
                "A fold has labels of fewer than two classes to learn from. "
                "cv needs at least two classes with two labelled rows each."
            )
        fitted = clone(model).fit(_some(inputs, train), labels.gather(train).to_numpy())
        known = np.array(positions_of(fitted.classes_, classes))  # a fold may lack a rare class
        scores[np.ix_(test, known)] = score_in_batches(fitted, _some(inputs, test), batch_size)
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


def _row_count(inputs: Any) -> int:
    if isinstance(inputs, Mapping) or not hasattr(inputs, "__getitem__"):
        raise InputError(f"The inputs must be sliceable by row; a {type(inputs).__name__} is not.")
    rows: int = inputs.shape[0] if hasattr(inputs, "shape") else len(inputs)
    if not rows:
        raise InputError("There are no rows in the inputs.")
    return rows


def _some(inputs: Any, positions: Ints) -> Any:
    if not hasattr(inputs, "shape"):
        return [inputs[position] for position in positions]
    rows = inputs.tocsr() if hasattr(inputs, "tocsr") else getattr(inputs, "iloc", inputs)
    return rows[positions]
