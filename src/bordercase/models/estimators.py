"""scikit-learn's estimators, and whatever else has `predict_proba`."""

from itertools import combinations
from typing import Any

import numpy as np

from bordercase.base.arrays import Array
from bordercase.base.errors import InputError
from bordercase.base.tensors import is_loaded, to_numpy
from bordercase.models.batches import columns_named
from bordercase.models.outputs import answer_of
from bordercase.models.scorer import Answer, Scorer, multi_label, regression

# A forest pays for each call with a pass over all its trees, so batches are large.
ESTIMATOR_BATCH = 32_768
# LightGBM's objectives that score each class of one choice against the rest.
AGAINST_THE_REST = ("multiclassova", "multiclass_ova", "ova", "ovr")


def is_estimator(model: Any) -> bool:
    scores = hasattr(model, "predict_proba") or hasattr(model, "decision_function")
    return scores or (hasattr(model, "get_params") and not callable(model))


def check_no_regressor(model: Any) -> None:
    if _role(model) == "regressor":
        raise regression(f"a {type(_innermost(model)).__name__} predicts numbers")


def _role(model: Any) -> Any:
    try:
        return model.__sklearn_tags__().estimator_type
    except AttributeError:  # also from a mixin without BaseEstimator
        return None


def check_classifier(model: Any) -> None:
    check_no_regressor(model)
    name, role = type(_innermost(model)).__name__, _role(model)
    if not hasattr(model, "predict_proba") and (
        not hasattr(model, "decision_function") or role not in ("classifier", None)
    ):
        raise InputError(
            f"A {name} gives no scores for classes. Pass a classifier that has predict_proba or "
            "decision_function."
        )


class Estimator(Scorer):
    batch_size = ESTIMATOR_BATCH

    def __init__(self, model: Any, method: str = "predict_proba") -> None:
        check_classifier(model)
        self.model, self.inner = model, _innermost(model)
        self.classes = getattr(model, "classes_", None)
        self.has_proba, self.checked = method == "predict_proba" and hasattr(model, method), False
        if getattr(self.inner, "multilabel_", False) or (
            isinstance(self.classes, list) and np.ndim(self.classes[0])
        ):
            raise self._multi_label()
        if self.classes is not None and len(self.classes) == 1:
            raise InputError("The model was fitted to one class, so it has no choice to explain.")
        self.threshold = _own_threshold(model) if self.has_proba else None

    def answer(self, batch: Any) -> Answer:
        batch = columns_named(to_numpy(batch), getattr(self.model, "feature_names_in_", ()))
        try:
            output = self.model.predict_proba(batch) if self.has_proba else self._decisions(batch)
        except ValueError as error:
            if not is_loaded(error, "sklearn.exceptions", "NotFittedError"):
                raise InputError(f"The model cannot score these inputs: {error}") from error
            raise InputError("The model is not fitted. Fit it, or pass cv= and labels=.") from None
        if isinstance(output, list) and np.ndim(output[0]) == 2:
            raise self._multi_label()
        if getattr(self.inner, "objective_", None) in AGAINST_THE_REST:
            output = output / output.sum(axis=1, keepdims=True)
        return answer_of(output)

    def kind_of(self, scores: Array) -> str | None:
        return None if self.has_proba else "logits"

    def _decisions(self, batch: Any) -> Array:
        scores = np.asarray(self.model.decision_function(batch))
        if scores.ndim == 1:
            return np.column_stack([np.zeros_like(scores), scores])
        if not self.checked and hasattr(self.model, "predict"):
            self.checked = True
            if np.ndim(self.model.predict(batch[:1])) > 1:
                raise self._multi_label()
        if getattr(self.inner, "decision_function_shape", None) == "ovo":
            scores = _votes(scores, len(self.classes))
        if getattr(self.inner, "break_ties", True) is False:
            # Such a machine gives a tie of votes to the earlier class, however sure the later is.
            rows, winners = np.arange(len(scores)), scores.round().argmax(axis=1)
            lost = winners != scores.argmax(axis=1)
            scores[rows[lost], winners[lost]] = scores[lost].max(axis=1) + 1e-3
        return scores

    def _multi_label(self) -> InputError:
        return multi_label(f"this {type(self.inner).__name__} was fitted to several targets")


def _innermost(model: Any) -> Any:
    """The estimator that has the last word in a pipeline, a search or another wrapper."""
    if hasattr(model, "steps"):
        return _innermost(model.steps[-1][1])
    wrapped = ("best_estimator_", "final_estimator_", "estimator_")
    found = [getattr(model, name) for name in wrapped if hasattr(model, name)]
    ensemble = hasattr(model, "estimators_") and not hasattr(model, "final_estimator_")
    return _innermost(found[0]) if found and not ensemble else model


def _own_threshold(model: Any) -> float | None:
    """That of a FixedThresholdClassifier or TunedThresholdClassifierCV, if it is a probability."""
    while hasattr(model, "steps") or hasattr(model, "best_estimator_"):
        model = model.steps[-1][1] if hasattr(model, "steps") else model.best_estimator_
    if getattr(model, "response_method", None) not in ("auto", "predict_proba"):
        return None
    threshold = getattr(model, "best_threshold_", getattr(model, "threshold", None))
    if not isinstance(threshold, float | np.floating) or not 0 < threshold < 1:
        return None
    first = getattr(model, "pos_label", None) == model.classes_[0]
    return float(1 - threshold if first else threshold)


def _votes(duels: Array, classes: int) -> Array:
    """One-against-one decisions as each class's votes, plus less than a third for its margins."""
    first, second = (
        np.eye(classes)[list(side)] for side in zip(*combinations(range(classes), 2), strict=True)
    )
    margins = duels @ (first - second)
    votes = (duels >= 0) @ first + (duels < 0) @ second
    return np.asarray(votes + margins / (3 * (np.abs(margins) + 1)))
