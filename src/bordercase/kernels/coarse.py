"""Points as 16-bit integers, whose dot products are quick and off by a known amount at most."""

from typing import NamedTuple

import numpy as np

from bordercase.base.arrays import Array, Floats
from bordercase.kernels.along import PIECE

# The length that a point is scaled to. No coordinate overflows 16 bits, nor a product 32.
LENGTH = np.float32(32_000)
# Points shorter than this are scaled as if they were this long.
SHORTEST = np.float32(1e-15)


class Coarse(NamedTuple):
    codes: Array  # each coordinate is cut towards 0, so that it is off by less than 1
    steps: Floats  # what 1 stands for in each point's code
    squares: Floats  # squared lengths
    longest: float


def coarse_of(points: Floats) -> Coarse:
    squares = np.einsum("ij,ij->i", points, points, dtype=np.float64).astype(np.float32)
    lengths = np.maximum(np.sqrt(squares), SHORTEST)
    codes, steps = room_for_codes(*points.shape), lengths / LENGTH
    np.divide(points, steps[:, None], out=codes[:, : points.shape[1]], casting="unsafe")
    return Coarse(codes, steps, squares, float(lengths.max(initial=0)))


def room_for_codes(rows: int, width: int) -> Array:
    """Zeros in whole pieces, from the start of a cache line: across two, they load more slowly."""
    width = -(-width // PIECE) * PIECE
    room = np.zeros(rows * width + PIECE, np.int16)
    start = -room.__array_interface__["data"][0] % 64 // 2
    return room[start : start + rows * width].reshape(rows, width)
