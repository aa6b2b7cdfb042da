"""Scores from a model."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from bordercase.data.errors import InputError, whole_number
from bordercase.data.scores import as_matrix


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
    if isinstance(inputs, Mapping) or not hasattr(inputs, "__getitem__"):
        raise InputError(
            f"The inputs must be sliceable by row, and a {type(inputs).__name__} is not."
        )
    rows = inputs.shape[0] if hasattr(inputs, "shape") else len(inputs)
    if not rows:
        raise InputError("There are no rows in the inputs.")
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
