import naive
import numpy as np
import pytest

import bordercase as bc


def test_the_boundaries_together_are_the_trees_edges(tree):
    table = tree.to_polars()[1:]
    edges = {frozenset(edge) for edge in zip(table["id"], table["parent_id"], strict=True)}
    pairs = [(each, pair) for each in tree.boundaries().values() for pair in each]
    assert {frozenset((pair.a.id, pair.b.id)) for _, pair in pairs} == edges
    assert all((pair.a.predicted, pair.b.predicted) == (each.a, each.b) for each, pair in pairs)


def test_where_no_edge_joins_two_classes_their_closest_cases_stand_in():
    scores = [[1, 0, 0, 0], [0, 1, 0, 0], [0, 0, 1, 0], [0, 0, 0, 1]]
    tree = bc.build_tree(scores, method="plain")
    joined = tree.neighbours
    a, b = next((a, b) for a in joined for b in joined if a != b and b not in joined[a])
    boundary = tree.boundary(str(a), b)
    assert boundary.summary()["source"] == "closest"
    assert [(pair.a.id, pair.b.id) for pair in boundary] == [(a, b)]
    assert "No edge" in boundary.sentence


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
    assert "contains rows" in boundary.to_html()
    assert "contains rows" not in tree.boundary("cat", "dog").to_html()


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
