"""The noise model, fitted to a sample of rows."""

from typing import NamedTuple

import numpy as np

from bordercase.audit.confusion_counts import ConfusionCounts
from bordercase.audit.doubted_flips import LEAST_BELIEF, SURE_MISTAKES, FlipDoubts
from bordercase.audit.mixture import CONFUSION_PRIOR, Disagreements, Mixture
from bordercase.audit.noise_model import (
    BINS,
    LEAST_MARGIN,
    STEP,
    NoiseModel,
    over_baseline,
)
from bordercase.audit.plateau import Plateaus
from bordercase.audit.recalibration import RecalibratedScores, RivalOdds
from bordercase.base.arrays import Array, Floats, Ints
from bordercase.base.threads import in_parallel
from bordercase.kernels.compile import kernel
from bordercase.kernels.group_sums import add_by_group

# The share of a class's rows, the surest, whose scores show what noise the model has learnt. More
# is steadier, and takes more of the model's real doubt for noise. BASELINE_PRIOR rows without any
# are added to them.
SUREST, BASELINE_PRIOR = 0.25, 5
# At this share of all margins, the widest, the model is taken to make no mistakes. More gives
# steadier flip rates, and counts more of a weak model's mistakes as flips.
ANCHORS = 0.05
# The curve has so many steps, each a logistic function of the margin with this slope. Steeper ones
# let the model's mistakes end more abruptly, which leaves more disagreements to the flips.
CURVE_STEPS, STEEPNESS = 10, 1.3
# Rounds of EM in each of its two stages. More change little.
ROUNDS = 12
# Flips between look-alike classes are too few to show in each pair. So these shares of the flips at
# random, and of those between pairs, are added for them. More finds more, and flags more.
LOOK_ALIKE = (0.03, 0.25)
# People err most on the rows that the model finds hard, which looks the same as an overconfident
# model. So softened scores are held to up to this factor of the confidence that they lost, unless
# their weight is below the first of PLAINLY_OVERCONFIDENT.
MOST_RESTORED, PLAINLY_OVERCONFIDENT = 1.8, (0.4, 0.5)
# Scores that are binned at a time. They then stay in the processor's cache.
BLOCK_CELLS = 1 << 17
MARGINS = LEAST_MARGIN + STEP * np.arange(BINS)


class FittedMixture(NamedTuple):
    mixture: Mixture
    curve: Floats
    confusion: Floats
    expected: Floats  # each pair's mistakes by the curve alone
    mistakes: float  # of the model, as far as the labels show them


def fit_noise_model(
    scores: RecalibratedScores,
    given: Floats,
    labels: Ints,
    confusion: ConfusionCounts,
    coarse: bool,
) -> NoiseModel:
    """`given` are the same rows' scores before they were recalibrated."""
    runners_up, width = scores.rival_odds(), given.shape[1]
    best, ranks = runners_up.best, _ranks_in_class(runners_up)
    baseline = _learnt_noise(scores, ranks)
    bins = _margin_bins(scores, baseline)
    rows = Disagreements.of(bins, best, labels)
    fit = _fit_mixture(rows, bins, best)

    doubts = FlipDoubts(confusion, given, labels, best, ranks, coarse)
    plateaus = Plateaus.of(rows, ranks)
    at_random, look_alike = fit.mixture.rates_at_random(), _look_alike_flips(fit, given, best)
    look_alike[:, doubts.hard_to_see] = 0
    flip = at_random + look_alike
    flip[rows.best, rows.label] += fit.mixture.pair_rate
    plateaus.correct(flip)

    weak, blind = doubts.of_weak_model(plateaus), doubts.of_blind_spots(flip)
    sure, unexplained = _sure_mistakes(fit, rows, doubts, flip, at_random)
    doubted = np.maximum(sure.clip(weak * flip, flip, out=sure), blind, out=sure)
    doubted *= 1 - LEAST_BELIEF

    to_runner_up = fit.curve[bins.take(np.arange(0, bins.size, width) + runners_up.rival)].sum()
    return NoiseModel(
        baseline=baseline,
        flip=flip,
        look_alike=look_alike,
        at_random=min(1 - weak, unexplained) * fit.mixture.counts[0] / fit.mixture.counts.sum(),
        doubted=doubted,
        blind=np.multiply(blind, 1 - LEAST_BELIEF, out=blind),
        confusion=fit.confusion,
        curve=fit.curve,
        exempt=doubts.hard_to_see | doubts.single_tree,
        kept=np.maximum(1 - flip.sum(axis=1), 0.5),
        mean_flip=flip.mean(axis=0) - doubted.mean(axis=0),
        beyond_runner_up=float(min(max(fit.mistakes / (to_runner_up + 1e-9) - 1, 0), width - 2)),
        sharpening=_sharpening(scores.power),
    )


def _ranks_in_class(runners_up: RivalOdds) -> Array:
    """The share of its class's rows that the model is surer of than of each row."""
    best = runners_up.best
    order = np.argsort(best + 0.5 / (1 - runners_up.log_odds.astype(np.float64)))
    sizes, places = np.bincount(best), np.empty(len(best))
    places[order] = np.arange(len(best))
    return np.asarray((places - (sizes.cumsum() - sizes)[best]) / sizes[best])


def _learnt_noise(scores: RecalibratedScores, ranks: Array) -> Floats:
    """Each label's mean odds on the surest rows of each class."""
    width, surest = scores.table.shape[1], (ranks < SUREST).nonzero()[0]
    best, baseline = scores.top.predicted[surest], np.zeros((width, width), np.float32)
    add_by_group(scores.odds(surest), best, baseline)
    baseline /= (np.bincount(best, minlength=width) + BASELINE_PRIOR).astype(np.float32)[:, None]
    return baseline


