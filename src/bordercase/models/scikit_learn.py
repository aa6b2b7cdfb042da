"""scikit-learn's estimators, and whatever else has `predict_proba` or `decision_function`."""

import sys
from collections.abc import Callable
from itertools import combinations
from typing import Any

import numpy as np

from bordercase.base.arrays import Array
from bordercase.base.errors import InputError
from bordercase.base.tensors import is_loaded, to_numpy
from bordercase.models.decisions import is_among
from bordercase.models.inputs import select_columns, take_rows
from bordercase.models.outputs import (
    ModelOutput,
    as_output,
    multi_label_error,
    regression_error,
    sum_to_one,
)
from bordercase.models.scorer import Scorer, ScorerOptions

# A forest pays for each call with a pass over all its trees, so batches are large.
ESTIMATOR_BATCH = 32_768
# LightGBM's objectives that score each class against the rest. Their scores don't add up to 1.
ONE_VS_REST = ("multiclassova", "multiclass_ova", "ova", "ovr")
# By library, the classifiers whose `predict` is the class with the largest probability. Asking them
# would double the time, so they are asked only to break ties. A subclass is always asked, and so
# is a wrapper, since the model inside it may change its input.
BY_LARGEST_PROBABILITY = {
    "lightgbm": {"LGBMClassifier"},
    "xgboost": {"XGBClassifier", "XGBRFClassifier"},
    "sklearn": {
        *("DecisionTreeClassifier", "RandomForestClassifier", "ExtraTreesClassifier"),
        *("GradientBoostingClassifier", "HistGradientBoostingClassifier", "MLPClassifier"),
        *("LogisticRegression", "LogisticRegressionCV"),
        *("GaussianNB", "MultinomialNB", "BernoulliNB", "ComplementNB", "KNeighborsClassifier"),
    },
}
# Probabilities that are closer than this count as a tie.
TIE = 1e-6
# LightGBM's own message does not say what to do.
LOST_CATEGORIES = (
    " The columns that were pandas categories in training must be so here, and a CSV file does "
    'not keep that. Convert them with .astype("category").'
)
ACTIVATIONS: dict[str, Callable[[Array], Array]] = {
    "identity": lambda values: values,
    "logistic": lambda values: (1 + np.tanh(values / 2)) / 2,
    "relu": lambda values: values.clip(0),
    "tanh": np.tanh,
}


def is_estimator(model: Any) -> bool:
    scores = hasattr(model, "predict_proba") or hasattr(model, "decision_function")
    return scores or (hasattr(model, "get_params") and not callable(model))


def is_perceptron(model: Any) -> bool:
    return is_loaded(_split_pipeline(model)[1], "sklearn.neural_network", "MLPClassifier")


def _last_hidden_layer(network: Any, batch: Any) -> Array:
    activation = ACTIVATIONS[network.activation]
    values = batch if hasattr(batch, "toarray") else np.asarray(batch, float)
    for weights, bias in zip(network.coefs_[:-1], network.intercepts_, strict=False):
        values = activation(values @ weights + bias)
    return np.asarray(values)


def check_no_regressor(model: Any) -> None:
    if _estimator_type(model) == "regressor":
        raise regression_error(f"a {type(_innermost(model)).__name__} predicts numbers")


def check_classifier(model: Any) -> None:
    check_no_regressor(model)
    if hasattr(model, "predict_proba"):
        return
    may_classify = _estimator_type(model) in ("classifier", None)
    if not (may_classify and hasattr(model, "decision_function")):
        raise InputError(
            f"A {type(_innermost(model)).__name__} gives no scores for classes. Pass a classifier "
            "that has predict_proba or decision_function."
        )


