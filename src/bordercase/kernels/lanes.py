"""Vectors of 32 numbers, one for each of 32 rows, as values that kernels keep in registers.

Numba's own vectoriser gives up on loops that choose between values; these operations never do.
They can be called from kernels only.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import models, register_model

from bordercase.base.arrays import Floats, Ints
from bordercase.kernels.compile import inlined, operation, pasted

ROWS = 32
TILE = 8


class Lanes(types.Type):  # type: ignore[misc]
    def __init__(self, dtype: Any) -> None:
        self.dtype = dtype
        super().__init__(f"Lanes({dtype})")


class _LanesModel(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, lanes: Lanes) -> None:
        element = manager.lookup(lanes.dtype).get_value_type()
        super().__init__(manager, lanes, ir.VectorType(element, ROWS))


register_model(Lanes)(_LanesModel)


def scratch(lines: int) -> Floats:
    """Room for a table of lanes, for Python to pass to a kernel."""
    return np.empty((lines + 1) * ROWS, np.float32)


@pasted
def table_in(room: Floats) -> Floats:
    """The table starts on a cache line: across two of them, a vector loads at half speed."""
    start, lines = -np.int64(room.ctypes.data) % 64 // 4, len(room) // ROWS - 1
    return room[start : start + lines * ROWS].reshape((lines, ROWS))


def _line(context: Any, builder: Any, table: Any, values: Any) -> Any:
    """The address of a line of a table that is ROWS wide."""
    vector = context.get_value_type(Lanes(table.dtype))
    data = context.make_array(table)(context, builder, values[0]).data
    return builder.gep(builder.bitcast(data, vector.as_pointer()), [values[1]])


def _call(builder: Any, name: str, values: Any) -> Any:
    form = ir.FunctionType(values[0].type, [value.type for value in values])
    function = cgutils.get_or_insert_function(builder.module, form, f"llvm.{name}.v{ROWS}f32")
    return builder.call(function, values)


@operation
def load(_: Any, table: Any, line: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.load(_line(context, builder, table, values), align=4)

    return Lanes(table.dtype)(table, types.intp), generate


@operation
def store(_: Any, table: Any, line: Any, lanes: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
        builder.store(values[2], _line(context, builder, table, values), align=4)

    return types.void(table, types.intp, Lanes(table.dtype)), generate


@operation
def spread(_: Any, number: Any) -> Any:
    """The same 32-bit number in every lane."""
    dtype = types.float32 if isinstance(number, types.Float) else types.int32

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        index, empty = ir.IntType(32), context.get_value_type(Lanes(dtype))(None)
        first = builder.insert_element(empty, values[0], index(0))
        return builder.shuffle_vector(first, empty, ir.VectorType(index, ROWS)(None))

    return Lanes(dtype)(dtype), generate


@operation
def add_squared_gap(_: Any, total: Any, left: Any, right: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        gap = builder.fsub(values[1], values[2])
        return _call(builder, "fmuladd", [gap, gap, values[0]])

    return total(total, left, right), generate


@operation
def root(_: Any, lanes: Any) -> Any:
    return lanes(lanes), lambda context, builder, signature, values: _call(builder, "sqrt", values)


@operation
def plus(_: Any, left: Any, right: Any) -> Any:
    return left(left, right), lambda context, builder, signature, values: builder.fadd(*values)


@operation
def times(_: Any, left: Any, right: Any) -> Any:
    return left(left, right), lambda context, builder, signature, values: builder.fmul(*values)


@operation
def minus(_: Any, left: Any, right: Any) -> Any:
    return left(left, right), lambda context, builder, signature, values: builder.fsub(*values)


@operation
def over(_: Any, left: Any, right: Any) -> Any:
    return left(left, right), lambda context, builder, signature, values: builder.fdiv(*values)


@operation
def add_product(_: Any, total: Any, left: Any, right: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return _call(builder, "fmuladd", [values[1], values[2], values[0]])

    return total(total, left, right), generate


@operation
def rough_power(_: Any, base: Any, exponent: Any) -> Any:
    """`base ** exponent`, with log2 and 2**x drawn as straight lines between the powers of two.

    A float's bits, read as an integer, are just such a logarithm.
    """

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        bits, floats = ir.VectorType(ir.IntType(32), ROWS), values[0].type
        one = bits([127 << 23] * ROWS)
        logarithm = builder.sitofp(builder.sub(builder.bitcast(values[0], bits), one), floats)
        raised = builder.fptosi(builder.fmul(logarithm, values[1]), bits)
        return builder.bitcast(builder.add(raised, one), floats)

    return base(base, exponent), generate


@operation
def where_at_most(_: Any, left: Any, right: Any) -> Any:
    """A bit for each lane, set where `left <= right`."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        mask = builder.bitcast(builder.fcmp_ordered("<=", *values), ir.IntType(ROWS))
        return builder.zext(mask, ir.IntType(64))

    return types.int64(left, right), generate


