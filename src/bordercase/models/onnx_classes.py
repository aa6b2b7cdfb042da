"""An ONNX model's scores, held against the classes that it predicts beside them."""

from typing import Any

import numpy as np

from bordercase.base.errors import InputError
from bordercase.base.formatting import listed
from bordercase.models.scorer import Answer, beyond_probabilities
from bordercase.schema.classes import OUTSIDE, label_codes
from bordercase.schema.values import as_labels

# The least share of rows in which the best decision is the predicted class. Ties take the rest.
AGREEMENT = 0.8


def names_by_winners(whole: Answer, given: Any) -> list[Any] | None:
    """Each column is the class that is predicted where it wins. None if that leaves one open."""
    winners, width, names = whole.scores.argmax(axis=1), whole.scores.shape[1], {}
    predicted = as_labels(whole.predicted, len(winners))
    for column in np.unique(winners).tolist():
        names[column] = predicted.filter(winners == column).mode().sort()[0]
    if len(set(names.values())) == width:
        return list(names.values())
    if given is None and any(name != column for column, name in names.items()):
        raise InputError(
            f"The model does not list its {width} classes, and predicts only "
            f"{listed(names.values())} here. Name all, in order, with classes= (--classes)."
        )
    return None


def as_predicted(whole: Answer, classes: Any) -> Answer:
    """With decisions that favour the predicted class. Probabilities are left as they are."""
    scores = whole.scores
    if not beyond_probabilities(scores):
        return whole
    codes = label_codes(as_labels(whole.predicted, len(scores)), list(classes))
    agreement = 1 if OUTSIDE in codes else np.mean(codes == scores.argmax(axis=1))
    if scores.shape[1] == 2 and np.array_equal(scores[:, 0], -scores[:, 1]):
        # sklearn-onnx spreads one decision over two columns; an SVC's the wrong way round.
        sign = 1 if agreement > 0.5 else -1
        return whole._replace(scores=scores * (sign / 2))
    if agreement < AGREEMENT:
        raise InputError(
            "The model's scores contradict the classes that it predicts, as one-against-one "
            "decisions do. Convert a model that gives one score for each class."
        )
    return whole
