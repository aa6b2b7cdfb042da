"""Sums along one wide row, a piece at a time. For kernels only.

The order of the additions is fixed, so every processor gives the same bits.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils

from bordercase.kernels.compile import operation

PIECE = 32
INDEX = ir.IntType(32)


def _row(context: Any, builder: Any, kind: Any, table: Any, row: Any) -> tuple[Any, Any]:
    """The address of a row's first piece, and the row's width."""
    array = context.make_array(kind)(context, builder, table)
    width = builder.extract_value(array.shape, 1)
    start = builder.gep(array.data, [builder.mul(row, width)])
    piece = ir.VectorType(context.get_data_type(kind.dtype), PIECE)
    return builder.bitcast(start, piece.as_pointer()), width


def _picked(builder: Any, vector: Any, lanes: range | list[int]) -> Any:
    return builder.shuffle_vector(vector, vector, ir.VectorType(INDEX, len(lanes))(list(lanes)))


def _folded(builder: Any, vector: Any, add: Callable[..., Any]) -> Any:
    while (half := vector.type.count // 2) > 0:
        halves = range(half), range(half, 2 * half)
        vector = add(*(_picked(builder, vector, lanes) for lanes in halves))
    return builder.extract_element(vector, INDEX(0))


def _last_piece(builder: Any, start: Any, width: Any) -> Any:
    """What is left after the whole pieces, and zeros. Nothing beyond the row is read."""
    address = builder.gep(start, [builder.udiv(width, width.type(PIECE))])
    piece, lanes = start.type.pointee, ir.VectorType(INDEX, PIECE)
    left = builder.trunc(builder.urem(width, width.type(PIECE)), INDEX)
    bound = _picked(builder, builder.insert_element(lanes(None), left, INDEX(0)), [0] * PIECE)
    given = [address, INDEX(1), builder.icmp_signed("<", lanes(list(range(PIECE))), bound)]
    form = ir.FunctionType(piece, [*(each.type for each in given), piece])
    name = f"llvm.masked.load.v{PIECE}{piece.element.intrinsic_name}.p0"
    load = cgutils.get_or_insert_function(builder.module, form, name)
    return builder.call(load, [*given, piece(None)])


def _sum_of_squares(builder: Any, rows: list[tuple[Any, Any]], of: Callable[..., Any]) -> Any:
    """Of `of(piece, ...)`, over as many coordinates as the first of the rows has."""
    starts, width = [start for start, _ in rows], rows[0][1]

    def add(pieces: list[Any]) -> None:
        value = of(*pieces)
        builder.store(builder.fadd(builder.load(total), builder.fmul(value, value)), total)

    total = cgutils.alloca_once_value(
        builder, of(*(s.type.pointee(None) for s in starts)).type(None)
    )
    with cgutils.for_range(builder, builder.udiv(width, width.type(PIECE))) as loop:
        add([builder.load(builder.gep(start, [loop.index]), align=1) for start in starts])
    with builder.if_then(cgutils.is_true(builder, builder.urem(width, width.type(PIECE)))):
        add([_last_piece(builder, start, width) for start in starts])
    return _folded(builder, builder.load(total), builder.fadd)


@operation
def squared_gap(_: Any, left: Any, i: Any, right: Any, j: Any) -> Any:
    """The squared distance from row `i` of `left` to row `j` of `right`, which may be padded."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        rows = [_row(context, builder, signature.args[at], *values[at : at + 2]) for at in (0, 2)]
        return _sum_of_squares(builder, rows, builder.fsub)

    return types.float32(left, types.intp, right, types.intp), generate


def _as_doubles(builder: Any, value: Any) -> Any:
    """A number or a piece of any floats. Numba has no 16-bit ones, so they come as their bits."""

    def like(element: Any) -> Any:
        return ir.VectorType(element, PIECE) if isinstance(value.type, ir.VectorType) else element

    if value.type == like(ir.IntType(16)):
        value = builder.fpext(builder.bitcast(value, like(ir.HalfType())), like(ir.FloatType()))
    double = like(ir.DoubleType())
    return value if value.type == double else builder.fpext(value, double)


@operation
def as_double(_: Any, number: Any) -> Any:
    return types.float64(number), lambda _, builder, __, values: _as_doubles(builder, values[0])


@operation
def squared_length(_: Any, table: Any, i: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        row = _row(context, builder, table, *values)
        return _sum_of_squares(builder, [row], partial(_as_doubles, builder))

    return types.float64(table, types.intp), generate


@operation
def whole_products(_: Any, code: Any, table: Any, rows: Any) -> Any:
    """The dot products of a code's one row with a tuple of a table's, all of 16-bit integers.

    Both are padded to whole pieces. Neighbours' products are added first: processors have one
    instruction for that.
    """

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        index, wide = context.get_value_type(types.intp), ir.VectorType(INDEX, PIECE)
        own, width = _row(context, builder, code, values[0], index(0))
        starts = [
            _row(context, builder, table, values[1], builder.zext(row, index))[0]
            for row in cgutils.unpack_tuple(builder, values[2])
        ]
        zeros = ir.VectorType(INDEX, PIECE // 2)(None)
        totals = [cgutils.alloca_once_value(builder, zeros) for _ in starts]
        with cgutils.for_range(builder, builder.udiv(width, width.type(PIECE))) as loop:
            left, *pieces = (
                builder.sext(builder.load(builder.gep(start, [loop.index]), align=2), wide)
                for start in (own, *starts)
            )
            for piece, total in zip(pieces, totals, strict=True):
                products = builder.mul(left, piece)
                halves = (_picked(builder, products, range(k, PIECE, 2)) for k in (0, 1))
                builder.store(builder.add(builder.load(total), builder.add(*halves)), total)
        sums = [_folded(builder, builder.load(total), builder.add) for total in totals]
        return context.make_tuple(builder, signature.return_type, sums)

    return types.UniTuple(types.int32, len(rows))(code, table, rows), generate


@operation
def round_row(_: Any, table: Any, i: Any, factor: Any, out: Any, j: Any) -> Any:
    """Row `i` times `factor`, cut to 16-bit integers, into row `j` of `out`, which is padded."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
        start, width = _row(context, builder, table, *values[:2])
        target, _ = _row(context, builder, out, *values[3:])
        first = builder.insert_element(start.type.pointee(None), values[2], INDEX(0))
        factors, whole = (
            _picked(builder, first, [0] * PIECE),
            builder.udiv(width, width.type(PIECE)),
        )

        def put(piece: Any, at: Any) -> None:
            cut = builder.fptosi(builder.fmul(piece, factors), target.type.pointee)
            builder.store(cut, builder.gep(target, [at]), align=2)

        with cgutils.for_range(builder, whole) as loop:
            put(builder.load(builder.gep(start, [loop.index]), align=1), loop.index)
        with builder.if_then(cgutils.is_true(builder, builder.urem(width, width.type(PIECE)))):
            put(_last_piece(builder, start, width), whole)

    return types.void(table, types.intp, types.float32, out, types.intp), generate