def _margin_bins(scores: RecalibratedScores, baseline: Floats) -> Array:
    """The bin of each row's margin for each label."""
    bins = np.empty(scores.table.shape, np.uint8)
    size = max(1, BLOCK_CELLS // len(baseline))

    def fill(start: int) -> None:
        odds = scores.odds(block := slice(start, start + size))
        _take_off_baseline(odds, baseline, scores.top.predicted[block])
        _fill_bins(np.log(odds, out=odds).reshape(-1), bins[block].reshape(-1))

    list(in_parallel(fill, range(0, len(bins), size)))
    return bins


def _fit_mixture(rows: Disagreements, bins: Array, best: Ints) -> FittedMixture:
    """First the curve, for all pairs of classes alike; then how far each pair is confused."""
    width, pairs, by_bin = bins.shape[1], (rows.best, rows.label), np.zeros((4, BINS), int)
    _count_bins(bins, best, by_bin)
    steps, centres = _curve_steps(margins := by_bin.sum(axis=0))
    totals = steps @ margins
    mixture = Mixture.initial(rows, centres, totals)
    mixture.improve(rows, steps, totals, np.empty(0), ROUNDS)

    curve = (mixture.heights @ steps).astype(np.float32)
    expected = np.zeros((width, width), np.float32)
    _add_curve_by_pair(bins, best, curve, expected)
    mixture.improve(rows, steps, totals, expected[pairs].astype(np.float64), ROUNDS)
    confusion = np.float32(CONFUSION_PRIOR) / (expected + np.float32(CONFUSION_PRIOR))
    confusion[pairs] = mixture.confusion
    mistakes = float(np.einsum("cy,cy->", expected, confusion))
    return FittedMixture(mixture, curve, confusion, expected, mistakes)


def _curve_steps(by_bin: Array) -> tuple[Array, Array]:
    """Rising functions of the margin (step x bin) that are 0 at the anchors, and their centres."""
    # One bin further, since a margin is read between two bins.
    anchor = min(1 + int(np.searchsorted(by_bin.cumsum(), ANCHORS * by_bin.sum())), BINS - 1)
    lowest = min(max(MARGINS[anchor] + 1, -25), -1)
    centres = lowest + (0.5 - lowest) / (CURVE_STEPS - 1) * np.arange(CURVE_STEPS)
    steps = 1 / (1 + np.exp(STEEPNESS * (centres[:, None] - MARGINS)))
    return (steps - steps[:, anchor, None]).clip(0), centres


def _look_alike_flips(fit: FittedMixture, given: Floats, best: Ints) -> Floats:
    """Their rates. Two classes look alike as far as the rows of each score for the other."""
    width = given.shape[1]
    if width == 2:
        return np.zeros((2, 2), np.float32)
    scored = np.full((width, width), 1e-9, np.float32)
    add_by_group(np.ascontiguousarray(given), best, scored)
    alike = scored + scored.T
    np.fill_diagonal(alike, 0)
    rate = float(fit.mixture.counts @ LOOK_ALIKE) / len(best)
    alike *= rate / alike.sum(axis=1, keepdims=True)
    return alike


def _sure_mistakes(
    fit: FittedMixture, rows: Disagreements, doubts: FlipDoubts, flip: Floats, at_random: Floats
) -> tuple[Floats, float]:
    """The rates of the mistakes that pass for flips, and the share of flips at random left over.

    With two classes, no flip shows that it is at random.
    """
    if len(flip) == 2:
        mistakes = fit.expected * fit.confusion / (rows.class_sizes[:, None] + 1)
        return doubts.of_two_classes(flip, mistakes), 0
    share = min(1, SURE_MISTAKES * fit.mistakes / float(fit.mixture.counts[0]))
    return share * at_random, 1 - share


def _sharpening(power: float) -> float:
    """It never makes the scores surer than they were given, and softens those that were timid."""
    trust = np.interp(power, PLAINLY_OVERCONFIDENT, (0, 1))
    return float(min(1 / power, 1 / power**2, 1 + (MOST_RESTORED - 1) * trust))


@kernel
def _take_off_baseline(odds: Floats, baseline: Floats, best: Ints) -> None:
    for i in range(len(odds)):
        row, own = odds[i], baseline[best[i]]
        for k in range(len(row)):
            row[k] = over_baseline(row[k], own[k])


@kernel
def _fill_bins(margins: Floats, bins: Array) -> None:
    for i in range(len(bins)):
        place = (margins[i] - np.float32(LEAST_MARGIN)) * np.float32(1 / STEP) + np.float32(0.5)
        bins[i] = np.int32(min(max(place, np.float32(0)), np.float32(BINS - 1)))


@kernel
def _count_bins(bins: Array, best: Ints, counts: Array) -> None:
    """Over all labels but each row's best. Four lines of counts keep tied scores from waiting."""
    for i in range(len(bins)):
        row = bins[i]
        for k in range(len(row)):
            counts[k & 3, row[k]] += 1
        counts[0, row[best[i]]] -= 1


@kernel
def _add_curve_by_pair(bins: Array, best: Ints, curve: Floats, sums: Floats) -> None:
    for i in range(len(bins)):
        row, own = bins[i], sums[best[i]]
        for k in range(len(row)):
            own[k] += curve[row[k]]
        own[best[i]] = 0
