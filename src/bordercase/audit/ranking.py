"""Which labels are wrong: Bayes' rule over all classes, on the scale that the noise model sets.

    odds that label y is wrong = sum over k of (odds of class k x flip[k, y]) / odds of class y

The noise model counts the errors well, but its fitted curve is too rough to put single rows in
order. So these odds give the order, and the n-th worst row gets about the n-th highest of the noise
model's probabilities.
"""

from dataclasses import dataclass

import numpy as np

from bordercase.audit.noise_model import LEAST_LOG_ODDS, NoiseModel
from bordercase.audit.recalibration import Contest, RecalibratedScores
from bordercase.base.arrays import Array, Floats, Ints

# The scale has up to so many points, closest among the worst rows. More follow the noise model's
# probabilities more closely, and are slower to look up.
POINTS = 200
# The scale rises at least this steeply, so that rows stay in order where it would be flat.
LEAST_SLOPE = 0.003
# The order assumes this many times the noise model's flips between look-alike classes. More finds
# people's errors sooner, and flips at random later.
LOOK_ALIKE_FACTOR = 2.6
# A label that is right more often than the scores say, for its pair of classes, is trusted by this
# power of that ratio. More suits errors that the model has learnt, and is noisier on few rows.
CONFUSION_POWER = 0.5
# Keeps the logarithm of a rate finite.
LEAST_RATE = np.float32(1e-30)


@dataclass(frozen=True, eq=False)
class BayesRule:
    flips_into: Floats  # label x true class
    confusion: Floats  # this and the next are best class x label, as in the noise model
    blind: Floats
    restoring: float

    @staticmethod
    def of(noise: NoiseModel) -> "BayesRule":
        flips = noise.look_alike * np.float32(LOOK_ALIKE_FACTOR - 1)
        flips += noise.flip
        flips -= noise.doubted
        flips /= noise.kept
        return BayesRule(flips.T, noise.confusion, noise.blind, max(1, noise.restoring))

    def log_odds(self, scores: RecalibratedScores, contest: Contest, labels: Ints) -> Floats:
        """Where the label is the best class, the runner-up stands for all the others."""
        best, rival, margins = contest.best, contest.rival, contest.log_odds * self.restoring
        log_odds = margins + np.log(self.flips_into[best, rival] + LEAST_RATE)
        at = np.flatnonzero(labels == rival)
        pairs, odds = (best[at], rival[at]), scores.odds(at, self.restoring)
        flipped = np.einsum("ik,ik->i", odds, self.flips_into[rival[at]]) + LEAST_RATE
        right = np.exp(margins[at].clip(LEAST_LOG_ODDS)) * self.confusion[pairs] ** CONFUSION_POWER
        log_odds[at] = np.log(flipped) - np.log(right + self.blind[pairs])
        return np.asarray(log_odds)


@dataclass(frozen=True, eq=False)
class OddsScale:
    """A rising function from the log-odds of Bayes' rule to the odds that a label is wrong."""

    points: Array  # log-odds, ascending
    shifts: Array  # what is added at each of them

    @staticmethod
    def matching(log_odds: Floats, wanted: Floats) -> "OddsScale":
        """The scale on which these rows' odds, as a set, are about the `wanted` ones."""
        log_odds, wanted = np.sort(log_odds), np.sort(wanted)
        # Each point stands for a run of rows. Rows with equal log-odds are in one run.
        marks = log_odds[-np.geomspace(1, len(log_odds), POINTS).round().astype(int)]
        bounds = np.union1d(*(np.searchsorted(log_odds, marks, side) for side in ("left", "right")))
        right = 1 / (1 + wanted.astype(np.float64))
        total, wrong, right = (
            np.add.reduceat(each, bounds[:-1], dtype=np.float64)
            for each in (log_odds, wanted * right, right)
        )
        points, heights = total / np.diff(bounds), np.log(wrong / right)
        heights += LEAST_SLOPE * (points - points[np.abs(heights).argmin()])
        return OddsScale(points, heights - points)

    def odds(self, log_odds: Floats) -> Array:
        scaled = log_odds + np.interp(log_odds, self.points, self.shifts)
        return np.asarray(np.exp(scaled.clip(LEAST_LOG_ODDS, -LEAST_LOG_ODDS)))