@operation
def if_less(_: Any, left: Any, right: Any, then: Any, otherwise: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.select(builder.fcmp_ordered("<", *values[:2]), *values[2:])

    return then(left, right, then, otherwise), generate


@operation
def if_equal(_: Any, left: Any, right: Any, then: Any, otherwise: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.select(builder.icmp_signed("==", *values[:2]), *values[2:])

    return then(left, right, then, otherwise), generate


def _test_of_lanes(comparison: str, bits: int) -> Callable[..., Any]:
    """Compares the mask of the lanes that are equal, a bit for each, with these `bits`."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        equal = builder.bitcast(builder.icmp_signed("==", *values), ir.IntType(ROWS))
        return builder.icmp_unsigned(comparison, equal, equal.type(bits))

    return operation(lambda _, left, right: (types.boolean(left, right), generate))


any_equal, all_equal = _test_of_lanes("!=", 0), _test_of_lanes("==", -1)


@inlined
def transpose(table: Floats, rows: Ints, block: Floats) -> None:
    """Copy ROWS `rows` of a table into `block`, a line for each column and a lane for each row."""
    width = table.shape[1]
    for lane in range(0, ROWS, TILE):
        if width < TILE:
            for i in range(lane, lane + TILE):
                for k in range(width):
                    block[k, i] = table[np.uint32(rows[i]), k]
        else:
            for k in range(0, width, TILE):  # the last tile may overlap the one before it
                _transpose_tile(table, rows, lane, min(k, width - TILE), block, lane)


@inlined
def transpose_back(block: Floats, room: Ints, table: Floats) -> None:
    """Fill a table of ROWS rows, whole tiles wide, from `block`. `room` is for TILE numbers."""
    for k in range(0, table.shape[1], TILE):
        for i in range(TILE):
            room[i] = k + i
        for lane in range(0, ROWS, TILE):
            _transpose_tile(block, room, 0, lane, table, k)


@operation
def _transpose_tile(
    _: Any, table: Any, rows: Any, lane: Any, column: Any, block: Any, place: Any
) -> Any:
    """TILE `rows` from `lane` on, read from `column`, go to that line of `block`, at `place`."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
        def address(argument: int, *place: Any) -> Any:
            kind = signature.args[argument]
            array = context.make_array(kind)(context, builder, values[argument])
            return cgutils.get_item_pointer(context, builder, kind, array, place)

        def plus(argument: int, offset: int) -> Any:
            return builder.add(values[argument], values[argument].type(offset))

        tile, lines = ir.VectorType(ir.FloatType(), TILE).as_pointer(), []
        for i in range(TILE):
            row = builder.zext(builder.load(address(1, plus(2, i))), values[3].type)
            lines.append(builder.load(builder.bitcast(address(0, row, values[3]), tile), align=4))
        for bit in (4, 2, 1):  # swap this bit of each number's line with that of its lane
            lines = [
                builder.shuffle_vector(lines[i & ~bit], lines[i | bit], _picks(i, bit))
                for i in range(TILE)
            ]
        for i, line in enumerate(lines):
            builder.store(line, builder.bitcast(address(4, plus(3, i), values[5]), tile), align=4)

    return types.void(table, rows, types.intp, types.intp, block, types.intp), generate


def _picks(line: int, bit: int) -> Any:
    picks = [(TILE if j & bit else 0) + (j & ~bit | line & bit) for j in range(TILE)]
    return ir.VectorType(ir.IntType(32), TILE)(picks)
