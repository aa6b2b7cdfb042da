"""The part of `fit`'s loss that asks a row's most alike case, of any class, to have its class.

Without it, a shirt that looks like a coat covers its own class well, and misleads about coats. As
in neighbourhood components analysis, each case pulls on a row, the more strongly the more alike
they look. A row adds to the loss the share of its pull that comes from cases of other classes.
"""

from typing import NamedTuple

import numpy as np

from bordercase.base.arrays import Array, Floats, Ints
from bordercase.base.threads import in_parallel
from bordercase.kernels.compile import reduction, subkernel
from bordercase.kernels.distance import distances
from bordercase.kernels.tree_arrays import NONE

# What that share counts for in the loss. More trades closeness to the boundaries for it.
AGREEMENT_WEIGHT = 22.0
# The most rows that it is measured on. More fits them less by chance, and makes each move slower.
PROBES = 3000
# A case pulls this many times as strongly as one with three times as many rows nearer than itself.
# More follows the most alike case alone, and makes the search blind to smaller gains.
CONTRAST = 10.0
# Pulls stay within this factor of 1, so that 32-bit sums can take them in and out.
PULL_RANGE = 300.0
OWN, ALL = range(2)


class Probes(NamedTuple):
    """The rows on which agreement is measured."""

    pulls: Floats  # candidates x probes
    classes: Ints
    weights: Floats


def probes_of(
    candidates: Floats, looks: Floats, classes: Ints, weights: Array, budget: int
) -> Probes:
    """`candidates` and `looks` are how the candidates and the probes look."""
    pulls = np.empty((len(candidates), len(looks)), np.float32)
    if len(looks):

        def measure(start: int) -> None:
            pulls[start : start + 64] = np.square(distances(candidates[start : start + 64], looks))

        list(in_parallel(measure, range(0, len(candidates), 64)))
        some = pulls[:: len(pulls) // (16 * budget) + 1]
        near, further = np.quantile(some, np.minimum([1 / budget, 3 / budget], 1), axis=0)
        pulls -= near
        pulls *= -np.log(CONTRAST) / max(np.mean(further - near), 1e-6)
        np.exp(pulls.clip(-np.log(PULL_RANGE), np.log(PULL_RANGE), out=pulls), out=pulls)
    shares = AGREEMENT_WEIGHT * weights / weights.sum()
    return Probes(pulls, classes.astype(np.int32), shares.astype(np.float32))


@subkernel
def add_pull(sums: Floats, probes: Probes, row: int, own: int, sign: int) -> None:
    """Add a candidate of the class `own` to the OWN and ALL sums of each probe, or take it out."""
    if row != NONE:
        pulls, classes, of_own, of_all = probes.pulls[row], probes.classes, sums[OWN], sums[ALL]
        for i in range(len(pulls)):
            pull = np.float32(sign) * pulls[i]
            of_own[i] += pull if classes[i] == np.int32(own) else np.float32(0)
            of_all[i] += pull


@reduction
def disagreement(sums: Floats, probes: Probes) -> np.float32:
    total, weights, of_own, of_all = np.float32(0), probes.weights, sums[OWN], sums[ALL]
    for i in range(len(weights)):
        total += weights[i] * (of_all[i] - of_own[i]) / of_all[i]
    return total
