"""`audit_labels`: which labels are probably wrong."""

from typing import Any

import numpy as np

from bordercase.audit.coarse_scores import is_coarse
from bordercase.audit.confusion_counts import ConfusionCounts
from bordercase.audit.decisions_file import read_decisions
from bordercase.audit.error_range import ErrorRange
from bordercase.audit.fit import fit_noise_model
from bordercase.audit.label_errors import AuditModel, empty_odds
from bordercase.audit.neighbour_votes import NEIGHBOURS, Voters
from bordercase.audit.ranking import BayesRule, OddsScale
from bordercase.audit.recalibration import fit_recalibration
from bordercase.audit.result import Audit
from bordercase.audit.review import Review
from bordercase.audit.unknown_labels import unknown_labels
from bordercase.base.arrays import Ints
from bordercase.base.errors import InputError
from bordercase.base.formatting import listed
from bordercase.rows.predictions import Chunk
from bordercase.sources.lean_rows import keeping
from bordercase.sources.opening import as_source, with_progress
from bordercase.sources.per_row import Arrays, PerRow
from bordercase.sources.protocol import IDS_AND_ITEMS, RowSource
from bordercase.sources.sampling import random_keys

# The noise model is fitted to about so many rows, or so many scores. More sharpen the rates of
# rare pairs of classes; the fit passes over them about ten times.
FIT_ROWS, FIT_CELLS = 20_000, 4_000_000
# Rows that may be neighbours: as many as keep to VOTE_PAIRS comparisons, within these bounds.
FEWEST_VOTERS, MOST_VOTERS, VOTE_PAIRS = 2_000, 20_000, 2_000_000_000


@with_progress
def audit_labels(rows: Any, decisions: Any = None, encoding: str | None = None) -> Audit:
    """For each row, the probability that its label is wrong, and the class that it should have.

    Args:
        rows: `Predictions` with labels, a file or folder of them, or a Dask data frame. The scores
            must come from a model that was not trained on these rows: see
            `Predictions.from_model(..., cv=5)`. Features are used if the rows have them.
        decisions: Those of a review so far: the file that its page saved, a data frame, or a list
            of either. The result's table is then the corrected labels, as from `Audit.apply`, and
            its page goes on with the rows that are not yet decided.
        encoding: That of a file of decisions which is not UTF-8, such as "cp1252".

    Returns:
        Each row's probability of a wrong label, the suspects, and the page for their review.
    """
    files = None if decisions is None else read_decisions(decisions, encoding)
    source = as_source(rows)
    confusion = _checked_confusion_counts(source)
    model, of_sample = _fit_on_a_sample(source, confusion)
    audited = PerRow(source, empty_odds, model.fill, "Auditing")
    if source.in_memory and len(of_sample[0]) == len(source):
        audited = audited.of(source[:], of_sample)
    review = None if files is None else Review.of(audited, model.bounds.cutoff, files)
    return Audit(audited, confusion, model, review)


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


def _fit_on_a_sample(source: RowSource, confusion: ConfusionCounts) -> tuple[AuditModel, Arrays]:
    """The model, and what its `fill` would find for the sample."""
    lean = keeping(source, "scores", "label_codes", "features")
    positions = _labelled_at_random(lean, confusion, min(FIT_ROWS, FIT_CELLS // len(lean.classes)))
    sample = lean[:] if len(positions) == len(lean) else lean.take(positions)
    given, labels, voters = sample.decided, sample.code_column, _voters(lean, confusion)
    votes = None if voters is None else voters.votes(sample, positions)
    calibration = fit_recalibration(given, votes, labels)
    scores, coarse = calibration.of(given, votes), is_coarse(given)
    noise = fit_noise_model(scores, given, labels, confusion, coarse)
    rivals, rule = scores.rival_odds(labels), BayesRule.of(noise)
    causes, log_odds = noise.causes(rivals, labels), rule.log_odds(scores, rivals, labels)
    scale = OddsScale.matching(log_odds, causes.error_odds())
    odds = scale.odds(log_odds)
    bounds = ErrorRange.of(
        causes, odds, rivals, given, labels, noise.at_random, calibration.power, coarse
    )
    found = odds.astype(np.float32), rivals.best_other_than(labels)
    return AuditModel(voters, calibration, rule, scale, bounds), found


def _labelled_at_random(rows: RowSource, confusion: ConfusionCounts, count: int) -> Ints:
    """The positions of about `count` rows whose label is a class, or of all if they are fewer."""
    share = count / confusion.rows
    if share >= 1 and confusion.rows == len(rows):
        return np.arange(len(rows))

    def draw(chunk: Chunk) -> Ints:
        drawn = random_keys(0, chunk.start, len(chunk.rows)) < share
        return chunk.start + np.flatnonzero(drawn & (chunk.rows.code_column >= 0))

    return np.concatenate(list(rows.map_chunks(draw, "Sampling rows", IDS_AND_ITEMS)))


def _voters(rows: RowSource, confusion: ConfusionCounts) -> Voters | None:
    if rows.schema.feature_count == 0 or confusion.rows <= 2 * NEIGHBOURS:
        return None
    count = max(FEWEST_VOTERS, min(MOST_VOTERS, VOTE_PAIRS // len(rows)))
    positions = _labelled_at_random(rows, confusion, count)
    return Voters.of(rows.take(positions), positions)
