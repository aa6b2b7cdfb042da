"""Calling the user's model on changed inputs, and checking that its answers can be relied on."""

from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from typing import Any

import numpy as np

from bordercase.base.arrays import Array
from bordercase.base.errors import InputError
from bordercase.base.formatting import percent
from bordercase.models.from_model import score_again
from bordercase.models.inputs import Batches, own_copy
from bordercase.models.scorer import Scorer
from bordercase.reasons.columns import is_pandas
from bordercase.rows.alignment import aligned_to
from bordercase.rows.predictions import Predictions

# Two runs on the same batch may differ by this in a log-probability, from the order of a sum.
REPEAT_TOL = 1e-3
# A row may differ by this in a probability from one batch to another, as in 16-bit arithmetic.
BATCH_ATOL = 0.03
TINY = np.finfo(np.float32).tiny
NOT_DETERMINISTIC = (
    "The model answers differently for the same input{}, so no claim about it can be checked. "
    "Switch off dropout, sampling and random augmentation, let no row's score depend on the "
    "others in its batch, and do not change the inputs or the model after calling explain."
)


@dataclass
class ModelCaller:
    """The model, answering in the classes and at the threshold of a tree's `cases`.

    An estimator's decisions take a call of their own. Until something shows that it `overrules` its
    largest scores, they are asked for only to confirm what was found.
    """

    scorer: Scorer
    options: Mapping[str, Any]  # those of `from_model`
    cases: Predictions
    batch_size: int
    overrules: bool
    # What makes a batch ready for the model, for as long as that takes to score it.
    prepared: Callable[[Any], AbstractContextManager[Any]] = nullcontext

    def score(self, batch: Any, decide: bool = True) -> Predictions:
        scorer = self.scorer if decide else self.scorer.with_options(needs_decisions=False)
        copy = batch.reset_index(drop=True) if is_pandas(batch) else own_copy(batch)
        with self.prepared(copy) as inputs:
            scored = score_again(scorer, Batches(inputs, self.batch_size), self.options)
        self.overrules = self.overrules or bool(scored.overruled)
        return aligned_to(scored, self.cases.schema)

    def check_repeatable(self, batch: Any) -> None:
        first, second = (log_of(self.score(batch, decide=False).proba) for _ in range(2))
        if not np.allclose(first, second, REPEAT_TOL, REPEAT_TOL):
            raise InputError(NOT_DETERMINISTIC.format(""))


def check_same(before: Predictions, now: Array) -> None:
    """`now` has the probability that each of these rows has just got for its class."""
    classes = before.decided.argmax(axis=1)
    proba = before.proba[np.arange(len(before)), classes]
    row = int(np.abs(now - proba).argmax())
    if abs(now[row] - proba[row]) > BATCH_ATOL:
        first, then = (percent(float(each[row]), 1) for each in (proba, now))
        where = (
            f" (row {before.id_at(row)}: “{before.classes[classes[row]]}” at {first}, then {then})"
        )
        raise InputError(NOT_DETERMINISTIC.format(where))


def log_of(proba: Array) -> Array:
    return np.asarray(np.log(np.maximum(proba, TINY), dtype=float))
