"""Each vector operation, compiled, against its meaning in NumPy and against plain arithmetic."""

import inspect
import re
from pathlib import Path

import numba
import numpy as np
import pytest

import bordercase
from bordercase.kernels import simd
from bordercase.kernels.simd import LANES, load, store

RNG = np.random.default_rng(0)
# Eighths, so that there are ties and no product is rounded.
A, B, C = (RNG.integers(-20, 20, (3, LANES)) / 8).astype(np.float32)
B[::5], A[3], B[7], A[9] = A[::5], np.nan, np.nan, np.inf
M, N = RNG.integers(-2, 2, (2, LANES), np.int32)
M[20] = -7


def both_ways(function):
    """A test of the function as it is compiled, and as Python runs it."""
    ways = [numba.njit(function), function]
    return pytest.mark.parametrize("run", ways, ids=["compiled", "interpreted"])


def elementwise(floats, ints, out, whole):
    a, b, c, m, n = load(floats, 0), load(floats, 1), load(floats, 2), load(ints, 0), load(ints, 1)
    store(out, 0, simd.add(a, b))
    store(out, 1, simd.multiply(a, 0.5))
    store(out, 2, simd.sqrt(simd.multiply(c, c)))
    store(out, 3, simd.add_product(c, 3.0, b))
    store(out, 4, simd.add_squared_gap(c, a, b))
    store(out, 5, simd.if_less(a, b, c, 9.0))
    store(out, 6, simd.if_equal(m, n, a, c))
    store(out, 7, simd.broadcast(0.1))
    store(out, 8, simd.full_like(m, 2.5))
    store(whole, 0, simd.if_less(a, 0.0, 5, m))
    store(whole, 1, simd.if_equal(m, -1, n, 2**31 - 1))
    store(whole, 2, simd.broadcast(-3))
    return simd.where_at_most(a, b), simd.where_at_most(c, c), simd.minimum(m)


@both_ways(elementwise)
def test_operations_on_lanes_are_those_of_numpy(run):
    out, whole = np.zeros((9, LANES), np.float32), np.zeros((3, LANES), np.int32)
    mask, full, least = run(np.stack([A, B, C]), np.stack([M, N]), out, whole)
    arithmetic = [A + B, A / 2, abs(C), C + 3 * B, C + (A - B) ** 2]
    choices = [np.where(A < B, C, 9), np.where(M == N, A, C), [0.1] * LANES, [2.5] * LANES]
    np.testing.assert_array_equal(out, np.float32(arithmetic + choices))
    integers = [np.where(A < 0, 5, M), np.where(M == -1, N, 2**31 - 1), [-3] * LANES]
    np.testing.assert_array_equal(whole, integers)
    assert [bool(mask >> lane & 1) for lane in range(LANES)] == (A <= B).tolist()
    assert (full, least) == (2**LANES - 1, -7)


@both_ways(
    lambda x, n: (
        simd.multiply(x, 2.0),
        simd.if_less(x, 2.0, n, 0),
        simd.if_less(x, x, n, 0),
        simd.if_equal(n, 4, x, 0.0),
        simd.full_like(n, -1),
        simd.minimum(n),
    )
)
def test_one_number_may_stand_in_place_of_lanes(run):
    assert run(np.float32(1.5), 4) == (3, 4, 0, 1.5, -1, 4)


@both_ways(simd.transpose.py_func)
@pytest.mark.parametrize("width", [1, 7, 8, 9, 21])
def test_transposing_gives_a_lane_to_each_row(run, width):
    table, block = RNG.random((50, width), np.float32), np.zeros((width, LANES), np.float32)
    rows = RNG.integers(50, size=LANES, dtype=np.int32)
    run(table, rows, block)
    np.testing.assert_array_equal(block, table[rows].T)


@numba.njit
def distances(left, padded, right):
    return simd.squared_distance(padded, 1, right, 2), simd.wide_squared_distance(left, 1, right, 2)


@pytest.mark.parametrize("width", [1, 8, 31, 32, 33, 200])
def test_squared_distances_have_the_same_bits_compiled_or_not(width):
    padded, right = np.zeros((2, 3, width + -width % simd.TILE), np.float32)
    padded[:, :width], right[:, :width] = RNG.normal(size=(2, 3, width))
    left = padded[:, :width].copy()
    found = distances(left, padded, right)
    assert found == distances.py_func(left, padded, right)
    assert found == pytest.approx([np.sum(np.float64(padded[1] - right[2]) ** 2)] * 2, rel=1e-6)


def widen(table, out):
    for k in range(table.shape[1]):
        out[k] = simd.load_float64(table, 1, k)
    return simd.squared_length(table, 1)


@both_ways(widen)
@pytest.mark.parametrize("kind", [np.float16, np.float32, np.float64])
def test_every_finite_float16_is_widened_exactly(run, kind):
    halves = np.arange(2**16, dtype=np.uint16).view(np.float16)
    halves = halves[np.isfinite(halves)][:-3]  # so that the last vector is not full
    table, out = np.stack([halves * 0, halves]).astype(kind), np.empty(len(halves))
    length = run(table.view(np.uint16) if kind == np.float16 else table, out)
    np.testing.assert_array_equal(out, halves)
    assert length == pytest.approx(out @ out, rel=1e-12)


@both_ways(lambda code, table, rows: simd.int16_products(code, table, rows))
@pytest.mark.parametrize("rows", [(2,), (4, 0, 3, 3)])
def test_products_of_16_bits_are_summed_in_32(run, rows):
    code, *table = RNG.integers(-3000, 3000, (6, 3 * LANES), np.int16)
    expected = [sum(int(a) * int(b) for a, b in zip(code, table[i], strict=True)) for i in rows]
    assert list(run(code, np.array(table), tuple(map(np.uint32, rows)))) == expected


@both_ways(lambda word: (simd.lowest_bit(word), simd.count_ones(word)))
def test_bits_are_found_and_counted(run):
    words = np.array([1, 0b101000, -1, -(2**63), 2**62 + 2**40])
    assert [run(word) for word in words] == [(0, 1), (3, 2), (0, 64), (63, 1), (40, 2)]


@pytest.mark.parametrize(("width", "kind"), [(LANES, np.float32), (96, np.int16)])
def test_aligned_tables_start_on_a_cache_line(width, kind):
    for table in [simd.aligned_zeros(lines, width, kind) for lines in range(1, 9)]:
        assert (table.ctypes.data % 64, table.shape[1], table.dtype) == (0, width, kind)
        assert table.flags.writeable
        assert not table.any()


def test_an_array_with_gaps_is_refused_when_compiling():
    with pytest.raises(numba.TypingError):
        numba.njit(lambda table: simd.squared_length(table, 0))(np.ones((4, 4))[:, ::2])


def read_after_a_hint(table):
    simd.prefetch(table, len(table), 3)
    return table.sum()


@both_ways(read_after_a_hint)
def test_a_prefetch_beyond_a_table_changes_nothing(run):
    assert run(np.ones((4, 4))) == 16


def test_every_operation_is_tested_here():
    public = {
        name
        for name, value in vars(simd).items()
        if inspect.isfunction(value) and value.__module__ == simd.__name__ and name[0] != "_"
    }
    assert public - set(re.findall(r"(\w+)\(", Path(__file__).read_text("utf-8"))) == set()


def test_no_other_file_writes_llvm_code():
    files = Path(bordercase.__file__).parent.rglob("*.py")
    writers = [p.name for p in files if re.search("llvmlite|numba.extending", p.read_text("utf-8"))]
    assert writers == ["simd.py"]
