"""The case learner as a river classifier."""

from collections.abc import Mapping
from typing import Any

from river import base

from bordercase.stream.learner.case_learner import CaseLearner
from bordercase.stream.learner.vote import Vote


class CaseClassifier(base.Classifier):
    """A nearest-neighbour classifier for river, over a bounded base of real rows.

    Args:
        max_cases: As for `CaseLearner`.
        policy: As for `CaseLearner`.
        categorical: As for `CaseLearner`.

    Attributes:
        case_learner: The `CaseLearner` that does the work.

    >>> model = CaseClassifier(max_cases=100)
    >>> for size in range(20):
    ...     model.learn_one({"size": size}, "small" if size < 10 else "large")
    >>> model.predict_one({"size": 3})
    'small'
    """

    def __init__(
        self, max_cases: int = 1000, policy: str = "adaptive", categorical: list[Any] | None = None
    ) -> None:
        self.max_cases, self.policy, self.categorical = max_cases, policy, categorical
        self.case_learner = CaseLearner(max_cases, policy, categorical or ())

    @property
    def _multiclass(self) -> bool:
        return True

    def learn_one(self, x: Mapping[Any, Any], y: Any) -> None:
        """Learn from one row.

        Args:
            x: The row's features.
            y: Its label.
        """
        self.case_learner.learn_one(x, y)

    def predict_one(self, x: Mapping[Any, Any], **kwargs: Any) -> Any:
        """The class of one row, or None before anything was learnt.

        Args:
            x: The row's features.
            kwargs: Ignored.
        """
        return self.case_learner.predict_one(x)

    def predict_proba_one(self, x: Mapping[Any, Any], **kwargs: Any) -> dict[Any, float]:
        """Each class's share of the vote. These are not calibrated probabilities.

        Args:
            x: The row's features.
            kwargs: Ignored.
        """
        return self.case_learner.predict_proba_one(x)

    def explain_one(self, x: Mapping[Any, Any]) -> Vote:
        """The cases behind a prediction.

        Args:
            x: The row's features.
        """
        return self.case_learner.explain_one(x)
