"""`audit_labels`: which labels are probably wrong."""

from typing import Any

import numpy as np

from bordercase.audit.census import Census, codes_of
from bordercase.audit.fit import Sample, fit_noise
from bordercase.audit.noise import log_scores, score_floor
from bordercase.audit.result import Audit
from bordercase.audit.strays import strays_of
from bordercase.audit.votes import NEIGHBOURS, Voters
from bordercase.data.align import as_predictions
from bordercase.data.arrays import Array, Floats, Ints
from bordercase.data.errors import InputError
from bordercase.data.predictions import Predictions
from bordercase.data.source import Chunk
from bordercase.data.words import listed
from bordercase.runners.chunks import over_chunks
from bordercase.tree.sampling import lowest_keys, random_keys

# The noise model is fitted to at most so many rows, and so many scores. More sharpen the rates of
# rare pairs of classes; the fit passes over them some dozens of times.
FIT_ROWS, FIT_CELLS = 20_000, 4_000_000
# Rows that may be neighbours: as many as keep to VOTE_PAIRS comparisons, within these bounds.
FEWEST_VOTERS, MOST_VOTERS, VOTE_PAIRS = 2_000, 20_000, 2_000_000_000


def audit_labels(rows: Any) -> Audit:
    """For each row, the probability that its label is wrong, and the class that it should have.

    Args:
        rows: `Predictions` with labels, or a file of them. The scores must come from a model that
            was not trained on these rows: see `Predictions.from_model(..., cv=5)`. Features are
            used if the rows have them.
    """
    rows = as_predictions(rows)
    census = _checked_census(rows)
    drawn = _labelled_at_random(rows, census, max(FIT_ROWS, MOST_VOTERS))
    voters = _voters(rows, drawn)
    fitted = drawn[: min(FIT_ROWS, FIT_CELLS // len(rows.classes))]
    fitted = fitted[np.lexsort((fitted, codes_of(rows)[fitted]))]
    sample = rows.take(fitted)
    floor = score_floor(sample.decided)

    def evidence(some: Predictions, positions: Ints) -> list[Floats]:
        scores = log_scores(some.decided, floor)
        return [scores] if voters is None else [scores, voters.votes(some, positions)]

    noise, least_rate = fit_noise(
        Sample(census, evidence(sample, fitted), codes_of(sample)), sample.decided
    )
    odds, other = np.empty(len(rows), np.float32), np.empty(len(rows), np.int32)

    def step(chunk: Chunk) -> None:
        place = slice(chunk.start, chunk.start + len(chunk.rows))
        positions, codes = np.arange(place.start, place.stop), codes_of(chunk.rows)
        noise.judge(evidence(chunk.rows, positions), codes.clip(min=0), odds[place], other[place])
        apart = np.flatnonzero(codes < 0)
        odds[positions[apart]] = np.nan
        other[positions[apart]] = chunk.rows.decided[apart].argmax(axis=1)

    list(over_chunks(step, rows, "Auditing"))
    return Audit(rows, census, odds, other, noise, least_rate * census.rows)


def _checked_census(rows: Predictions) -> Census:
    if rows.labels is None or rows.labels.null_count() == len(rows):
        raise InputError(
            "The rows have no labels to audit. Pass labels= to Predictions, or give the file a "
            "label column (--label-column names another; in an .npz file, the array 'labels')."
        )
    census = Census.of(rows)
    if not census.rows:
        strays = ", ".join(stray.words for stray in strays_of(rows)[:6])
        raise InputError(
            f"No label is a class of the model. The labels are {strays}; the classes are "
            f"{listed(rows.classes)}. Name the score columns as the labels are spelt (classes=)."
        )
    census.check_column_order()
    census.check_scores_are_graded()
    return census


def _labelled_at_random(rows: Predictions, census: Census, most: int) -> Ints:
    """Positions of rows whose label is a class, in an order of which any beginning is a sample."""

    def draw(chunk: Chunk) -> tuple[Array, Array]:
        keys = random_keys(0, chunk.start, len(chunk.rows))
        # Keys so high that they will not be among the lowest are spared the heap.
        return (codes_of(chunk.rows) < 0) | (keys > 1.1 * most / census.rows), keys

    return lowest_keys(rows, draw, np.array([most, 0])).positions


def _voters(rows: Predictions, drawn: Ints) -> Voters | None:
    if rows.features is None or len(drawn) <= 2 * NEIGHBOURS:
        return None
    count = max(FEWEST_VOTERS, min(MOST_VOTERS, VOTE_PAIRS // len(rows)))
    return Voters.of(rows, np.sort(drawn[:count]))