class EstimatorScorer(Scorer):
    batch_size = ESTIMATOR_BATCH

    def __init__(self, model: Any, options: ScorerOptions, method: str = "predict_proba") -> None:
        check_classifier(model)
        super().__init__(model, options)
        self.transformers, self.classifier = _split_pipeline(model)
        self.inner, self.classes = _innermost(model), getattr(model, "classes_", None)
        self.has_proba = method == "predict_proba" and hasattr(model, method)
        raw = getattr(self.inner, "objective", None) == "binary:logitraw"  # XGBoost gives margins
        self.gives_logits = raw or not self.has_proba
        self.input_columns = getattr(model, "feature_names_in_", ())
        if isinstance(self.classes, list) and np.ndim(self.classes[0]):
            raise self._multi_label()
        if self.classes is not None and len(self.classes) == 1:
            raise InputError("The model was fitted to one class, so it has no choice to explain.")

    @property
    def predicts(self) -> bool:
        """Only `predict` tells the margins of several labels from those of several classes."""
        asked = self.options.needs_decisions or not self.has_proba
        return asked and hasattr(self.model, "predict")

    def encoded_columns(self) -> set[Any]:
        return _encoded_columns(self.model, list(self.input_columns))

    def score(self, batch: Any) -> ModelOutput:
        batch = select_columns(to_numpy(batch), self.input_columns)
        try:
            for transformer in self.transformers:
                batch = transformer.transform(batch)
            if not self.predicts:
                return self._scores(batch)
            if self.has_proba and _predicts_largest_probability(self.classifier):
                output = self._scores(batch)
                predicted = self._largest(output.scores, batch)
            else:
                # A model may change its input in place, and the second call must see the same.
                output = self._scores(batch.copy() if hasattr(batch, "copy") else batch)
                predicted = self.classifier.predict(batch)
        except InputError:
            raise
        except ValueError as error:
            if not is_loaded(error, "sklearn.exceptions", "NotFittedError"):
                hint = LOST_CATEGORIES * ("categorical_feature" in str(error))
                raise InputError(f"The model cannot score these inputs: {error}{hint}") from error
            raise InputError("The model is not fitted. Fit it, or pass cv= and labels=.") from None
        return output._replace(decisions=self._decisions(predicted, output.scores))

    def _largest(self, scores: Array, batch: Any) -> Any:
        """What `predict` would give, from the probabilities."""
        if not sum_to_one(scores):  # several labels, or an objective of the user's own
            return self.classifier.predict(batch)
        predicted = np.asarray(self.classifier.classes_)[scores.argmax(axis=1)]
        leading = scores >= scores.max(axis=1, keepdims=True) - TIE
        if np.count_nonzero(leading) > len(scores):
            tied = np.flatnonzero(leading.sum(axis=1) > 1)
            predicted[tied] = self.classifier.predict(take_rows(batch, tied))
        return predicted

    def _scores(self, batch: Any) -> ModelOutput:
        if not self.has_proba:
            return as_output(self._margins(batch))
        scores = self.classifier.predict_proba(batch)
        if isinstance(scores, list) and np.ndim(scores[0]) == 2:
            raise self._multi_label()
        if getattr(self.inner, "objective_", None) in ONE_VS_REST:
            scores = scores / scores.sum(axis=1, keepdims=True)
        features = _last_hidden_layer(self.classifier, batch) if self.options.layer else None
        return as_output(scores)._replace(features=features)

    def _margins(self, batch: Any) -> Array:
        margins = np.asarray(self.classifier.decision_function(batch))
        if margins.ndim == 1:
            return np.column_stack([np.zeros_like(margins), margins])
        if getattr(self.inner, "decision_function_shape", None) == "ovo":
            return _votes(margins, len(self.classes))
        return margins

    def _decisions(self, predicted: Any, scores: Array) -> Array | None:
        """One class for each row, or None where `predict` only gives the scores once more."""
        values = predicted.toarray() if hasattr(predicted, "toarray") else to_numpy(predicted)
        values = np.array(values)
        if values.shape[:1] != (len(scores),):
            raise InputError(
                f"The model's predict gave the shape {values.shape} for {len(scores)} inputs. "
                "It must give one class for each input."
            )
        if values.dtype.kind == "f" and self._are_scores(values):
            return None
        if values.size == len(scores):
            return values.ravel()
        if not sum_to_one(scores):
            raise self._multi_label()
        return None  # a row of flags for one choice, as from XGBoost's softprob on two classes

    def _are_scores(self, values: Array) -> bool:
        fractions = np.unique(values[values != values.round()]).tolist()
        return bool(fractions) and not is_among(fractions, self.classes)

    def _multi_label(self) -> InputError:
        return multi_label_error(f"this {type(self.inner).__name__} was fitted to several targets")


