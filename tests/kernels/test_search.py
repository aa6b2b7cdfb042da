import naive
import numpy as np
import pytest
import samples
from hypothesis import given
from hypothesis import strategies as st

from bordercase.kernels.distance import distances
from bordercase.kernels.search import MANY_SCORES, WIDE, flat_tree, search
from bordercase.kernels.top_two import top_two
from bordercase.tree.shape import Shape, breadth_first


@given(st.integers(1, 70), st.integers(0, 99))
def test_distances_are_euclidean_at_any_width(width, seed):
    left, right = np.random.default_rng(seed).normal(size=(2, 5, width))
    expected = [[naive.distance(a, b) for b in right] for a in left]
    np.testing.assert_allclose(distances(left, right), expected, rtol=1e-4, atol=1e-6)


@given(samples.awkward_scores())
def test_top_two_gives_ties_to_the_earlier_class(scores):
    proba = scores.astype(np.float32)
    assert list(zip(*top_two(proba), strict=True)) == [naive.top_two(row) for row in proba]


@given(width=st.integers(2, 40), size=st.integers(1, 30), count=st.sampled_from([1, 9, 300]))
def test_the_search_finds_what_a_slow_one_does(width, size, count):
    rng = np.random.default_rng([width, size, count])
    cases, points = (rng.dirichlet(np.ones(width), n).astype(np.float32) for n in (size, count))
    parents = [-1] + [rng.integers(case) for case in range(1, size)]
    order, parents = breadth_first(Shape(np.arange(size), np.array(parents)))
    cases, top = cases[order], top_two(points)
    classes = top_two(cases).predicted
    found = search(flat_tree(cases, classes, parents, width), points, top)
    naive.check_search(found, points, top, cases, classes, parents)


@pytest.mark.parametrize(("width", "of_scores"), [(4, True), (MANY_SCORES, True), (WIDE, False)])
def test_every_search_gives_ties_to_the_first_case_in_any_chunk(width, of_scores):
    rng = np.random.default_rng(width)
    proba = np.float32(rng.multinomial(4, np.ones(4) / 4, 140) / 4)  # few values, so many ties
    points = np.pad(proba, ((0, 0), (0, width - 4)))
    cases, points, top = points[:40], points[40:], top_two(proba[40:])
    parents = np.array([-1, *sorted(rng.integers(case) // 2 for case in range(1, 40))])
    tree = flat_tree(cases, top_two(cases).predicted, parents, width, of_scores)
    whole = search(tree, points, top)
    naive.check_search(whole, points, top, cases, tree.classes, parents)
    for rows in slice(0, 1), slice(1, 34), slice(34, None):
        part = search(tree, points[rows], top.select(rows))
        np.testing.assert_array_equal(part.records, whole.records[rows])
