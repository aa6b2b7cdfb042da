"""Which labels are wrong: Bayes' rule over all classes, on the scale that the noise model sets.

    odds that label y is wrong = sum over k of (odds of class k x flip[k, y]) / odds of class y

The noise model counts the errors well, but its fitted curve is too rough to put single rows in
order. So these odds give the order, and the n-th worst row gets about the n-th highest of the noise
model's probabilities.
"""

from dataclasses import dataclass

import numpy as np

from bordercase.audit.noise_model import LEAST_LOG_ODDS, LEAST_ODDS, NoiseModel
from bordercase.audit.recalibration import RecalibratedScores, RivalOdds
from bordercase.base.arrays import Array, Floats, Ints
from bordercase.kernels.binary_search import skip_higher
from bordercase.kernels.compile import kernel

# The scale has up to so many points, closest among the worst rows. More follow the noise model's
# probabilities more closely, and are slower to look up.
POINTS = 200
EXPONENTS = np.linspace(0, 1, POINTS)
# The scale rises at least this steeply, so that rows stay in order where it would be flat.
LEAST_SLOPE = 0.003
# The order assumes this many times the noise model's flips between look-alike classes. More finds
# people's errors sooner, and flips at random later.
LOOK_ALIKE_FACTOR = 2.6


@dataclass(frozen=True, eq=False)
class BayesRule:
    flips_into: Floats  # label x true class
    confusion: Floats  # this and the next are best class x label, as in the noise model
    blind: Floats
    sharpening: float

    @staticmethod
    def of(noise: NoiseModel) -> "BayesRule":
        flips = noise.look_alike * np.float32(LOOK_ALIKE_FACTOR - 1)
        flips += noise.flip
        flips -= noise.doubted
        flips /= noise.kept
        return BayesRule(flips.T.copy(), noise.confusion, noise.blind, max(1, noise.sharpening))

    def log_odds(self, scores: RecalibratedScores, rivals: RivalOdds, labels: Ints) -> Floats:
        """Where the label is the best class, the runner-up stands for all the others."""
        best, rival, log_odds = rivals
        odds = np.exp((log_odds * np.float32(self.sharpening)).clip(LEAST_LOG_ODDS))
        all_odds = scores.odds((labels == rival).nonzero()[0], self.sharpening)
        tables = self.flips_into, self.confusion, self.blind
        _weigh_by_flips(*tables, best, rival, labels.astype(np.int32, copy=False), all_odds, odds)
        return np.asarray(np.log(odds, out=odds))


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
        marks = log_odds[-np.rint(len(log_odds) ** EXPONENTS).astype(int)]
        is_bound = np.zeros(len(log_odds) + 1, np.bool_)
        is_bound[log_odds.searchsorted(marks)] = True
        is_bound[log_odds.searchsorted(marks, "right")] = True
        bounds = is_bound.nonzero()[0]
        right = 1 / (1 + wanted.astype(np.float64))
        total, wrong, right = (
            np.add.reduceat(each, bounds[:-1], dtype=np.float64)
            for each in (log_odds, wanted * right, right)
        )
        points, heights = total / (bounds[1:] - bounds[:-1]), np.log(wrong / right)
        heights += LEAST_SLOPE * (points - points[np.abs(heights).argmin()])
        return OddsScale(points, heights - points)

    def odds(self, log_odds: Floats) -> Array:
        places, scaled = np.zeros(len(log_odds), np.int32), np.empty(len(log_odds))
        skip_higher(-self.points[1:], len(self.points) - 1, -log_odds, places)
        _add_shifts(log_odds, places, self.points, self.shifts, scaled)
        return np.exp(scaled.clip(LEAST_LOG_ODDS, -LEAST_LOG_ODDS, out=scaled), out=scaled)


@kernel
def _weigh_by_flips(
    flips_into: Floats,
    confusion: Floats,
    blind: Floats,
    best: Ints,
    rival: Ints,
    labels: Ints,
    all_odds: Floats,
    odds: Floats,
) -> None:
    """`odds` come in as the rival's, and leave as those of a wrong label.

    `all_odds` are every class's, for the rows whose label is the rival.
    """
    j = 0
    for i in range(len(odds)):
        c, y = np.uint32(best[i]), np.uint32(rival[i])
        if labels[i] != y:
            odds[i] = odds[i] * flips_into[c, y] + LEAST_ODDS
            continue
        flipped = LEAST_ODDS
        for k in range(all_odds.shape[1]):
            flipped += all_odds[j, k] * flips_into[y, k]
        # A pair's confusion is noisy on few rows, so only its root counts.
        odds[i] = flipped / (odds[i] * np.sqrt(confusion[c, y]) + blind[c, y])
        j += 1


@kernel
def _add_shifts(
    log_odds: Floats, places: Ints, points: Array, shifts: Array, scaled: Array
) -> None:
    """As with `np.interp`, given the last point that is not above each row, or else the first."""
    for i in range(len(log_odds)):
        low, high = np.uint32(places[i]), np.uint32(min(places[i] + 1, len(points) - 1))
        share = max(log_odds[i] - points[low], 0.0) / (points[high] - points[low] + 1e-30)
        scaled[i] = log_odds[i] + shifts[low] + share * (shifts[high] - shifts[low])
