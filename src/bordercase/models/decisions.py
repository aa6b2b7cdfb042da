"""The classes that a model decides on, matched to the columns of its scores."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np

from bordercase.base.arrays import Ints
from bordercase.base.errors import InputError
from bordercase.base.formatting import listed
from bordercase.models.outputs import ModelOutput, beyond_probabilities
from bordercase.schema.classes import OUTSIDE, as_classes, as_number, positions_of


def decided_columns(output: ModelOutput, given: Any) -> Ints:
    """For each row, the column of the class that the model decided on.

    A model may decide in its own names, in the user's (`given`), or by position.
    """
    seen, own = decided_names(output), output.classes
    own = output.columns if own is None else own
    for names in (own, given):
        if is_among(seen, names):
            return _columns(output, names)
    names = infer_classes(output, None) if own is None else range(output.class_count)
    if is_among(seen, names):
        return _columns(output, names)
    classes = f"its {output.class_count} classes" if own is None else f"its classes {listed(own)}"
    raise InputError(
        f"The model predicts {listed(seen)}, which do not match {classes}. To go by its scores "
        "alone, pass a function from a batch of inputs to their scores."
    )


def infer_classes(output: ModelOutput, given: Any, use_scores: bool = True) -> list[Any]:
    """Each column's class, for a model that does not list them. None where the rows don't tell.

    Nearly every library sorts its classes, so another order must agree better with the scores.
    """
    seen, width = decided_names(output), output.class_count
    numbers, by_winners = list(range(width)), _by_winners(output) if use_scores else [None] * width
    if len(seen) == width:
        orders = [seen, by_winners] if is_among(seen, by_winners) else [seen]
    elif is_among(seen, given):
        # The user may have the model's numbers as text, in which "10" comes before "2".
        names = list(as_classes(given, width))
        key = str if isinstance(seen[0], str) else lambda name: as_number(name) or 0
        orders = [sorted(names, key=key), names]
    elif is_among(seen, numbers) and (not use_scores or agreement(output, numbers) > 0.5):
        orders = [numbers]
    else:
        return by_winners
    return max(orders, key=lambda names: agreement(output, names)) if use_scores else orders[0]


def decided_names(output: ModelOutput) -> list[Any]:
    """The distinct decisions, sorted."""
    names = set(np.asarray(output.decisions).tolist())
    return sorted(names, key=None if len(set(map(type, names))) == 1 else str)


def is_among(names: Sequence[Any], classes: Any) -> bool:
    return np.iterable(classes) and OUTSIDE not in positions_of(names, list(classes))


def agreement(output: ModelOutput, classes: Any) -> float:
    """The share of rows whose largest score is that of the decided class, given these `classes`."""
    return float(np.mean(_columns(output, classes) == _winners(output)))


def _columns(output: ModelOutput, classes: Any) -> Ints:
    decisions = np.asarray(output.decisions).tolist()
    names = list(set(decisions))
    column_of = dict(zip(names, positions_of(names, list(classes)), strict=True))
    return np.fromiter(map(column_of.__getitem__, decisions), np.intp, len(decisions))


def _winners(output: ModelOutput) -> Ints:
    scores = output.scores
    if scores.shape[1] > 1:
        return np.asarray(scores.argmax(axis=1))
    logits = output.kind == "logits" or beyond_probabilities(scores)
    return np.asarray(scores[:, 0] > (0 if logits else 0.5), np.intp)


def _by_winners(output: ModelOutput) -> list[Any]:
    """Each column is the class that is most often decided where that column is the largest."""
    names: list[Any] = [None] * output.class_count
    pairs = zip(_winners(output).tolist(), np.asarray(output.decisions).tolist(), strict=True)
    for (column, name), _ in Counter(pairs).most_common():
        if names[column] is None and name not in names:
            names[column] = name
    return names
