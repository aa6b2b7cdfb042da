"""Euclidean distances between points, and points scaled to unit length."""

import numpy as np

from bordercase.base.arrays import Array, Floats
from bordercase.kernels.compile import inlined, kernel
from bordercase.kernels.simd import TILE, load_float64, squared_distance, squared_length

FAR = np.float32(np.inf)


def padded(points: Array) -> Floats:
    """`points` with zero columns added to fill whole tiles, as `squared_distance` needs them."""
    rows, width = points.shape
    out = np.zeros((rows, -(-width // TILE) * TILE), np.float32)
    out[:, :width] = points
    return out


def as_padded(points: Array) -> Floats:
    """Like `padded`, but no copy is made of points that fill whole tiles already."""
    return padded(points) if points.shape[1] % TILE else np.ascontiguousarray(points, np.float32)


def distances(left: Array, right: Array) -> Floats:
    """The distance from every row of `left` to every row of `right`."""
    out = np.empty((len(left), len(right)), np.float32)
    _fill_distances(as_padded(left), as_padded(right), out)
    return out


@kernel
def _fill_distances(left: Floats, right: Floats, out: Floats) -> None:
    for i in range(len(left)):
        for j in range(len(right)):
            out[i, j] = np.sqrt(squared_distance(left, i, right, j))


def squared_distances(left: Array, right: Array) -> Array:
    """The squares of `distances` by a matrix product: faster on wide points, and less exact."""
    lengths = [np.einsum("ij,ij->i", each, each) for each in (left, right)]
    squared = left @ right.T
    squared *= -2
    squared += lengths[1]
    squared += lengths[0][:, None]
    return np.asarray(squared)


def at_unit_length(points: Array) -> Floats:
    """A row of zeros stays as it is. Lengths are taken in 64 bits, whatever the points have."""
    out = np.empty(points.shape, np.float32)
    _fill_unit_rows(for_kernels(points), out)
    return out


def for_kernels(points: Array) -> Array:
    """Points of any type as `copy_row` takes them."""
    if points.dtype == np.float16:
        return np.ascontiguousarray(points).view(np.uint16)
    return np.ascontiguousarray(points, np.float32 if points.dtype == np.float32 else np.float64)


@inlined
def copy_row(points: Array, i: int, unit: bool, out: Floats, j: int) -> float:
    """Row `i` into row `j` of `out`, at `unit` length or as it is. Returns its length there."""
    length: float = np.sqrt(squared_length(points, i))
    factor = 1 / max(length, 1e-300) if unit else 1.0
    target = out[j]
    for k in range(points.shape[1]):
        target[k] = load_float64(points, i, k) * factor
    return 1.0 if unit else length


@kernel
def _fill_unit_rows(points: Array, out: Floats) -> None:
    for i in range(len(points)):
        copy_row(points, i, True, out, i)
