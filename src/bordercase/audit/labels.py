"""`audit_labels`: which labels are probably wrong."""

from functools import partial
from typing import Any

import numpy as np

from bordercase.audit.confusion_counts import ConfusionCounts, unknown_labels
from bordercase.audit.fit import FitSample, fit_noise_model
from bordercase.audit.label_errors import empty_odds, judge
from bordercase.audit.neighbour_votes import NEIGHBOURS, Voters
from bordercase.audit.noise_model import ClassEvidence, NoiseModel, score_floor
from bordercase.audit.result import Audit
from bordercase.base.arrays import Array, Ints
from bordercase.base.errors import InputError
from bordercase.base.formatting import listed
from bordercase.rows.items import NO_ITEMS
from bordercase.rows.predictions import Chunk
from bordercase.sources.opening import as_source, with_progress
from bordercase.sources.per_row import PerRow
from bordercase.sources.protocol import RowSource
from bordercase.sources.sampling import lowest_keys, random_keys

# The noise model is fitted to at most so many rows, and so many scores. More sharpen the rates of
# rare pairs of classes; the fit passes over them some dozens of times.
FIT_ROWS, FIT_CELLS = 20_000, 4_000_000
# Rows that may be neighbours: as many as keep to VOTE_PAIRS comparisons, within these bounds.
FEWEST_VOTERS, MOST_VOTERS, VOTE_PAIRS = 2_000, 20_000, 2_000_000_000


@with_progress
def audit_labels(rows: Any) -> Audit:
    """For each row, the probability that its label is wrong, and the class that it should have.

    Args:
        rows: `Predictions` with labels, a file or folder of them, or a Dask data frame. The scores
            must come from a model that was not trained on these rows: see
            `Predictions.from_model(..., cv=5)`. Features are used if the rows have them.
    """
    source = as_source(rows)
    confusion = _checked_confusion_counts(source)
    noise, evidence, least_rate = _fit_on_a_sample(source, confusion)
    judged = PerRow(source, empty_odds, partial(judge, noise, evidence), "Auditing")
    return Audit(judged, confusion, noise, least_rate * confusion.rows)


def _checked_confusion_counts(rows: RowSource) -> ConfusionCounts:
    confusion = ConfusionCounts.of(rows) if rows.schema.has_labels else None
    if confusion is None or confusion.missing == len(rows):
        raise InputError(
            "The rows have no labels to audit. Pass labels= to Predictions, or give the file a "
            "label column (--label-column names another; in an .npz file, the array 'labels')."
        )
    if not confusion.rows:
        unknown = ", ".join(each.words for each in unknown_labels(rows)[:6])
        raise InputError(
            f"No label is a class of the model. The labels are {unknown}; the classes are "
            f"{listed(rows.classes)}. Name the score columns as the labels are spelt (classes=)."
        )
    confusion.check_column_order()
    confusion.check_scores_are_graded()
    return confusion


def _fit_on_a_sample(
    source: RowSource, confusion: ConfusionCounts
) -> tuple[NoiseModel, ClassEvidence, float]:
    """The noise model, the evidence that it weighs, and the lower estimate of the error rate."""
    drawn = _labelled_at_random(source, confusion, max(FIT_ROWS, MOST_VOTERS))
    lean = source.mapped(lambda some: some.replace(items=NO_ITEMS))
    fitted = np.sort(drawn[: min(FIT_ROWS, FIT_CELLS // len(source.classes))])
    sample = lean.take(fitted)
    by_label = np.argsort(sample.code_column, kind="stable")
    sample = sample.take(by_label)
    evidence = ClassEvidence(score_floor(sample.decided), _voters(lean, drawn))
    logs = evidence.of(sample, fitted[by_label])
    noise, rate = fit_noise_model(FitSample(confusion, logs, sample.code_column), sample.decided)
    return noise, evidence, rate


def _labelled_at_random(rows: RowSource, confusion: ConfusionCounts, most: int) -> Ints:
    """Positions of rows whose label is a class, in an order of which any beginning is a sample."""

    share = 1.1 * most / confusion.rows

    def draw(chunk: Chunk) -> tuple[Array, Array]:
        keys = random_keys(0, chunk.start, len(chunk.rows))
        # Keys so high that they will not be among the lowest are spared the heap.
        return (chunk.rows.code_column < 0) | (keys > share), keys

    return lowest_keys(rows, draw, np.array([most, 0])).positions


def _voters(rows: RowSource, drawn: Ints) -> Voters | None:
    if rows.schema.feature_count == 0 or len(drawn) <= 2 * NEIGHBOURS:
        return None
    count = max(FEWEST_VOTERS, min(MOST_VOTERS, VOTE_PAIRS // len(rows)))
    positions = np.sort(drawn[:count])
    return Voters.of(rows.take(positions), positions)
