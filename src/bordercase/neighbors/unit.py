"""Points at unit length, between which only the direction counts."""

import platform
from functools import cache
from typing import TYPE_CHECKING, Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core.registry import cpu_target
from numba.extending import intrinsic

from bordercase.data.arrays import Array, Floats
from bordercase.neighbors.along import squared_length
from bordercase.neighbors.compile import inlined, kernel


def at_unit_length(points: Array) -> Floats:
    """A row of zeros stays as it is. Lengths are taken in 64 bits, whatever the points have."""
    out = np.empty(points.shape, np.float32)
    if points.dtype == np.float16 and _converts_halves():
        _scale_halves(np.ascontiguousarray(points).view(np.uint16), out)
    else:
        kind = np.float32 if points.dtype == np.float32 else np.float64
        _scale(np.ascontiguousarray(points, kind), out)
    return out


@kernel
def _scale(points: Array, out: Floats) -> None:
    for i in range(len(points)):
        factor = _factor(points, i)
        for k in range(points.shape[1]):
            out[i, k] = points[i, k] * factor


@kernel
def _scale_halves(bits: Array, out: Floats) -> None:
    for i in range(len(bits)):
        for k in range(bits.shape[1]):
            out[i, k] = _from_half(bits[i, k])
        factor = _factor(out, i)
        for k in range(out.shape[1]):
            out[i, k] *= factor


@inlined
def _factor(points: Array, i: int) -> float:
    factor: float = 1 / max(np.sqrt(squared_length(points, i, np.float64)), 1e-300)
    return factor


@cache
def _converts_halves() -> bool:
    """Whether Numba's processor has an instruction for 16-bit floats. NumPy does without one."""
    features = cpu_target.target_context.codegen().magic_tuple()[2]
    return "+f16c" in features or platform.machine() in ("arm64", "aarch64")


if TYPE_CHECKING:

    def _from_half(bits: int) -> np.float32: ...
else:

    @intrinsic
    def _from_half(_: Any, bits: Any) -> Any:
        def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            return builder.fpext(builder.bitcast(values[0], ir.HalfType()), ir.FloatType())

        return types.float32(types.uint16), generate
