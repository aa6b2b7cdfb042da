"""What every kind of model is turned into."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from typing import Any, NamedTuple

from bordercase.base.arrays import Array
from bordercase.base.errors import InputError
from bordercase.schema.scores import SUM_SLACK


class Wanted(NamedTuple):
    """What a user said of the model."""

    classes: Any = None
    layer: Any = None  # that gives the features
    output: Any = None  # that holds the scores


class Answer(NamedTuple):
    """A model's answer to some rows."""

    scores: Array
    names: list[Any] | None = None  # of the columns
    features: Array | None = None
    predicted: Array | None = None  # the classes, where the model states them too


class Scorer(ABC):
    """A model that answers batches. Each kind of model overrides what is special to it."""

    classes: Any = None
    threshold: float | None = None
    batch_size: int | None = None  # None leaves it to the inputs
    running: Callable[[], AbstractContextManager[Any]] = nullcontext

    @abstractmethod
    def answer(self, batch: Any) -> Answer:
        """The scores of one batch."""

    def kind_of(self, scores: Array) -> str | None:
        """What all its scores are, or None if their values must tell."""
        return None

    def finished(self, whole: Answer) -> Answer:
        """The answer to all rows, with what only all of them together can tell."""
        return whole


def beyond_probabilities(scores: Array) -> bool:
    return bool(((scores < -1e-3) | (scores > 1 + 1e-3)).any())


def add_up(scores: Array) -> bool:
    return scores.shape[1] > 1 and bool((abs(scores.sum(axis=1) - 1) <= SUM_SLACK).all())


def regression(sign: str) -> InputError:
    return InputError(
        f"This is a regression model: {sign}. Only classifiers can be explained, which give "
        "each row a score for each class."
    )


def multi_label(sign: str) -> InputError:
    return InputError(
        f"This is a multi-label model: {sign}. Explain one label at a time, by passing that "
        "label's column of scores to Predictions."
    )
