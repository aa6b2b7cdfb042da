import gc
import weakref

import naive
import numpy as np
import pandas as pd
import pytest
import samples
from hypothesis import given
from hypothesis import strategies as st

import bordercase as bc
from bordercase.kernels.top_two import top_two
from bordercase.sources.sampling import random_keys
from bordercase.tree import plain
from bordercase.tree.build import BUILDERS
from bordercase.tree.fit.queries import draw_queries
from bordercase.tree.space import Space
from bordercase.tree.stitch import NEIGHBOURS, fit_planes

METHODS = list(BUILDERS)
each_method = pytest.mark.parametrize("method", METHODS)


@each_method
@given(scores=samples.awkward_scores(), spare=st.integers(0, 8), seed=st.integers(0, 9))
def test_any_scores_give_a_tree_that_keeps_its_promises(method, scores, spare, seed):
    rng = np.random.default_rng(seed)
    shareable = rng.random(len(scores)) < 0.7
    shareable[0] = True
    rows = bc.Predictions(
        scores,
        labels=rng.integers(-1, 4, len(scores)),
        features=rng.integers(3, size=(len(scores), 3)),
    )
    budget = len(set(scores.argmax(axis=1))) + spare
    space = "features" if seed % 2 else "scores"
    tree = bc.build_tree(
        rows, method=method, max_cases=budget, shareable=shareable, space=space, seed=seed
    )
    ids, classes = tree.cases.ids.to_numpy(), scores.argmax(axis=1)

    assert len(set(ids)) == len(tree) <= budget
    assert shareable[ids].all()
    assert tree.to_polars()["class"].to_list() == classes[ids].tolist()
    assert (classes[ids[1:]] != classes[ids[tree.parents[1:]]]).all()
    if method == "fit":
        assert set(classes[ids]) == set(classes[shareable])
    assert tree.explain(rows).to_polars()["predicted"].to_list() == classes.tolist()


def test_plain_is_the_boundary_tree_of_a_random_order(monkeypatch):
    monkeypatch.setattr(plain, "SEGMENT", 16)
    rows = samples.rows(400)
    expected = naive.Grown(rows.proba, rows.proba.argmax(axis=1))
    for row in np.argsort(random_keys(3, 0, 400)):
        expected.offer(row)
    shape = BUILDERS["plain"](rows, Space.of("scores", rows, 0), 400, 3)
    assert (list(shape.positions), list(shape.parents)) == (expected.rows, expected.parents)


@pytest.mark.parametrize("name", ["scores", "features"])
def test_stitch_is_the_papers_algorithm(name):
    rows = samples.rows(500)
    space, top = Space.of(name, rows, 0), top_two(rows.proba)
    queue = np.argsort(fit_planes(rows, space, 0).distances(rows, space), kind="stable")
    expected = naive.stitched(space.points(rows), top.predicted, top.runner_up, queue, NEIGHBOURS)
    shape = BUILDERS["stitch"](rows, space, 500, 0)
    assert (list(shape.positions), list(shape.parents)) == (expected.rows, expected.parents)


def test_the_max_margin_plane_of_two_classes_lies_at_even_odds():
    positive = np.linspace(0, 1, 201)
    rows = bc.Predictions(positive)
    space = Space.of("scores", rows, 0)
    away = fit_planes(rows, space, 0).distances(rows, space)
    np.testing.assert_allclose(away, np.abs(positive - 0.5) * 2**0.5, atol=0.02)


@each_method
def test_the_tree_is_the_same_whatever_the_threads_and_chunks(method, train, monkeypatch):
    rows, files = train[:500], set()
    for threads, cells in ("1", 10**6), ("3", 10**6), ("2", 407):
        monkeypatch.setenv("BORDERCASE_THREADS", threads)
        monkeypatch.setattr("bordercase.rows.predictions.CHUNK_CELLS", cells)
        files.add(bc.build_tree(rows, method=method, seed=5).to_bytes())
    assert len(files) == 1


@each_method
@pytest.mark.usefixtures("short_search")
def test_a_builder_runs_over_any_row_source(method, train):
    rows, space = train[:500], Space.of("scores", train, 0)
    shapes = [BUILDERS[method](each, space, 20, 0) for each in (rows, samples.Rechunked(rows, 33))]
    np.testing.assert_array_equal(*shapes)


def test_another_seed_gives_another_tree(train):
    first, second = (bc.build_tree(train[:500], seed=seed).cases.ids for seed in (0, 1))
    assert set(first) != set(second)


def test_fit_fills_its_budget_and_beats_both_baselines(tree, new):
    measured = tree.evaluate(new)
    assert len(tree) == 20
    assert measured.fidelity >= 0.99 > measured.random.fidelity
    for baseline in (measured.most_confident, measured.random):
        assert measured.near < 0.8 * baseline.near
        assert measured.final < 0.8 * baseline.final


def test_fit_takes_rows_that_the_model_gets_right_and_a_typical_one_of_each_class(tree):
    assert tree.mistakes == 0
    assert (tree.cases.proba.max(axis=0) > 0.9).all()


