"""The user's model, asked as the tree reads it."""

from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from typing import Any

import numpy as np

from bordercase.base.arrays import Array
from bordercase.base.errors import InputError
from bordercase.base.formatting import percent
from bordercase.models.from_model import score_again
from bordercase.models.inputs import Batches
from bordercase.models.scorer import Scorer
from bordercase.reasons.columns import is_pandas
from bordercase.rows.alignment import aligned_to
from bordercase.rows.predictions import Predictions

# Two runs on the same batch may differ by this in a log-probability, from the order of a sum.
REPEAT_TOL = 1e-3
# A row may differ by this in a probability from one batch to another, as in 16-bit arithmetic.
BATCH_ATOL = 0.03
TINY = np.finfo(np.float32).tiny
UNSTEADY = (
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
        with self.prepared(batch.reset_index(drop=True) if is_pandas(batch) else batch) as inputs:
            scored = score_again(scorer, Batches(inputs, self.batch_size), self.options)
        self.overrules = self.overrules or bool(scored.overruled)
        return aligned_to(scored, self.cases.schema)

    def check_steady(self, row: Callable[[], Any], scored: Predictions) -> None:
        """One row must get the same answer twice, and alone as it got among the others."""
        first, second = (self.score(row(), decide=False) for _ in range(2))
        if not np.allclose(log_of(first.proba), log_of(second.proba), REPEAT_TOL, REPEAT_TOL):
            raise InputError(UNSTEADY.format(""))
        check_same(scored, first)


def check_same(before: Predictions, now: Predictions) -> None:
    gaps = np.abs(now.proba - before.proba)
    row, column = map(int, np.unravel_index(gaps.argmax(), gaps.shape))
    if gaps[row, column] > BATCH_ATOL:
        first, then = (percent(float(each.proba[row, column]), 1) for each in (before, now))
        where = f" (row {before.id_at(row)}: “{now.classes[column]}” at {first}, then {then})"
        raise InputError(UNSTEADY.format(where))


def log_of(proba: Array) -> Array:
    return np.asarray(np.log(np.maximum(proba, TINY), dtype=float))
