"""The Euclidean distance between two points, eight coordinates at a time."""

from typing import TYPE_CHECKING, Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from bordercase.base.arrays import Array, Floats
from bordercase.kernels.compile import kernel

LANES = 8
FAR = np.float32(np.inf)
# A squared distance must be below this share of another to count as nearer. Anything closer to a
# tie than that is rounding, and ties go to the case that comes first.
NEARER = np.float32(1 - 2e-6)


def padded(points: Array) -> Floats:
    """`points` with zero columns added to fill whole lanes, as `squared_distance` needs them."""
    rows, width = points.shape
    out = np.zeros((rows, -(-width // LANES) * LANES), np.float32)
    out[:, :width] = points
    return out


def as_padded(points: Array) -> Floats:
    """Like `padded`, but no copy is made of points that fill whole lanes already."""
    return padded(points) if points.shape[1] % LANES else np.ascontiguousarray(points, np.float32)


def _squared_distance(_: Any, left: Any, i: Any, right: Any, j: Any) -> Any:
    """Spelt out as vector instructions: on ten classes, a loop takes four times as long.

    The order of the additions is fixed, so every processor gives the same bits.
    """
    if any(
        (each.dtype, each.ndim, each.layout) != (types.float32, 2, "C") for each in (left, right)
    ):
        return None

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        vector, lane = ir.VectorType(ir.FloatType(), LANES), ir.IntType(32)
        starts = []
        for at in (0, 2):
            array = context.make_array(signature.args[at])(context, builder, values[at])
            width = builder.extract_value(array.shape, 1)
            start = builder.gep(array.data, [builder.mul(values[at + 1], width)])
            starts.append(builder.bitcast(start, vector.as_pointer()))
        total = cgutils.alloca_once_value(builder, ir.Constant(vector, [0.0] * LANES))
        with cgutils.for_range(builder, builder.udiv(width, width.type(LANES))) as loop:
            a, b = (builder.load(builder.gep(start, [loop.index]), align=4) for start in starts)
            gap = builder.fsub(a, b)
            builder.store(builder.fadd(builder.load(total), builder.fmul(gap, gap)), total)
        sums = builder.load(total)
        for half in (4, 2, 1):
            low, high = (
                builder.shuffle_vector(sums, sums, ir.Constant(ir.VectorType(lane, half), lanes))
                for lanes in (list(range(half)), list(range(half, 2 * half)))
            )
            sums = builder.fadd(low, high)
        return builder.extract_element(sums, lane(0))

    return types.float32(left, types.intp, right, types.intp), generate


if TYPE_CHECKING:

    def squared_distance(left: Floats, i: int, right: Floats, j: int) -> np.float32:
        """From row `i` of `left` to row `j` of `right`, both padded. For kernels only."""
else:
    squared_distance = intrinsic(_squared_distance)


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