def test_a_class_that_the_model_never_gets_right_still_gets_a_case(train):
    labels = train.labels.replace("owl", "fox")[:400]
    tree = bc.build_tree(bc.Predictions(train.proba[:400], train.classes, labels=labels))
    cases = [tree.cases.row(n) for n in range(len(tree))]
    assert {case.predicted for case in cases if case.mistaken} == {"owl"}


def test_fit_follows_the_models_ties():
    rng = np.random.default_rng(0)
    votes = rng.multinomial(6, samples.model(4000)[0]) / 6
    explained = bc.build_tree(votes[:3000]).explain(votes[3000:])
    tied = explained.top.margin == 0
    assert tied.sum() > 20
    assert explained.agrees[tied].mean() >= 0.9  # ties broken by chance would give about half


@pytest.mark.parametrize("votes", [6, 100, None])
def test_queries_tie_only_where_the_models_scores_come_in_steps(votes):
    rng, proba = np.random.default_rng(0), samples.model(2000)[0]
    rows = bc.Predictions(rng.multinomial(votes, proba) / votes if votes else proba)
    queries = draw_queries(rows, Space.of("scores", rows, 0), np.ones(4, bool), 4000, rng)
    assert queries.tied == bool(votes)


def test_cost_steers_fit_to_cheap_rows_in_any_unit(train, new):
    dear = np.arange(len(train)) % 5 > 0
    trees = [bc.build_tree(train, cost=(1 + 9 * dear) * unit) for unit in (1, 1024)]
    chosen = [train.ids.index_of(each) for each in trees[0].cases.ids]
    assert dear[chosen].mean() <= 0.2
    assert trees[0].evaluate(new).fidelity > 0.98
    assert trees[0].cases.ids.equals(trees[1].cases.ids)


def test_feature_space_ignores_the_length_of_an_embedding(train, new):
    tree = bc.build_tree(train[:600], space="features")
    longer = bc.Predictions(new.proba, features=new.features * 8)
    np.testing.assert_array_equal(tree.explain(new).found.cases, tree.explain(longer).found.cases)
    assert tree.explain(new).fidelity > 0.85


@pytest.mark.parametrize(
    "mask",
    [
        [True, None, False, True],
        [1.0, np.nan, 0.0, 1.0],
        ["Yes", "", "False", "1"],
        np.ma.array([True, True, False, True], mask=[0, 1, 0, 0]),
        pd.Series([True, pd.NA, False, True], dtype="boolean"),
    ],
)
def test_only_a_plain_yes_makes_a_row_shareable(mask):
    assert sorted(bc.build_tree(np.eye(4), shareable=mask).cases.ids) == [0, 3]


def test_a_mask_with_another_index_is_refused_after_slicing_too():
    rows = bc.Predictions(pd.DataFrame(np.eye(3), index=[2, 1, 0]))
    with pytest.raises(bc.InputError, match="different indexes"):
        bc.build_tree(rows[:2], shareable=pd.Series([True, False]))


@each_method
def test_a_model_that_predicts_one_class_gives_a_root(method):
    scores = np.tile([0.8, 0.1, 0.1], (30, 1))
    tree = bc.build_tree(scores, method=method)
    assert len(tree) == 1
    assert tree.evaluate(scores).fidelity == 1


def test_duplicate_rows_are_not_disclosed_twice():
    assert len(bc.build_tree(np.repeat(np.eye(3), 40, axis=0))) == 3


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"max_cases": 2}, "predicts 3 classes"),
        ({"max_cases": 2, "method": "plain"}, "predicts 3 classes"),
        ({"max_cases": 4.5}, "whole number"),
        ({"method": "best"}, "method must be"),
        ({"space": "pixels"}, "space must be"),
        ({"space": "features"}, "needs features"),
        ({"space": "fields"}, "needs fields"),
        ({"shareable": [False] * 3}, "No row is shareable"),
        ({"shareable": [True]}, "shareable has 1 value"),
        ({"shareable": [0, 1, 2]}, "true or false"),
        ({"cost": [1, -1, 1]}, "Row 1: cost must be"),
        ({"cost": [1, 1, np.nan]}, "Row 2: cost must be"),
        ({"cost": [1, 1, 1], "method": "stitch"}, "Only method='fit'"),
        ({"seed": -1}, "seed must be at least 0"),
    ],
)
def test_bad_options_are_refused_with_their_cause(options, cause):
    with pytest.raises(bc.InputError, match=cause):
        bc.build_tree(np.eye(3), **options)


@pytest.mark.parametrize("space", ["scores", "features"])
@pytest.mark.usefixtures("short_search")
def test_the_tree_keeps_no_training_array_alive(space):
    rows = samples.rows(200, items=samples.images(200))
    arrays = [weakref.ref(each) for each in (rows.proba, rows.features.base, rows.items.images)]
    tree = bc.build_tree(rows, space=space)
    del rows
    gc.collect()
    assert [array() for array in arrays] == [None] * 3
    assert len(tree.cases) == len(tree)


def test_fit_follows_decisions_that_overrule_the_largest_score():
    def rows(seed):
        proba = samples.softmax(np.log(samples.model(2000, 4, seed)[0]) / 2)
        return bc.Predictions(proba, predicted=np.where(proba[:, 2] >= 0.05, 2, proba.argmax(1)))

    new = rows(1)
    assert new.overruled > 400
    assert bc.build_tree(rows(0)).explain(new).fidelity > 0.99
