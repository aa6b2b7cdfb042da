"""A tree of cases as a scikit-learn classifier."""

from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, MetaEstimatorMixin, clone
from sklearn.linear_model import LogisticRegression
from sklearn.utils import get_tags, indexable
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_array, check_is_fitted, column_or_1d, validate_data

from bordercase.base.arrays import Array, Ints
from bordercase.kernels.tree_arrays import FINAL
from bordercase.rows.pandas_index import index_of
from bordercase.rows.predictions import Predictions
from bordercase.tree.build import build_tree
from bordercase.tree.explanations import Explanations


class BoundaryTreeClassifier(ClassifierMixin, MetaEstimatorMixin, BaseEstimator):  # type: ignore[misc]
    """Fits `estimator`, builds a tree of its training rows, and answers with the tree's cases.

    Args:
        estimator: A classifier with `predict_proba` or `decision_function`. By default a logistic
            regression.
        max_cases: As in `build_tree`.
        method: As in `build_tree`.
        show: The columns of a data frame that the cases keep as fields, or True for all, also of an
            array.
        seed: As in `build_tree`.

    Attributes:
        estimator_: The fitted copy of `estimator`.
        tree_: The `Tree`, to save, show or evaluate.
        classes_: The classes, as the fitted estimator has them.
        n_features_in_: The number of columns that `fit` saw.
        feature_names_in_: Their names, if `fit` was given a data frame.
    """

    def __init__(
        self,
        estimator: Any = None,
        *,
        max_cases: int | None = None,
        method: str = "fit",
        show: Any = None,
        seed: int = 0,
    ) -> None:
        self.estimator = estimator
        self.max_cases = max_cases
        self.method = method
        self.show = show
        self.seed = seed

    def fit(self, X: Any, y: Any, shareable: Any = None, **fit_params: Any) -> Self:
        """Fit a copy of the estimator, and build the tree of its training rows.

        Args:
            X: The training rows, as the estimator takes them.
            y: Their labels.
            shareable: True for each row that may become a case.
            fit_params: Passed on to the estimator's `fit`.

        Returns:
            This classifier.
        """
        validate_data(self, X, y, skip_check_array=True)
        y = check_array(column_or_1d(y, warn=True), ensure_2d=False, dtype=None, input_name="y")
        check_classification_targets(y)
        self.estimator_ = clone(self._estimator()).fit(X, y, **fit_params)
        self.classes_ = self.estimator_.classes_
        self.tree_ = build_tree(
            self._scored(X, labels=y),
            max_cases=self.max_cases,
            method=self.method,
            shareable=shareable,
            seed=self.seed,
        )
        return self

    def explain(self, X: Any, *, reasons: bool = False, **options: Any) -> Explanations:
        """Explain the estimator's prediction for each row.

        Args:
            X: The rows, as the estimator takes them.
            reasons: Whether to ask the estimator what decides each prediction and what would change
                it. A table's columns must then be in `show`.
            options: Those of `Tree.explain`, such as `fixed`. Any of them turns `reasons` on.

        Returns:
            An explanation for each row; with reasons, a `ModelExplanations`.
        """
        check_is_fitted(self)
        if reasons or options:
            return self.tree_.explain(self._checked(X), model=self.estimator_, **options)
        return self.tree_.explain(self._scored(X))

    def predict(self, X: Any) -> Array:
        """The class of the case at which each row's descent ends.

        Args:
            X: The rows, as the estimator takes them.
        """
        cases = self._final_cases(X)
        return np.asarray(self.classes_[self.tree_.flat.classes[cases]])

    def predict_proba(self, X: Any) -> Array:
        """The estimator's probabilities for the final case, shifted to agree with its decision.

        Args:
            X: The rows, as the estimator takes them.
        """
        cases = self._final_cases(X)
        proba = self.tree_.cases.decided[cases].astype(np.float64)
        return np.asarray(proba / proba.sum(axis=1, keepdims=True))

    def __sklearn_tags__(self) -> Any:
        tags, inner = super().__sklearn_tags__(), get_tags(self._estimator())
        tags.input_tags, tags.non_deterministic = inner.input_tags, inner.non_deterministic
        if inner.classifier_tags:
            tags.classifier_tags.multi_class = inner.classifier_tags.multi_class
            tags.classifier_tags.poor_score = inner.classifier_tags.poor_score
        return tags

    def _estimator(self) -> Any:
        return LogisticRegression() if self.estimator is None else self.estimator

    def _final_cases(self, X: Any) -> Ints:
        return np.asarray(self.explain(X).found.cases[FINAL])

    def _scored(self, X: Any, labels: Any = None) -> Predictions:
        rows = self._checked(X)
        return Predictions.from_model(self.estimator_, rows, labels=labels, show=self.show)

    def _checked(self, X: Any) -> Any:
        [rows] = indexable(X)
        if len(getattr(rows, "shape", ())) > 1:  # else texts, or what the estimator will refuse
            validate_data(self, rows, reset=False, skip_check_array=True)
        # Resampling repeats rows, and their index is then no set of ids.
        if (index := index_of(rows)) is not None and not index.is_unique:
            rows = rows.reset_index(drop=True)
        return rows
