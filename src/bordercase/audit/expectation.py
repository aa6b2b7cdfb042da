"""One pass of the fit over its sample: all the sums that the next noise model is made from."""

from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from bordercase.audit.blocks import lines
from bordercase.audit.census import Census
from bordercase.audit.noise import Noise, fill_odds
from bordercase.base.arrays import Array, Floats, Ints
from bordercase.base.threads import in_parallel
from bordercase.kernels.compile import kernel
from bordercase.kernels.simd import (
    LANES,
    TILE,
    add,
    add_product,
    broadcast,
    divide,
    load,
    multiply,
    store,
    subtract,
)

# Scores in one thread's task. The sums are rounded by task, so this must not follow the threads.
TASK_CELLS = 750_000
# A smaller probability is squared as this one, which keeps the square within float32.
LEAST_SQUARED = np.float32(1e-15)


@dataclass(frozen=True, eq=False)
class Sample:
    """Rows in the order of their labels."""

    census: Census
    evidence: Floats  # as from `log_blocks`
    labels: Ints

    @cached_property
    def tasks(self) -> list[tuple[int, int]]:
        """Ranges of rows. No label is in two of them."""
        rows = len(self.labels)
        count = -(-rows * len(self.census.classes) // TASK_CELLS)
        starts = np.searchsorted(self.labels, self.labels[np.arange(count) * rows // count])
        return list(pairwise([*np.unique(starts).tolist(), rows]))


class Expected(NamedTuple):
    """Sums over the rows. Evidence is centred on its mean under each row's prior."""

    counts: Floats  # label x true class: the posterior
    squares: Floats  # and its square
    gap: Array  # for each class: the posterior less the prior
    variance: Array  # for each class: prior x (1 - prior)
    cross: Array  # kind of evidence x class: prior x evidence
    gradient: Array  # for each kind: gap x evidence
    hessian: Array  # for each two kinds: prior x evidence x evidence


def expected(noise: Noise, sample: Sample, kinds: int, tables: Floats) -> Expected:
    """The sums that have evidence in them are made for its first `kinds`.

    The counts and their squares are written to the two `tables`.
    """
    width, (counts, squares) = len(noise.bias), tables
    tiled = -(-width // TILE) * TILE

    def task(rows: tuple[int, int]) -> tuple[Array, Array]:
        first, stop = rows
        low = sample.labels[first] if first else 0
        tables[:, low : sample.labels[stop] if stop < len(sample.labels) else width] = 0
        by_class, by_kind = lines(2 + kinds, width), lines(kinds, 3)
        by_class[:] = by_kind[:] = 0
        prior, posterior = lines(2, tiled + 1)
        posterior[width:] = 0
        room = prior, posterior, lines(), np.empty((LANES, tiled), np.float32)
        sums, picks = (counts, squares, by_class, by_kind), np.empty(LANES, np.int32)
        _add_rows(*noise.arrays, sample.evidence, sample.labels, *rows, *room, picks, *sums)
        return np.einsum("skl->sk", by_class), np.einsum("abl->ab", by_kind)

    by_class, by_kind = (
        np.asarray(np.sum(parts, axis=0, dtype=np.float64))
        for parts in zip(*in_parallel(task, sample.tasks), strict=True)
    )
    gap, variance, cross = by_class[0], by_class[1], by_class[2:]
    hessian = np.diag(by_kind[:, 1])
    if kinds > 1:  # there are two at most
        hessian[0, 1] = hessian[1, 0] = by_kind[1, 2]
    return Expected(counts, squares, gap, variance, cross, by_kind[:, 0], hessian)


@kernel
def _add_rows(
    weights: Floats,
    bias: Floats,
    slips: Floats,
    evidence: Floats,
    labels: Ints,
    first: int,
    stop: int,
    prior: Floats,
    posterior: Floats,
    marks: Floats,
    by_row: Floats,
    picks: Ints,
    counts: Floats,
    squares: Floats,
    by_class: Floats,
    by_kind: Floats,
) -> None:
    """Add the rows from `first` to `stop` to the last four arrays. Two of them keep their lanes.

    `marks` is room for a line that is 1 for these rows. `by_kind` takes the gradient, and the
    Hessian with the same kind and with the first.
    """
    width, blocks, kinds = len(bias), evidence.shape[1], len(by_kind)
    tiled = len(prior) - 1
    zero, one = broadcast(0.0), broadcast(1.0)
    for at in range(first // LANES, (stop + LANES - 1) // LANES):
        start = at * LANES
        for i in range(LANES):
            marks[i] = first <= start + i < stop
        fill_odds(weights, bias, slips, evidence, labels, at, picks, prior, posterior)
        to_prior = divide(load(marks, 0), load(prior, tiled))
        to_posterior = divide(load(marks, 0), load(posterior, tiled))
        for k in range(width):
            before, after = (
                multiply(load(prior, k), to_prior),
                multiply(load(posterior, k), to_posterior),
            )
            store(prior, k, before)
            store(posterior, k, after)
            store(by_class, k, add(load(by_class, k), subtract(after, before)))
            line = width + k
            store(by_class, line, add_product(load(by_class, line), before, subtract(one, before)))

        for kind in range(kinds):
            own, mean = (kind * blocks + at) * width, zero
            for k in range(width):
                mean = add_product(mean, load(prior, k), load(evidence, own + k))
            gradient = curve = mixed = zero
            for k in range(width):
                centred, line = subtract(load(evidence, own + k), mean), (2 + kind) * width + k
                weighted = multiply(load(prior, k), centred)
                gradient = add_product(
                    gradient, subtract(load(posterior, k), load(prior, k)), centred
                )
                curve = add_product(curve, weighted, centred)
                # The scores need no centring here, since `weighted` sums to zero.
                mixed = add_product(mixed, weighted, load(evidence, at * width + k))
                store(by_class, line, add(load(by_class, line), weighted))
            store(by_kind, 3 * kind, add(load(by_kind, 3 * kind), gradient))
            store(by_kind, 3 * kind + 1, add(load(by_kind, 3 * kind + 1), curve))
            store(by_kind, 3 * kind + 2, add(load(by_kind, 3 * kind + 2), mixed))

        for row in range(max(first, start), min(stop, start + LANES)):
            label, lane = np.uint32(labels[row]), np.uint32(row - start)
            for k in range(width):
                share = posterior[k, lane]
                counts[label, k] += share
                share = share if share > LEAST_SQUARED else LEAST_SQUARED
                squares[label, k] += share * share
