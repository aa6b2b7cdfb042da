"""Hand-written vector operations, for the loops that Numba's own vectoriser gives up on.

Each operation is a plain NumPy function that says what it means, and that runs when Python calls
it or under `NUMBA_DISABLE_JIT=1`. Its decorator holds the LLVM code that kernels get in its place.
No other file writes LLVM code. Every array must be C-contiguous, and no index is checked.

There are three groups:

- Operations on `Lanes`: 32 numbers of 32 bits, usually one for each of 32 rows, kept in registers.
- Sums along one row. Their order of additions is fixed, so every processor gives the same bits.
- Counts of bits.
"""

import math
from collections.abc import Callable
from functools import partial, wraps
from typing import Any, TypeAlias, cast

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import lower_builtin, models, register_model, type_callable

from bordercase.base.arrays import Array, Floats, Ints
from bordercase.kernels.compile import Function, inlined

LANES = 32
# The side of the squares that are transposed in registers, and the width that points are padded to.
TILE = 8
CACHE_LINE = 64

# In Python, an array of LANES numbers. As in NumPy, one number may stand for the same in all lanes.
Lanes: TypeAlias = Any
# Takes llvmlite's builder and the arguments as LLVM values, and returns the result as one.
Emitter: TypeAlias = Callable[..., Any]

_I32, _I64 = ir.IntType(32), ir.IntType(64)


def aligned_zeros(lines: int, width: int = LANES, dtype: type = np.float32) -> Array:
    """A table that starts on a cache line: across two of them, a vector loads at half speed."""
    room = np.zeros(lines * width * np.dtype(dtype).itemsize + CACHE_LINE, np.uint8)
    return np.ndarray((lines, width), dtype, room.data, -room.ctypes.data % CACHE_LINE)


# How an operation is declared to Numba


class LanesType(types.Type):  # type: ignore[misc]
    def __init__(self, dtype: Any) -> None:
        self.dtype = dtype
        super().__init__(f"Lanes({dtype})")


@register_model(LanesType)
class _LanesModel(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, lanes: LanesType) -> None:
        element = manager.lookup(lanes.dtype).get_value_type()
        super().__init__(manager, lanes, ir.VectorType(element, LANES))


def _declare(function: Function, signature_of: Callable[..., Any], emit: Emitter) -> Function:
    """Make kernels that call `function` use the code of `emit`."""

    @wraps(function)
    def typer(*kinds: Any) -> Any:
        contiguous = all(kind.layout == "C" for kind in kinds if isinstance(kind, types.Array))
        return signature_of(*kinds) if contiguous else None

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        arguments = (
            context.make_array(kind)(context, builder, value)
            if isinstance(kind, types.Array)
            else value
            for kind, value in zip(signature.args, values, strict=True)
        )
        return emit(builder, *arguments)

    type_callable(function)(lambda context: typer)
    lower_builtin(function, types.VarArg(types.Any))(lower)
    return function


def _operation(result: Any, emit: Emitter) -> Callable[[Function], Function]:
    """`result` is a Numba type, or a function of the first argument's. Indexes get 64 bits."""

    def signature_of(*kinds: Any) -> Any:
        returned = result if isinstance(result, types.Type) else result(kinds[0])
        return returned(*(types.int64 if isinstance(k, types.Integer) else k for k in kinds))

    return lambda function: _declare(function, signature_of, emit)


def _elementwise(emit: Emitter) -> Callable[[Function], Function]:
    """Any argument may be lanes or one number. The result holds numbers like the last one's."""

    def signature_of(*kinds: Any) -> Any:
        any_lanes = any(isinstance(kind, LanesType) for kind in kinds)
        whole = types.int32 if any_lanes else types.int64
        taken = [kind if isinstance(kind, LanesType) else _number(kind, whole) for kind in kinds]
        last: Any = getattr(taken[-1], "dtype", taken[-1])
        return (LanesType(last) if any_lanes else last)(*taken)

    def emit_broadcast(builder: Any, *values: Any) -> Any:
        any_lanes = any(isinstance(value.type, ir.VectorType) for value in values)
        return emit(builder, *(_as_lanes(builder, v) if any_lanes else v for v in values))

    return lambda function: _declare(function, signature_of, emit_broadcast)


