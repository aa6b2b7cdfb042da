"""Whatever a model returns, as a matrix of scores and the classes that it decided on."""

from collections.abc import Mapping, Sequence
from operator import itemgetter
from typing import Any, NamedTuple

import numpy as np

from bordercase.base.arrays import Array
from bordercase.base.errors import InputError
from bordercase.base.formatting import listed
from bordercase.base.tensors import to_numpy
from bordercase.schema.scores import SUM_SLACK, as_matrix

# What an output that holds scores is called, the likeliest first.
SCORE_NAMES = ("prob", "logit", "score")
EVERY_CLASS = "It must score every class: pass a Hugging Face pipeline itself, or top_k=None."


class ModelOutput(NamedTuple):
    """A model's output for some rows. `Scorer.score_all` fills in `classes` and `kind`."""

    scores: Array  # rows x classes, or one column for the second of two
    columns: list[Any] | None = None  # the names that came with the scores
    decisions: Array | None = None  # each row's class, where the model states it itself
    features: Array | None = None
    classes: Any = None  # the model's own, if it lists them
    kind: str | None = None  # None leaves it to the scores' values

    @property
    def class_count(self) -> int:
        return max(2, int(self.scores.shape[1]))


def as_output(output: Any) -> ModelOutput:
    """From an array, a tensor, a data frame, or each row's scores by the name of their class."""
    if isinstance(output, list) and output and (first := _by_class(output[0])) is not None:
        rows = output if first is output[0] else [_by_class(row) or {} for row in output]
        return _gathered(rows, list(first))
    values = to_numpy(output)
    if getattr(values, "ndim", 0) > 2 and set(values.shape[2:]) == {1}:  # pooled, not flattened
        values = values.reshape(values.shape[:2])
    names = list(output.columns) if hasattr(output, "columns") else None
    return ModelOutput(as_matrix(values, "model's scores"), names)


def select_output(outputs: Any, wanted: Any) -> Any:
    """Of a model's several outputs, the one with the scores."""
    if wanted is None and hasattr(outputs, "logits"):
        return outputs.logits
    if isinstance(outputs, Mapping):
        return outputs[output_name(list(outputs), wanted)]
    if not (isinstance(outputs, tuple) and outputs and np.ndim(to_numpy(outputs[0])) > 1):
        return outputs
    return outputs[output_name(range(len(outputs)), wanted)]


def output_name(names: Sequence[Any], wanted: Any) -> Any:
    if wanted is None:
        likely = [name for word in SCORE_NAMES for name in names if word in str(name).lower()]
        if likely or len(names) == 1:
            return (likely or names)[0]
    elif wanted in names:
        return wanted
    raise InputError(
        f"The model's outputs are {listed(names, 12)}. Say which holds the scores, with output= "
        "(--scores)."
    )


def concatenated(outputs: Sequence[ModelOutput]) -> ModelOutput:
    """The rows of several outputs whose columns are the same."""
    if len(outputs) == 1:
        return outputs[0]
    joined: dict[str, Any] = {}
    for name in ("scores", "decisions", "features"):
        parts = [getattr(output, name) for output in outputs]
        joined[name] = None if any(part is None for part in parts) else np.concatenate(parts)
    return outputs[0]._replace(**joined)


def mean_pooled(values: Array, channels_first: bool = False) -> Array:
    """Feature maps averaged over their positions, and sequences over their steps."""
    if values.ndim == 3 and not channels_first and values.shape[2] > 1:
        return np.asarray(values.mean(axis=1))
    return np.asarray(values.mean(axis=tuple(range(2, values.ndim))) if values.ndim > 2 else values)


def beyond_probabilities(scores: Array) -> bool:
    return bool(((scores < -1e-3) | (scores > 1 + 1e-3)).any())


def sum_to_one(scores: Array) -> bool:
    return scores.shape[1] > 1 and bool((abs(scores.sum(axis=1) - 1) <= SUM_SLACK).all())


def regression_error(sign: str) -> InputError:
    return InputError(
        f"This is a regression model: {sign}. Only classifiers can be explained, which give "
        "each row a score for each class."
    )


def multi_label_error(sign: str) -> InputError:
    return InputError(
        f"This is a multi-label model: {sign}. Explain one label at a time, by passing that "
        "label's column of scores to Predictions."
    )


def _by_class(row: Any) -> Mapping[Any, Any] | None:
    """One row's scores, as ONNX's ZipMap or one of Hugging Face's pipelines gives them."""
    if isinstance(row, Mapping) and "labels" in row and "scores" in row:
        return dict(sorted(zip(row["labels"], row["scores"], strict=True)))
    entries = row if isinstance(row, list) else [row]
    if not (entries and isinstance(entries[0], Mapping) and {"label", "score"} <= set(entries[0])):
        return row if isinstance(row, Mapping) else None
    if len(entries) == 1:
        raise InputError(f"The model scores only the class that it predicts. {EVERY_CLASS}")
    return dict(sorted((each["label"], each["score"]) for each in entries))


def _gathered(rows: list[Mapping[Any, Any]], names: list[Any]) -> ModelOutput:
    try:
        if names and set(map(len, rows)) == {len(names)}:
            return ModelOutput(
                as_matrix(list(map(itemgetter(*names), rows)), "model's scores"), names
            )
    except KeyError:
        pass
    raise InputError(f"The model scores other classes in one row than in another. {EVERY_CLASS}")
