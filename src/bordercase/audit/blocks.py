"""Tables cut into blocks of LANES rows, a line for each class, and arithmetic on their lanes."""

import math
from typing import Any

import numpy as np
from llvmlite import ir
from numba.extending import intrinsic

from bordercase.base.arrays import Floats
from bordercase.kernels.compile import kernel
from bordercase.kernels.simd import LANES, broadcast, if_less, load, store, transpose

# Adding this to a float32 rounds it to a whole number, which is then in the lowest bits.
ROUNDER = 1.5 * 2**23
FRACTION_BITS = 23
ROOT_OF_HALF = int(np.float32(0.5**0.5).view(np.int32))
# The series of 2^x, and of log((1 + x) / (1 - x)) / x in x^2, as far as float32 can tell.
POWER_SERIES = [math.log(2) ** n / math.factorial(n) for n in range(7)]
LOG_SERIES = [2 / n for n in (1, 3, 5, 7)]


def lines(*shape: int) -> Floats:
    """Room for lanes, in this shape. It starts on a cache line, where vectors load fastest."""
    size = math.prod(shape) * LANES
    room = np.empty(size + LANES, np.float32)
    start = -room.ctypes.data % 64 // 4
    return room[start : start + size].reshape(*shape, LANES)


def log_blocks(tables: list[Floats], floors: list[float]) -> Floats:
    """Logs, as table x block x class x lane. The last block is filled up with its last row."""
    rows, width = tables[0].shape
    logs = lines(len(tables), -(-rows // LANES), width)
    for table, floor, own in zip(tables, floors, logs, strict=True):
        _fill_logs(np.ascontiguousarray(table), floor, np.empty(LANES, np.int32), own)
    return logs


@kernel
def _fill_logs(table: Floats, floor: float, rows: Any, logs: Floats) -> None:
    least = broadcast(floor)
    for at in range(len(logs)):
        for i in range(LANES):
            rows[i] = min(at * LANES + i, len(table) - 1)
        block = logs[at]
        transpose(table, rows, block)
        for k in range(len(block)):
            score = load(block, k)
            store(block, k, log(if_less(score, least, least, score)))


@intrinsic  # type: ignore[untyped-decorator]
def exp(_: Any, lanes: Any) -> Any:
    """Of numbers between -80 and 80."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        floats = values[0].type
        power = builder.fmul(values[0], _all(floats, 1 / math.log(2)))
        rounded = builder.fadd(power, _all(floats, ROUNDER))
        rest = builder.fsub(power, builder.fsub(rounded, _all(floats, ROUNDER)))
        exponent = builder.shl(builder.bitcast(rounded, _BITS), _all(_BITS, FRACTION_BITS))
        fraction = builder.bitcast(_series(builder, POWER_SERIES, rest), _BITS)
        return builder.bitcast(builder.add(fraction, exponent), floats)

    return lanes(lanes), generate


@intrinsic  # type: ignore[untyped-decorator]
def log(_: Any, lanes: Any) -> Any:
    """Of positive numbers that are not subnormal."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        floats, bits = values[0].type, builder.bitcast(values[0], _BITS)
        shift, one = _all(_BITS, FRACTION_BITS), _all(floats, 1.0)
        exponent = builder.ashr(builder.sub(bits, _all(_BITS, ROOT_OF_HALF)), shift)
        near_one = builder.bitcast(builder.sub(bits, builder.shl(exponent, shift)), floats)
        x = builder.fdiv(builder.fsub(near_one, one), builder.fadd(near_one, one))
        return builder.fadd(
            builder.fmul(builder.sitofp(exponent, floats), _all(floats, math.log(2))),
            builder.fmul(x, _series(builder, LOG_SERIES, builder.fmul(x, x))),
        )

    return lanes(lanes), generate


_BITS = ir.VectorType(ir.IntType(32), LANES)


def _all(vector: Any, number: float) -> Any:
    return vector([number] * LANES)


def _series(builder: Any, factors: list[float], x: Any) -> Any:
    total = _all(x.type, factors[-1])
    for factor in factors[-2::-1]:
        product = builder.fmul(total, x, flags=["contract"])
        total = builder.fadd(product, _all(x.type, factor), flags=["contract"])
    return total