def _number(kind: Any, whole: Any = types.int32) -> Any:
    return types.float32 if isinstance(kind, types.Float) else whole


def _as_lanes(builder: Any, value: Any) -> Any:
    if isinstance(value.type, ir.VectorType):
        return value
    first = builder.insert_element(ir.VectorType(value.type, LANES)(None), value, _I32(0))
    return _pick(builder, first, [0] * LANES)


def _pick(builder: Any, vector: Any, lanes: range | list[int], second: Any = None) -> Any:
    """These lanes of a vector. Those of a `second` vector are numbered on from the first's."""
    picks = ir.VectorType(_I32, len(lanes))(list(lanes))
    return builder.shuffle_vector(vector, vector if second is None else second, picks)


def _call(builder: Any, name: str, result: Any, *values: Any) -> Any:
    """One of LLVM's own functions. The `{}` in its name is the type that it is overloaded on."""
    kind = result if isinstance(result, ir.VectorType) else values[0].type
    vector = isinstance(kind, ir.VectorType)
    suffix = f"v{kind.count}{kind.element.intrinsic_name}" if vector else kind.intrinsic_name
    form = ir.FunctionType(result, [value.type for value in values])
    function = cgutils.get_or_insert_function(builder.module, form, name.format(suffix))
    return builder.call(function, values)


def _vectors(builder: Any, address: Any, size: int = LANES) -> Any:
    """The address of a number, as that of vectors of `size` numbers."""
    return builder.bitcast(address, ir.VectorType(address.type.pointee, size).as_pointer())


def _row(builder: Any, table: Any, i: Any) -> Any:
    return builder.gep(table.data, [builder.mul(i, builder.extract_value(table.shape, 1))])


# Operations on lanes


def _emit_load(builder: Any, table: Any, line: Any) -> Any:
    return builder.load(builder.gep(_vectors(builder, table.data), [line]), align=4)


@_operation(lambda table: LanesType(table.dtype), _emit_load)
def load(table: Array, line: int) -> Lanes:
    """A line of an array of any shape, taken as lines of LANES numbers."""
    return table.reshape(-1)[line * LANES : (line + 1) * LANES].copy()


def _emit_store(builder: Any, table: Any, line: Any, lanes: Any) -> None:
    builder.store(lanes, builder.gep(_vectors(builder, table.data), [line]), align=4)


@_operation(types.void, _emit_store)
def store(table: Array, line: int, lanes: Lanes) -> None:
    table.reshape(-1)[line * LANES : (line + 1) * LANES] = lanes


def broadcast(number: float | np.number[Any]) -> Lanes:
    """The same number in every lane."""
    return np.full(LANES, number, np.float32 if isinstance(number, float | np.floating) else "i4")


_declare(broadcast, lambda kind: LanesType(_number(kind))(_number(kind)), _as_lanes)


@_elementwise(lambda builder, like, number: number)
def full_like(like: Lanes, number: float | np.number[Any]) -> Lanes:
    """`number` in every lane if `like` is lanes, and else as it is."""
    return broadcast(number) if np.ndim(like) else number


@_elementwise(ir.IRBuilder.fadd)
def add(left: Lanes, right: Lanes) -> Lanes:
    return np.add(left, right, dtype=np.float32)


@_elementwise(ir.IRBuilder.fmul)
def multiply(left: Lanes, right: Lanes) -> Lanes:
    return np.multiply(left, right, dtype=np.float32)


@_elementwise(lambda builder, lanes: _call(builder, "llvm.sqrt.{}", lanes.type, lanes))
def sqrt(lanes: Lanes) -> Lanes:
    return np.sqrt(lanes, dtype=np.float32)


def _emit_add_product(builder: Any, total: Any, left: Any, right: Any) -> Any:
    return _call(builder, "llvm.fmuladd.{}", total.type, left, right, total)


@_elementwise(_emit_add_product)
def add_product(total: Lanes, left: Lanes, right: Lanes) -> Lanes:
    """`total + left * right`. The product is not rounded, where the processor can do that."""
    return np.float32(np.float32(total) + np.float64(np.float32(left)) * np.float32(right))


