"""What the scores can and cannot prove about the number of wrong labels in a sample."""

from typing import NamedTuple

import numpy as np

from bordercase.audit.noise_model import Causes
from bordercase.audit.recalibration import RivalOdds
from bordercase.base.arrays import Array, Floats, Ints

# Suspects are the rows above a probability of 0.5. While they are fewer than this share of the
# expected errors, that is lowered, down to LEAST_CUTOFF. More finds more, with more false flags.
COVERED, LEAST_CUTOFF = 0.95, 0.25
# For the lower bound, this share of the model's mistakes could pass for flips; more if the model
# is overconfident.
DISGUISED = 0.1
# For the upper bound, every label is wrong that the model gives odds below these.
CONTRADICTED = 0.1
# It exceeds the expected errors by at least this share of the unproven ones.
LEEWAY = 0.3


class ErrorRange(NamedTuple):
    cutoff: float  # the probability above which a row is a suspect
    proven: float  # the share of the expected errors that no failing of the model explains
    unproven: float  # the share of rows that may be wrong beyond the expected errors
    coarse: bool

    @staticmethod
    def of(
        causes: Causes,
        odds: Array,
        rivals: RivalOdds,
        scores: Floats,
        labels: Ints,
        at_random: float,
        power: float,
        coarse: bool,
    ) -> "ErrorRange":
        """`at_random` is the share of the flips that follow no pair of classes."""
        flipped, _, _, right = causes
        flips, wrong = float(flipped.sum()), odds / (1 + odds)
        errors, disagrees = float(wrong.sum()), labels != rivals.best
        last = max(0, len(wrong) - 1 - int(COVERED * errors))
        cutoff = min(max(float(np.partition(wrong, last)[last]), LEAST_CUTOFF), 0.5)

        # Two things speak against the model's being at fault: more disagreements than it expects
        # itself, and labels that are spread evenly over classes that it rules out.
        trust = min(1, power)
        doubt = len(labels) - float(
            scores.take(np.arange(0, scores.size, scores.shape[1]) + rivals.best).sum()
        )
        unexpected = int(np.count_nonzero(disagrees)) - doubt / trust
        shown = min(flips, max(unexpected, at_random * flips))
        mistakes = float((1 - flipped[disagrees]).sum())
        fewest = 0 if coarse else max(0, shown - DISGUISED * mistakes / trust - flips**0.5)
        contradicted = disagrees & (rivals.log_odds < trust * np.log(CONTRADICTED))
        most = float(np.where(contradicted, 1, 1 - right).sum())
        unproven = max(most - errors, LEEWAY * (errors - fewest))
        return ErrorRange(cutoff, fewest / (errors + 1e-9), unproven / len(labels), coarse)
