"""Whatever a model returns for a batch, as a matrix of scores and the names of its columns."""

from collections.abc import Mapping, Sequence
from operator import itemgetter
from typing import Any

import numpy as np

from bordercase.base.errors import InputError
from bordercase.base.formatting import listed
from bordercase.base.tensors import to_numpy
from bordercase.models.scorer import Answer
from bordercase.schema.scores import as_matrix

# What an output that holds scores is called, the likeliest first.
SCORE_NAMES = ("prob", "logit", "score")
EVERY_CLASS = "It must score every class: pass a Hugging Face pipeline itself, or top_k=None."


def answer_of(output: Any) -> Answer:
    """From an array, a tensor, a data frame, or each row's scores by the name of their class."""
    if isinstance(output, list) and output and (first := _by_class(output[0])) is not None:
        rows = output if first is output[0] else [_by_class(row) or {} for row in output]
        return _gathered(rows, list(first))
    values = to_numpy(output)
    if getattr(values, "ndim", 0) > 2 and set(values.shape[2:]) == {1}:  # pooled, not flattened
        values = values.reshape(values.shape[:2])
    names = list(output.columns) if hasattr(output, "columns") else None
    return Answer(as_matrix(values, "model's scores"), names)


def chosen_output(outputs: Any, wanted: Any) -> Any:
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


def _gathered(rows: list[Mapping[Any, Any]], names: list[Any]) -> Answer:
    try:
        if names and set(map(len, rows)) == {len(names)}:
            return Answer(as_matrix(list(map(itemgetter(*names), rows)), "model's scores"), names)
    except KeyError:
        pass
    raise InputError(f"The model scores other classes in one row than in another. {EVERY_CLASS}")