def _emit_add_squared_gap(builder: Any, total: Any, left: Any, right: Any) -> Any:
    gap = builder.fsub(left, right)
    return _emit_add_product(builder, total, gap, gap)


@_elementwise(_emit_add_squared_gap)
def add_squared_gap(total: Lanes, left: Lanes, right: Lanes) -> Lanes:
    gap = np.subtract(left, right, dtype=np.float32)
    return add_product(total, gap, gap)


def _where(condition: Any, then: Lanes, otherwise: Lanes) -> Lanes:
    chosen = np.asarray(np.where(condition, then, otherwise))
    return chosen if chosen.ndim else chosen[()]


@_elementwise(lambda builder, a, b, *both: builder.select(builder.fcmp_ordered("<", a, b), *both))
def if_less(left: Lanes, right: Lanes, then: Lanes, otherwise: Lanes) -> Lanes:
    """Compares floats. Nothing is less than NaN, and NaN is less than nothing."""
    return _where(np.float32(left) < np.float32(right), then, otherwise)


@_elementwise(lambda builder, a, b, *both: builder.select(builder.icmp_signed("==", a, b), *both))
def if_equal(left: Lanes, right: Lanes, then: Lanes, otherwise: Lanes) -> Lanes:
    """Compares integers."""
    return _where(left == right, then, otherwise)


def _emit_where_at_most(builder: Any, left: Any, right: Any) -> Any:
    mask = builder.fcmp_ordered("<=", left, right)
    return builder.zext(builder.bitcast(mask, ir.IntType(LANES)), _I64)


@_operation(types.int64, _emit_where_at_most)
def where_at_most(left: Lanes, right: Lanes) -> int:
    """A bit for each lane, set where `left <= right`. Both must be lanes."""
    return sum(1 << lane for lane in np.flatnonzero(left <= right).tolist())


def _emit_minimum(builder: Any, lanes: Any) -> Any:
    if not isinstance(lanes.type, ir.VectorType):
        return lanes
    return builder.sext(_call(builder, "llvm.vector.reduce.smin.{}", _I32, lanes), _I64)


@_operation(types.int64, _emit_minimum)
def minimum(lanes: Lanes) -> int:
    """The least of some integers."""
    return int(np.min(lanes))


def _emit_transpose_tile(
    builder: Any, table: Any, rows: Any, lane: Any, column: Any, block: Any
) -> None:
    def tile_at(array: Any, line: Any, start: Any) -> Any:
        return _vectors(builder, builder.gep(_row(builder, array, line), [start]), TILE)

    lines = []
    for i in range(TILE):
        row = builder.load(builder.gep(rows.data, [builder.add(lane, _I64(i))]))
        lines.append(builder.load(tile_at(table, builder.zext(row, _I64), column), align=4))
    for bit in (4, 2, 1):  # swap this bit of each number's line with that of its lane
        picks = [(TILE if j & bit else 0) + (j & ~bit) for j in range(TILE)]
        lines = [
            _pick(builder, lines[i & ~bit], [pick | i & bit for pick in picks], lines[i | bit])
            for i in range(TILE)
        ]
    for i, line in enumerate(lines):
        builder.store(line, tile_at(block, builder.add(column, _I64(i)), lane), align=4)


@_operation(types.void, _emit_transpose_tile)
def _transpose_tile(table: Floats, rows: Ints, lane: int, column: int, block: Floats) -> None:
    lanes, columns = slice(lane, lane + TILE), slice(column, column + TILE)
    block[columns, lanes] = table[rows[lanes], columns].T


@inlined
def transpose(table: Floats, rows: Ints, block: Floats) -> None:
    """`block[:] = table[rows].T`, for LANES rows: a line for each column, a lane for each row."""
    width = table.shape[1]
    for lane in range(0, LANES, TILE):
        if width < TILE:
            for i in range(lane, lane + TILE):
                for k in range(width):
                    block[k, i] = table[np.uint32(rows[i]), k]
        else:
            for k in range(0, width, TILE):  # the last tile may overlap the one before it
                _transpose_tile(table, rows, lane, min(k, width - TILE), block)


# Sums along a row


