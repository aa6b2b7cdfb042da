import naive
import numpy as np
import pytest

from bordercase.kernels.bounded_search import RootChildren
from bordercase.kernels.distance import at_unit_length
from bordercase.kernels.quantized_search import Quantized
from bordercase.kernels.search import MANY_SCORES, WIDE, flat_tree, search
from bordercase.kernels.top_two import top_two


def bushy(size, rng):
    """Parents in breadth-first order, with about half of the cases under the root."""
    parents = [rng.integers(case) * rng.integers(2) for case in range(1, size)]
    return np.array([-1, *sorted(parents)])


@pytest.mark.parametrize("size", [1, 2, 33, 150])
@pytest.mark.parametrize("width", [MANY_SCORES, 64, 77])
@pytest.mark.parametrize("spread", [0.5, 4, 12])
def test_the_bounds_on_scores_rule_out_no_nearest_case(size, width, spread):
    rng = np.random.default_rng([size, width])
    odds = np.exp(spread * rng.normal(size=(size + 30, width)))
    scores = np.float32((odds / odds.sum(axis=1, keepdims=True) * 256).round() / 256)  # with ties
    cases, points, parents = scores[:size], scores[max(0, size - 5) :], bushy(size, rng)
    tree, top = flat_tree(cases, top_two(cases).predicted, parents, width, True), top_two(points)
    assert isinstance(tree.shortcut, RootChildren)
    naive.check_search(search(tree, points, top), points, top, cases, tree.classes, parents)


@pytest.mark.parametrize("size", [1, 40])
@pytest.mark.parametrize("width", [WIDE, 203, 1024])
@pytest.mark.parametrize(("apart", "length"), [(1, 1), (0.01, 1), (0.1, 1e4), (1, 1e-3)])
def test_quantized_products_rule_out_no_nearest_case(size, width, apart, length):
    """Points that are little apart differ by less than the quantized products can tell."""
    rng = np.random.default_rng([size, width])
    points = rng.normal(size=width) + apart * rng.normal(size=(size + 30, width))
    points = (points * length / width**0.5).astype(np.float32)
    points[size // 2], points[-1], points[-2] = points[size // 3], 0, points[size // 3]
    cases, points, parents = points[:size], points[size:], bushy(size, rng)
    tree = flat_tree(cases, rng.integers(4, size=size).astype(np.int32), parents, 5)
    top = top_two(rng.random((len(points), 5), np.float32))
    assert isinstance(tree.shortcut, Quantized)
    naive.check_search(search(tree, points, top), points, top, cases, tree.classes, parents)


@pytest.mark.parametrize("width", [20, 203])
def test_scaling_within_the_search_changes_nothing(width):
    rng = np.random.default_rng(width)
    features = rng.normal(size=(60, width)).astype(np.float16)
    features[-1] = 0
    points, top = at_unit_length(features), top_two(rng.random((60, 4), np.float32))
    tree = flat_tree(points[:30], top.predicted[:30], bushy(30, rng), 4)
    within, before = search(tree, features, top, unit=True), search(tree, points, top)
    np.testing.assert_array_equal(within.records, before.records)


@pytest.mark.parametrize("kind", [np.float16, np.float32, np.float64, np.int8])
@pytest.mark.parametrize("width", [1, 10, 32, 77])
def test_unit_length_is_that_of_plain_arithmetic(kind, width):
    points = np.random.default_rng(width).normal(size=(width, 20)).T * 9
    if kind != np.int8:
        points[1] *= np.finfo(kind).max ** 0.4
        points[2] *= max(np.finfo(kind).tiny / 30, 1e-100)
    points[0] = 0
    points = points.astype(kind)
    expected = [row / (naive.distance(row, 0) or 1) for row in points.astype(float)]
    np.testing.assert_allclose(at_unit_length(points), expected, rtol=1e-7)
