"""Why a label differs from the model's class: it was flipped, or the model is mistaken.

    P(label y | row whose best class is c) = flip[c, y] + confusion[c, y] x curve(margin of y)

A flip is as likely on any row, however sure the model is. The model's own mistakes die away as its
margin grows. Weighing the two gives the number of wrong labels. Tables are best class x label.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from bordercase.audit.recalibration import RivalOdds
from bordercase.base.arrays import Floats, Ints, Mask
from bordercase.kernels.compile import inlined, kernel

# Margins are log-odds against the best class. The curve is a table of BINS of them, STEP apart.
BINS, STEP = 256, 0.125
LEAST_MARGIN = -(BINS - 1) * STEP
# Odds at or below the baseline keep this share of their size, and so their order.
BELOW_BASELINE = np.float32(0.01)
# The least log-odds that count. Below them, float32 turns slow and then to zero.
LEAST_LOG_ODDS = np.float32(-70)
# Added to odds and to their denominators, which keeps them and their logarithms finite.
LEAST_ODDS = np.float32(1e-37)
# A label that the model thinks unlikely is right at most this many times as often as the model
# says. Any more such labels are people's errors on hard rows. Lower finds more of those, and
# blames more labels for a model's overconfidence.
MOST_SURPRISE = 2.0
# People who err on hard rows err on some easy ones too. So errors on hard rows are believed up to
# this many for each flip, and in any data up to FEW_ERRORS and the share USUAL_ERRORS of the rows.
MISJUDGED_PER_FLIP, FEW_ERRORS, USUAL_ERRORS = 4, 10, 0.005


class Causes(NamedTuple):
    """For each row, the probability that it got its label in each of four ways."""

    flipped: Floats
    misjudged: Floats  # a hard row, on which the labeller erred, or else the model is overconfident
    doubted: Floats  # a flip, or else the model is weak
    right: Floats

    def error_odds(self) -> Floats:
        """That each label is wrong. The misjudged count only as far as there are flips too."""
        flipped, misjudged, doubted, _ = (float(each.sum()) for each in self)
        believed = (
            MISJUDGED_PER_FLIP * (flipped + doubted) + FEW_ERRORS + USUAL_ERRORS * len(self.right)
        )
        moved = self.misjudged * np.float32(min(1, believed / (misjudged + 1e-9)))
        right = self.right + self.doubted + (self.misjudged - moved) + LEAST_ODDS
        return np.asarray(((self.flipped + moved) / right).clip(LEAST_ODDS))


@dataclass(frozen=True, eq=False)
class NoiseModel:
    baseline: Floats  # a label's odds on the class's surest rows: the noise that the model learnt
    flip: Floats  # the transition matrix of the labels, without its diagonal
    look_alike: Floats  # the part of `flip` that is assumed between classes that look alike
    at_random: float  # the share of the flips that are believed and follow no pair of classes
    doubted: Floats  # the part of `flip` that is put down to the model after all
    blind: Floats  # the part of `doubted` that is rows of a class which the model cannot see
    confusion: Floats  # how much more often than the curve says the model confuses each pair
    curve: Floats  # the rate of its mistakes, by the bin of the margin
    exempt: Mask  # the labels that the model may be blind to, for which MOST_SURPRISE is waived
    kept: Floats  # for each class, the share of its rows that keep their label
    mean_flip: Floats  # for each label, over the classes
    beyond_runner_up: float  # the model's other mistakes, for each in favour of the runner-up
    sharpening: float  # multiplies the recalibrated log-odds, to undo some of their softening

    def causes(self, rivals: RivalOdds, labels: Ints) -> Causes:
        best, rival, log_odds = rivals
        odds = np.exp(log_odds.clip(LEAST_LOG_ODDS))
        excess = np.empty_like(odds)
        _fill_excess(odds, self.baseline, best, rival, excess)
        claimed = np.exp((log_odds * np.float32(self.sharpening)).clip(LEAST_LOG_ODDS))
        causes = np.empty((4, len(odds)), np.float32)
        tables = (
            self.flip,
            self.doubted,
            self.confusion,
            self.curve,
            self.exempt,
            self.kept,
            self.mean_flip,
        )
        rows = best, rival, labels.astype(np.int32, copy=False), np.log(excess), excess, claimed
        _fill_causes(*tables, self.beyond_runner_up, *rows, *causes)
        return Causes(*(causes / (causes.sum(axis=0) + LEAST_ODDS)))


@inlined
def over_baseline(odds: np.float32, baseline: np.float32) -> np.float32:
    """The odds without what the model gives this label on any row of the class."""
    above = max(odds - baseline, np.float32(0)) / (np.float32(1) - baseline)
    return np.float32(above + BELOW_BASELINE * odds)


@kernel
def _fill_excess(odds: Floats, baseline: Floats, best: Ints, rival: Ints, excess: Floats) -> None:
    for i in range(len(odds)):
        excess[i] = over_baseline(odds[i], baseline[np.uint32(best[i]), np.uint32(rival[i])])


@kernel
def _fill_causes(
    flip: Floats,
    doubted: Floats,
    confusion: Floats,
    curve: Floats,
    exempt: Mask,
    kept: Floats,
    mean_flip: Floats,
    beyond_runner_up: float,
    best: Ints,
    rival: Ints,
    labels: Ints,
    margins: Floats,
    excess: Floats,
    claimed: Floats,
    flipped: Floats,
    misjudged: Floats,
    in_doubt: Floats,
    right: Floats,
) -> None:
    for i in range(len(labels)):
        c, y = np.uint32(best[i]), np.uint32(rival[i])
        place = min(max((margins[i] - LEAST_MARGIN) / STEP, 0.0), BINS - 1.001)
        low = np.uint32(place)
        rate = curve[low] + (place - low) * (curve[low + 1] - curve[low])
        # The small last term keeps rows in order where the curve is flat at zero.
        rate = rate * confusion[c, y] + BELOW_BASELINE * excess[i]
        rival_is_true = min(rate / max(kept[y] - flip[c, y], 0.2), 0.7)
        if labels[i] == c:
            into = flip[y, c] - doubted[y, c] + beyond_runner_up * mean_flip[c]
            flipped[i], misjudged[i] = rival_is_true * into, 0
            in_doubt[i] = rival_is_true * doubted[y, c]
            right[i] = (1 - min((1 + beyond_runner_up) * rival_is_true, 0.8)) * kept[c]
        else:
            own, doubt = rival_is_true * kept[y], doubted[c, y] * (1 - rival_is_true)
            most = np.inf if exempt[y] else MOST_SURPRISE * claimed[i]
            flipped[i] = flip[c, y] * (1 - rival_is_true) - doubt
            misjudged[i] = max(own + doubt - most, 0.0)
            right[i], in_doubt[i] = min(own, most), min(doubt, max(most - own, 0.0))
