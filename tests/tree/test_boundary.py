from html import unescape

import naive
import numpy as np
import pytest

import bordercase as bc


def test_neighbours_come_nearest_first_and_each_stands_in_one_pair(tree):
    assert len(tree.boundaries()) > 3
    for boundary in tree.boundaries().values():
        ids = [row.id for pair in boundary for row in pair[:2]]
        assert len(set(ids)) == len(ids)
        assert boundary.to_polars()["distance"].is_sorted()
        assert boundary.summary() == tree.boundary(boundary.a, boundary.b).summary()
        for a, b, distance, _ in boundary:
            assert (a.predicted, b.predicted) == (boundary.a, boundary.b)
            assert distance < 0.7
            assert a.top(2)[1][0] == boundary.b or b.top(2)[1][0] == boundary.a


def test_a_link_to_the_root_is_no_boundary():
    tree = bc.build_tree(np.eye(4), method="plain")
    root, child = tree.cases.ids[:2]
    boundary = tree.boundary(str(root), child)
    assert tree.boundaries() == {}
    assert boundary.summary()["source"] == "closest"
    assert [(pair.a.id, pair.b.id) for pair in boundary] == [(root, child)]
    assert "not neighbours" in boundary.sentence


def test_cases_that_are_both_torn_towards_a_third_class_are_no_neighbours():
    tree = bc.build_tree([[0.55, 0, 0.45], [0, 0.55, 0.45], [0.1, 0.3, 0.6]], method="plain")
    assert list(tree.boundaries()) == [(0, 2), (1, 2)]
    assert tree.boundary(0, 1).source == "closest"


@pytest.mark.usefixtures("short_search")
def test_max_pairs_keeps_the_nearest_pairs_of_cases():
    tree = bc.build_tree(np.linspace(0, 1, 400))
    every, few = (tree.boundary(0, 1, max_pairs=most) for most in (50, 2))
    assert len(every) > 2
    assert few.to_polars().equals(every[:2].to_polars())


def test_the_closest_pair_is_the_closest(train):
    tree = bc.build_tree(train, method="plain", max_cases=7, seed=1)
    stand_ins = {
        pair: b for pair, b in tree.boundaries(closest=True).items() if b.source == "closest"
    }
    assert stand_ins
    for (a, b), boundary in stand_ins.items():
        sides = [tree.cases.proba[tree.flat.classes == c] for c in (a, b)]
        least = min(naive.distance(x, y) for x in sides[0] for y in sides[1])
        assert boundary[0].distance == pytest.approx(least, abs=1e-6)


def test_pairs_of_rows_are_ordered_along_the_boundary():
    third = np.random.default_rng(0).permutation(np.linspace(0, 0.28, 8))
    half = (1 - third) / 2
    scores = np.concatenate([np.c_[half + d, half - d, third] for d in (0.004, -0.004)])
    boundary = bc.build_tree(np.eye(3)).boundary(0, 1, rows=scores)
    assert [pair.b.id - pair.a.id for pair in boundary] == [8] * 8
    assert [third[pair.a.id] for pair in boundary] == sorted(third)


def test_the_owners_view_includes_the_models_mistakes(tree, train):
    boundary = tree.boundary("cat", "dog", rows=train, max_pairs=12)
    rows = [row for pair in boundary for row in (pair.a, pair.b)]
    assert len({row.id for row in rows}) == 24
    assert any(row.mistaken for row in rows)
    assert all(abs(row.probabilities["cat"] - row.probabilities["dog"]) < 0.4 for row in rows)
    assert "contains rows</b> of the data." in boundary.to_html()
    assert "contains rows</b> of the model's training" in unescape(
        tree.boundary("cat", "dog").to_html()
    )


def test_a_class_without_a_case_has_no_pairs_and_says_why():
    boundary = bc.build_tree(np.eye(3)[:2]).boundary(0, 2)
    assert boundary.to_polars().is_empty()
    assert "no “2” case" in boundary.sentence


@pytest.mark.parametrize(
    ("pair", "cause"), [(("cat", "hen"), "no class 'hen'"), (("cat", "cat"), "twice")]
)
def test_a_boundary_needs_two_known_classes(tree, pair, cause):
    with pytest.raises(bc.InputError, match=cause):
        tree.boundary(*pair)


@pytest.mark.parametrize(("share", "source"), [(0.995, "closest"), (0.8, "edges")])
def test_a_sure_case_is_no_neighbour_of_a_toss_up(share, source):
    tree = bc.build_tree([[0.51, 0.49], [1 - share, share]], method="plain")
    assert tree.boundary(0, 1).source == source