def _estimator_type(model: Any) -> Any:
    try:
        return model.__sklearn_tags__().estimator_type
    except AttributeError:  # also from a mixin without BaseEstimator
        return None


def _predicts_largest_probability(classifier: Any) -> bool:
    kind = type(classifier)
    known = BY_LARGEST_PROBABILITY.get(kind.__module__.partition(".")[0], ())
    return kind.__name__ in known and not {"predict", "predict_proba"} & vars(classifier).keys()


def _split_pipeline(model: Any) -> tuple[list[Any], Any]:
    """A pipeline's transformers and its last step, so that scores and decisions share their work.

    A subclass of Pipeline may predict in its own way, and stays whole.
    """
    if type(model) is not getattr(sys.modules.get("sklearn.pipeline"), "Pipeline", None):
        return [], model
    *transformers, last = (step for _, step in model.steps)
    return [step for step in transformers if step not in (None, "passthrough")], last


def _encoded_columns(step: Any, columns: list[Any]) -> set[Any]:
    """Those of the `columns` that reach an encoder of categories, such as a OneHotEncoder."""
    columns = columns or list(range(getattr(step, "n_features_in_", 0)))
    if hasattr(step, "best_estimator_"):
        return _encoded_columns(step.best_estimator_, columns)
    if hasattr(step, "steps"):
        found: set[Any] = set()
        for _, each in step.steps:
            found |= _encoded_columns(each, columns)
            if hasattr(each, "transformers_"):  # later steps see other columns
                break
        return found
    if hasattr(step, "transformers_"):
        taken = ((each, _selected(columns, chosen)) for _, each, chosen in step.transformers_)
        return set().union(*(_encoded_columns(each, own) for each, own in taken if own))
    return set(columns) if hasattr(step, "categories_") else set()


def _selected(columns: list[Any], chosen: Any) -> list[Any]:
    """A ColumnTransformer chooses columns by names, positions, a mask or a slice."""
    if isinstance(chosen, slice):
        named = isinstance(chosen.start, str) or isinstance(chosen.stop, str)
        return [] if named else columns[chosen]
    chosen = np.atleast_1d(chosen)
    by_position = chosen.dtype.kind in "biu"
    return list(np.array(columns, object)[chosen] if by_position else chosen.tolist())


def _innermost(model: Any) -> Any:
    """The estimator that gives the scores in a pipeline, a search or another wrapper."""
    if hasattr(model, "steps"):
        return _innermost(model.steps[-1][1])
    wrapped = ("best_estimator_", "final_estimator_", "estimator_")
    found = [getattr(model, name) for name in wrapped if hasattr(model, name)]
    ensemble = hasattr(model, "estimators_") and not hasattr(model, "final_estimator_")
    return _innermost(found[0]) if found and not ensemble else model


def _votes(duels: Array, classes: int) -> Array:
    """One-against-one margins as each class's votes, plus less than a third for their sum."""
    first, second = (
        np.eye(classes)[list(side)] for side in zip(*combinations(range(classes), 2), strict=True)
    )
    margins = duels @ (first - second)
    votes = (duels >= 0) @ first + (duels < 0) @ second
    return np.asarray(votes + margins / (3 * (np.abs(margins) + 1)))