def _fold(builder: Any, vector: Any, combine: Callable[..., Any]) -> Any:
    """The halves of a vector combined, again and again, until one number is left."""
    while (half := vector.type.count // 2) > 0:
        halves = range(half), range(half, 2 * half)
        vector = combine(*(_pick(builder, vector, lanes) for lanes in halves))
    return builder.extract_element(vector, _I32(0))


def _load_rest(builder: Any, address: Any, count: Any) -> Any:
    """The first `count` numbers of a vector, and zeros. Nothing beyond them is read."""
    lanes, vector = ir.VectorType(_I32, LANES)(list(range(LANES))), address.type.pointee
    wanted = builder.icmp_signed("<", lanes, _as_lanes(builder, builder.trunc(count, _I32)))
    return _call(builder, "llvm.masked.load.{}.p0", vector, address, _I32(1), wanted, vector(None))


def _emit_sum_of_squares(builder: Any, size: int, term: Emitter, *rows: tuple[Any, Any]) -> Any:
    """Of `term` of the rows' vectors of `size` numbers, as far as the first row goes.

    Each row is a table and a position. Only vectors of LANES numbers may leave a rest.
    """
    starts = [_vectors(builder, _row(builder, table, i), size) for table, i in rows]
    width = builder.extract_value(rows[0][0].shape, 1)
    whole, rest = builder.udiv(width, _I64(size)), builder.urem(width, _I64(size))
    zeros = term(*(start.type.pointee(None) for start in starts)).type(None)
    total = cgutils.alloca_once_value(builder, zeros)

    def add_square(at: Any, read: Emitter) -> None:
        value = term(*(read(builder.gep(start, [at])) for start in starts))
        builder.store(builder.fadd(builder.load(total), builder.fmul(value, value)), total)

    with cgutils.for_range(builder, whole) as loop:
        add_square(loop.index, partial(builder.load, align=1))
    if size == LANES:
        with builder.if_then(cgutils.is_true(builder, rest)):
            add_square(whole, lambda address: _load_rest(builder, address, rest))
    return _fold(builder, builder.load(total), builder.fadd)


def _sum_of_squares(terms: Array, size: int) -> Any:
    """In the order of the compiled code."""
    squares = np.zeros(math.ceil(len(terms) / size) * size, terms.dtype)
    squares[: len(terms)] = terms * terms
    sums = squares.reshape(-1, size).sum(axis=0)
    while half := len(sums) // 2:
        sums = sums[:half] + sums[half:]
    return sums[0]


def _emit_distance(size: int, builder: Any, left: Any, i: Any, right: Any, j: Any) -> Any:
    return _emit_sum_of_squares(builder, size, builder.fsub, (left, i), (right, j))


@_operation(types.float32, partial(_emit_distance, TILE))
def squared_distance(left: Floats, i: int, right: Floats, j: int) -> Any:
    """From row `i` of `left` to row `j` of `right`, both padded to whole tiles.

    On ten classes, a plain loop takes four times as long.
    """
    return _sum_of_squares(left[i] - right[j], TILE)


@_operation(types.float32, partial(_emit_distance, LANES))
def wide_squared_distance(left: Floats, i: int, right: Floats, j: int) -> Any:
    """Likewise, but faster on wide rows, and `left` need not be padded."""
    return _sum_of_squares(left[i] - right[j, : left.shape[1]], LANES)


def _emit_to_float64(builder: Any, value: Any) -> Any:
    """Of a number or a vector."""
    vector = isinstance(value.type, ir.VectorType)

    def like(element: Any) -> Any:
        return ir.VectorType(element, LANES) if vector else element

    def constant(number: Any) -> Any:
        return _as_lanes(builder, number) if vector else number

    double = like(ir.DoubleType())
    if value.type != like(ir.IntType(16)):
        return value if value.type == double else builder.fpext(value, double)
    # Not every processor converts float16. Its sign, exponent and fraction are moved to their
    # places in a float32, which is then too small by the difference of the exponents' biases.
    bits = builder.shl(builder.sext(value, like(_I32)), constant(_I32(13)))
    small = builder.bitcast(builder.and_(bits, constant(_I32(0x8FFFE000))), like(ir.FloatType()))
    return builder.fmul(builder.fpext(small, double), constant(ir.DoubleType()(2.0 ** (127 - 15))))


def _to_float64(values: Any) -> Any:
    return np.float64(values.view(np.float16) if values.dtype == np.uint16 else values)


def _emit_load_float64(builder: Any, table: Any, i: Any, k: Any) -> Any:
    return _emit_to_float64(builder, builder.load(builder.gep(_row(builder, table, i), [k])))


@_operation(types.float64, _emit_load_float64)
def load_float64(table: Array, i: int, k: int) -> Any:
    """`table[i, k]`. Numba has no float16, so a table of finite ones comes viewed as uint16."""
    return _to_float64(table[i, k])


def _emit_squared_length(builder: Any, table: Any, i: Any) -> Any:
    return _emit_sum_of_squares(builder, LANES, partial(_emit_to_float64, builder), (table, i))


@_operation(types.float64, _emit_squared_length)
def squared_length(table: Array, i: int) -> Any:
    """Of row `i` of a table as `load_float64` takes it, in 64 bits."""
    return _sum_of_squares(_to_float64(table[i]), LANES)


def _emit_int16_products(builder: Any, code: Any, table: Any, rows: Any) -> Any:
    """Neighbours' products are added first, since processors have one instruction for that."""
    positions = [builder.zext(row, _I64) for row in cgutils.unpack_tuple(builder, rows)]
    starts = [code.data, *(_row(builder, table, i) for i in positions)]
    wide, zeros = ir.VectorType(_I32, LANES), ir.VectorType(_I32, LANES // 2)(None)
    totals = [cgutils.alloca_once_value(builder, zeros) for _ in positions]
    vectors = builder.udiv(builder.extract_value(table.shape, 1), _I64(LANES))
    with cgutils.for_range(builder, vectors) as loop:
        addresses = (builder.gep(_vectors(builder, start), [loop.index]) for start in starts)
        own, *others = (builder.sext(builder.load(at, align=2), wide) for at in addresses)
        for other, total in zip(others, totals, strict=True):
            products = builder.mul(own, other)
            even, odd = (_pick(builder, products, range(k, LANES, 2)) for k in (0, 1))
            builder.store(builder.add(builder.load(total), builder.add(even, odd)), total)
    sums = [_fold(builder, builder.load(total), builder.add) for total in totals]
    return cgutils.pack_array(builder, sums)


def int16_products(code: Array, table: Array, rows: tuple[Any, ...]) -> tuple[Any, ...]:
    """The dot products of `code` with some rows of a table, all int16 and whole lanes wide."""
    return tuple(table[list(rows)] @ code.astype(np.int32))


_declare(
    int16_products,
    lambda code, table, rows: types.UniTuple(types.int32, len(rows))(code, table, rows),
    _emit_int16_products,
)


def _emit_prefetch(builder: Any, table: Any, i: Any, k: Any) -> None:
    address = builder.bitcast(builder.gep(_row(builder, table, i), [k]), cgutils.voidptr_t)
    for_reading, into_level_2, as_data = _I32(0), _I32(2), _I32(1)
    form = ir.FunctionType(ir.VoidType(), [address.type, _I32, _I32, _I32])
    function = cgutils.get_or_insert_function(builder.module, form, "llvm.prefetch.p0")
    builder.call(function, [address, for_reading, into_level_2, as_data])


@_operation(types.void, _emit_prefetch)
def prefetch(table: Array, i: int, k: int) -> None:
    """A hint that `table[i, k]` will soon be read. It has no effect, even beyond the table."""


# Counts of bits


@_operation(types.int64, lambda builder, word: builder.cttz(word, cgutils.true_bit))
def lowest_bit(word: int) -> int:
    """The position of the lowest bit that is set. There must be one."""
    position = (int(word) & -int(word)).bit_length() - 1
    return cast(int, np.int64(position))  # with 64 bits, `1 << position` wraps as in kernels


@_operation(types.int64, ir.IRBuilder.ctpop)
def count_ones(word: int) -> int:
    """How many of the 64 bits are set."""
    return (int(word) % 2**64).bit_count()
