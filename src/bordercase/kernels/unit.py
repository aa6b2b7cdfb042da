"""Points at unit length, between which only the direction counts."""

import platform
from functools import cache

import numpy as np
from numba.core.registry import cpu_target

from bordercase.base.arrays import Array, Floats
from bordercase.kernels.along import as_double, squared_length
from bordercase.kernels.compile import inlined, kernel


def at_unit_length(points: Array) -> Floats:
    """A row of zeros stays as it is. Lengths are taken in 64 bits, whatever the points have."""
    out = np.empty(points.shape, np.float32)
    _scale(for_kernels(points), out)
    return out


def for_kernels(points: Array) -> Array:
    """Points of any type as `copy_row` takes them."""
    if points.dtype == np.float16 and _converts_halves():
        return np.ascontiguousarray(points).view(np.uint16)
    return np.ascontiguousarray(points, np.float32 if points.dtype == np.float32 else np.float64)


@inlined
def copy_row(points: Array, i: int, unit: bool, out: Floats, j: int) -> float:
    """Row `i` into row `j` of `out`, at `unit` length or as it is. Returns its length there."""
    length: float = np.sqrt(squared_length(points, i))
    factor = 1 / max(length, 1e-300) if unit else 1.0
    source, target = points[i], out[j]
    for k in range(len(source)):
        target[k] = as_double(source[k]) * factor
    return 1.0 if unit else length


@kernel
def _scale(points: Array, out: Floats) -> None:
    for i in range(len(points)):
        copy_row(points, i, True, out, i)


@cache
def _converts_halves() -> bool:
    """Whether Numba's processor has an instruction for 16-bit floats. NumPy does without one."""
    features = cpu_target.target_context.codegen().magic_tuple()[2]
    return "+f16c" in features or platform.machine() in ("arm64", "aarch64")
